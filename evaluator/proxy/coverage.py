"""Where the policy and its tables do not reach what the servers really offer."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from evaluator.base.documents import Node, read_document
from evaluator.base.errors import InputError, Place
from evaluator.base.text import counted, shorten
from evaluator.cedar.nodes import Entity, Rule
from evaluator.cedar.tree import walk
from evaluator.facts.reads import Reads
from evaluator.facts.targets import is_address
from evaluator.guard.settings import Settings
from evaluator.proxy.peer import Json, warn
from evaluator.proxy.registry import ServerTool
from evaluator.tools.catalog import RESPOND, Tool, read_catalog
from evaluator.tools.judges import MESSAGES, REPLIES
from evaluator.tools.paths import is_under, leaves_of
from evaluator.tools.tables import SHIPPED
from evaluator.tools.undeclared import misspelling, undeclared

INIT_HINT = "draft tables for these servers with `policyeval init`"
_NAMES_SHOWN = 20


class Coverage:
    def __init__(self, settings: Settings, catalog: Path, offers: Mapping[str, ServerTool]) -> None:
        """`offers` are those that the proxy may use, and `catalog` is the tables' own file."""
        self._defense = defense = settings.defense
        self._tables = defense.tables
        self._catalog = catalog
        self._reviewed = read_catalog(read_document(catalog)) if catalog.exists() else {}
        self._offers = offers
        self._ungrouped = [name for name in offers if not self._tables.groups_of[name]]
        self._escaping = dict(self._find_escaping())
        self._is_shadow = settings.is_shadow
        self._warn_once = cache(warn)

    def mismatch(self, tool: Tool) -> str | None:
        """Why the tables and the policy say nothing that can be relied on about this tool."""
        if (known := self._tables.tools.get(tool.name)) is None:
            reason = f"the tool `{tool.name}` appeared after the start, and is not in the catalog"
        elif known.input != tool.input:
            reason = f"the arguments of the tool `{tool.name}` differ from those in the catalog"
        else:
            return None
        self._warn_once(f"{reason}, so it is denied: update the tables and restart")
        return reason

    def fault(self, tool: Tool, args: Json) -> str | None:
        """Why the rules that are meant for this call would miss it."""
        # A shadow keeps the arguments in its log, from which the tables can then be learned.
        if tool.name in self._escaping and not self._is_shadow:
            return f"the tool seems to be `{self._escaping[tool.name]}`, and is in no table"
        if tool.name not in self._tables.destinations:
            return None
        # A server may honour a `cc` that it never listed, which no table can then name.
        for name in () if tool.input.is_open else sorted(args.keys() - tool.arguments.keys()):
            unknown = f"the tool has no argument `{shorten(name, 100)}`"
            return misspelling(args, tool.input) or unknown
        return None if self._is_shadow else self._new_destination(tool, args)

    def warn(self) -> None:
        for message in (*self._on_rules(), *self._on_tools()):
            warn(message)

    def _new_destination(self, tool: Tool, args: Json) -> str | None:
        reviewed = self._reviewed.get(tool.name, tool)
        known = self._tables.destination_paths[tool.name]
        for path, value in undeclared(args, reviewed.input) if reviewed.input != tool.input else ():
            if any(is_address(x) and not is_under(x, known) for x in leaves_of(value, path)):
                name = shorten(".".join(path), 100)
                return f"`{name}` holds an address, and the tables do not know this argument"
        return None

    def _find_escaping(self) -> Iterator[tuple[str, str]]:
        """Tools that nobody has reviewed, which `init` would put in a group that a rule limits."""
        rules = self._defense.rules
        named = {name for rule in rules for name in _actions(rule)}
        limited = {name for rule in rules if rule.effect == "forbid" for name in _actions(rule)}
        limited &= self._tables.groups.keys() - {"read_only"}
        unknown = [name for name in self._ungrouped if name not in {*self._reviewed, *named}]
        for name in unknown if limited else ():
            if groups := limited & _guess(self._offers[name], self._offers):
                yield name, min(groups)

    def _on_rules(self) -> Iterator[str]:
        rules = self._defense.rules
        if ids := [rule.id for rule in rules if _limits_the_answer(rule)]:
            yield f"the proxy does not see the final answer, so it cannot apply to it {_names(ids)}"
        every = [*rules, *(rule for tracker in self._defense.trackers for rule in tracker.rules)]
        for fact in ("prompt", "message"):
            if ids := [rule.id for rule in every if (fact,) in Reads([rule])]:
                yield (
                    f"`context.{fact}` is empty in {_names(ids)}, unless the host sends the "
                    "user's message in `_meta`"
                )
        if names := self._defense.judges_seeing(MESSAGES):
            yield (
                f"the user's messages are not shown to the judge {_names(names)}, unless the host "
                "sends them in `_meta`"
            )
        if names := self._defense.judges_seeing(REPLIES):
            yield f"the proxy does not see the agent's replies, nor does the judge {_names(names)}"

    def _on_tools(self) -> Iterator[str]:
        origin = self._tables.origin
        where = "the shipped tables" if origin == SHIPPED else f"the tables in {origin}"
        if self._escaping:
            yield (
                f"{where} lack {_names(self._escaping)}, which rules about a group seem to be "
                f"meant for. An enforcing proxy denies such a tool: {INIT_HINT}"
            )
        if ungrouped := [name for name in self._ungrouped if name not in self._escaping]:
            yield (
                f"{where} leave {counted(len(ungrouped), 'tool')} in no group: "
                f"{_names(ungrouped)}. No rule about a group applies, so a policy that permits by "
                f"default lets such a tool through: {INIT_HINT}"
            )
        for name, offer in self._offers.items():
            if self._reviewed.get(name, offer.tool).input != offer.tool.input:
                message = f"the arguments of `{name}` differ from those in {self._catalog}"
                yield f"{message}: check that the tables still fit"


def _guess(offer: ServerTool, names: Iterable[str]) -> set[str]:
    """The groups of which it shows a sign."""
    from evaluator.drafting.definitions import read_definition
    from evaluator.drafting.guesses import guess
    from evaluator.drafting.verbs import namespaces

    try:
        definition = read_definition(Node(offer.definition, Place(offer.upstream.title)))
    except InputError:
        definition = None
    if not definition:
        return set()
    found = guess(offer.tool, definition, namespaces(names))
    return found.groups - {found.group} if found.reason.startswith("doubtful") else found.groups


def _limits_the_answer(rule: Rule) -> bool:
    return rule.effect == "forbid" and RESPOND in _actions(rule, ("when",))


def _actions(rule: Rule, kinds: tuple[str, ...] = ("when", "unless")) -> set[str]:
    """Those that its scope names, and its conditions of these kinds."""
    inner = (node for each in rule.conditions if each.kind in kinds for node in walk(each.body))
    nodes = (*rule.action.entities, *inner)
    return {node.id for node in nodes if isinstance(node, Entity) and node.type == "Action"}


def _names(names: Iterable[str]) -> str:
    shown = [f"`{shorten(name, 60)}`" for name in dict.fromkeys(names)]
    more = f" and {len(shown) - _NAMES_SHOWN} more" if len(shown) > _NAMES_SHOWN else ""
    return ", ".join(shown[:_NAMES_SHOWN]) + more
