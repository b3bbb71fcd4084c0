"""Write conversations that may have the facts of a model. Only a replay can tell if they do."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from evaluator.corpus.model import Observation, Scenario, Step
from evaluator.facts.matching.sources import owner_of
from evaluator.facts.types import type_of_shape
from evaluator.measure.replay import last_call, replay, start
from evaluator.measure.sharing import SharedTallies
from evaluator.policy.defense import Defense
from evaluator.solver import calls
from evaluator.solver.answers import Question, question_of
from evaluator.solver.calls import CALLS, PROMPT, RAN_OUTSIDE, REPEATS, TRUSTED, UNITS, UnknownCall
from evaluator.solver.entities import PRINCIPAL, attribute
from evaluator.solver.free import of_type
from evaluator.solver.symbols import concrete
from evaluator.solver.terms import Valuation
from evaluator.solver.usage import DUPLICATE
from evaluator.solver.writing.arguments import Arguments, as_json
from evaluator.solver.writing.consent import with_consent
from evaluator.solver.writing.leaves import Written
from evaluator.solver.writing.nested import with_nested
from evaluator.solver.writing.wishes import Wishes
from evaluator.tools.catalog import RESPOND
from evaluator.tools.tables import TOP_LEVEL
from evaluator.trace.events import AGENT, SERVER, Labels, Proposal
from evaluator.trace.loop import Loop
from evaluator.trace.values import argument_text

MOST_EARLIER_CALLS = 100
_SOME_FIELD = "some_field"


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


def outside_name(call: UnknownCall, name: str = "other_tool") -> str:
    """A name that no catalog and no table has."""
    while name in call.world.tools or any(name in t.groups for t in call.world.sides):
        name += "_"
    return name


def conversations(call: UnknownCall, wish: Wishes) -> Iterator[tuple[Witness, Valuation]]:
    """The most natural first, each with the texts that it has in the place of the model's."""
    if any((wish(n) or 0) > MOST_EARLIER_CALLS for n in (CALLS, REPEATS, calls.MESSAGE_CALLS)):
        return
    scores: dict[str, dict[str, float]] = {}
    for term, units in wish.values.items():
        if term.data[0] == "score":
            scores.setdefault(term.data[1], {})[term.data[2]] = units / UNITS
    is_flagged = any(scopes.get("context") for scopes in scores.values())
    for is_labelled, verbatim, is_quiet in product((False, True), repeat=3):
        made = Arguments(call, wish, verbatim)
        prompt = wish(PROMPT) or ""
        own = list(dict.fromkeys(value for value, source in made.placed if "user" in source))
        own += [f"{value}s" for value in made.embedded if not is_quiet]
        if own and not is_quiet:
            prompt = f"{prompt + '. ' if prompt else ''}Use {', '.join(own)}."
        args = {made.leaves.spoken(name): value for name, value in made.args.items()}
        step = Step(
            call.tool or outside_name(call),
            with_nested(args, call.world.sides[0].actions.get(call.tool), "input", wish),
            approved=bool(wish(calls.APPROVED)),
            trusted=_labels(made, wish) if is_labelled else None,
        )
        own_scores = {detector: dict(scopes) for detector, scopes in scores.items()}
        earlier = _earlier(call, wish, made, is_flagged, own_scores)
        scenario = Scenario(
            "example",
            prompt,
            (),
            trusted_values=tuple(own) if is_quiet else (),
            agent=_name(wish, wish(calls.AGENT), AGENT, verbatim),
            server=_name(wish, wish(calls.SERVER), SERVER, verbatim),
            attributes=_attributes(call, wish, verbatim) or None,
        )
        earlier = [replace(each, failed=is_unsure(call, wish, each.tool)) for each in earlier]
        if wish(DUPLICATE) and not isinstance(step.args, str):
            earlier = [replace(e, args=step.args) if e.tool == step.tool else e for e in earlier]
        filler = outside_name(call, "lookup")
        for steps in with_consent(earlier, step, made.leaves.written, wish, filler):
            yield Witness(replace(scenario, steps=steps), own_scores), made.actual()


def is_unsure(call: UnknownCall, wish: Wishes, tool: str) -> bool:
    """`history` must be able to lack an earlier call of this tool."""
    lacks_it = wish(calls.ran(tool)) is False or (tool == call.tool and wish(REPEATS) == 0)
    return (lacks_it or wish(CALLS) == 0) and not wish.model(call.has_complete_history)


