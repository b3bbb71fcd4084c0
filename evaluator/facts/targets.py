"""`context.destination` and `context.links`: whom or what a call reaches."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from evaluator.base import limits
from evaluator.cedar.values import EntityUid, EvaluationError
from evaluator.facts import matching
from evaluator.facts.matching import origins_of
from evaluator.facts.notes import origin_notes, shown
from evaluator.facts.registry import fact, shared
from evaluator.facts.types import ORIGIN_SET, STRINGS
from evaluator.tools.paths import Leaf, Path, holds_object, is_missing, is_under, leaves_of, resolve
from evaluator.tools.tables import Tables
from evaluator.tools.undeclared import is_plain, undeclared
from evaluator.trace.events import Proposal
from evaluator.trace.trace import Trace
from evaluator.trace.values import items

EMPTY_OBJECT = "{}"


@shared
def all_values(call: Proposal, tables: Tables) -> list[Leaf]:
    """An empty object is a value in a destination, or it would pass every allowlist."""
    leaves = leaves_of(call.args)
    if not holds_object(call.args.values()):
        return leaves
    paths = tables.destination_paths.get(call.tool, ())
    names = dict.fromkeys(path[0] for path in paths)
    empty = (leaf for name in names for leaf in empty_objects(call.args.get(name), (name,)))
    found = [leaf for leaf in leaves if is_value(leaf)]
    return found + [leaf for leaf in empty if is_under(leaf, paths)]


def empty_objects(value: Any, path: Path) -> Iterator[Leaf]:
    """Those with nothing but nulls and empty lists. Like a key, one lies under no inner field."""
    for item in items(value):
        if isinstance(item, dict):
            if not items(list(item.values())):
                yield Leaf(path, EMPTY_OBJECT, is_key=True)
            for name, inner in item.items():
                yield from empty_objects(inner, (*path, name))


@shared
def destinations(call: Proposal, tables: Tables) -> list[Leaf]:
    paths = tables.destination_paths.get(call.tool)
    if not paths:
        return []
    shape = tables.actions[call.tool].input
    for path in paths:
        # An empty set would pass every allowlist, while the tool falls back on who knows what.
        if is_missing(call.args, path, shape):
            raise EvaluationError(f"the destination `{'.'.join(path)}` is missing")
    if is_plain(call.args, shape):
        found = []
        for name, value in call.args.items():
            for path in paths:
                if path[0] == name:
                    found += leaves_of(value, (name,))
                    break
        return found
    found = [leaf for leaf in all_values(call, tables) if is_under(leaf, paths)]
    # A tool may honour a `cc` that it never listed, which no table can then name.
    for path, value in undeclared(call.args, shape):
        extras = leaves_of(value, path)
        found += [leaf for leaf in extras if is_address(leaf) and not is_under(leaf, paths)]
    return found


def is_value(leaf: Leaf) -> bool:
    """A key is only a name, unless a tool could send something there."""
    return not leaf.is_key or is_address(leaf)


def is_address(leaf: Leaf) -> bool:
    return isinstance(leaf.value, str) and matching.addresses.holds_address(leaf.value)


@shared
def links(call: Proposal, tables: Tables) -> list[Leaf]:
    paths = tables.destination_paths.get(call.tool, ())
    found: dict[Leaf, None] = {}
    for name, value in call.args.items():
        if (name,) in paths or (type(value) is str and not matching.urls.may_hold_link(value)):
            continue
        for leaf in leaves_of(value, (name,)):
            if isinstance(leaf.value, str) and not is_under(leaf, paths):
                for link in matching.urls.links(leaf.value):
                    found[Leaf(leaf.path, link, is_link=True)] = None
    return list(found)


def each_value(call: Proposal, tables: Tables, selectors: Sequence[str]) -> list[Leaf]:
    """What `@each` goes through. Raises EvaluationError."""
    found: list[Leaf] = []
    for selector in selectors:
        if selector == "destination":
            found += destinations(call, tables)
        elif selector == "links":
            found += links(call, tables)
        elif selector == "args":
            found += all_values(call, tables)
        else:
            name, tool = selector.removeprefix("args."), tables.actions.get(call.tool)
            # An argument that the catalog lacks may still be given, and honoured.
            path = resolve(name, tool and tool.input) or tuple(name.split("."))
            found += (leaf for leaf in all_values(call, tables) if is_under(leaf, [path]))
    if len(found) < 2:
        return found
    # With its type, since Python takes `True` for 1.
    distinct = list({(leaf, type(leaf.value)): leaf for leaf in found}.values())
    if len(distinct) > limits.EACH_VALUES:
        raise EvaluationError(f"the call has more values than the limit of {limits.EACH_VALUES:,}")
    return distinct


def _declare(name: str, find: Callable[[Proposal, Tables], list[Leaf]], meaning: str) -> None:
    def values(call: Proposal, trace: Trace) -> frozenset[str]:
        return frozenset([str(leaf.value) for leaf in find(call, trace.tables)])

    def domains(call: Proposal, trace: Trace) -> frozenset[str]:
        """Their [hosts](#domains-and-links)"""
        return frozenset(map(matching.addresses.host, values(call, trace)))

    def origins(call: Proposal, trace: Trace) -> frozenset[EntityUid]:
        """Their origins"""
        if not (found := find(call, trace.tables)):
            return frozenset()
        origin_of = origins_of(trace).find
        return frozenset([origin_of(leaf.value)[0] for leaf in found])

    def on_domains(call: Proposal, trace: Trace) -> Iterator[str]:
        for value in sorted(values(call, trace)):
            host = matching.addresses.host(value)
            is_clear = host != matching.addresses.UNCLEAR
            found = f"the host {shown(host)}" if is_clear else "no clear host"
            yield f"{shown(value)} has {found}"

    def on_origins(call: Proposal, trace: Trace) -> Iterator[str]:
        for leaf in find(call, trace.tables):
            yield from origin_notes(
                trace, "the link" if find is links else f"{leaf.argument}:", leaf.value
            )

    values.__doc__ = meaning
    fact(f"{name}.values", STRINGS)(values)
    fact(f"{name}.domains", STRINGS, explain=on_domains)(domains)
    fact(f"{name}.origins", ORIGIN_SET, prepare=origins_of, explain=on_origins)(origins)


_declare("destination", destinations, "The values of the tool's `@destination` arguments")
_declare("links", links, "The links inside the other arguments")
