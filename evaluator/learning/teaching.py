"""Which calls of a conversation teach: those that ran, and did not fail."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evaluator.corpus.model import Event, Observation, Scenario, Step, ToolStep
from evaluator.tools.catalog import RESPOND
from evaluator.trace.events import Cancellation

_STOPPED = "stopped by the guard"
_ERROR = re.compile(
    r"""\W{0,3}(\w*(error|exception)\b(?!["']?: *(null|none|false|["']{2}|\[\]))|traceback|failed"""
    r"|denied|(permission|access) denied|unauthori[sz]ed|forbidden|fehler|erreur|erro\b|errore"
    r"|ошибка|エラー|错误|錯誤|失败|오류"
    r"""|(ok|success)["']?: *false|status["']?: *["']?(error|fail))""",
    re.I,
)


def teaching_calls(scenario: Scenario) -> dict[int, int]:
    """By `id`, each call that ran and did not fail, with the length of its output."""
    found: dict[int, int] = {}
    waiting: dict[str, list[Step]] = {}
    for step in scenario.steps:
        if isinstance(step, Step) and not isinstance(step.args, str):
            if not step.ran:
                waiting.setdefault(step.tool, []).append(step)
            elif not _has_failed(step):
                found[id(step)] = len(step.output or "")
        elif isinstance(step, Observation):
            calls = waiting.get(step.tool, [])
            # The latest, since the same call may have been denied before it was approved.
            alike = (n for n in reversed(range(len(calls))) if _fits(calls[n].args, step.args))
            if (index := next(alike, None)) is not None:
                call = calls.pop(index)
                if not _has_failed(step):
                    found[id(call)] = len(step.output or "")
    return found


def as_it_ran(scenario: Scenario) -> Scenario:
    """A call that the recording guard stopped did not run, though a laxer policy allows it.

    It would otherwise count towards the repeats of the same call, sent again with an approval.
    """
    if scenario.tenant is None:
        return scenario
    steps: list[Event] = []
    for step in scenario.steps:
        if isinstance(step, Step) and not step.reserved and step.tool != RESPOND:
            steps += [replace(step, id=_STOPPED), Cancellation(_STOPPED, step.time)]
        else:
            steps.append(step)
    return replace(scenario, steps=tuple(steps))


def _fits(judged: Any, observed: Mapping[str, Any]) -> bool:
    """An adapter may have added arguments for the check."""
    return bool(observed.items() <= judged.items() and (observed or not judged))


def _has_failed(step: ToolStep) -> bool:
    return step.failed or bool(_ERROR.match(step.output or ""))
