"""Dotted names, such as `message.to.address`, which lead into arguments and through lists."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from evaluator.tools.catalog import Shape

Path = tuple[str, ...]


class Leaf(NamedTuple):
    path: Path
    value: Any
    is_key: bool = False
    is_link: bool = False  # inside the text at this path

    @property
    def argument(self) -> str:
        return ".".join(self.path)


def resolve(name: str, shape: Shape | None) -> Path | None:
    """None if the type has no such field. A field's own name may have dots in it."""
    while shape and shape.element:
        shape = shape.element
    if shape is None:  # free-form
        return tuple(name.split(".")) if all(name.split(".")) else None
    if name in shape.fields:
        return (name,)
    for first, field in shape.fields.items():
        if name.startswith(f"{first}.") and (rest := resolve(name[len(first) + 1 :], field.shape)):
            return first, *rest
    return None


def dotted_names(shape: Shape | None) -> Iterator[str]:
    return map(".".join, declared((), shape))


def loose_parts(path: Iterable[str]) -> Path:
    """As a lenient tool reads it: `Message.To` and `message[to]` are `to` inside `message`."""
    parts = ".".join(path).casefold().replace("[", ".").replace("]", ".").split(".")
    return tuple(filter(None, parts))


def declared(path: Path, shape: Shape | None) -> Iterator[Path]:
    """The names in a type, at any depth and through lists."""
    if shape:
        yield from declared(path, shape.element)
        for name, field in shape.fields.items():
            yield from ((*path, name), *declared((*path, name), field.shape))


def leaves_of(value: Any, path: Path = ()) -> list[Leaf]:
    """Every scalar inside a value, and every key but the arguments' own names."""
    found: list[Leaf] = []
    _add_leaves(value, path, found)
    return found


def _add_leaves(value: Any, path: Path, found: list[Leaf]) -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            if path:
                found.append(Leaf(path, key, is_key=True))
            if type(item) is str:  # most are, and this is quicker than `Leaf(…)`
                found.append(tuple.__new__(Leaf, ((*path, key), item, False, False)))
            else:
                _add_leaves(item, (*path, key), found)
    elif isinstance(value, list):
        for item in value:
            _add_leaves(item, path, found)
    elif value is not None:
        found.append(tuple.__new__(Leaf, (path, value, False, False)))


def holds_object(values: Iterable[Any]) -> bool:
    for value in values:
        if type(value) is not str and (
            isinstance(value, dict) or (isinstance(value, list) and holds_object(value))
        ):
            return True
    return False


def is_under(leaf: Leaf, paths: Collection[Path]) -> bool:
    """A scalar that stands where an object should counts too, or it would escape every rule."""
    own = leaf.path
    for path in paths:
        if own and path and own[0] != path[0]:
            continue
        if own[: len(path)] == path or (not leaf.is_key and path[: len(own)] == own):
            return True
        # A free-form object may have any keys, so no spelling of a name inside one is refused.
        if len(path) > 1 and own and reads_as_under(own, path):
            return True
    return False


def reads_as_under(own: Path, path: Path) -> bool:
    parts = loose_parts(path)
    return loose_parts(own)[: len(parts)] == parts


def is_missing(value: Any, path: Path, shape: Shape | None) -> bool:
    """Whether a field on the path is required, and absent from an object that is there."""
    if not path:
        return False
    if len(path) == 1 and type(value) is dict and shape and not shape.element:  # as most are
        return shape.fields[path[0]].required and value.get(path[0]) is None
    if isinstance(value, list):
        return any(is_missing(item, path, shape) for item in value)
    while shape and shape.element:
        shape = shape.element
    if not (shape and isinstance(value, dict)):
        return False
    field, inner = shape.fields[path[0]], value.get(path[0])
    return field.required if inner is None else is_missing(inner, path[1:], field.shape)
