"""Turn a formula that can hold into a call that shows it, replayed through the real evaluator."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evaluator.cedar.entities import EntityData
from evaluator.cedar.values import EntityUid, EvaluationError, Record, format_value
from evaluator.facts.input import PartlyReadable, cedar_input
from evaluator.policy.defense import Defense
from evaluator.policy.each import Selectors
from evaluator.policy.entities import LiveEntities
from evaluator.solver import terms, unknowns
from evaluator.solver.evidence import DecisionInputs, deciding_facts
from evaluator.solver.free import FREE
from evaluator.solver.rulings import Ruling
from evaluator.solver.slots import selected
from evaluator.solver.solver import Solver
from evaluator.solver.states import PAST
from evaluator.solver.symbols import Entry, Scalar, SymbolicRecord, concrete
from evaluator.solver.terms import Term, Valuation
from evaluator.solver.unknowns import answer, is_lower_cased, question_of
from evaluator.solver.writing.constraints import ExampleConstraints
from evaluator.solver.writing.conversations import Witness, loop_of
from evaluator.solver.writing.preferences import preferred_model
from evaluator.solver.writing.tallies import witnesses
from evaluator.trace.decision import Decision
from evaluator.trace.events import AGENT, SERVER, Proposal
from evaluator.trace.trace import Trace

Shows = Callable[[Sequence[Decision]], bool]

_ATTEMPTS = 3


@dataclass(frozen=True)
class Example:
    tool: str
    # None if no conversation was found, and the facts were replayed as they stand.
    conversation: Witness | None
    # For each defense: its decision, and the facts that the deciding rules read, as Cedar text.
    decisions: tuple[Decision, ...]
    facts: tuple[Mapping[str, str], ...]
    # A real conversation whose call fits the catalog.
    is_ordinary: bool
    # For each defense: what the judges that it reads for this tool say, as a case's `judged`.
    judged: tuple[Mapping[str, float], ...]


def find_example(
    sides: Sequence[Ruling], formula: Term, preferred: Term, shows: Shows, solver: Solver
) -> Example | None:
    """None unless the real evaluator's decisions on it satisfy `shows`."""
    call = sides[0].call
    tried = []
    remaining = formula
    preferred &= terms.all_of(side.has_shares for side in sides)
    for _ in range(_ATTEMPTS):
        if (model := preferred_model(call, remaining, preferred, solver)) is None:
            break
        satisfied = formula & preferred if model(preferred) else formula
        constraints = ExampleConstraints(call, satisfied, model)
        tried.append(constraints)
        for witness in witnesses(sides, constraints, solver):
            if example := _replayed(sides, witness, constraints, shows):
                return example
        remaining &= ~constraints.tests
    return next(filter(None, (_from_facts(sides, each, shows) for each in tried)), None)


def _replayed(
    sides: Sequence[Ruling], conversation: Witness, constraints: ExampleConstraints, shows: Shows
) -> Example | None:
    judged = _answers(sides, constraints.model)
    answers = {
        question_of(side.defense.tables, name): value
        for side, own in zip(sides, judged, strict=True)
        for name, value in own.items()
    }
    conversation = conversation._replace(answers=answers)
    played = [loop_of(side.defense, conversation) for side in sides]
    call = played[0][1]
    ways, decisions = zip(*(loop.strictest(own) for loop, own in played), strict=True)
    if call.fault or not shows(decisions):
        return None
    seen = [
        _inputs(side.defense, loop.trace, way)
        for side, (loop, _), way in zip(sides, played, ways, strict=True)
    ]
    fits = any(_fits(side.defense, call.tool, call.args) for side in sides)
    facts = deciding_facts(sides, decisions, seen, constraints)
    is_ordinary = fits and call.trusted is None
    return Example(call.tool, conversation, tuple(decisions), facts, is_ordinary, judged)


def _answers(sides: Sequence[Ruling], model: Valuation) -> tuple[dict[str, float], ...]:
    return tuple(
        {
            name: model(answer(question_of(side.defense.tables, name))) / unknowns.UNITS
            for name in side.defense.probes(side.call.tool).values
        }
        for side in sides
    )


