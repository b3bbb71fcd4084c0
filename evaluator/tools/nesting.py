"""A tracker's names that lead through lists and maps, such as `output.items.item_id`."""

from collections.abc import Iterator
from typing import NamedTuple

from evaluator.tools.catalog import Field, Shape, Tool
from evaluator.tools.paths import Path


def element_of(field: Field) -> Field | None:
    """What a list or a map holds. None for anything else."""
    return Field(field.shape.element, True) if field.shape and field.shape.element else field.items


def innermost(field: Field) -> Field:
    return innermost(inner) if (inner := element_of(field)) else field


def fields_along(tool: Tool | None, path: Path) -> Iterator[Field]:
    """One for each name, as far as the catalog has them."""
    roots = {"input": tool.input, "output": tool.output} if tool else {}
    known = {name: Field(shape, True) for name, shape in roots.items() if shape}
    for name in path:
        if name not in known:
            return
        yield known[name]
        shape = innermost(known[name]).shape
        known = dict(shape.fields) if shape else {}


class Nested(NamedTuple):
    path: Path
    fields: tuple[Field, ...]
    # How many of its names it shares with the key. They lead to the record that it is read from.
    depth: int
    is_plural: bool  # that record can hold several of it

    @property
    def leaf(self) -> Shape | None:
        """The type of one of its values."""
        return (innermost(self.fields[-1]) if self.is_plural else self.fields[-1]).shape


def nested(tool: Tool | None, path: Path | None, key: Path | None, role: str) -> Nested | None:
    """For the `sum`, the `key` or a `keep`. None if it is an ordinary fact, or nothing at all."""
    fields = tuple(fields_along(tool, path or ()))
    if not path or len(fields) < len(path):
        return None
    last = fields[-1]
    is_texts = last.shape == Shape("Set", Shape("String"))
    is_whole = role == "keep" or (role == "key" and is_texts)
    is_spread = bool(last.items if is_whole else element_of(last))
    if not (is_spread or any(map(element_of, fields[:-1]))):
        return None
    pairs = list(zip(path[:-1], (key or ())[:-1], strict=False))
    depth = next((n for n, (own, other) in enumerate(pairs) if own != other), len(pairs))
    is_plural = role != "keep" or is_spread or any(map(element_of, fields[depth:-1]))
    return Nested(path, fields, depth, is_plural)
