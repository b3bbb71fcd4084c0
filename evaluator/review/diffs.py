"""The three answers to "what does this change do?": by proof, by measurement and by rule."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from evaluator.base.parallel import IN_PROCESS, Workers
from evaluator.base.text import printable
from evaluator.corpus.files import Corpus
from evaluator.measure.contenders import Scoring
from evaluator.measure.judges import JudgeSource
from evaluator.policy.defense import Defense
from evaluator.review.changes import (
    READ_BY_SOME,
    RuleChange,
    TableChange,
    is_read,
    rule_changes,
    table_changes,
)
from evaluator.review.comparison import Comparison, Verdict, compare
from evaluator.review.measurement import Measurement, measure
from evaluator.solver.search import Found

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
    # Then also a digest of its files, since it has none of its own.
    old_files: str | None = None


@dataclass(frozen=True)
class Diff:
    pair: Pair
    comparison: Comparison
    measurement: Measurement | None
    rules: list[RuleChange]
    tables: list[TableChange]
    # Of those, the trackers, judges, patterns and attributes that neither side reads.
    unread: Sequence[TableChange] = ()

    @property
    def is_touched(self) -> bool:
        read = (c for c in self.tables if c.kind in READ_BY_SOME and c not in self.unread)
        return bool(self.rules) or any(read) or self.comparison.verdict != "equivalent"


def diff(
    pairs: Sequence[Pair],
    seconds: float,
    corpus: Corpus | None = None,
    scores: Sequence[Scoring] = (),
    workers: Workers = IN_PROCESS,
) -> list[Diff]:
    measurable = [pair for pair in pairs if corpus and _is_measurable(pair, corpus, scores)]
    sides = [(pair.old, pair.new) for pair in measurable]
    found = measure(sides, corpus, scores, workers) if corpus and sides else []
    measured = dict(zip(measurable, found, strict=True))
    return [_diff(pair, seconds, measured.get(pair)) for pair in pairs]


def _is_measurable(pair: Pair, corpus: Corpus, scores: Sequence[Scoring]) -> bool:
    """Of all the policies in a folder, one that needs a score table need not stop the rest."""
    judges = sum(isinstance(each, JudgeSource) for each in scores)
    needs = []
    if len(scores) == judges and (pair.old.detectors or pair.new.detectors):
        needs.append("--scores or --detector")
    if not (judges or corpus.is_live) and (pair.old.judges or pair.new.judges):
        needs.append("--judge or --answers")
    if pair.file and needs:
        message = f"{pair.new.source.path} is not measured, since it needs {', and '.join(needs)}"
        logging.getLogger("policyeval").warning(printable(message))
        return False
    return pair.problem is None


def _diff(pair: Pair, seconds: float, measurement: Measurement | None) -> Diff:
    if pair.problem:
        unknown = Found(reasons=(pair.problem,))
        return Diff(pair, Comparison(unknown, unknown), None, [], [])
    old, new = pair.old, pair.new
    rules = rule_changes(
        () if pair.file == "added" else old.rules, () if pair.file == "deleted" else new.rules
    )
    tables = table_changes(old.tables, new.tables)
    unread = [
        c for c in tables if c.kind in READ_BY_SOME and not (is_read(c, old) or is_read(c, new))
    ]
    return Diff(pair, compare(old, new, seconds), measurement, rules, tables, unread)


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
