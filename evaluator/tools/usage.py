"""`usage.yaml`: the kind of each argument of a tool, and when the tool is expected."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from evaluator.base.documents import Node
from evaluator.base.errors import did_you_mean
from evaluator.base.schemas import validate

ADDRESS, URL, NAME, PATH, SECRET, COMMAND, CHOICE, AMOUNT, OTHER, UNCHECKED = KINDS = (
    "address",
    "url",
    "name",
    "path",
    "secret",
    "command",
    "choice",
    "amount",
    "other",
    "unchecked",
)
# The kinds of a link inside an argument, of an argument that its tool's entry leaves out, and of
# all the arguments of a tool without an entry.
LINK, UNLISTED, NO_KIND = "link", "unlisted", ""
INSIDE = ".*"
ANY_WORDS = "any"


class Usage(NamedTuple):
    kinds: Mapping[str, str]  # by dotted name. `a.*` stands for whatever the object `a` holds
    words: tuple[str, ...] | None = None
    most_calls: int | None = None
    no_duplicates: bool = False

    def name_of(self, argument: str) -> str:
        """The name under which an argument is listed, or else its own."""
        if argument in self.kinds or "." not in argument:
            return argument
        return max((n for n in self.kinds if names(n, argument)), key=len, default=argument)

    def kind_of(self, argument: str) -> str:
        return self.kinds.get(self.name_of(argument), UNLISTED)

    def of_kind(self, kind: str) -> list[str]:
        return [name for name, own in self.kinds.items() if own == kind]

    def entry(self) -> dict[str, Any]:
        """As usage.yaml has it."""
        entry: dict[str, Any] = {kind: self.of_kind(kind) or None for kind in KINDS}
        entry["words"] = None if self.words is None else list(self.words)
        entry["most_calls"] = self.most_calls
        entry["no_duplicates"] = self.no_duplicates or None
        return {key: value for key, value in entry.items() if value is not None}


def names(listed: str, argument: str) -> bool:
    return listed == argument or (listed.endswith(INSIDE) and argument.startswith(listed[:-1]))


def read_usage(document: Node, catalog: Collection[str]) -> dict[str, Usage]:
    if document.value is None:
        return {}
    validate(document, "usage")
    tools = document.child("tools")
    for name in tools.value or ():
        require_tool(name, tools.child(name), catalog)
    return {name: _usage(tools.child(name)) for name in tools.value or ()}


def require_tool(name: str, node: Node, catalog: Collection[str]) -> None:
    if name not in catalog:
        hint = did_you_mean(name, catalog) or "add it to tools.json"
        raise node.error(f"the catalog has no tool `{name}`", hint)


def _usage(node: Node) -> Usage:
    entry, kinds = node.value or {}, dict[str, str]()
    for kind in KINDS:
        for item in node.child(kind).items() if entry.get(kind) else ():
            if kinds.setdefault(item.value, kind) != kind:
                message = f"`{item.value}` is listed as `{kinds[item.value]}` too"
                raise item.error(message, "give each argument one kind")
    words = entry.get("words", ANY_WORDS)
    lowered = None if words == ANY_WORDS else tuple(word.lower() for word in words)
    return Usage(kinds, lowered, entry.get("most_calls"), bool(entry.get("no_duplicates")))
