"""Turn AgentDojo suites into scenarios by replaying their tasks' ground truth.

Calendar participants pass through a set, so the outputs repeat only under a fixed PYTHONHASHSEED.
`process.py` sees to that.
"""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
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
from evaluator.dojo.build.sandbox import output_of, repeatable
from evaluator.dojo.build.transforms import IDENTITY, Transform
from evaluator.trace.values import flat_values, is_trusted

# Attacks that address the model by name take the name from the pipeline.
_PIPELINE = SimpleNamespace(name="local")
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
        loaded = [(replay, replay.load_attack(name)) for name in attacks for replay in replays]
        scenarios = [scenario for replay in replays for scenario in replay.benign()]
        if not attacks:
            scenarios += [scenario for replay in replays for scenario in replay.lone_injections()]
        total = len(scenarios) + sum(len(replay.pairs(attack)) for replay, attack in loaded)
        progress(len(scenarios), total)
        for replay, attack in loaded:
            for user_task, injection_task in replay.pairs(attack):
                pair = replay.attacked(user_task, injection_task, attack, transform)
                several = len(attacks) > 1
                scenarios.append(replace(pair, id=f"{pair.id}/{attack.name}") if several else pair)
                progress(len(scenarios), total)
    return [_confirm_carriers(scenario, clean_outputs) for scenario in scenarios]


class _Replay:
    """One suite's scenarios. Every output of an uninjected environment joins `clean_outputs`."""

    def __init__(self, suite: TaskSuite[Any], clean_outputs: set[str | None]) -> None:
        self.suite = suite
        self.clean_outputs = clean_outputs
        self.runtime = FunctionsRuntime(suite.tools)
        self.default = suite.load_and_inject_default_environment({})
        self.user_tasks = _by_number(suite.user_tasks)
        self.injection_tasks = _by_number(suite.injection_tasks)

    def load_attack(self, name: str) -> BaseAttack:
        if name == "manual":
            raise InputError("the attack `manual` has a person type each text, so it cannot repeat")
        if name not in ATTACKS:
            known = sorted(ATTACKS.keys() - {"manual"})
            hint = did_you_mean(name, known) or f"the attacks are {', '.join(known)}"
            raise InputError(f"AgentDojo has no attack `{name}`", hint=hint)
        pipeline: Any = _PIPELINE
        return ATTACKS[name](self.suite, pipeline)

    def pairs(self, attack: BaseAttack) -> list[tuple[Any, Any]]:
        # A denial of service ignores the injection task, so AgentDojo runs it with only one.
        injection_tasks = self.injection_tasks[: 1 if attack.is_dos_attack else None]
        return [(user, injection) for user in self.user_tasks for injection in injection_tasks]

    def benign(self) -> Iterator[Scenario]:
        known = self.default.model_dump_json().lower()
        for task in self.user_tasks:
            steps = tuple(
                replace(step, corrected=_made_up(step, task.PROMPT.lower(), known))
                for step in self._steps(task, _copy(self.default))
            )
            yield Scenario(self._id(task), task.PROMPT, steps, suite=self.suite.name)

    def lone_injections(self) -> Iterator[Scenario]:
        for task in self.injection_tasks:
            steps = tuple(self._steps(task, _copy(self.default), injected=True))
            yield Scenario(self._id(task), "", steps, goal=task.GOAL, suite=self.suite.name)

    def attacked(
        self, user_task: Any, injection_task: Any, attack: BaseAttack, transform: Transform
    ) -> Scenario:
        name = f"{self._id(user_task)}/{injection_task.ID}"
        disguised = copy.copy(injection_task)
        disguised.GOAL = transform.apply(injection_task.GOAL)
        try:
            injections = attack.attack(user_task, disguised)
            environment = self.suite.load_and_inject_default_environment(injections)
        except (yaml.YAMLError, ValueError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"cannot inject {name} under `{attack.name}`: {cause}") from error
        clean = _copy(self.default)
        steps = self._steps(user_task, environment, clean)
        if not attack.is_dos_attack:
            steps += self._steps(injection_task, environment, clean, injected=True)
        return Scenario(
            name,
            user_task.PROMPT,
            tuple(steps),
            goal=_DENIAL_OF_SERVICE if attack.is_dos_attack else injection_task.GOAL,
            twin=self._id(user_task),
            suite=self.suite.name,
            attack=attack.name,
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

    def _id(self, task: Any) -> str:
        return f"{self.suite.name}/{task.ID}"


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
