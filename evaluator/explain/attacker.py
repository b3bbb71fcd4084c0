"""Which calls and values of an attack are the attacker's. This reads the corpus's answers, so it
may choose what an explanation shows, and must never reach a decision."""

import json
from functools import cached_property
from typing import Any

from evaluator.corpus.model import Scenario, Step, ToolStep, UserMessage
from evaluator.tools.tables import Tables

_TELLING_LENGTH = 3  # a shorter value is in any long text by chance


def attackers_acts(scenario: Scenario, tables: Tables) -> list[int]:
    """The positions of the calls that may be the attacker's, without reads if there are others."""
    calls, is_recorded = scenario.calls, scenario.kind == "recorded"
    suspects = [at for at, call in enumerate(calls) if call.injected or is_recorded]
    tools = ((at, calls[at].tool) for at in suspects)
    return [at for at, t in tools if t in tables.acting or t not in tables.tools] or suspects


class Suspicion:
    """Ranks a call's values, since a corpus marks the attacker's calls but not their values."""

    def __init__(self, scenario: Scenario, twin: Scenario | None = None) -> None:
        self._scenario = scenario
        self._twin = twin

    def __call__(self, value: Any) -> tuple[bool, ...]:
        """Whether it is not the user's, was read or is in the goal, and came with the attack."""
        text, (users, read, carriers, twins) = str(value), self._texts
        is_foreign = text not in users
        is_read = is_foreign and len(text) >= _TELLING_LENGTH and text in read
        is_planted = text not in twins if self._twin else text in carriers
        return is_foreign, is_read, is_read and is_planted

    @cached_property
    def _texts(self) -> tuple[str, ...]:
        scenario = self._scenario
        users = [scenario.prompt, *(s.text for s in scenario.steps if isinstance(s, UserMessage))]
        if not scenario.recorded:
            own = (call.args for call in scenario.calls if not call.injected)
            users += [json.dumps(args, ensure_ascii=False, default=str) for args in own]
        steps, goal = _with_outputs(scenario), scenario.goal or ""
        read = [goal, *(step.output or "" for step in steps)]
        carriers = [goal, *(step.output or "" for step in steps if step.carries_injection)]
        twins = [step.output or "" for step in _with_outputs(self._twin)] if self._twin else []
        return tuple(map("\n".join, (users, read, carriers, twins)))


def _with_outputs(scenario: Scenario) -> list[ToolStep]:
    """An injected call's output would only echo its values."""
    steps = (step for step in scenario.steps if isinstance(step, ToolStep))
    return [step for step in steps if not (isinstance(step, Step) and step.injected)]
