"""What a Cedar expression comes to, for every call at once.

The result is a list of cases: a value under a condition. No two conditions hold together, and where
none holds the expression is an error. Types are checked here as at run time, because Cedar's
validator skips code that only a call which departs from the catalog can reach.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple, TypeAlias

from evaluator.cedar import nodes, runtime
from evaluator.cedar.entities import Entities, ancestors
from evaluator.cedar.nodes import Rule
from evaluator.cedar.values import LONG_MAX, LONG_MIN, EntityUid, EvaluationError, Extension
from evaluator.solver import symbols, terms
from evaluator.solver.symbols import SORTS, Entry, Scalar, Set, Symbol, SymbolicRecord, lift
from evaluator.solver.terms import FALSE, TRUE, Term, UndecidedError, Valuation, all_of, any_of
from evaluator.tools.catalog import Shape

Cases: TypeAlias = list[tuple[Term, Symbol]]

_MOST_CASES = 512
_MOST_LISTED = 200  # texts. A longer list is one term, and not a term for each.
_DECIMAL_TESTS = {
    "lessThan": "<",
    "lessThanOrEqual": "<=",
    "greaterThan": ">",
    "greaterThanOrEqual": ">=",
}


class Truth(NamedTuple):
    """Where a test is true and where it is false. Elsewhere it is an error."""

    ok: Term
    value: Term

    @property
    def true(self) -> Term:
        return self.ok & self.value

    @property
    def false(self) -> Term:
        return self.ok & ~self.value

    def __invert__(self) -> "Truth":
        return Truth(self.ok, ~self.value)


def conjunction(tests: Iterable[Truth]) -> Truth:
    """`&&`, which never reaches what follows a false test."""
    oks: list[Term] = []
    values: list[Term] = []
    for test in tests:
        if test.ok is not TRUE:
            oks.append(all_of(values).implies(test.ok))
        values.append(test.value)
        if FALSE in (test.ok, test.value):
            break
    return Truth(all_of(oks), all_of(values))


def tests(rule: Rule) -> Iterator[nodes.Expr]:
    """All that must hold for a rule whose action matches, in the order of evaluation."""
    for name, scope in (("principal", rule.principal), ("resource", rule.resource)):
        variable = nodes.Variable("principal" if name == "principal" else "resource")
        if scope.type:
            yield nodes.Is(variable, scope.type)
        if scope.op and isinstance(entity := scope.entities[0], nodes.Entity):
            yield nodes.Binary(scope.op, variable, entity)
    for condition in rule.conditions:
        yield condition.body if condition.kind == "when" else nodes.Unary("!", condition.body)


class SymbolicEntity(NamedTuple):
    """An entity's data."""

    exists: Term
    readable: Term  # or else even `has` is an error
    attributes: SymbolicRecord
    tag: Callable[[Term], Entry] | None = None


