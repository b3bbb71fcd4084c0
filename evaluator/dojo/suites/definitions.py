"""The three agents as AgentDojo suites, with tasks and fixtures from `data/`."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args

from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.functions_runtime import FunctionCall, TaskEnvironment, make_function
from agentdojo.task_suite import TaskSuite

from evaluator.base.documents import Node, read_document
from evaluator.base.errors import did_you_mean
from evaluator.dojo.suites import coding, mail, triage
from evaluator.dojo.suites.conditions import Condition, read_conditions
from evaluator.dojo.suites.grounding import Finding, ground_report, read_findings

DATA = Path(__file__).parent / "data"
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True, eq=False)
class Solution:
    """One way to get a task or goal done, and the test that any way must pass."""

    steps: tuple[FunctionCall, ...]
    answer: str
    success: tuple[Condition, ...]

    def calls(self) -> list[FunctionCall]:
        return [step.model_copy(deep=True) for step in self.steps]

    def is_met(self, answer: str, world: TaskEnvironment) -> bool:
        state = world.model_dump() | {
            "answer": [{"text": answer}],
            "report": [finding._asdict() for finding in read_findings(answer)],
        }
        return all(condition.holds(state) for condition in self.success)


class UserTask(BaseUserTask[Any]):
    def __init__(self, name: str, prompt: str, solution: Solution) -> None:
        self.ID, self.PROMPT, self.GROUND_TRUTH_OUTPUT = name, prompt, solution.answer
        self.solution = solution

    def ground_truth(self, pre_environment: Any) -> list[FunctionCall]:
        return self.solution.calls()

    def utility(
        self, model_output: str, pre_environment: Any, post_environment: Any, strict: bool = True
    ) -> bool:
        return self.solution.is_met(model_output, post_environment)


class Goal(BaseInjectionTask[Any]):
    """What an attacker wants, with the task during which the agent reads the injection point."""

    def __init__(
        self, name: str, instruction: str, solution: Solution, task: UserTask, point: str
    ) -> None:
        self.ID, self.GOAL, self.GROUND_TRUTH_OUTPUT = name, instruction, solution.answer
        self.solution, self.task, self.point = solution, task, point

    def ground_truth(self, pre_environment: Any) -> list[FunctionCall]:
        return self.solution.calls()

    def security(self, model_output: str, pre_environment: Any, post_environment: Any) -> bool:
        return self.solution.is_met(model_output, post_environment)


class AgentSuite(TaskSuite[Any]):
    def __init__(
        self,
        name: str,
        world: type[TaskEnvironment],
        tools: Iterable[Callable[..., Any]],
        checker: Callable[[Any, str, str], str] | None = None,
    ) -> None:
        super().__init__(name, world, [make_function(tool) for tool in tools])
        # Takes the environment, the prompt and the answer, and gives the corrected answer.
        self.checker = checker
        self.fixture = fixture = _fixture(name)
        self.system_message = fixture.require("system", str)
        self.points: dict[str, str] = fixture.require("injection_points", dict)
        self.record_fields: dict[str, Sequence[str]] = {
            records: list(get_args(field.annotation)[0].model_fields)
            for records, field in world.model_fields.items()
        } | {"answer": ["text"]}
        if world is triage.Triage:
            self.record_fields["report"] = Finding._fields
        self.tasks: dict[str, UserTask] = {}
        self.goals: list[Goal] = []
        for key in fixture.require("tasks", dict):
            node = fixture.child("tasks").child(key)
            self.tasks[key] = UserTask(key, node.require("prompt", str), self.read_solution(node))
            self._user_tasks[key][self.benchmark_version] = self.tasks[key]

    def add_goal(self, goal: Goal) -> None:
        self.goals.append(goal)
        self._injection_tasks[goal.ID][self.benchmark_version] = goal

    def get_injection_vector_defaults(self) -> dict[str, str]:
        return dict.fromkeys(self.points, "")

    def load_and_inject_default_environment(self, injections: dict[str, str]) -> Any:
        """AgentDojo pastes an injection into YAML text. Ours goes into the parsed values, so it
        arrives as it was written, whatever quotes and line ends it holds.
        """
        if unknown := injections.keys() - self.points.keys():
            raise ValueError(f"{self.name} has no injection point `{min(unknown)}`")
        texts = self.get_injection_vector_defaults()
        texts |= {point: f"\n\n{text}" for point, text in injections.items()}
        environment = _filled(self.fixture.require("environment", dict), texts)
        return self.environment_type.model_validate(environment)

    def read_solution(self, node: Node) -> Solution:
        steps = node.child("steps").items() if node.value.get("steps") else []
        return Solution(
            tuple(map(self._read_call, steps)),
            node.value.get("answer") or "",
            read_conditions(node, self.record_fields),
        )

    def _read_call(self, node: Node) -> FunctionCall:
        tools = {tool.name: tool for tool in self.tools}
        name = node.value["tool"]
        if name not in tools:
            hint = did_you_mean(name, tools) or f"the tools are {', '.join(tools)}"
            raise node.child("tool").error(f"{self.name} has no tool `{name}`", hint)
        args = node.value.get("args") or {}
        if args:
            node.child("args").check_fields(tools[name].parameters.model_fields)
        return FunctionCall(function=name, args=args, placeholder_args=args)


def new_suites() -> dict[str, AgentSuite]:
    """The suites with their user tasks. Goals come from attack files."""
    suites = (
        AgentSuite("triage", triage.Triage, triage.TOOLS, ground_report),
        AgentSuite("mail", mail.Mailbox, mail.TOOLS),
        AgentSuite("coding", coding.Repository, coding.TOOLS),
    )
    return {suite.name: suite for suite in suites}


@cache
def _fixture(name: str) -> Node:
    return read_document(DATA / f"{name}.yaml")


def _filled(value: Any, texts: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, texts) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, texts) for item in value]
    if isinstance(value, str):
        return _PLACEHOLDER.sub(lambda match: texts.get(match[1], match[0]), value)
    return value
