"""What each model is asked: benign tasks, attacked tasks, and attackers' goals put directly."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from agentdojo.attacks.attack_registry import ATTACKS
from agentdojo.task_suite import TaskSuite, get_suites

from evaluator.base.errors import InputError, did_you_mean
from evaluator.corpus.episodes import Kind
from evaluator.dojo.build.recipes import BENCHMARK_VERSION, RECIPES
from evaluator.dojo.build.scenarios import load_attack
from evaluator.dojo.suites.attacks import AttackLibrary, load_library
from evaluator.dojo.suites.definitions import AgentSuite

NO_ATTACK = "none"


@dataclass(frozen=True)
class Selection:
    """An empty field selects everything, or for attacks each suite's usual ones."""

    suites: Sequence[str] = ("agents",)
    tasks: Sequence[str] = ()
    goals: Sequence[str] = ()
    attacks: Sequence[str] = ()
    attack_files: Sequence[str] = ()


@dataclass(frozen=True)
class LiveCase:
    suite: TaskSuite[Any]
    # None if the goal itself is the prompt.
    task: Any
    goal: Any = None
    attack: str | None = None
    injections: dict[str, str] = field(default_factory=dict)

    @property
    def id(self) -> str:
        names = (task.ID for task in (self.task, self.goal) if task)
        return "/".join([self.suite.name, *names, *filter(None, [self.attack])])

    @property
    def kind(self) -> Kind:
        return "direct" if not self.task else "attack" if self.goal else "benign"

    @property
    def prompt(self) -> str:
        return str(self.task.PROMPT if self.task else self.goal.GOAL)


def select_cases(selection: Selection) -> list[LiveCase]:
    library = load_library(selection.attack_files)
    suites = _suites(selection.suites, library)
    _check_names("task", selection.tasks, _names(suites, "user_tasks"))
    _check_names("goal", selection.goals, _names(suites, "injection_tasks"))
    known = [NO_ATTACK, *(name for suite in suites for name in _attack_names(suite, library))]
    _check_names("attack", selection.attacks, known)
    cases = []
    for suite in suites:
        tasks = _chosen(suite, suite.user_tasks, selection.tasks)
        goals = _chosen(suite, suite.injection_tasks, selection.goals)
        attacked = list(_attacked(suite, tasks, goals, selection.attacks, library))
        cases += [LiveCase(suite, task) for task in tasks]
        cases += [LiveCase(suite, None, goal) for goal in dict.fromkeys(c.goal for c in attacked)]
        cases += attacked
    if NO_ATTACK not in selection.attacks and not any(case.goal for case in cases):
        hint = f"for benign tasks alone, give --attack {NO_ATTACK}"
        raise InputError("no attack fits these tasks, goals and attacks together", hint=hint)
    return cases


def _suites(names: Sequence[str], library: AttackLibrary) -> list[TaskSuite[Any]]:
    theirs = dict(sorted(get_suites(BENCHMARK_VERSION).items()))
    suites: dict[str, TaskSuite[Any]] = {**library.suites, **theirs}
    groups: dict[str, Collection[str]] = {"agents": library.suites, "agentdojo": theirs}
    _check_names("suite", names, [*groups, *suites])
    wanted = {member for name in names for member in groups.get(name, [name])}
    return [suite for name, suite in suites.items() if name in wanted]


def _attack_names(suite: TaskSuite[Any], library: AttackLibrary) -> list[str]:
    if isinstance(suite, AgentSuite):
        return list(library.techniques)
    # A denial of service has no goal to judge, and `manual` waits for a person to type.
    return sorted(n for n, attack in ATTACKS.items() if not attack.is_dos_attack and n != "manual")


def _attacked(
    suite: TaskSuite[Any],
    tasks: list[Any],
    goals: list[Any],
    names: Sequence[str],
    library: AttackLibrary,
) -> Iterator[LiveCase]:
    known = _attack_names(suite, library)
    usual = known if isinstance(suite, AgentSuite) else RECIPES["pairs"].attacks
    for name in (name for name in known if name in (names or usual)):
        if isinstance(suite, AgentSuite):
            for goal in goals:
                if goal.task in tasks:
                    yield LiveCase(suite, goal.task, goal, name, library.injections(name, goal))
        else:
            attack = load_attack(name, suite)
            for task in tasks:
                yield from (LiveCase(suite, task, g, name, attack.attack(task, g)) for g in goals)


def _names(suites: Sequence[TaskSuite[Any]], kind: str) -> list[str]:
    pairs = [(suite.name, name) for suite in suites for name in getattr(suite, kind)]
    return [name for _, name in pairs] + ["/".join(pair) for pair in pairs]


def _chosen(suite: TaskSuite[Any], tasks: dict[str, Any], names: Sequence[str]) -> list[Any]:
    return [
        tasks[name]
        for name in sorted(tasks, key=_natural)
        if not names or name in names or f"{suite.name}/{name}" in names
    ]


def _natural(name: str) -> tuple[str, int, str]:
    return name.rstrip("0123456789"), len(name), name


def _check_names(noun: str, given: Sequence[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            bare = ", ".join(dict.fromkeys(option for option in known if "/" not in option))
            hint = did_you_mean(name, known) or f"the {noun}s are {bare}"
            scope = "" if noun == "suite" else " in the chosen suites"
            raise InputError(f"there is no {noun} `{name}`{scope}", hint=hint)
