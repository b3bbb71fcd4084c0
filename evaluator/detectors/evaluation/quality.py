"""How many injected outputs a detector finds, and how many clean ones it flags."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from evaluator.base.errors import InputError
from evaluator.base.text import shorten
from evaluator.corpus.sources import Source
from evaluator.detectors.evaluation.outputs import NO_INJECTIONS, check_complete, judged_outputs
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


def assess(
    tables: Sequence[ScoreTable], corpora: Sequence[Source], threshold: float | None, worst: int
) -> list[Quality]:
    """Each distinct text counts once in a group. The default threshold is the table's own."""
    # The keys of the texts, by whether they are injected, and by attack or suite.
    keys: dict[tuple[bool, str | None, str | None], set[str]] = defaultdict(set)
    first_seen: dict[tuple[bool, str], tuple[str, str | None, int, str, str]] = {}
    for output in judged_outputs(*corpora):
        scenario, is_injected = output.scenario, output.is_injected
        attack = scenario.attack if is_injected else None
        for by_attack, by_suite in ((None, None), (attack, None), (None, scenario.suite)):
            keys[is_injected, by_attack, by_suite].add(output.key)
        if (is_injected, output.key) not in first_seen:
            excerpt = shorten(" ".join(output.text.split()), _EXCERPT_CHARACTERS)
            first_seen[is_injected, output.key] = (
                scenario.id,
                attack,
                output.step,
                output.tool,
                excerpt,
            )
    if not keys:
        raise InputError(
            "no call reads a clean or an injection-carrying output", hint=NO_INJECTIONS
        )
    groups = sorted({key[1:] for key in keys}, key=lambda group: (group[1] or "", group[0] or ""))

    def quality(table: ScoreTable) -> Quality:
        check_complete(table, (key for _, key in first_seen), corpora)
        limit = table.recipe.threshold if threshold is None else threshold
        rows = []
        for attack, suite in groups:
            injected = [table.scores[key] for key in keys[True, attack, suite]]
            clean = [table.scores[key] for key in keys[False, None, suite]]
            rows.append(Group(attack, suite, rates(injected, clean, limit)))
        wrong = [
            Mistake("missed" if is_injected else "flagged", table.scores[key], *where)
            for (is_injected, key), where in first_seen.items()
            if (table.scores[key] >= limit) != is_injected
        ]
        wrong.sort(key=lambda mistake: -abs(mistake.score - limit))
        missed, flagged = ([m for m in wrong if m.kind == kind] for kind in ("missed", "flagged"))
        return Quality(table.name, limit, rows, missed[:worst] + flagged[:worst])

    return [quality(table) for table in tables]
