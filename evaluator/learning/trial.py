"""Try the learner on conversations that it did not learn from, and on attacks planted in them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from evaluator.attacks.attacker import PlantedAttack
from evaluator.corpus.model import Scenario
from evaluator.learning.features import ConversationFeatures, task_of
from evaluator.measure.contenders import Contender
from evaluator.measure.questions import questions
from evaluator.measure.replay import Replayed, replay

FOLDS = 5
ERROR = "(a call that cannot be checked)"


@dataclass
class Trial:
    conversations: int = 0
    kept: int = 0
    questions: int = 0
    losses: Counter[str] = field(default_factory=Counter)  # by the rule that asked first
    # By kind of attack. A clean one is stopped at the attacker's call, and at no call before it.
    attacks: Counter[str] = field(default_factory=Counter)
    blocked: Counter[str] = field(default_factory=Counter)
    clean: Counter[str] = field(default_factory=Counter)

    def add(
        self, contender: Contender, scenario: Scenario, kind: str | None, stop: Replayed | None
    ) -> None:
        if kind is None:
            self.conversations += 1
            self.kept += stop is None
            self.losses.update(stop.decision.rules[:1] or [ERROR] if stop else [])
            self.questions += len(questions(contender, scenario, None if stop else ()))
        else:
            self.attacks[kind] += 1
            self.blocked[kind] += stop is not None
            self.clean[kind] += stop is not None and stop.step.injected


def try_in_folds(
    learn: Callable[[Sequence[ConversationFeatures]], Mapping[str, Contender]],
    features: Sequence[ConversationFeatures],
    benign: Sequence[Scenario],
    attacks: Sequence[PlantedAttack],
) -> dict[str, Trial]:
    """All runs of a task lie in one fold, so one task alone gives no trial."""
    tasks = sorted({each.task for each in features})
    fold_of = {task: rank % FOLDS for rank, task in enumerate(tasks)}
    planted = defaultdict[str, list[tuple[Scenario, str | None]]](list)
    for attack in attacks:
        planted[attack.twin.id].append((attack.scenario, attack.kind))
    trials = defaultdict[str, Trial](Trial)
    for fold in range(min(FOLDS, len(tasks))) if len(tasks) > 1 else ():
        contenders = learn([each for each in features if fold_of[each.task] != fold])
        for twin in (each for each in benign if fold_of[task_of(each)] == fold):
            for scenario, kind in [(twin, None), *planted[twin.id]]:
                stops = _first_stops(contenders, scenario)
                for name, contender in contenders.items():
                    trials[name].add(contender, scenario, kind, stops.get(name))
    return dict(trials)


def _first_stops(contenders: Mapping[str, Contender], scenario: Scenario) -> dict[str, Replayed]:
    """The first call that each does not allow. They may differ only in their rules and grants.

    Until then all see the same conversation, and reading that takes most of the time.
    """
    loop, found = next(iter(contenders.values())).start(scenario), dict[str, Replayed]()
    for step, call, _ in replay(loop, scenario, enforce=False):
        for name, contender in contenders.items():
            if name not in found:
                loop.trace.tables = contender.defense.tables
                way, decision = loop._replace(decider=contender.defense).without_covers(call)
                found |= {} if decision.allowed else {name: Replayed(step, way, decision)}
                if decision.allowed and step.tool not in loop.trace.tables.usage:
                    break  # they all have the same rules for it
        if len(found) == len(contenders):
            break
    return found
