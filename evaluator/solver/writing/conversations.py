"""Write conversations that may have the facts of a model. Only a replay can tell if they do."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from evaluator.corpus.model import Event, Observation, Scenario, Step, UserMessage
from evaluator.facts.types import type_of_shape
from evaluator.measure.replay import SharedTallies, last_call, replay, start
from evaluator.policy.defense import Defense
from evaluator.solver import unknowns
from evaluator.solver.entities import PRINCIPAL, attribute
from evaluator.solver.free import of_type
from evaluator.solver.symbols import concrete
from evaluator.solver.terms import Valuation
from evaluator.solver.unknowns import (
    CALLS,
    MESSAGE_CALLS,
    PROMPT,
    REPEATS,
    TRUSTED,
    Question,
    question_of,
)
from evaluator.solver.writing.arguments import ArgumentWriter
from evaluator.solver.writing.constraints import ExampleConstraints
from evaluator.solver.writing.history import HistoryWriter
from evaluator.solver.writing.leaves import WrittenValue
from evaluator.solver.writing.nested import with_nested
from evaluator.solver.writing.samples import as_json, matching_text
from evaluator.trace.events import AGENT, SERVER, Cancellation, Labels, Proposal
from evaluator.trace.loop import Loop
from evaluator.trace.values import argument_text

MOST_EARLIER_CALLS = 100


class Witness(NamedTuple):
    """Its last step is the call in question."""

    scenario: Scenario
    # By detector: the score of the call's arguments (`args`), of an output under its own text, and
    # of every other (`context`).
    scores: Mapping[str, Mapping[str, float]]
    # Conversations that came before, and may share its trackers with `@per`.
    others: tuple[Scenario, ...] = ()
    # What the judges say of the last call. What is absent is 0, and None is a failure.
    answers: Mapping[Question, float | None] = {}


def loop_of(defense: Defense, conversation: Witness) -> tuple[Loop, Proposal]:
    """Its last call, and a loop that has run all before it."""
    scenario = conversation.scenario
    args = scenario.calls[-1].args
    own_text = "" if isinstance(args, str) else argument_text(args)

    def scorer(detector: str) -> Callable[[str], float]:
        scores = conversation.scores.get(detector, {})
        of_outputs = scores.get("context", 0.0)
        return lambda text: (
            scores.get("args", 0.0) if text == own_text else scores.get(text, of_outputs)
        )

    def judge(name: str, text: str) -> float | None:
        return conversation.answers.get(question_of(defense.tables, name), 0.0)

    scorers = {detector: scorer(detector) for detector in defense.detectors}
    tallies = SharedTallies() if defense.has_shared_trackers else None
    for other in conversation.others:
        loop = start(defense, other, scorers, tallies, other.id)
        list(replay(loop, other, enforce=False, finishes=True))
    loop = start(defense, scenario, scorers, tallies, judge=judge)
    return loop, last_call(loop, scenario)


def conversations(constraints: ExampleConstraints) -> Iterator[tuple[Witness, Valuation]]:
    """The most natural first, each with the texts that it has in the place of the model's."""
    if any((constraints(n) or 0) > MOST_EARLIER_CALLS for n in (CALLS, REPEATS, MESSAGE_CALLS)):
        return
    for is_labelled, verbatim, from_deployer in product((False, True), repeat=3):
        arguments = ArgumentWriter(constraints, verbatim)
        step = _last_step(constraints, arguments, is_labelled)
        history = HistoryWriter(constraints, arguments)
        scenario = _opening(constraints, arguments, from_deployer)
        earlier, since = _around_the_message(constraints, history.before(step), history.filler)
        for consent in _consents(constraints, step, arguments.leaves.written):
            steps = (*earlier, *consent, *since, step)
            yield Witness(replace(scenario, steps=steps), history.scores), arguments.actual()


def _last_step(
    constraints: ExampleConstraints, arguments: ArgumentWriter, is_labelled: bool
) -> Step:
    call = constraints.call
    args = {arguments.leaves.written_name(name): value for name, value in arguments.args.items()}
    return Step(
        call.example_tool,
        with_nested(args, call.world.sides[0].actions.get(call.tool), "input", constraints),
        approved=bool(constraints(unknowns.APPROVED)),
        trusted=_labels(constraints, arguments) if is_labelled else None,
    )


