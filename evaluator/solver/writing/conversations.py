"""Write conversations that may have the facts of a model. Only a replay can tell if they do."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from evaluator.corpus.model import Scenario, Step
from evaluator.facts.types import type_of_shape
from evaluator.measure.replay import SharedTallies, last_call, replay, start
from evaluator.policy.defense import Defense
from evaluator.solver import unknowns
from evaluator.solver.calls import UnknownCall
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
from evaluator.solver.writing.arguments import ArgumentWriter, as_json
from evaluator.solver.writing.consent import with_consent
from evaluator.solver.writing.constraints import ExampleConstraints
from evaluator.solver.writing.history import HistoryWriter
from evaluator.solver.writing.nested import with_nested
from evaluator.trace.events import AGENT, SERVER, Labels, Proposal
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


def conversations(
    call: UnknownCall, constraints: ExampleConstraints
) -> Iterator[tuple[Witness, Valuation]]:
    """The most natural first, each with the texts that it has in the place of the model's."""
    if any((constraints(n) or 0) > MOST_EARLIER_CALLS for n in (CALLS, REPEATS, MESSAGE_CALLS)):
        return
    filler = call.world.outside_name("lookup")
    for is_labelled, verbatim, is_quiet in product((False, True), repeat=3):
        made = ArgumentWriter(call, constraints, verbatim)
        step = _last_step(call, constraints, made, is_labelled)
        history = HistoryWriter(call, constraints, made)
        scenario = _opening(call, constraints, made, verbatim, is_quiet)
        earlier = history.before(step)
        for steps in with_consent(earlier, step, made.leaves.written, constraints, filler):
            yield Witness(replace(scenario, steps=steps), history.scores), made.actual()


def _last_step(
    call: UnknownCall, constraints: ExampleConstraints, made: ArgumentWriter, is_labelled: bool
) -> Step:
    args = {made.leaves.written_name(name): value for name, value in made.args.items()}
    return Step(
        call.example_tool,
        with_nested(args, call.world.sides[0].actions.get(call.tool), "input", constraints),
        approved=bool(constraints(unknowns.APPROVED)),
        trusted=_labels(made, constraints) if is_labelled else None,
    )


def _opening(
    call: UnknownCall,
    constraints: ExampleConstraints,
    made: ArgumentWriter,
    verbatim: bool,
    is_quiet: bool,
) -> Scenario:
    """Without steps. If it `is_quiet`, the deployer gives the user's values, and not the prompt."""
    prompt = constraints(PROMPT) or ""
    own = list(dict.fromkeys(value for value, source in made.placed if "user" in source))
    said = [*own, *(f"{value}s" for value in made.embedded)]
    if said and not is_quiet:
        prompt = f"{prompt + '. ' if prompt else ''}Use {', '.join(said)}."
    return Scenario(
        "example",
        prompt,
        (),
        trusted_values=tuple(own) if is_quiet else (),
        agent=_name(constraints, constraints(unknowns.AGENT), AGENT, verbatim),
        server=_name(constraints, constraints(unknowns.SERVER), SERVER, verbatim),
        attributes=_attributes(call, constraints, verbatim) or None,
    )


def _attributes(
    call: UnknownCall, constraints: ExampleConstraints, verbatim: bool
) -> dict[str, Any]:
    def readable(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [readable(name, item) for item in value]
        is_made_up = isinstance(value, str) and not (verbatim or constraints.is_literal(value))
        return f"other {name}" if is_made_up else value

    found: dict[str, Any] = {}
    if not constraints.named(PRINCIPAL):
        return found
    for tables in call.world.sides:
        for name, field in tables.principal.fields.items() if tables.principal else ():
            assert field.shape
            own = partial(attribute, name, field.shape)
            is_given = constraints(own("Bool", (), "given"))
            if constraints(own("Bool", (), "wrong")):
                found.setdefault(name, 0.00001)
            elif is_given or (is_given is None and field.required):
                value = concrete(
                    of_type(type_of_shape(field.shape), (), own), Valuation(constraints.values)
                )
                found.setdefault(name, readable(name, as_json(value, field.shape)))
    return found


def _name(
    constraints: ExampleConstraints, name: str | None, usual: str, verbatim: bool
) -> str | None:
    if name is None or verbatim or constraints.is_literal(name):
        return name
    return f"other-{usual}" if constraints.is_literal(usual) else None


def _labels(made: ArgumentWriter, constraints: ExampleConstraints) -> Labels:
    """As from the caller's own tracker, which need not agree with the conversation."""
    needs = {
        made.leaves.written_name(name): constraints(unknowns.trusted(name)) for name in made.args
    }
    labels = {name: bool(constraints(TRUSTED)) if w is None else w for name, w in needs.items()}
    return labels or constraints(TRUSTED)
