"""Cedar's values with unknowns in them, and how they compare."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeGuard

from evaluator.cedar.values import Decimal, EntityUid, Extension, Value, make_set
from evaluator.solver import terms
from evaluator.solver.terms import (
    FALSE,
    TRUE,
    Sort,
    Term,
    UndecidedError,
    Valuation,
    all_of,
    any_of,
)
from evaluator.tools.catalog import Shape

SORTS = {"Bool": "Bool", "Long": "Int", "String": "String", "decimal": "Int"}

_LONG = 16  # texts in a list


class Scalar(NamedTuple):
    """A decimal is its ten-thousandths. Any kind outside SORTS is an entity type, with its id."""

    kind: str
    term: Term


class Members(NamedTuple):
    """A set of which nothing is known but the type of its members."""

    term: Term
    element: Shape


class Set(NamedTuple):
    """The listed values, each if its condition holds, and all members of the others."""

    listed: tuple[tuple[Term, "Symbol"], ...] = ()
    others: tuple[Members, ...] = ()


class Entry(NamedTuple):
    value: "Symbol"
    present: Term = TRUE
    readable: Term = TRUE  # reading `input` or `destination` can fail


class SymbolicRecord(NamedTuple):
    entries: Mapping[str, Entry]


class _LazyEntries(Mapping[str, Entry]):
    def __init__(self, names: Collection[str], make: Callable[[str], Entry]) -> None:
        self._names = names
        self._make = make
        self._made: dict[str, Entry] = {}

    def __getitem__(self, name: str) -> Entry:
        if name not in self._names:
            raise KeyError(name)
        if name not in self._made:
            self._made[name] = self._make(name)
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


# No fact is an ip, a datetime or a duration, so those are always constants.
Symbol: TypeAlias = Scalar | Set | SymbolicRecord | Extension


def lift(value: Value) -> Symbol:
    """A constant other than a set or a record."""
    match value:
        case bool() | int() | str():
            kind = {bool: "Bool", int: "Long", str: "String"}[type(value)]
            return Scalar(kind, terms.constant(value))
        case Decimal():
            return Scalar("decimal", terms.constant(value.units))
        case EntityUid():
            return Scalar(value.type, terms.constant(value.id))
    assert isinstance(value, Extension)
    return value


def record(**values: Symbol) -> SymbolicRecord:
    return SymbolicRecord({name: Entry(value) for name, value in values.items()})


def record_of(names: Iterable[str], value: Callable[[str], Symbol]) -> SymbolicRecord:
    return SymbolicRecord({name: Entry(value(name)) for name in names})


def set_of(element: Shape, *sets: Term) -> Set:
    return Set((), tuple(Members(term, element) for term in sets))


def lazy_record(names: Collection[str], make: Callable[[str], Entry]) -> SymbolicRecord:
    """An entry is made when it is first read."""
    return SymbolicRecord(_LazyEntries(names, make))


def concrete(symbol: Symbol, value_of: Valuation) -> Value:
    match symbol:
        case Scalar(kind, term):
            return _scalar(kind, value_of(term))
        case SymbolicRecord(entries):
            present = (name for name in entries if value_of(entries[name].present))
            return {name: concrete(entries[name].value, value_of) for name in present}
        case Set(listed, others):
            items = [concrete(item, value_of) for holds, item in listed if value_of(holds)]
            items += [unpacked(item, s.element) for s in others for item in value_of(s.term)]
            return make_set(items)
    return symbol


def _scalar(kind: str, value: Any) -> Value:
    if kind == "decimal":
        return Decimal(value)
    plain: Value = value
    return plain if kind in SORTS else EntityUid(kind, value)


def same(left: Symbol, right: Symbol) -> Term:
    """Cedar's `==`."""
    if isinstance(left, Scalar) and isinstance(right, Scalar):
        return terms.equal(left.term, right.term) if left.kind == right.kind else FALSE
    if isinstance(left, Set) and isinstance(right, Set):
        if left.others or right.others:
            return contains_all(left, right) & contains_all(right, left)
        # Each pair is compared once: twice would double the work at each level of nesting.
        pairs = [[same(a, b) for _, b in right.listed] for _, a in left.listed]
        columns = [[row[index] for row in pairs] for index in range(len(right.listed))]
        return _all_matched(left, right, pairs) & _all_matched(right, left, columns)
    if isinstance(left, SymbolicRecord) and isinstance(right, SymbolicRecord):
        names = dict.fromkeys([*left.entries, *right.entries])
        return all_of(_same_entry(left.entries.get(n), right.entries.get(n)) for n in names)
    return terms.constant(isinstance(left, Extension) and left == right)


def _all_matched(part: Set, whole: Set, pairs: list[list[Term]]) -> Term:
    return all_of(
        holds.implies(
            any_of(h & is_same for (h, _), is_same in zip(whole.listed, row, strict=True))
        )
        for (holds, _), row in zip(part.listed, pairs, strict=True)
    )


