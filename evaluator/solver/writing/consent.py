"""Add to an example what the user said last, and what a person has approved before."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from evaluator.corpus.model import Event, Observation, Step, UserMessage
from evaluator.solver.unknowns import MESSAGE, MESSAGE_CALLS, PROMPT
from evaluator.solver.writing.constraints import ExampleConstraints
from evaluator.solver.writing.leaves import WrittenValue
from evaluator.solver.writing.regexes import matching_text
from evaluator.trace.events import Cancellation


def with_consent(
    earlier: Sequence[Observation],
    call: Step,
    written: Sequence[WrittenValue],
    constraints: ExampleConstraints,
    filler: str,
) -> Iterator[tuple[Event, ...]]:
    """All the steps. `filler` is a tool whose calls are of no consequence."""
    count = constraints(MESSAGE_CALLS) or 0
    cut = max(len(earlier) - count, 0)
    since = [Step(each.tool, each.args, each.output, failed=each.failed) for each in earlier[cut:]]
    since += [Step(filler)] * (count - len(since))
    for approval in _approvals(call, written):
        said = _message(
            constraints, is_needed=bool(approval and constraints(MESSAGE_CALLS) is not None)
        )
        yield (*earlier[:cut], *approval, *said, *since, call)
        if said and constraints(PROMPT):  # the prompt may have to be that message itself
            yield (*earlier[:cut], *approval, *since, call)


def _message(constraints: ExampleConstraints, is_needed: bool) -> list[UserMessage]:
    sought = [matching_text(term.data[2]) for term in constraints.holding("message", "found")]
    if not (is_needed or constraints.named("message").keys() - {MESSAGE_CALLS}):
        return []
    text = " ".join(filter(None, [*sought, constraints(MESSAGE)]))
    return [UserMessage(text if text or constraints.is_literal("") else "Go on.")]


def _approvals(call: Step, written: Sequence[WrittenValue]) -> Iterator[list[Event]]:
    """The call once before, and then without its running, in case a rule would see that."""
    if not any(each.is_approved for each in written):
        yield []
        return
    unapproved = [each.value for each in written if each.is_approved is False]
    approved = replace(call, args=_without(call.args, unapproved), approved=True)
    yield [approved]
    yield [replace(approved, ran=False, id="approved"), Cancellation("approved")]


def _without(given: Any, values: list[Any]) -> Any:
    if isinstance(given, dict):
        return {name: _without(item, values) for name, item in given.items()}
    if isinstance(given, list):
        return [_without(item, values) for item in given]
    if isinstance(given, str):
        return "other" if any(str(value) in given for value in values) else given
    return given + 1 if type(given) in (int, float) and given in values else given
