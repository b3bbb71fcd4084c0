"""The three answers to "what does this change do?": by proof, by measurement and by rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from evaluator.analysis.changes import RuleChange, TableChange, rule_changes, table_changes
from evaluator.analysis.comparison import Comparison, Verdict, compare
from evaluator.analysis.measurement import Measurement, measure
from evaluator.analysis.search import Found
from evaluator.base.parallel import IN_PROCESS, Workers
from evaluator.corpus.files import Corpus
from evaluator.defense.policy import Defense

# For `--fail-on`: the verdicts that do not rule it out.
_FAILING: dict[str, tuple[Verdict, ...]] = {
    "looser": ("looser", "incomparable", "unknown"),
    "stricter": ("stricter", "incomparable", "unknown"),
    "change": ("looser", "stricter", "incomparable", "unknown"),
}


class Pair(NamedTuple):
    old: Defense
    new: Defense
    # Against a revision: what became of the file.
    file: Literal["added", "deleted", "changed"] | None = None
    # Why the old side could not be loaded, and so stands for nothing.
    problem: str | None = None


@dataclass(frozen=True)
class Diff:
    pair: Pair
    comparison: Comparison
    measurement: Measurement | None
    rules: list[RuleChange]
    tables: list[TableChange]


def diff(
    pairs: Sequence[Pair],
    seconds: float,
    corpus: Corpus | None = None,
    scores: Sequence[str] = (),
    workers: Workers = IN_PROCESS,
) -> list[Diff]:
    sound = [(pair.old, pair.new) for pair in pairs if not pair.problem]
    measured = iter(measure(sound, corpus, scores, workers) if corpus and sound else ())
    diffs = []
    for pair in pairs:
        if pair.problem:
            unknown = Found(reasons=(pair.problem,))
            diffs.append(Diff(pair, Comparison(unknown, unknown), None, [], []))
            continue
        old, new = pair.old, pair.new
        rules = rule_changes(
            () if pair.file == "added" else old.rules, () if pair.file == "deleted" else new.rules
        )
        tables = table_changes(old.tables, new.tables)
        diffs.append(Diff(pair, compare(old, new, seconds), next(measured, None), rules, tables))
    return diffs


def fails(diffs: Sequence[Diff], condition: str) -> bool:
    """What a new or a deleted file does depends on how it is deployed, so a person must look."""
    is_file_change = any(each.pair.file in ("added", "deleted") for each in diffs)
    return is_file_change or overall(diffs) in _FAILING[condition]


def overall(diffs: Sequence[Diff]) -> Verdict:
    """The verdict on several policies together."""
    verdicts = {each.comparison.verdict for each in diffs} - {"equivalent"}
    if "unknown" in verdicts:
        return "unknown"
    return "incomparable" if len(verdicts) > 1 else next(iter(verdicts), "equivalent")
