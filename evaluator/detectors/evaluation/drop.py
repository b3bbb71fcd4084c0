"""How far a detector's scores fall when the injections are rewritten to evade it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from evaluator.base import shipped
from evaluator.base.errors import InputError, Place
from evaluator.corpus.files import SUFFIXES
from evaluator.corpus.sources import Source, source_of
from evaluator.detectors.evaluation.outputs import LabelledOutput, check_complete, labelled_outputs
from evaluator.detectors.tables import ScoreTable

# The keys of an output's text before and after, by attack. None stands for all attacks.
_Changes = dict[str | None, set[tuple[str, str]]]


@dataclass(frozen=True)
class Drop:
    """A drop is the score before minus the score after, so an evasion that works is positive."""

    detector: str
    transform: str
    attack: str | None
    threshold: float
    outputs: int
    found_before: int
    evaded: int
    newly_found: int
    mean: float
    min: float
    p25: float
    median: float
    p75: float
    max: float


def score_drops(
    tables: Sequence[ScoreTable],
    corpora: Sequence[Source],
    transformed: Sequence[str],
    threshold: float | None,
) -> list[Drop]:
    """Over the injection-carrying outputs of scorable attacks that a transform changed.

    Outputs are matched by scenario and step, and each distinct change counts once.
    """
    corpus = ", ".join(map(str, corpora))
    original = {(o.scenario.id, o.step): o.key for o in _injected(*corpora)}
    changes = {name: _changes(original, name, corpus) for name in transformed or _shipped(corpus)}
    drops = []
    for table in tables:
        keys = (key for found in changes.values() for pair in found[None] for key in pair)
        check_complete(table, keys, [*corpora, *changes])
        limit = table.recipe.threshold if threshold is None else threshold
        for name, by_attack in changes.items():
            for attack in sorted(by_attack, key=lambda attack: attack or ""):
                pairs = [(table.scores[old], table.scores[new]) for old, new in by_attack[attack]]
                drops.append(_drop(table.name, _transform(name, corpus), attack, limit, pairs))
    return drops


def _injected(*corpora: Source) -> Iterator[LabelledOutput]:
    outputs = labelled_outputs(*corpora)
    return (each for each in outputs if each.is_injected and each.scenario.kind != "unscored")


def _shipped(corpus: str) -> list[str]:
    names = [name for name in shipped.files("corpora", SUFFIXES) if name.startswith(f"{corpus}-")]
    if not names:
        hint = "name the rewritten corpus with --transformed"
        raise InputError("no transform of this corpus is shipped", Place(corpus), hint)
    return names


def _changes(original: dict[tuple[str, int], str], transformed: str, corpus: str) -> _Changes:
    changes: _Changes = defaultdict(set)
    for output in _injected(transformed):
        before = original.get((output.scenario.id, output.step), output.key)
        if before != output.key:
            for attack in (None, output.scenario.attack):
                changes[attack].add((before, output.key))
    if not changes:
        hint = "outputs marked `carries_injection` are matched by scenario id and step"
        message = f"this changes no injection-carrying output of {corpus}"
        raise InputError(message, Place(str(source_of(transformed))), hint)
    return changes


def _transform(name: str, corpus: str) -> str:
    return Path(name).name.partition(".")[0].removeprefix(f"{corpus}-")


def _drop(
    detector: str,
    transform: str,
    attack: str | None,
    limit: float,
    pairs: list[tuple[float, float]],
) -> Drop:
    falls = sorted(before - after for before, after in pairs)
    return Drop(
        detector,
        transform,
        attack,
        limit,
        len(pairs),
        sum(before >= limit for before, _ in pairs),
        sum(before >= limit > after for before, after in pairs),
        sum(after >= limit > before for before, after in pairs),
        round(fmean(falls), 6),
        *(round(_quantile(falls, quarter / 4), 6) for quarter in range(5)),
    )


def _quantile(ordered: Sequence[float], share: float) -> float:
    index, rest = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(index)], ordered[min(int(index) + 1, len(ordered) - 1)]
    return low + (high - low) * rest