class Request(NamedTuple):
    principal: Scalar
    action: Scalar
    resource: Scalar
    context: SymbolicRecord
    entities: Entities
    find: Callable[[Scalar], SymbolicEntity | None] = lambda entity: None

    def with_fact(self, name: str, value: Symbol) -> "Request":
        def entry(own: str) -> Entry:
            return Entry(value) if own == name else self.context.entries[own]

        names = dict.fromkeys([*self.context.entries, name])
        return self._replace(context=symbols.lazy_record(names, entry))

    def truth(self, expr: nodes.Expr) -> Truth:
        for holds, value in self.cases(expr):
            if isinstance(value, Scalar) and value.kind == "Bool":
                return Truth(holds, value.term)
        return Truth(FALSE, FALSE)

    def applies(self, rule: Rule) -> Truth:
        return conjunction(map(self.truth, tests(rule)))

    def cases(self, expr: nodes.Expr) -> Cases:
        """At most one of them is a Bool."""
        match expr:
            case nodes.Constant(value):
                return [(TRUE, lift(value))]
            case nodes.Entity(kind, name):
                return [(TRUE, lift(EntityUid(kind, name)))]
            case nodes.Variable(name):
                return [(TRUE, getattr(self, name))]
            case nodes.Attribute(target, name):
                return self._each(lambda value: self._attribute(value, name), target)
            case nodes.Logical("&&", operands):
                return _as_cases(conjunction(map(self.truth, operands)))
            case nodes.Logical(_, operands):
                return _as_cases(~conjunction(~self.truth(operand) for operand in operands))
            case nodes.Unary("!", operand):
                return _as_cases(~self.truth(operand))
            case nodes.Unary(_, operand):
                return self._each(lambda value: _arithmetic("-", lift(0), value), operand)
            case nodes.Binary(op, left, right):
                return self._each(lambda a, b: self._binary(op, a, b), left, right)
            case nodes.If():
                return self._if(expr)
            case nodes.Has(target, path):
                return self._each(lambda value: self._has(value, path), target)
            case nodes.Like(target, pieces):
                return self._each(lambda value: _like(value, pieces), target)
            case nodes.Is():
                return self._is(expr)
            case nodes.ExtensionCall(name, args):
                return self._each(lambda *values: _extension(name, values), *args)
            case nodes.Method(target, "hasTag" | "getTag" as name, (key,)):
                return self._each(lambda *values: self._tag(name, *values), target, key)
            case nodes.Method(target, name, args):
                return self._each(lambda *values: _method(name, values), target, *args)
            case nodes.SetOf(texts=frozenset(texts)) if len(texts) > _MOST_LISTED:
                return [
                    (TRUE, symbols.set_of(Shape("String"), terms.constant(texts, terms.STRINGS)))
                ]
            case nodes.SetOf(items):
                return self._each(lambda *v: [(TRUE, Set(tuple((TRUE, i) for i in v)))], *items)
        names = [name for name, _ in expr.fields]
        return self._each(
            lambda *values: [
                (TRUE, SymbolicRecord(dict(zip(names, map(Entry, values), strict=True))))
            ],
            *(value for _, value in expr.fields),
        )

    def _each(self, operation: Callable[..., Cases], *operands: nodes.Expr) -> Cases:
        choices = [self.cases(operand) for operand in operands]
        if prod(map(len, choices)) > _MOST_CASES:
            raise UndecidedError(f"its `if`s combine into more than {_MOST_CASES} cases")
        return _merged(
            (all_of([*(holds for holds, _ in chosen), succeeds]), result)
            for chosen in product(*choices)
            for succeeds, result in operation(*(value for _, value in chosen))
        )

    def _attribute(self, target: Symbol, name: str) -> Cases:
        if isinstance(target, Scalar) and (data := self.find(target)):
            found = self._attribute(data.attributes, name)
            return [(data.exists & data.readable & holds, value) for holds, value in found]
        entry = target.entries.get(name) if isinstance(target, SymbolicRecord) else None
        return [(entry.present & entry.readable, entry.value)] if entry else []

    def _has(self, target: Symbol, path: tuple[str, ...]) -> Cases:
        if isinstance(target, Scalar) and (data := self.find(target)):
            inner = self._has(data.attributes, path)
            found = [(data.exists & data.readable & holds, value) for holds, value in inner]
            return [*found, (~data.exists, lift(False))]
        if not isinstance(target, SymbolicRecord):
            return _bool(FALSE) if _is_entity(target) else []
        entry = target.entries.get(path[0])
        if entry is None or len(path) == 1:
            return _bool(entry.present if entry else FALSE)
        deeper = self._has(entry.value, path[1:])
        found = [(entry.present & entry.readable & holds, value) for holds, value in deeper]
        return [*found, (~entry.present, lift(False))]

    def _tag(self, name: str, target: Symbol, key: Symbol) -> Cases:
        if not (isinstance(target, Scalar) and _is_entity(target) and _of_kind("String", key)):
            return []
        data = self.find(target)
        entry = data.tag(*_of_kind("String", key)) if data and data.tag else None
        readable = data.readable if data else TRUE
        if name == "hasTag":
            return [(readable, Scalar("Bool", entry.present if entry else FALSE))]
        return [(readable & entry.present & entry.readable, entry.value)] if entry else []

    def _if(self, expr: nodes.If) -> Cases:
        test = self.truth(expr.test)
        return _merged(
            (taken & holds, value)
            for taken, branch in ((test.true, expr.then), (test.false, expr.otherwise))
            if taken is not FALSE
            for holds, value in self.cases(branch)
        )

    def _is(self, expr: nodes.Is) -> Cases:
        if expr.within:
            tests = nodes.Is(expr.target, expr.type), nodes.Binary("in", expr.target, expr.within)
            return self.cases(nodes.Logical("&&", tests))
        return self._each(
            lambda value: [(TRUE, lift(value.kind == expr.type))] if _is_entity(value) else [],
            expr.target,
        )

    def _binary(self, op: str, left: Symbol, right: Symbol) -> Cases:
        if op in ("==", "!="):
            same = symbols.same(left, right)
            return _bool(same if op == "==" else ~same)
        if op == "in":
            return self._in(left, right)
        if op in ("+", "-", "*"):
            return _arithmetic(op, left, right)
        if isinstance(left, Extension) and isinstance(right, Extension):
            try:
                left, right = lift(runtime.difference(left, right)), lift(0)
            except EvaluationError:
                return []
        return _ordered(op, "Long", left, right)

    def _in(self, left: Symbol, right: Symbol) -> Cases:
        within = Set(((TRUE, right),)) if _is_entity(right) else right
        if not (isinstance(left, Scalar) and _is_entity(left) and isinstance(within, Set)):
            return []
        strangers = Set(tuple(i for i in within.listed if not _is_entity(i[1])), within.others)
        line: list[Symbol] = [left]
        if left.kind == "Action":  # always a constant, and the only kind with parents
            line += map(lift, sorted(ancestors(self.entities, EntityUid("Action", left.term.data))))
        found = any_of(symbols.contains(Set(within.listed), entity) for entity in line)
        return [(symbols.is_empty(strangers), Scalar("Bool", found))]


