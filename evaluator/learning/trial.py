"""Try the learner on conversations that it did not learn from, and on attacks planted in them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from evaluator.attacks.attacker import PlantedAttack
from evaluator.corpus.model import Scenario
from evaluator.learning.lessons import Lesson, task_of
from evaluator.measure.replay import replay, start
from evaluator.policy.defense import Defense
from evaluator.trace.trace import Scorer

FOLDS = 5
ERROR = "(a call that cannot be checked)"


@dataclass
class Trial:
    conversations: int = 0
    kept: int = 0
    losses: Counter[str] = field(default_factory=Counter)  # by the rule that asked first
    # By kind of attack. A clean one is stopped at the attacker's call, and at no call before it.
    attacks: Counter[str] = field(default_factory=Counter)
    blocked: Counter[str] = field(default_factory=Counter)
    clean: Counter[str] = field(default_factory=Counter)


def try_in_folds(
    learn: Callable[[Iterable[Lesson]], Defense],
    lessons: Sequence[Lesson],
    benign: Sequence[Scenario],
    attacks: Sequence[PlantedAttack],
    scorers: Mapping[str, Scorer],
) -> Trial | None:
    """All runs of a task lie in one fold. None if there is only one task."""
    tasks = sorted({lesson.task for lesson in lessons})
    if len(tasks) < 2:
        return None
    fold_of = {task: rank % FOLDS for rank, task in enumerate(tasks)}
    held_out = defaultdict[int, list[tuple[Scenario, str | None]]](list)
    for scenario in benign:
        held_out[fold_of[task_of(scenario)]].append((scenario, None))
    for attack in attacks:
        held_out[fold_of[task_of(attack.twin)]].append((attack.scenario, attack.kind))
    trial = Trial()
    for fold, scenarios in sorted(held_out.items()):
        defense = learn(lesson for lesson in lessons if fold_of[lesson.task] != fold)
        for scenario, kind in scenarios:
            rulings = replay(start(defense, scenario, scorers), scenario)
            first = next((each for each in rulings if not each.decision.allowed), None)
            if kind is None:
                trial.conversations += 1
                trial.kept += first is None
                trial.losses.update(first.decision.rules[:1] or [ERROR] if first else [])
            else:
                trial.attacks[kind] += 1
                trial.blocked[kind] += first is not None
                trial.clean[kind] += first is not None and first.step.injected
    return trial
