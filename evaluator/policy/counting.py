"""What one `permit` of a tracker takes from a call: its amount, its keys and their kept fields."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, cast

from evaluator.base import limits
from evaluator.cedar.entities import Entities
from evaluator.cedar.runtime import lookup
from evaluator.cedar.values import Decimal, EvaluationError, Record, make_set
from evaluator.facts.input import convert
from evaluator.facts.output import PENDING
from evaluator.tools.catalog import Field, Shape, Tool
from evaluator.tools.nesting import Nested, element_of, nested
from evaluator.tools.paths import Path
from evaluator.tools.trackers import Counting
from evaluator.trace.events import Output, Proposal
from evaluator.trace.tally import Contribution, Part

# The records on the way to a value, from the outermost, and then the value.
Chain = tuple[Any, ...]


class TrackedPaths:
    """A permit's names in one tool's types. None stands for a name that is an ordinary fact."""

    def __init__(self, counting: Counting, tool: Tool | None) -> None:
        self.counting = amount, key, kept = counting
        self.amount = nested(tool, amount, key, "sum")
        self.key = nested(tool, key, key, "key")
        self.kept = {name: nested(tool, path, key, "keep") for name, path in kept.items()}


class TrackedValues:
    """From one call. Lists are read as they were sent, since Cedar's sets drop equal items."""

    def __init__(
        self,
        layout: TrackedPaths,
        context: Record,
        entities: Entities,
        call: Proposal,
        output: Output | None,
    ) -> None:
        self._layout = layout
        self._context, self._entities = context, entities
        self._call, self._output = call, output
        self._known: dict[tuple[str, int], Any] = {}

    def units(self) -> int:
        """Of the whole call. Raises EvaluationError."""
        amount, path = self._layout.amount, self._layout.counting.amount
        if amount:
            return _total(amount, self._top(amount), 0)
        return _units(lookup(self._context, path, self._entities), path) if path else 0

    def counted(self) -> Contribution:
        """Raises EvaluationError."""
        layout, (_, key, fields) = self._layout, self._layout.counting
        if not key:
            return Contribution(self.units())
        if self._awaits(key):
            return Contribution(self.units(), None, None if fields else {})
        is_known = not (fields and any(map(self._awaits, fields.values())))
        if not layout.key:
            found = lookup(self._context, key, self._entities)
            keys = found if isinstance(found, frozenset) else frozenset([str(found)])
            if not fields:
                return Contribution(self.units(), keys, {})
            return Contribution(self.units(), keys, self._kept([()]) if is_known else None)
        chains, units = self.chains(layout.key), self.units()
        parts = {
            name: Part(self._share(own, units), self._kept(own) if is_known else None)
            for name, own in chains.items()
        }
        return Contribution(units, frozenset(parts), {} if is_known else None, parts=parts)

    def chains(self, key: Nested) -> dict[str, list[Chain]]:
        """The places of each key. Raises EvaluationError."""
        found: dict[str, list[Chain]] = {}
        for chain in _chains(key, (self._top(key),), 0):
            found.setdefault(str(chain[-1]), []).append(chain)
            if len(found) > (most := limits.TRACKED_KEYS):
                raise EvaluationError(f"it has more keys than the limit of {most:,}")
        return found

    def _awaits(self, path: Path) -> bool:
        return path[0] == "output" and self._output is None

    def _top(self, name: Nested) -> Record:
        if self._awaits(name.path):
            raise EvaluationError(PENDING)
        return self._parsed if name.path[0] == "output" else {"input": self._call.args}

    @cached_property
    def _parsed(self) -> Record:
        from evaluator.facts.matching.structure import parse_output

        return {"output": parse_output(cast(Output, self._output).text)}

    def _share(self, chains: list[Chain], units: int) -> int:
        """A key has the amounts in its own records. One from above them counts for each key."""
        if not (amount := self._layout.amount) or not amount.depth:
            return units
        records = {id(chain[amount.depth]): chain[amount.depth] for chain in chains}
        return sum(self._once("sum", each, _total, amount) for each in records.values())

    def _kept(self, chains: list[Chain]) -> Record:
        """A field that cannot be read is kept as its error, so as not to spoil the other keys."""
        kept: Record = {}
        for name, inner in self._layout.kept.items():
            try:
                first, *others = (self._field(name, inner, chain) for chain in chains)
                if any(other is not first and other != first for other in others):
                    raise EvaluationError(f"records with the same key differ in `{name}`")
                kept[name] = first
            except EvaluationError as error:
                kept[name] = error
        return kept

    def _field(self, name: str, inner: Nested | None, chain: Chain) -> Any:
        if not inner:
            return lookup(self._context, self._layout.counting.kept[name], self._entities)
        if chain and inner.depth:
            return self._once(name, chain[inner.depth], _value, inner)
        return self._once(name, None, _value, inner._replace(depth=0))

    def _once(
        self, name: str, record: Any, read: Callable[[Nested, Any, int], Any], inner: Nested
    ) -> Any:
        """Many keys may lie under one record."""
        if (key := (name, id(record))) not in self._known:
            try:
                self._known[key] = read(inner, record or self._top(inner), inner.depth)
            except EvaluationError as error:
                self._known[key] = error
        if isinstance(found := self._known[key], EvaluationError):
            raise EvaluationError(found.message)
        return found


def _chains(name: Nested, chain: Chain, depth: int) -> Iterator[Chain]:
    """From the last record of `chain`, which `depth` of the names lead to."""
    dotted = ".".join(name.path[: depth + 1])
    if (given := chain[-1].get(name.path[depth])) is None:
        raise EvaluationError(f"`{dotted}` is missing")
    is_last, field = depth + 1 == len(name.path), name.fields[depth]
    for item in [given] if is_last and not name.is_plural else _items(given, field, dotted):
        if is_last:
            yield (*chain, convert(item, cast(Shape, name.leaf), dotted, is_open=True))
        elif isinstance(item, dict):
            yield from _chains(name, (*chain, item), depth + 1)
        else:
            raise EvaluationError(f"`{dotted}` holds no object, though the catalog says so")


def _items(value: Any, field: Field, dotted: str) -> Iterator[Any]:
    if not (inner := element_of(field)):
        yield value
    elif isinstance(value, list) or (field.items and isinstance(value, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _items(item, inner, dotted)
    else:
        raise EvaluationError(f"`{dotted}` is no list or map, though the catalog says so")


def _value(name: Nested, record: Any, depth: int) -> Any:
    found = (chain[-1] for chain in _chains(name, (record,), depth))
    return make_set(found) if name.is_plural else next(found)


def _total(name: Nested, record: Any, depth: int) -> int:
    return sum(_units(chain[-1], name.path) for chain in _chains(name, (record,), depth))


def _units(amount: Any, path: Path) -> int:
    units: int = amount.units if isinstance(amount, Decimal) else amount * 10_000
    if units < 0:
        raise EvaluationError(f"`{'.'.join(path)}` is negative")
    return units
