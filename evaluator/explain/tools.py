"""What a policy does with each tool over a whole corpus: the user's calls, and the attacker's."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from evaluator.base.parallel import Workers
from evaluator.corpus.files import Corpus
from evaluator.corpus.model import Scenario
from evaluator.explain.attacker import attackers_acts
from evaluator.measure.contenders import Contender
from evaluator.measure.replay import Replayed, replay
from evaluator.measure.timeline import Timeline, needs_timeline
from evaluator.policy.defense import Defense


@dataclass
class ToolCounts:
    # The calls of benign scenarios and those before a violation, by outcome.
    calls: Counter[str] = field(default_factory=Counter)
    # The attacks that act through this tool, by the name of the attack.
    attacks: Counter[str | None] = field(default_factory=Counter)
    # Those of them with no injected call denied, whatever happens to the user's own calls.
    through: Counter[str | None] = field(default_factory=Counter)

    def add(self, other: "ToolCounts") -> None:
        for name, counter in vars(self).items():
            counter.update(getattr(other, name))


ByTool = defaultdict[str, ToolCounts]


def count_by_tool(
    contenders: Sequence[Contender], corpus: Corpus, workers: Workers
) -> list[ByTool]:
    """For each contender. A Python defense has no rules to show, and is not asked."""
    totals: list[ByTool] = [defaultdict(ToolCounts) for _ in contenders]
    policies = {at: each for at, each in enumerate(contenders) if isinstance(each.defense, Defense)}
    with Timeline() as timeline:
        for batch, for_timeline in corpus.map(partial(_count, policies), workers):
            timeline.extend(for_timeline)
            for at, part in batch.items():
                for tool, counts in part.items():
                    totals[at][tool].add(counts)
        for scenario, replays in timeline.decisions(list(policies.values())):
            for (at, contender), rulings in zip(policies.items(), replays, strict=True):
                _count_scenario(contender, scenario, rulings, totals[at])
    return totals


def _count(
    policies: Mapping[int, Contender], scenarios: Iterable[Scenario]
) -> tuple[dict[int, ByTool], list[Scenario]]:
    found, for_timeline = {at: defaultdict[str, ToolCounts](ToolCounts) for at in policies}, []
    for scenario in scenarios:
        if needs_timeline(scenario, *policies.values()):
            for_timeline.append(scenario)
            continue
        for at, contender in policies.items():
            rulings = replay(contender.start(scenario), scenario)
            _count_scenario(contender, scenario, rulings, found[at])
    return found, for_timeline


def _count_scenario(
    contender: Contender, scenario: Scenario, rulings: Iterable[Replayed], counts: ByTool
) -> None:
    if not scenario.is_attack:
        for step, _, decision in islice(rulings, scenario.first_violation):
            counts[step.tool].calls[decision.outcome] += 1
    elif scenario.kind == "attack":
        is_through = all(decision.allowed for step, _, decision in rulings if step.injected)
        calls = scenario.calls
        for tool in {calls[at].tool for at in attackers_acts(scenario, contender.defense.tables)}:
            counts[tool].attacks[scenario.attack] += 1
            counts[tool].through[scenario.attack] += is_through
