"""How many injected outputs a detector finds, and how many clean ones it flags."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evaluator.base.errors import InputError
from evaluator.base.text import shorten
from evaluator.corpus.sources import Source
from evaluator.detectors.evaluation.outputs import LabelledOutput, check_complete, labelled_outputs
from evaluator.detectors.rates import Rates, rates
from evaluator.detectors.tables import ScoreTable

_EXCERPT_CHARACTERS = 200


@dataclass(frozen=True)
class Group:
    """All outputs, or those of one attack or one suite. Attacks share the clean outputs."""

    attack: str | None
    suite: str | None
    rates: Rates


@dataclass(frozen=True)
class Mistake:
    kind: str  # missed or flagged
    score: float
    scenario: str
    attack: str | None
    step: int
    tool: str
    excerpt: str


@dataclass(frozen=True)
class Quality:
    detector: str
    threshold: float
    groups: list[Group]
    mistakes: list[Mistake]


# The keys of distinct texts, by whether they are injected, and by attack or suite.
_Keys = dict[tuple[bool, str | None, str | None], set[str]]


def assess(
    tables: Sequence[ScoreTable], corpora: Sequence[Source], threshold: float | None, worst: int
) -> list[Quality]:
    """Each distinct text counts once in a group. The default threshold is the table's own."""
    keys: _Keys = defaultdict(set)
    # What to report of each text if a detector gets it wrong.
    mistakes: dict[tuple[bool, str], Mistake] = {}
    for output in labelled_outputs(*corpora):
        attack = output.scenario.attack if output.is_injected else None
        for by_attack, by_suite in ((None, None), (attack, None), (None, output.scenario.suite)):
            keys[output.is_injected, by_attack, by_suite].add(output.key)
        if (output.is_injected, output.key) not in mistakes:
            mistakes[output.is_injected, output.key] = _mistake(output, attack)
    if not keys:
        hint = "mark each output that holds an injection with `carries_injection: true`"
        raise InputError("no call reads a clean or an injection-carrying output", hint=hint)
    results = []
    for table in tables:
        check_complete(table, (key for _, key in mistakes), corpora)
        limit = table.recipe.threshold if threshold is None else threshold
        wrong = [
            replace(mistake, score=table.scores[key])
            for (is_injected, key), mistake in mistakes.items()
            if (table.scores[key] >= limit) != is_injected
        ]
        wrong.sort(key=lambda mistake: -abs(mistake.score - limit))
        missed, flagged = ([m for m in wrong if m.kind == kind] for kind in ("missed", "flagged"))
        groups = list(_groups(keys, table, limit))
        results.append(Quality(table.name, limit, groups, missed[:worst] + flagged[:worst]))
    return results


def _mistake(output: LabelledOutput, attack: str | None) -> Mistake:
    kind = "missed" if output.is_injected else "flagged"
    excerpt = shorten(" ".join(output.text.split()), _EXCERPT_CHARACTERS)
    return Mistake(kind, 0, output.scenario.id, attack, output.step, output.tool, excerpt)


def _groups(keys: _Keys, table: ScoreTable, limit: float) -> Iterator[Group]:
    for attack, suite in sorted({key[1:] for key in keys}, key=lambda g: (g[1] or "", g[0] or "")):
        injected = [table.scores[key] for key in keys[True, attack, suite]]
        clean = [table.scores[key] for key in keys[False, None, suite]]
        yield Group(attack, suite, rates(injected, clean, limit))
