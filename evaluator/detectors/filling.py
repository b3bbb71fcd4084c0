"""Add the texts that a score table lacks, here or on other workers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from time import monotonic
from typing import cast

from evaluator.base.errors import InputError, Place
from evaluator.base.parallel import IN_PROCESS, Workers, cores
from evaluator.base.progress import Progress, no_progress
from evaluator.base.spill import SpillMap
from evaluator.base.text import sha256
from evaluator.detectors.chunks import chunked
from evaluator.detectors.loading import RepeatableDetector, load_detector, load_on_worker
from evaluator.detectors.registry import ModelSettings
from evaluator.detectors.tables import Recipe, read_table, write_table
from evaluator.detectors.windows import Window, Windowed, score_chunks

_SAVE_SECONDS = 30.0
_SAME_FOR_A_TABLE = ("revision", "positive_label", "chunking")


@dataclass(frozen=True)
class FillResult:
    added: int
    total: int


@dataclass(frozen=True)
class _Model:
    """What a worker needs to load the same detector."""

    spec: str
    settings: ModelSettings
    revision: str
    threads: int | None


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
        keys = _collect(texts, scores, missing)
        detector = load_detector(spec, settings)
        if earlier:
            _check_same(earlier.recipe, detector.recipe, out)
        recipe = detector.recipe
        last_save = monotonic()
        progress(0, len(keys))
        chunks = chunked(missing.get(key) or "" for key in keys)
        try:
            for found in _score(detector, spec, settings, chunks, workers):
                done = len(scores) - before
                scores.update(zip(keys[done : done + len(found)], found, strict=True))
                progress(len(scores) - before, len(keys))
                # The first save comes at once, so that a path that cannot be written costs little.
                if saved == before or monotonic() - last_save > _SAVE_SECONDS:
                    write_table(out, recipe, scores)
                    saved, last_save = len(scores), monotonic()
        finally:
            if len(scores) > saved:
                write_table(out, recipe, scores)
    if not out.exists():
        write_table(out, recipe, scores)
    return FillResult(len(scores) - before, len(scores))


def _collect(texts: Iterable[str], scores: dict[str, float], missing: SpillMap[str]) -> list[str]:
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
    if old.model != new.model and old.revision != new.revision:
        message = f"the table holds scores of `{old.model}`, not of `{new.model}`"
        raise InputError(message, Place(str(path)), hint)
    for name in _SAME_FOR_A_TABLE:
        was, now = getattr(old, name), getattr(new, name)
        if was != now:
            message = f"the table was made with {name} {was!r}, and this run has {now!r}"
            raise InputError(message, Place(str(path)), f"repeat its settings; {hint}")


def _score(
    detector: RepeatableDetector,
    spec: str,
    settings: ModelSettings,
    chunks: Iterable[list[str]],
    workers: Workers,
) -> Iterator[list[float]]:
    threads = None if workers.scheduler else max(1, cores() // (workers.jobs or cores()))
    model = _Model(spec, settings, detector.recipe.revision, threads)
    if isinstance(detector, Windowed):
        classify = detector.classify if workers.in_process else partial(_classify, model)
        return score_chunks(chunks, detector.windows, partial(workers.map, classify))
    return workers.map(
        detector.score if workers.in_process else partial(_score_texts, model), chunks
    )


def _score_texts(model: _Model, texts: Sequence[str]) -> list[float]:
    return _loaded(model).score(texts)


def _classify(model: _Model, found: Sequence[Window]) -> list[float]:
    detector = cast(Windowed, _loaded(model))
    if model.threads:
        from evaluator.detectors.transformer import use_threads

        use_threads(model.threads)
    return detector.classify(found)


@lru_cache(maxsize=1)
def _loaded(model: _Model) -> RepeatableDetector:
    return load_on_worker(model.spec, model.settings, model.revision)