def _inputs(defense: Defense, trace: Trace, call: Proposal) -> DecisionInputs:
    facts, entities = defense.facts(trace, call), defense.entities(trace, call)
    return DecisionInputs(facts, trace.parties(call), entities, defense.each(trace, call))


def _fits(defense: Defense, tool: str, args: Mapping[str, Any]) -> bool:
    try:
        cedar_input(defense.tables.actions.get(tool), args)
    except EvaluationError:
        return False
    return True


def _record(entries: Mapping[str, Entry], model: Valuation) -> Record:
    """Facts from a model. Like real ones, some cannot be read."""
    found = PartlyReadable()
    for name, entry in entries.items():
        if model(entry.present) and not model(entry.readable):
            found.faults[name] = f"`{name}` cannot be read"
        elif model(entry.present) and isinstance(entry.value, SymbolicRecord):
            found[name] = _record(entry.value.entries, model)
        elif model(entry.present):
            found[name] = concrete(entry.value, model)
    return found if found.faults else dict(found)


def _model_inputs(
    side: Ruling, model: Valuation, parties: tuple[EntityUid, EntityUid]
) -> DecisionInputs:
    def find(uid: EntityUid) -> EntityData | None:
        name = unknowns.AGENT if uid == parties[0] else terms.constant(uid.id)
        data = side.entities.find(Scalar(uid.type, name))
        if data is None or not model(data.exists):
            return None
        if not model(data.readable):
            raise EvaluationError(f"{uid} cannot be read")
        keys = [term.args[0] for term in model.model if term.data[0] == PAST and term.args]
        tags = {model(key): data.tag(key) for key in keys if data.tag}
        # The model has said nothing of a key that only the other side asks about.
        tags |= {model(k): data.tag(k) for k in keys if data.tag and model(data.tag(k).present)}
        attributes = _record(data.attributes.entries, model)
        return EntityData(attributes, frozenset(), _record(tags, model))

    def each(names: Selectors) -> Iterator[Record]:
        if "destination" in names and not model(side.call.has_destination(side.index)):
            raise EvaluationError("a destination is missing")
        statement = selected(side.call, side.index, names).any()
        for slot in model.slots if statement.args else ():
            if model(terms.instance(statement, slot)):
                yield _record(side.facts.value(slot).entries, model)

    entities = LiveEntities(side.defense.tables.entities, find)
    return DecisionInputs(_record(side.request.context.entries, model), parties, entities, each)


def _from_facts(
    sides: Sequence[Ruling], constraints: ExampleConstraints, shows: Shows
) -> Example | None:
    model = constraints.model
    if constraints.named(FREE):
        return None  # nothing says that a call can have such a fact
    lowered = (text for term, text in model.model.items() if is_lower_cased(term))
    if any(text != text.lower() for text in lowered):
        return None
    if any(model(side.is_refused) for side in sides):
        return None  # it takes a real call to be refused
    tool = constraints.call.example_tool
    names = model.model.get(unknowns.AGENT, AGENT), model.model.get(unknowns.SERVER, SERVER)
    model = Valuation({**model.model, unknowns.AGENT: names[0], unknowns.SERVER: names[1]})
    parties = EntityUid("Agent", names[0]), EntityUid("Server", names[1])
    seen = [_model_inputs(side, model, parties) for side in sides]
    decisions = [
        side.defense.evaluate(tool, own.context, *parties, own.entities, own.each)
        for side, own in zip(sides, seen, strict=True)
    ]
    if not shows(decisions):
        return None
    named = zip(("principal", "resource"), names, (AGENT, SERVER), strict=True)
    scope = {role: format_value(name) for role, name, usual in named if name != usual}
    facts = tuple(
        {**scope, **found} for found in deciding_facts(sides, decisions, seen, constraints)
    )
    return Example(tool, None, tuple(decisions), facts, False, _answers(sides, model))