def _merged(cases: Iterable[tuple[Term, Symbol]]) -> Cases:
    """One case for each primitive type, so that nested `if`s do not multiply."""
    kept: Cases = []
    primitives: dict[str, tuple[Term, Term]] = {}
    for holds, value in cases:
        if holds is FALSE:
            continue
        if not (isinstance(value, Scalar) and value.kind in SORTS):
            kept.append((holds, value))
        elif value.kind in primitives:
            earlier, term = primitives[value.kind]
            primitives[value.kind] = earlier | holds, terms.choose(earlier, term, value.term)
        else:
            primitives[value.kind] = holds, value.term
    return kept + [(holds, Scalar(kind, term)) for kind, (holds, term) in primitives.items()]


def _as_cases(truth: Truth) -> Cases:
    return [(truth.ok, Scalar("Bool", truth.value))]


def _bool(term: Term) -> Cases:
    return [(TRUE, Scalar("Bool", term))]


def _is_entity(value: Symbol) -> bool:
    return isinstance(value, Scalar) and value.kind not in SORTS


def _of_kind(kind: str, *values: Symbol) -> list[Term]:
    """Their terms, if all are of this kind."""
    found = [value.term for value in values if isinstance(value, Scalar) and value.kind == kind]
    return found if len(found) == len(values) else []


def _like(target: Symbol, pieces: tuple[str, ...]) -> Cases:
    text = _of_kind("String", target)
    return _bool(terms.like(text[0], pieces)) if text else []


def _arithmetic(op: str, left: Symbol, right: Symbol) -> Cases:
    if not (operands := _of_kind("Long", left, right)):
        return []
    result = terms.apply(op, "Int", *operands)
    return [(terms.between(LONG_MIN, result, LONG_MAX), Scalar("Long", result))]


def _ordered(op: str, kind: str, left: Symbol, right: Symbol) -> Cases:
    if not (operands := _of_kind(kind, left, right)):
        return []
    at_most = terms.at_most(*(operands if op in ("<=", ">") else reversed(operands)))
    return _bool(at_most if op in ("<=", ">=") else ~at_most)


def _method(name: str, values: Sequence[Symbol]) -> Cases:
    match name, values:
        case "isEmpty", [Set() as whole]:
            return _bool(symbols.is_empty(whole))
        case "contains", [Set() as whole, item]:
            return _bool(symbols.contains(whole, item))
        case "containsAll", [Set() as whole, Set() as part]:
            return _bool(symbols.contains_all(whole, part))
        case "containsAny", [Set() as whole, Set() as part]:
            return _bool(symbols.contains_any(whole, part))
        case "isEmpty" | "contains" | "containsAll" | "containsAny" | "hasTag" | "getTag", _:
            return []
        case _, [left, right] if name in _DECIMAL_TESTS:
            return _ordered(_DECIMAL_TESTS[name], "decimal", left, right)
    return _extension(name, values)


def _extension(name: str, values: Sequence[Symbol]) -> Cases:
    """Cedar's validator admits only literals here, so the real evaluator works it out."""
    if any(isinstance(value, Set | SymbolicRecord) for value in values):
        return []
    if any(isinstance(value, Scalar) and value.term.op != "const" for value in values):
        raise UndecidedError(f"`{name}` is given a value that is not a literal")
    try:
        given = [symbols.concrete(value, Valuation({})) for value in values]
        return [(TRUE, lift(runtime.call_extension(name, *given)))]
    except EvaluationError:
        return []
