"""`context`: the facts about one call, each computed when a rule first reads it."""

from collections.abc import Callable, Collection
from functools import cached_property, partial
from typing import Any, cast

from evaluator.cedar.tree import Path
from evaluator.cedar.values import EvaluationError, Record
from evaluator.facts.reads import Reads
from evaluator.facts.registry import ANY, FAMILIES, SCOPED, TREE, Branch, Fact, facts_under
from evaluator.facts.types import python_type
from evaluator.trace.events import Proposal
from evaluator.trace.trace import Trace

# Records whose attributes are slow to compute, and fail either all alike or not at all.
_IN_PARTS = (("destination",), ("links",), ("usage",))


def present(names: Collection[str]) -> dict[Path, type | None]:
    """Under these names, the facts that every call has, whatever its tool and the tables."""
    facts = (each for name in names if name in TREE for each in facts_under(TREE[name]))
    return {each.path: python_type(each.type) for each in facts if ANY not in each.path}


class FactBuilders(dict[str, Callable[..., Any]]):
    """For each name in `context`, a function that computes those parts of it which are read."""

    def __init__(self, reads: Reads, detectors: Collection[str], *path: str) -> None:
        """With a `path`, for the names in that fact instead."""
        self._reads = reads
        self._detectors = detectors
        self._path = path
        self.is_whole = reads.is_whole(path)

    @cached_property
    def _branch(self) -> Branch:
        return cast(Branch, TREE[self._path[0]] if self._path else TREE)

    @cached_property
    def names(self) -> list[str]:
        return [name for name in self._branch if self._path or name not in SCOPED]

    def __missing__(self, name: str) -> Callable[..., Any]:
        if name not in self._branch:
            raise EvaluationError(f"there is no fact `{name}`")
        return self.setdefault(name, self._builder(self._branch[name], (*self._path, name)))

    def _builder(self, node: Branch | Fact, path: Path) -> Callable[..., Any]:
        if isinstance(node, Fact):
            return node.compute if self._reads.is_whole(path) else node.in_parts or node.compute
        if ANY in node:
            return self._family(node[ANY], path)
        if path in _IN_PARTS and not self._reads.is_whole(path):
            return partial(_Parts, FactBuilders(self._reads, self._detectors, *path))
        parts = [
            (name, self._builder(child, (*path, name)))
            for name, child in node.items()
            if (*path, name) in self._reads
        ]
        if len(parts) == 1:
            [(only, build_only)] = parts
            return lambda *given: {only: build_only(*given)}
        return lambda *given: {name: build(*given) for name, build in parts}

    def _family(self, member: Branch | Fact, path: Path) -> Callable[..., Any]:
        present, reads = FAMILIES[path].present, self._reads
        named = {name: self._builder(member, (*path, name)) for name in reads.named_under(path)}
        other = self._builder(member, (*path, ANY)) if (*path, ANY) in reads else None

        def members(call: Proposal, trace: Trace, *given: Any) -> Record:
            record = {}
            for name in present(call, trace, self._detectors):
                if build := named.get(name, other):
                    record[name] = build(call, trace, *given, name)
            return record

        return members


class Facts(dict[str, Any]):
    __slots__ = ("_builders", "_given")

    def __init__(self, builders: FactBuilders, *given: Any) -> None:
        """`given` are the call, its trace, and for `context.value` the leaf."""
        self._builders = builders
        self._given = given

    def __contains__(self, name: object) -> bool:
        return name in self._builders.names or super().__contains__(name)

    def __missing__(self, name: str) -> Any:
        self[name] = value = self._builders[name](*self._given)
        return value

    def whole(self) -> Record:
        """Every fact, as a plain record. Raises EvaluationError if one cannot be given."""
        return {name: self[name] for name in self._builders.names}


class _Parts(Facts):
    __slots__ = ()

    def __contains__(self, name: object) -> bool:
        """`has` fails wherever reading the attribute would."""
        return super().__contains__(name) and self[cast(str, name)] is not None
