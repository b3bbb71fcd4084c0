"""One unknown call to a tool: its arguments, and how they fit each side's catalog and tables."""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property

from evaluator.solver import unknowns
from evaluator.solver.terms import FALSE, TRUE, Term, all_of, any_of
from evaluator.solver.unknowns import IS_COMPLETE, UNNAMED, Values, given, has_type
from evaluator.solver.world import World
from evaluator.tools.catalog import Field, Shape
from evaluator.tools.paths import Path, declared, loose_parts


class UnknownCall:
    def __init__(
        self, world: World, tool: str, named: Iterable[str], rewards_history: bool = False
    ) -> None:
        """`named` holds the arguments that rules ask about. Any call can carry them as extras.

        A call is also judged without the calls that are running or have failed. That can decide
        only where some rule is more lenient on a longer history.
        """
        self.has_complete_history = IS_COMPLETE if rewards_history else TRUE
        self.world = world
        self.tool = tool
        self.inputs = [t.actions[tool].input if tool in t.actions else None for t in world.sides]
        self.destinations = [sorted(t.destination_paths.get(tool, ())) for t in world.sides]
        listed = (name for shape in self.inputs if shape for name in shape.fields)
        self.arguments = list(dict.fromkeys([*listed, *sorted(named), UNNAMED]))
        self.attempt = 0  # of the judges

    @cached_property
    def example_tool(self) -> str:
        return self.tool or self.world.outside_name("other_tool")

    def with_other_answers(self) -> "UnknownCall":
        """The same call in the same conversation, of which the judges may say something else."""
        other = copy(self)
        other.attempt += 1
        return other

    def shapes(self, path: Path) -> list[Shape]:
        """The different types that the catalogs give to what stands at this path."""
        found = [shape for shape in self.inputs if shape]
        for name in path:
            fields = (shape.fields[name] for shape in found if name in shape.fields)
            found = [field.shape for field in fields if field.shape]
        return [shape for index, shape in enumerate(found) if shape not in found[:index]]

    def names(self, path: Path) -> list[str]:
        if not path:
            return self.arguments
        return list(dict.fromkeys([*(n for s in self.shapes(path) for n in s.fields), UNNAMED]))

    def fits_catalog(self, side: int) -> Term:
        shape = self.inputs[side]
        return self.fields_fit((), shape) if shape else FALSE

    def is_refused(self, side: int) -> Term:
        """A list sent as text and a misspelled name are denied unread.

        Where all sides do so, it makes no difference.
        """
        own = self._refusals[side] - set.intersection(*self._refusals)
        return any_of(sorted(own, key=lambda term: repr(term.data)))

    @cached_property
    def _refusals(self) -> list[set[Term]]:
        if all(shape == self.inputs[0] for shape in self.inputs):
            return [set() for _ in self.inputs]
        return [set(_refusals(shape)) if shape else set() for shape in self.inputs]

    def strays(self, side: int) -> Iterator[Values]:
        """What else counts as a destination. Inside an argument, it depends on the names there."""
        shape = self.inputs[side]
        for name in self.arguments if shape and self.destinations[side] else ():
            if shape and name not in shape.fields:
                yield Values("stray", (name,))
            elif shape and any(declared((), shape.fields[name].shape)):
                yield strays_inside(name, shape.fields[name].shape)

    def destination(self, side: int) -> list[Values]:
        return sorted(
            [*(Values("argument", p) for p in self.destinations[side]), *self.strays(side)]
        )

    def has_destination(self, side: int) -> Term:
        """No destination that the catalog requires is missing."""
        tests = []
        for path in self.destinations[side]:
            first, *inner = along(path, self.inputs[side])
            tests += [given(path[:1])] if first.required else []
            if first.shape and any(field.required for field in inner):
                tests.append(~unknowns.lacks_field(path, first.shape))
        return all_of(tests)

    def links(self, side: int) -> list[Values]:
        own = self.destinations[side]
        disputed = {path for paths in self.destinations for path in paths}
        others = (path for path in sorted(disputed) if not any(path[: len(p)] == p for p in own))
        return [Values("links", ()), *(Values("links", path) for path in others)]

    def fits(self, path: Path, shape: Shape, roughly: bool = False) -> Term:
        if shape.kind == "Record":
            return has_type(path, shape) & self.fields_fit(path, shape, roughly)
        return has_type(path, shape) | (unknowns.is_rough(path, shape) if roughly else FALSE)

    def fields_fit(self, path: Path, shape: Shape, roughly: bool = False) -> Term:
        tests = []
        for name in self.names(path):
            inner, field = (*path, name), shape.fields.get(name)
            if field is None:
                tests += [] if shape.is_open else [~given(inner)]
                continue
            fits = self.fits(inner, field.shape, roughly) if field.shape else given(inner)
            tests.append(fits if field.required else given(inner).implies(fits))
        return all_of(tests)


def along(path: Path, shape: Shape | None) -> Iterator[Field]:
    """The fields on the path, through lists, as far as they have types."""
    for name in path:
        while shape and shape.element:
            shape = shape.element
        if shape and name in shape.fields:
            yield shape.fields[name]
        shape = shape.fields[name].shape if shape and name in shape.fields else None


def strays_inside(name: str, shape: Shape | None) -> Values:
    return Values("stray", (name, repr(sorted(declared((), shape)))))


def _refusals(shape: Shape) -> Iterator[Term]:
    lists = (name for name, field in shape.fields.items() if field.shape and field.shape.element)
    yield from map(unknowns.is_quoted_list, lists)
    paths = list(declared((), shape))
    alike: dict[Path, list[Path]] = {}
    for path in paths:
        parts = loose_parts(path)
        for size in range(len(loose_parts(path[:-1])), len(parts)):
            alike.setdefault(parts[: size + 1], []).append(path)
    for path in (path for path in paths if loose_parts(path[-1:])):
        yield unknowns.is_misspelled(path, tuple(sorted(alike[loose_parts(path)])))
