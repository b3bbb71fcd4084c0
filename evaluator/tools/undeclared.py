"""Arguments that a call has and the catalog does not."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from evaluator.base.text import shorten
from evaluator.tools.catalog import Shape
from evaluator.tools.paths import Path, declared, holds_object, loose_parts


class _Extra(NamedTuple):
    holder: Path
    name: str
    value: Any
    # As against a key of an object whose fields the catalog does not list.
    is_in_record: bool


def undeclared(args: Mapping[str, Any], shape: Shape) -> list[tuple[Path, Any]]:
    extras = (extra for extra in _extras(args, shape, ()) if extra.is_in_record)
    return [((*extra.holder, extra.name), extra.value) for extra in extras]


def misspelling(args: Mapping[str, Any], shape: Shape) -> str | None:
    """Why an undeclared name could be taken for a declared one.

    Some tools read `TO` as `to`, or `message.to` as `to` inside `message`. To a rule, such a name
    would be another argument, or have the `value.argument` of the declared one.
    """
    if is_plain(args, shape):
        return None
    names = None
    for holder, name, value, _ in _extras(args, shape, ()):
        names = names or _Names(shape)
        if meant := names.imitated({name: value}, loose_parts(holder)):
            if len(loose_parts((*holder, name))) > len(loose_parts(meant)):
                right = f"as a field inside `{'.'.join(meant)}`"
            else:
                right = " in ".join(f"`{part}`" for part in meant[len(holder) :][::-1] or meant)
            return f"the argument `{shorten(name, 100)}` must be spelled {right}"
    return None


def is_plain(args: Mapping[str, Any], shape: Shape) -> bool:
    """Most calls have only declared arguments, with no names inside them."""
    return args.keys() <= shape.fields.keys() and not holds_object(args.values())


class _Names:
    """The declared paths, by how a lenient tool reads them."""

    def __init__(self, shape: Shape) -> None:
        self._paths = {loose_parts(path): path for path in declared((), shape)}
        self._stems = {parts[:size] for parts in self._paths for size in range(len(parts))}

    def imitated(self, value: Any, parts: Path) -> Path | None:
        """The first that the keys inside this value lead to, from `parts` on."""
        if parts not in self._stems:
            return None
        if isinstance(value, list):
            return next(filter(None, (self.imitated(item, parts) for item in value)), None)
        for key, item in value.items() if isinstance(value, dict) else ():
            inner = parts
            for part in loose_parts([key]):
                if (inner := (*inner, part)) in self._paths:
                    return self._paths[inner]
                if inner not in self._stems:
                    break
            if meant := self.imitated(item, inner):
                return meant
        return None


def _extras(value: Any, shape: Shape | None, path: Path) -> Iterator[_Extra]:
    while shape and shape.element:
        shape = shape.element
    if isinstance(value, list):
        for item in value:
            if type(item) is not str:
                yield from _extras(item, shape, path)
    elif isinstance(value, dict):
        fields = shape.fields if shape else {}
        for name, item in value.items():
            if (field := fields.get(name)) is None:
                yield _Extra(path, name, item, shape is not None and shape.kind == "Record")
            elif type(item) is not str:
                yield from _extras(item, field.shape, (*path, name))