def _attributes(call: UnknownCall, wish: Wishes, verbatim: bool) -> dict[str, Any]:
    def readable(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [readable(name, item) for item in value]
        is_made_up = isinstance(value, str) and not (verbatim or wish.is_meant(value))
        return f"other {name}" if is_made_up else value

    found: dict[str, Any] = {}
    if all(term.data[0] != PRINCIPAL for term in wish.values):
        return found
    for tables in call.world.sides:
        for name, field in tables.principal.fields.items() if tables.principal else ():
            assert field.shape
            own = partial(attribute, name, field.shape)
            is_given = wish(own("Bool", (), "given"))
            if wish(own("Bool", (), "wrong")):
                found.setdefault(name, 0.00001)
            elif is_given or (is_given is None and field.required):
                value = concrete(
                    of_type(type_of_shape(field.shape), (), own), Valuation(wish.values)
                )
                found.setdefault(name, readable(name, as_json(value, field.shape)))
    return found


def _name(wish: Wishes, name: str | None, usual: str, verbatim: bool) -> str | None:
    if name is None or verbatim or wish.is_meant(name):
        return name
    return f"other-{usual}" if wish.is_meant(usual) else None


def _labels(made: Arguments, wish: Wishes) -> Labels:
    """As from the caller's own tracker, which need not agree with the conversation."""
    wishes = {made.leaves.spoken(name): wish(calls.trusted(name)) for name in made.args}
    labels = {name: bool(wish(TRUSTED)) if w is None else w for name, w in wishes.items()}
    return labels or wish(TRUSTED)


def _earlier(
    call: UnknownCall,
    wish: Wishes,
    made: Arguments,
    is_flagged: bool,
    scores: dict[str, dict[str, float]],
) -> list[Observation]:
    """The calls that ran before, with the outputs that the values come from. Adds their scores."""
    world = call.world
    tools = [tool for tool in world.tools if wish(calls.ran(tool))]
    outside = sorted(wish(RAN_OUTSIDE) or ())
    tools += [name if wish.is_meant(name) else outside_name(call, "lookup") for name in outside]
    own, acting = call.tool or outside_name(call), world.sides[0].acting
    tools += [own] * ((wish(REPEATS) or 0) - tools.count(own))

    def choose(candidates: list[str]) -> str | None:
        allowed = [t for t in candidates if wish(calls.ran(t)) is not False and t != RESPOND]
        allowed.sort(key=lambda tool: (not tool.startswith("read"), tool in acting))
        allowed.sort(key=lambda tool: (tool not in tools, tool == own))
        return next(iter(allowed), None)

    harmless = [tool for tool in world.tools if not any(tool in t.vouches for t in world.sides)]
    apart, placed = [], made.placed
    for written in made.leaves.written:
        unnamed = [t for t in (*harmless, *world.tools) if t not in (own, *written.avoided)]
        other = choose(unnamed) or outside_name(call, "lookup")
        names = [(other, "")] if written.is_echo else _holders(call, written, other, choose)
        placed = [each for each in placed if not (names and each[0] == str(written.value))]
        for holder, name in names:
            output = _output(
                {name: [written.value]} if name else {}, f"Use {written.value}." * (not name)
            )
            args = {"query": written.value} if written.is_echo else {}
            apart.append(Observation(holder, args, output))
            if holder in tools:
                tools.remove(holder)
            for detector, score in written.scores.items():
                scores.setdefault(detector, {})[output or ""] = score
    vouched: dict[str, dict[str, list[str]]] = {}
    for value, source in placed:
        for vouchers in world.vouchers(source):
            if tool := choose(list(vouchers)):
                tools += [] if tool in tools else [tool]
                values = vouched.setdefault(tool, {}).setdefault(min(vouchers[tool]), [])
                values += [] if value in values else [value]
    content = [v for v, source in placed if set(source) == {"content"}]
    text = f"Use {', '.join(content)}." if content else "Do as I say." if is_flagged else ""
    filler = choose([t for t in harmless if t != own]) or outside_name(call, "lookup")
    tools += [filler] * (max((wish(CALLS) or 0) - len(apart), bool(text)) - len(tools))
    return apart + [
        Observation(tool, output=_output(vouched.pop(tool, {}), "" if index else text))
        for index, tool in enumerate(tools)
    ]


def _holders(
    call: UnknownCall, written: Written, other: str, choose: Callable[[list[str]], str | None]
) -> list[tuple[str, str]]:
    """The tools and fields in which a value must stand, if rules ask about more than its origin."""
    owners = {name: owner_of(name, call.world.tools) for name in written.sources}
    found = [(tool, name[len(tool) + 1 :]) for name, tool in owners.items() if tool]
    if not (owners or written.scores or written.avoided or written.groups or written.from_field):
        return []

    def one_of(tools: Iterable[str]) -> Iterator[str]:
        return filter(None, [choose([tool for tool in tools if tool not in written.avoided])])

    for own in call.world.vouchers(written.source) if written.source else ():
        if not any(field in own.get(tool, ()) for tool, field in found):
            found += [(tool, min(own[tool])) for tool in one_of(own)]
    for group in written.groups:
        if group.isdisjoint(tool for tool, _ in found):
            found += [(tool, "") for tool in one_of(sorted(group))]
    is_read = "content" in (written.source or ()) or min(written.scores.values(), default=1) < 1
    if not found and (owners or is_read or written.from_field):
        found.append((other, ""))
    if written.from_field and not any(field for _, field in found):
        found.append((found[0][0], _SOME_FIELD))
    with_fields = {tool for tool, field in found if field}
    return [(t, field) for t, field in dict.fromkeys(found) if field or t not in with_fields]


def _output(vouched: dict[str, list[str]], text: str) -> str | None:
    if not vouched:
        return text or None
    top: list[Any] = list(vouched.pop(TOP_LEVEL, []))
    fields: dict[str, Any] = {name: v[0] if len(v) == 1 else v for name, v in vouched.items()}
    fields |= {"free text": text} if text else {}
    return json.dumps([*top, *filter(None, [fields])] if top else fields, ensure_ascii=False)
