"""Of all the facts about an example, the few that explain its decisions."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from evaluator.cedar import nodes, runtime, values
from evaluator.cedar.entities import Entities
from evaluator.cedar.nodes import Rule
from evaluator.cedar.tree import Path, context_paths, walk
from evaluator.policy.each import Each, selectors
from evaluator.solver import terms
from evaluator.solver.rulings import Ruling
from evaluator.solver.slots import VALUE
from evaluator.solver.states import PAST
from evaluator.solver.symbols import Scalar, Set, Symbol, SymbolicRecord
from evaluator.solver.terms import Term
from evaluator.solver.unknowns import JUDGED
from evaluator.solver.writing.constraints import ExampleConstraints
from evaluator.trace.decision import Decision

_MOST_FACTS = 10


class DecisionInputs(NamedTuple):
    """All that one side decided on."""

    context: values.Record
    parties: tuple[values.EntityUid, values.EntityUid]
    entities: Entities
    each: Each


def deciding_facts(
    sides: Sequence[Ruling],
    decisions: Sequence[Decision],
    seen: Sequence[DecisionInputs],
    constraints: ExampleConstraints,
) -> tuple[dict[str, str], ...]:
    """For each side, as Cedar text: what the rules that decided read, or one side alone has."""
    deciding, differing = [], []
    value: values.Record | None = None
    for side, decision, own in zip(sides, decisions, seen, strict=True):
        others = {rule for other in sides if other is not side for rule in other.rules}
        for rule in side.rules:
            if rule.id in decision.rules or (not decision.rules and rule.effect == "permit"):
                deciding.append(rule)
                value = _deciding_value(side, rule, own) if value is None else value
            elif rule not in others:
                differing.append(rule)
    read = dict.fromkeys([*sorted(context_paths(deciding)), *sorted(context_paths(differing))])
    paths = [
        path
        for path in read
        if not any(other[: len(path)] == path != other for other in read)
        and any(_matters(side, path, constraints) for side in sides)
    ]
    of_value = dict.fromkeys([(VALUE, "text"), *(path for path in paths if path[0] == VALUE)])
    shown = dict(_values({VALUE: value}, list(of_value), seen[0].entities))
    paths = [path for path in paths if path[0] != VALUE][:_MOST_FACTS]
    attributes = _attributes([*deciding, *differing])
    return tuple(
        {
            **shown,
            **dict(_values(own.context, paths, own.entities)),
            **dict(_values({"principal": own.parties[0]}, attributes, own.entities)),
        }
        for own in seen
    )


def _deciding_value(side: Ruling, rule: Rule, seen: DecisionInputs) -> values.Record | None:
    """The first value for which a rule with `@each` holds or fails."""

    def decides(value: values.Record) -> bool:
        context, parties, entities, _ = seen
        decision = side.defense.evaluate(
            side.call.tool, context, *parties, entities, lambda _: [value]
        )
        return rule.id in decision.rules

    try:
        return next(filter(decides, seen.each(selectors(rule))), None) if selectors(rule) else None
    except values.EvaluationError:
        return None


def _attributes(rules: Sequence[Rule]) -> list[Path]:
    parts = (part for rule in rules for c in rule.conditions for part in walk(c.body))
    read = (part for part in parts if isinstance(part, nodes.Attribute))
    return sorted({("principal", p.name) for p in read if p.target == nodes.Variable("principal")})


def _matters(side: Ruling, path: Path, constraints: ExampleConstraints) -> bool:
    if path[:1] == (JUDGED,):
        return False  # an example states its answers apart
    if path[:1] in ((VALUE,), (PAST,)):
        return len(path) > (2 if path[0] == PAST else 1)
    symbol: Symbol = side.request.context
    for name in path:
        if not isinstance(symbol, SymbolicRecord) or name not in symbol.entries:
            return False
        symbol = symbol.entries[name].value
    return any(
        part in constraints.values for term in _terms(symbol) for part in terms.subterms(term)
    )


def _terms(symbol: Symbol) -> Iterator[Term]:
    match symbol:
        case Scalar(_, term):
            yield term
        case Set(listed, others):
            yield from (holds for holds, _ in listed)
            yield from (members.term for members in others)
        case SymbolicRecord(entries):
            yield from (term for entry in entries.values() for term in _terms(entry.value))


def _values(
    context: values.Record, paths: Sequence[Path], entities: Entities
) -> Iterator[tuple[str, str]]:
    for path in filter(None, paths):
        try:
            value: Any = runtime.lookup(context, path, entities)
        except values.EvaluationError:
            continue
        if path != ("approved",) or value:
            yield ".".join(path), values.format_value(value)