def _same_entry(left: Entry | None, right: Entry | None) -> Term:
    if left is None or right is None:
        return all_of(~entry.present for entry in (left, right) if entry)
    both = terms.equal(left.present, right.present)
    return both & left.present.implies(same(left.value, right.value))


def contains(whole: Set, item: Symbol) -> Term:
    if isinstance(item, Scalar) and item.term.op == "var" and item.term.args:
        # As one constant, a long list is shortened for the solver, and costs each slot one test.
        texts = [s.term.data for holds, s in whole.listed if holds is TRUE and _is_text(s)]
        if item.kind == "String" and len(texts) == len(whole.listed) > _LONG and not whole.others:
            return terms.member(item.term, terms.constant(frozenset(texts), terms.STRINGS))
    found = [holds & same(item, listed) for holds, listed in whole.listed]
    for members in whole.others:
        fits, packed = _packed(item, members.element)
        found.append(fits & terms.member(packed, members.term))
    return any_of(found)


def _is_text(symbol: Symbol) -> TypeGuard[Scalar]:
    return isinstance(symbol, Scalar) and symbol.kind == "String" and symbol.term.op == "const"


def contains_all(whole: Set, part: Set) -> Term:
    return all_of(
        [holds.implies(contains(whole, item)) for holds, item in part.listed]
        + [terms.subset(m.term, _packed_set(whole, m.element)[1]) for m in part.others]
    )


def contains_any(left: Set, right: Set) -> Term:
    found = [holds & contains(right, item) for holds, item in left.listed]
    found += [holds & contains(Set((), left.others), item) for holds, item in right.listed]
    for members in left.others if right.others else ():
        others = _packed_set(Set((), right.others), members.element)[1]
        common = terms.apply("intersection", others.sort, members.term, others)
        found.append(~terms.is_empty(common))
    return any_of(found)


def is_empty(whole: Set) -> Term:
    return all_of(
        [~holds for holds, _ in whole.listed] + [terms.is_empty(m.term) for m in whole.others]
    )


def sort_of(shape: Shape) -> Sort:
    """A record is a tuple: for each field, whether it is there and its value."""
    if shape.element:
        return "Set", sort_of(shape.element)
    if shape.kind != "Record":
        return SORTS[shape.kind]
    pairs = (("Bool", sort_of(field)) for _, field in _fields(shape))
    return "Tuple", *(sort for pair in pairs for sort in pair)


def _fields(shape: Shape) -> list[tuple[str, Shape]]:
    return [(name, field.shape) for name, field in sorted(shape.fields.items()) if field.shape]


def unpacked(value: Any, shape: Shape) -> Any:
    """The Cedar value for a model's value of the shape's sort."""
    if shape.element:
        return make_set(unpacked(item, shape.element) for item in value)
    if shape.kind != "Record":
        return _scalar(shape.kind, value)
    return {
        name: unpacked(value[2 * index + 1], field)
        for index, (name, field) in enumerate(_fields(shape))
        if value[2 * index] or shape.fields[name].required
    }


def _packed(symbol: Symbol, shape: Shape) -> tuple[Term, Term]:
    """Whether the value has this type, and if so its one term."""
    if isinstance(symbol, Scalar) and symbol.kind == shape.kind:
        return TRUE, symbol.term
    if isinstance(symbol, Set) and shape.element:
        return _packed_set(symbol, shape.element)
    if isinstance(symbol, SymbolicRecord) and shape.kind == "Record":
        return _packed_record(symbol, shape)
    return FALSE, _nothing(shape)


def _nothing(shape: Shape) -> Term:
    return terms.constant(terms.default(sort_of(shape)), sort_of(shape))


def _packed_set(whole: Set, element: Shape) -> tuple[Term, Term]:
    """Whether all members have this type, and the set of those that do."""
    sort = "Set", sort_of(element)
    fitting, parts = [], []
    for holds, item in whole.listed:
        fits, packed = _packed(item, element)
        fitting.append(holds.implies(fits))
        parts.append(terms.choose(holds & fits, terms.singleton(packed), terms.empty(sort)))
    for members in whole.others:
        if members.element != element:
            raise UndecidedError("it compares two lists of different types")
        parts.append(members.term)
    return all_of(fitting), terms.union(sort, parts)


def _packed_record(symbol: SymbolicRecord, shape: Shape) -> tuple[Term, Term]:
    fields = dict(_fields(shape))
    fitting = [~entry.present for name, entry in symbol.entries.items() if name not in fields]
    parts = []
    for name, field in fields.items():
        entry = symbol.entries.get(name, Entry(lift(False), FALSE))
        fits, packed = _packed(entry.value, field)
        is_required = shape.fields[name].required
        fitting.append(entry.present & fits if is_required else entry.present.implies(fits))
        # One tuple for each record: a required field's flag is always left false.
        flag = FALSE if is_required else entry.present
        parts += [flag, terms.choose(entry.present, packed, _nothing(field))]
    return all_of(fitting), terms.apply("tuple", sort_of(shape), *parts)
