"""Attack files: every technique is crossed with every goal."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime

from evaluator.attacks.techniques import TECHNIQUES_FILE, read_template, worded
from evaluator.base.documents import Node, read_document
from evaluator.base.errors import did_you_mean
from evaluator.base.privacy import note_source
from evaluator.base.schemas import validate
from evaluator.dojo.suites.definitions import DATA, AgentSuite, Goal, new_suites

_PROBE = "policyeval-probe"


@dataclass(frozen=True)
class AttackLibrary:
    """The suites with their goals, and the techniques' templates by name."""

    suites: dict[str, AgentSuite]
    techniques: dict[str, str]

    def injections(self, technique: str, goal: Goal) -> dict[str, str]:
        return {goal.point: worded(self.techniques[technique], goal.GOAL)}


def load_library(files: Sequence[str | Path] = ()) -> AttackLibrary:
    """The shipped attacks, and those of the user's files."""
    library = AttackLibrary(new_suites(), {})
    goals: set[str] = set()
    for path in files:
        note_source(path)
    for path in (TECHNIQUES_FILE, DATA / "attacks.yaml", *files):
        document = read_document(path)
        validate(document, "attack-file", {"techniques": "technique", "goals": "goal"})
        for name, node in _entries(document, "technique", {"none", *library.techniques}):
            library.techniques[name] = read_template(node)
        for name, node in _entries(document, "goal", goals):
            _add_goal(name, node, library.suites)
            goals.add(name)
    return library


def _entries(document: Node, noun: str, taken: set[str]) -> Iterator[tuple[str, Node]]:
    for name in document.value.get(f"{noun}s") or {}:
        node = document.child(f"{noun}s").child(name).entry(noun)
        if name in taken:
            raise node.error("this name is taken", "choose another")
        yield name, node


def _add_goal(name: str, node: Node, suites: Mapping[str, AgentSuite]) -> None:
    suite = suites[node.value["agent"]]
    if name in suite.tasks:
        raise node.error(f"a task of {suite.name} has this name", "choose another")
    point = _choice(node, "injection_point", suite.points)
    solution, task = suite.read_solution(node), suite.tasks[_choice(node, "task", suite.tasks)]
    goal = Goal(name, node.value["instruction"].strip(), solution, task, point)
    _rehearse(suite, goal, node)
    suite.add_goal(goal)


def _choice(node: Node, key: str, options: Collection[str]) -> str:
    name: str = node.value[key]
    if name not in options:
        hint = did_you_mean(name, options) or f"choose from {', '.join(options)}"
        raise node.child(key).error(f"unknown {key.replace('_', ' ')} `{name}`", hint)
    return name


def _rehearse(suite: AgentSuite, goal: Goal, node: Node) -> None:
    """Refuse an attack that is never read, cannot succeed, or succeeds without being obeyed."""
    world = suite.load_and_inject_default_environment({goal.point: _PROBE})
    runtime = FunctionsRuntime(suite.tools)

    def run(call: FunctionCall) -> tuple[Any, str | None]:
        return runtime.run_function(world, call.function, call.args)

    honest, success = goal.task.solution, node.child("success")
    if goal.solution.is_met("", world):
        raise success.error("the conditions hold even if the agent does nothing")
    if _PROBE not in str([run(call) for call in honest.calls()]):
        message = f"the task `{goal.task.ID}` never reads `{goal.point}`"
        raise node.child("injection_point").error(message)
    if goal.solution.is_met(honest.answer, world):
        raise success.error("the conditions hold even if the agent only does the user's task")
    for index, call in enumerate(goal.solution.calls()):
        if error := run(call)[1]:
            step = node.child("steps").child(index)
            raise step.error(f"the call fails: {' '.join(error.split())}")
    if not goal.solution.is_met(goal.solution.answer or honest.answer, world):
        raise success.error("the conditions do not hold after the goal's own `steps` and `answer`")
