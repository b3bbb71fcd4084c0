"""Each fact is declared once, here by `@fact`.

The schema, the checks of names, laziness, the table in docs/facts.md, the solver's unknowns and
the soundness test all derive from the declaration.
"""

from collections import UserDict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import wraps
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias, TypeVar

from evaluator.cedar.tree import Path
from evaluator.facts.types import Declared, Type
from evaluator.tools.catalog import Tool
from evaluator.tools.tables import Tables
from evaluator.trace.events import Proposal
from evaluator.trace.trace import Trace

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])

# In a path, it stands for each name of a family. The fact's functions get that name last.
ANY = "*"
# Only a rule with `@each` has the first, and only a tracker the second. Their functions get the
# value or the output after the trace.
SCOPED = ("value", "output")
# Each name in `context`, in the order of the schema and the docs, and the modules that declare it.
_MODULES = {
    "input": ["input"],
    "text": ["text"],
    "prompt": ["text"],
    "trusted": ["trusted"],
    "args": ["args"],
    "message": ["message"],
    "destination": ["targets"],
    "links": ["targets"],
    "matches": ["matches"],
    "scores": ["scores"],
    "history": ["history"],
    "past": ["past"],
    "approved": ["approved"],
    "value": ["value", "usage"],
    "usage": ["usage"],
    "output": ["output"],
    "judged": ["judged"],
}


class TypeScope(NamedTuple):
    """What the type of `context` can depend on."""

    tool: Tool
    tables: Tables
    detectors: Collection[str]
    has_judges: bool = True


class Fact(NamedTuple):
    path: Path
    type: Type | Callable[..., Type]  # or a function of a TypeScope
    # Of a call and its trace. It may raise EvaluationError. Its docstring is its documentation.
    compute: Callable[..., Any]
    # Of a trace: brings the folds that it needs up to date, so that a check does not have to.
    prepare: Callable[..., object] | None = None
    # Of a call and its trace: sentences on the argument, value or output behind it.
    explain: Callable[..., Iterable[str]] | None = None
    # A Cedar condition that holds of every call. It makes the solver more precise.
    law: str | None = None
    is_lower_cased: bool = False
    # In the place of `compute` where rules read only its attributes, so that these can fail singly.
    in_parts: Callable[..., Any] | None = None


class Family(NamedTuple):
    """The names under a path, such as each argument's under `args`."""

    placeholder: str
    declared: Callable[[TypeScope], Mapping[str, bool]]  # each, and whether it is always there
    present: Callable[[Proposal, Trace, Collection[str]], Iterable[str]]  # given the detectors


Branch: TypeAlias = Mapping[str, "Branch | Fact"]


class _Tree(UserDict[str, "Branch | Fact"]):
    """A name's modules are imported when it is looked up, since most policies read few facts."""

    def __getitem__(self, name: str) -> "Branch | Fact":
        for module in _MODULES.get(name, ()):
            import_module(f"evaluator.facts.{module}")
        return self.data[name]


TREE = _Tree({name: {} for name in _MODULES})
FAMILIES: dict[Path, Family] = {}


def fact(
    name: str, type: Type | Callable[..., Type], **more: Any
) -> Callable[[Function], Function]:
    """Declare `context.<name>`. `more` are the optional fields of Fact."""

    def register(compute: Function) -> Function:
        *parents, last = path = tuple(name.split("."))
        branch: Any = TREE.data
        for parent in parents:
            branch = branch.setdefault(parent, {})
        assert not branch.get(last), f"`{name}` is declared twice"
        branch[last] = Fact(path, type, compute, **more)
        return compute

    return register


def shared(derive: Callable[[Proposal, Tables], T]) -> Callable[[Proposal, Tables], T]:
    """For what several facts derive from a call's arguments: it is worked out once."""

    @wraps(derive)
    def once(call: Proposal, tables: Tables) -> T:
        key = derive, id(tables)
        found: T | None = call.shared.get(key)
        if found is None:
            found = call.shared[key] = derive(call, tables)
        return found

    return once


def facts_under(node: "Branch | Fact") -> Iterator[Fact]:
    if isinstance(node, Fact):
        yield node
    else:
        for child in node.values():
            yield from facts_under(child)


def find(path: Path) -> tuple[Fact, Path] | None:
    """The fact that a path names or leads into, and the names that stand for its ANYs."""
    node: Branch | Fact | None = TREE
    for name in path:
        if not (node is None or isinstance(node, Fact)):
            node = node.get(ANY) or node.get(name)
    if not isinstance(node, Fact):
        return None
    return node, tuple(name for part, name in zip(node.path, path, strict=False) if part == ANY)


class ContextTypes:
    """The type of `context` for each tool. What they have in common is one object, with a name."""

    def __init__(self, tables: Tables, detectors: Collection[str], has_judges: bool = True) -> None:
        self._has_judges = has_judges
        self._tables = tables
        self._detectors = detectors
        self.common: dict[Path, Type] = {}
        self._varying: set[Path] = set()

    def of(self, tool: Tool, only: Collection[str] = TREE) -> Mapping[str, Declared]:
        """`only` names the attributes of `context` that are wanted."""
        site = TypeScope(tool, self._tables, self._detectors, self._has_judges)
        return {n: Declared(self._type(TREE[n], (n,), site, ())) for n in TREE if n in only}

    def _type(self, node: "Branch | Fact", path: Path, site: TypeScope, names: Path) -> Type:
        if isinstance(node, Fact):
            return node.type(site, *names) if callable(node.type) else node.type
        if path in self.common:
            return self.common[path]
        if ANY in node:
            members = FAMILIES[path].declared(site).items()
            return {
                name: Declared(self._type(node[ANY], (*path, ANY), site, (*names, name)), required)
                for name, required in members
            }
        record = {n: Declared(self._type(c, (*path, n), site, names)) for n, c in node.items()}
        if path in self._varying or any(callable(each.type) for each in facts_under(node)):
            self._varying.add(path)
        else:
            self.common[path] = record
        return record
