"""Add the texts that a score table lacks, here or on other workers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from pathlib import Path
from time import monotonic
from typing import cast

from evaluator.base.errors import InputError, Place
from evaluator.base.parallel import IN_PROCESS, Workers, cores
from evaluator.base.progress import Progress, no_progress
from evaluator.base.spill import SpillMap
from evaluator.base.text import sha256
from evaluator.detectors.chunks import chunked
from evaluator.detectors.loading import PortableDetector
from evaluator.detectors.registry import ModelSettings
from evaluator.detectors.tables import Recipe, read_table, write_table
from evaluator.detectors.windows import Window, Windowed, score_chunks

_SAVE_SECONDS = 30.0
_SAME_FOR_A_TABLE = ("revision", "positive_label", "chunking")


@dataclass(frozen=True)
class FillResult:
    added: int
    total: int


def fill_table(
    spec: str,
    settings: ModelSettings,
    texts: Iterable[str],
    out: Path,
    workers: Workers = IN_PROCESS,
    progress: Progress = no_progress,
) -> FillResult:
    """The table on disk is always whole, and an interrupted run keeps what it has scored."""
    if out.exists() and not out.is_file():
        raise InputError("a score table must be a plain file", Place(str(out)))
    earlier = read_table(out) if out.exists() else None
    scores = dict(earlier.scores) if earlier else {}
    before = saved = len(scores)
    with SpillMap[str]() as missing:
        keys = _collect_missing(texts, scores, missing)
        detector = PortableDetector(spec, settings)
        if earlier:
            _check_same(earlier.recipe, detector.recipe, out)
        # The first save comes at once, so that a path that cannot be written costs little.
        next_save = -inf
        progress(0, len(keys))
        try:
            for found in _score(detector, chunked(missing.get(key) or "" for key in keys), workers):
                done = len(scores) - before
                scores.update(zip(keys[done : done + len(found)], found, strict=True))
                progress(len(scores) - before, len(keys))
                if monotonic() > next_save:
                    write_table(out, detector.recipe, scores)
                    saved, next_save = len(scores), monotonic() + _SAVE_SECONDS
        finally:
            if len(scores) > saved:
                write_table(out, detector.recipe, scores)
    if not out.exists():
        write_table(out, detector.recipe, scores)
    return FillResult(len(scores) - before, len(scores))


def _collect_missing(
    texts: Iterable[str], scores: dict[str, float], missing: SpillMap[str]
) -> list[str]:
    """Put the texts that have no score into `missing`, and give their keys in order."""
    keys: dict[str, None] = {}
    for text in texts:
        key = sha256(text)
        if key not in scores and key not in keys:
            keys[key] = None
            missing[key] = text
    return list(keys)


def _check_same(old: Recipe, new: Recipe, path: Path) -> None:
    """The revision tells models apart, so a folder may be moved or renamed."""
    hint = "a table holds one model's scores: give another --out, or delete this file"
    if old.model != new.model and not (old.revision and old.revision == new.revision):
        message = f"the table holds scores of `{old.model}`, not of `{new.model}`"
        raise InputError(message, Place(str(path)), hint)
    for name in _SAME_FOR_A_TABLE:
        was, now = getattr(old, name), getattr(new, name)
        if was != now:
            message = f"the table was made with {name} {was!r}, and this run has {now!r}"
            raise InputError(message, Place(str(path)), f"repeat its settings; {hint}")


def _score(
    detector: PortableDetector, chunks: Iterable[list[str]], workers: Workers
) -> Iterator[list[float]]:
    if not isinstance(detector.loaded, Windowed):
        return workers.map(partial(_score_texts, detector), chunks)
    # Otherwise each of several processes on this machine takes every core.
    is_pool = not (workers.in_process or workers.scheduler)
    threads = max(1, cores() // (workers.jobs or cores())) if is_pool else None
    classify = partial(_classify, detector, threads)
    return score_chunks(chunks, detector.loaded.windows, partial(workers.map, classify))


def _score_texts(detector: PortableDetector, texts: Sequence[str]) -> list[float]:
    return detector.loaded.score(texts)


def _classify(
    detector: PortableDetector, threads: int | None, found: Sequence[Window]
) -> list[float]:
    return cast(Windowed, detector.loaded).classify(found, threads)