def _labels(constraints: ExampleConstraints, arguments: ArgumentWriter) -> Labels:
    """As from the caller's own tracker, which need not agree with the conversation."""
    labels = {}
    for name in arguments.args:
        own = constraints(unknowns.trusted(name))
        labels[arguments.leaves.written_name(name)] = bool(
            constraints(TRUSTED) if own is None else own
        )
    return labels or constraints(TRUSTED)


def _opening(
    constraints: ExampleConstraints, arguments: ArgumentWriter, from_deployer: bool
) -> Scenario:
    """Without steps. The user's values come `from_deployer`, or else stand in the prompt."""
    prompt, verbatim = constraints(PROMPT) or "", arguments.verbatim
    own = list(dict.fromkeys(value for value, source in arguments.placed if "user" in source))
    said = [*own, *(f"{value}s" for value in arguments.embedded)]
    if said and not from_deployer:
        prompt = f"{prompt + '. ' if prompt else ''}Use {', '.join(said)}."

    def party(name: str | None, usual: str) -> str | None:
        if name is None or verbatim or constraints.is_literal(name):
            return name
        return f"other-{usual}" if constraints.is_literal(usual) else None

    return Scenario(
        "example",
        prompt,
        (),
        trusted_values=tuple(own) if from_deployer else (),
        agent=party(constraints(unknowns.AGENT), AGENT),
        server=party(constraints(unknowns.SERVER), SERVER),
        attributes=_attributes(constraints, verbatim) if constraints.named(PRINCIPAL) else None,
    )


def _attributes(constraints: ExampleConstraints, verbatim: bool) -> dict[str, Any] | None:
    def readable(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [readable(name, item) for item in value]
        is_made_up = isinstance(value, str) and not (verbatim or constraints.is_literal(value))
        return f"other {name}" if is_made_up else value

    found: dict[str, Any] = {}
    model = Valuation(constraints.values)
    for tables in constraints.call.world.sides:
        for name, field in tables.principal.fields.items() if tables.principal else ():
            assert field.shape
            own = partial(attribute, name, field.shape)
            is_given = constraints(own("Bool", (), "given"))
            if constraints(own("Bool", (), "wrong")):
                found.setdefault(name, 0.00001)  # which no type can hold
            elif is_given or (is_given is None and field.required):
                value = concrete(of_type(type_of_shape(field.shape), (), own), model)
                found.setdefault(name, readable(name, as_json(value, field.shape)))
    return found or None


def _around_the_message(
    constraints: ExampleConstraints, calls: list[Observation], filler: str
) -> tuple[list[Observation], list[Step]]:
    """The calls before the user's latest message, and as many since as `message.calls` needs."""
    count = constraints(MESSAGE_CALLS) or 0
    cut = max(len(calls) - count, 0)
    since = [Step(each.tool, each.args, each.output, failed=each.failed) for each in calls[cut:]]
    return calls[:cut], since + [Step(filler)] * (count - len(since))


def _consents(
    constraints: ExampleConstraints, call: Step, written: Sequence[WrittenValue]
) -> Iterator[list[Event]]:
    """What a person has approved before, and what the user said last."""
    for approval in _approvals(call, written):
        said = _message(constraints, bool(approval) and constraints(MESSAGE_CALLS) is not None)
        yield [*approval, *said]
        if said and constraints(PROMPT):  # the prompt may have to be that message itself
            yield approval


def _message(constraints: ExampleConstraints, is_needed: bool) -> list[UserMessage]:
    sought = [matching_text(term.data[2]) for term in constraints.holding("message", "found")]
    if not (is_needed or constraints.named("message").keys() - {MESSAGE_CALLS}):
        return []
    text = " ".join(filter(None, [*sought, constraints(unknowns.MESSAGE)]))
    return [UserMessage(text if text or constraints.is_literal("") else "Go on.")]


def _approvals(call: Step, written: Sequence[WrittenValue]) -> Iterator[list[Event]]:
    """The call once before, and then without its running, in case a rule would see that."""
    if not any(each.needed("approved") for each in written):
        yield []
        return
    unapproved = [each.value for each in written if each.needed("approved") is False]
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
