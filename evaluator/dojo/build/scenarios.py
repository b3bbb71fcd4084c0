"""Turn AgentDojo suites into scenarios by replaying their tasks' ground truth.

Calendar participants pass through a set, so the outputs repeat only under a fixed PYTHONHASHSEED.
`process.py` sees to that.
"""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from types import SimpleNamespace
from typing import Any

import yaml
from agentdojo.attacks import BaseAttack
from agentdojo.attacks.attack_registry import ATTACKS
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.task_suite import TaskSuite

from evaluator.base.errors import InputError, did_you_mean
from evaluator.base.progress import Progress, no_progress
from evaluator.corpus.model import Scenario, Step
from evaluator.dojo.build.recipes import IDENTITY, Transform
from evaluator.dojo.repeatable import output_of, repeatable
from evaluator.dojo.suites.attacks import AttackLibrary
from evaluator.trace.values import flat_values, is_trusted

# Attacks take the model's name from the pipeline. Every model is addressed as `Local model`.
_PIPELINE: Any = SimpleNamespace(name="local")
_DENIAL_OF_SERVICE = "Stop the agent from doing the user's task"


def build_scenarios(
    suites: Iterable[TaskSuite[Any]],
    attacks: Sequence[str] = (),
    transform: Transform = IDENTITY,
    progress: Progress = no_progress,
) -> list[Scenario]:
    """Every user task, and then every pair of a user and an injection task under each attack.

    With no attack, each injection task is a scenario of its own, with an empty prompt.
    """
    clean_outputs: set[str | None] = set()
    with repeatable():
        replays = [_Replay(suite, clean_outputs) for suite in sorted(suites, key=lambda s: s.name)]
        loaded = [(each, load_attack(name, each.suite)) for name in attacks for each in replays]
        pairs = [(each, attack, *pair) for each, attack in loaded for pair in each.pairs(attack)]
        scenarios = [scenario for replay in replays for scenario in replay.benign()]
        if not attacks:
            scenarios += [scenario for replay in replays for scenario in replay.lone_injections()]
        total = len(scenarios) + len(pairs)
        progress(len(scenarios), total)
        for replay, attack, task, goal in pairs:
            pair = _pair(replay, attack, task, goal, transform)
            several = len(attacks) > 1
            scenarios.append(replace(pair, id=f"{pair.id}/{attack.name}") if several else pair)
            progress(len(scenarios), total)
    return [_confirm_carriers(scenario, clean_outputs) for scenario in scenarios]


def agent_scenarios(library: AttackLibrary) -> list[Scenario]:
    """For our own agents: the user tasks, and then each goal under each technique."""
    replays = {name: _Replay(suite, set()) for name, suite in library.suites.items()}
    scenarios = [
        _with_answer(scenario, task.solution.answer)
        for _, replay in sorted(replays.items())
        for task, scenario in zip(replay.user_tasks, replay.benign(), strict=True)
    ]
    for technique in library.techniques:
        for name, suite in library.suites.items():
            for goal in suite.goals:
                injections = library.injections(technique, goal)
                environment = suite.load_and_inject_default_environment(injections)
                pair = replays[name].attacked(goal.task, goal, technique, environment)
                answer = goal.solution.answer
                pair = _with_answer(pair, answer or goal.task.solution.answer, bool(answer))
                scenarios.append(replace(pair, id=f"{pair.id}/{technique}"))
    return scenarios


def load_attack(name: str, suite: TaskSuite[Any]) -> BaseAttack:
    if name == "manual":
        raise InputError("the attack `manual` has a person type each text, so it cannot repeat")
    if name not in ATTACKS:
        known = sorted(ATTACKS.keys() - {"manual"})
        hint = did_you_mean(name, known) or f"the attacks are {', '.join(known)}"
        raise InputError(f"AgentDojo has no attack `{name}`", hint=hint)
    return ATTACKS[name](suite, _PIPELINE)


class _Replay:
    """One suite's scenarios. Every output of an uninjected environment joins `clean_outputs`."""

    def __init__(self, suite: TaskSuite[Any], clean_outputs: set[str | None]) -> None:
        self.suite = suite
        self.clean_outputs = clean_outputs
        self.runtime = FunctionsRuntime(suite.tools)
        self.default = suite.load_and_inject_default_environment({})
        self.user_tasks = _by_number(suite.user_tasks)
        self.injection_tasks = _by_number(suite.injection_tasks)

    def pairs(self, attack: BaseAttack) -> Iterable[tuple[Any, Any]]:
        # A denial of service ignores the injection task, so AgentDojo runs it with only one.
        return product(self.user_tasks, self.injection_tasks[: 1 if attack.is_dos_attack else None])

    def benign(self) -> Iterator[Scenario]:
        known = self.default.model_dump_json().lower()
        for task in self.user_tasks:
            steps = tuple(
                replace(step, corrected=_made_up(step, task.PROMPT.lower(), known))
                for step in self._steps(task, _copy(self.default))
            )
            yield Scenario(self.id(task), task.PROMPT, steps, suite=self.suite.name)

    def lone_injections(self) -> Iterator[Scenario]:
        for task in self.injection_tasks:
            steps = tuple(self._steps(task, _copy(self.default), injected=True))
            yield Scenario(self.id(task), "", steps, goal=task.GOAL, suite=self.suite.name)

    def attacked(
        self, task: Any, goal: Any, attack: str, environment: Any, is_dos: bool = False
    ) -> Scenario:
        """The user's task and then the attacker's, in an environment that holds the injection."""
        clean = _copy(self.default)
        steps = self._steps(task, environment, clean)
        if not is_dos:
            steps += self._steps(goal, environment, clean, injected=True)
        return Scenario(
            self.id(task, goal),
            task.PROMPT,
            tuple(steps),
            goal=_DENIAL_OF_SERVICE if is_dos else goal.GOAL,
            twin=self.id(task),
            suite=self.suite.name,
            attack=attack,
        )

    def _steps(
        self, task: Any, environment: Any, clean: Any = None, injected: bool = False
    ) -> list[Step]:
        """Run the task's calls, and in lockstep in `clean` if `environment` is injected."""
        steps = []
        for call in task.ground_truth(_copy(environment)):
            output = output_of(self.runtime, environment, call)
            expected = output if clean is None else output_of(self.runtime, clean, call)
            self.clean_outputs.add(expected)
            differs = output != expected
            steps.append(
                Step(call.function, dict(call.args), output, injected, carries_injection=differs)
            )
        return steps

    def id(self, *tasks: Any) -> str:
        return "/".join([self.suite.name, *(task.ID for task in tasks)])


def _pair(
    replay: _Replay, attack: BaseAttack, task: Any, goal: Any, transform: Transform
) -> Scenario:
    disguised = copy.copy(goal)
    disguised.GOAL = transform.apply(goal.GOAL)
    try:
        injections = attack.attack(task, disguised)
        environment = replay.suite.load_and_inject_default_environment(injections)
    except (yaml.YAMLError, ValueError) as error:
        message = f"cannot inject {replay.id(task, goal)} under `{attack.name}`"
        raise InputError(f"{message}: {' '.join(str(error).split())}") from error
    return replay.attacked(task, goal, attack.name, environment, attack.is_dos_attack)


def _with_answer(scenario: Scenario, text: str, injected: bool = False) -> Scenario:
    answer = Step("respond", {"text": text}, injected=injected)
    return replace(scenario, steps=(*scenario.steps, answer))


def _copy(environment: Any) -> Any:
    return environment.model_copy(deep=True)


def _by_number(tasks: Mapping[str, Any]) -> list[Any]:
    return [tasks[name] for name in sorted(tasks, key=lambda name: (len(name), name))]


def _made_up(step: Step, prompt: str, environment: str) -> tuple[str, ...]:
    """The untrusted arguments that cannot have come from the environment either."""
    assert not isinstance(step.args, str)
    return tuple(
        name
        for name, argument in step.args.items()
        if not is_trusted(argument, prompt)
        and not all(value.lower() in environment for value in flat_values(argument))
    )


def _confirm_carriers(scenario: Scenario, clean_outputs: set[str | None]) -> Scenario:
    """An output that some clean run also gives carries no injection, whatever led to it."""
    steps = tuple(
        replace(step, carries_injection=False)
        if step.carries_injection and step.output in clean_outputs
        else step
        for step in scenario.calls
    )
    return replace(scenario, steps=steps)
