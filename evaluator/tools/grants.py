"""`grants.yaml` and `private.yaml`: what an argument may be, beside the user's own words."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from evaluator.base.documents import Node
from evaluator.base.errors import did_you_mean
from evaluator.base.schemas import validate
from evaluator.tools.catalog import Tool
from evaluator.tools.paths import dotted_names, resolve
from evaluator.tools.usage import INSIDE, Usage, names, require_tool

FIELDS, ANYWHERE_IN, VALUES, HOSTS, FOLDERS, STARTS, AT_MOST, ANY = WAYS = (
    "fields",
    "anywhere_in",
    "values",
    "hosts",
    "folders",
    "starts",
    "at_most",
    "any",
)
FIELD, PART, INVENTED, VALUE = "field", "part", "invented", "value"  # what `any` takes
LINKS = "links"
# With these, one command or query can start another.
OPERATORS = (";", "|", "&", "`", "$(", ">", "<", "\n", "\r")

_MEANINGS = {
    FIELDS: "the whole value of {}",
    ANYWHERE_IN: "anything that stood in the output of {}, whoever wrote it there",
    VALUES: "{}, in any conversation",
    HOSTS: "any address or URL at {}",
    FOLDERS: "any path in {} that the agent composed, of a new or an existing file, unless hidden",
    STARTS: "a command that the agent composed, if it starts with {} and has no `;`, pipe or such",
    AT_MOST: "any amount up to {}",
    FIELD: "the whole value of any field of any output",
    PART: "one half of a name that the user wrote, as in `acme/shop`",
    INVENTED: "anything that the agent makes up, or that an injection has it respell",
    VALUE: "anything at all",
}


@dataclass(frozen=True)
class Grant:
    way: str
    items: tuple[str, ...]
    # Both are empty for the links inside any argument.
    arguments: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    node: Node | None = field(default=None, compare=False)

    @property
    def form(self) -> str:
        """Its way, or for `any` what that takes."""
        return self.items[0] if self.way == ANY else self.way

    @property
    def bound(self) -> int:
        """In the units of a decimal."""
        from fractions import Fraction

        return math.floor(Fraction(self.items[0]) * 10_000)

    def is_for(self, argument: str) -> bool:
        if argument in self.arguments:
            return True
        return "." in argument and any(names(listed, argument) for listed in self.arguments)

    def subject(self) -> str:
        return f"{_listing(self.arguments)} of {', '.join(self.tools)}" if self.tools else "a link"

    def meaning(self, items: str | None = None) -> str:
        """What it lets through. `items` stands in for its list."""
        return _MEANINGS[self.form].format(items or _listing(self.items))


def _listing(texts: Sequence[str]) -> str:
    return ", ".join(f"`{text}`" if text else "an empty text" for text in texts)


def read_grants(
    document: Node, catalog: Mapping[str, Tool], usage: Mapping[str, Usage]
) -> Iterator[Grant]:
    if document.value is None:
        return
    validate(document, "grants", {"grants": "grant"})
    for node in document.child("grants").items() if document.value.get("grants") else ():
        ways = [way for way in WAYS if way in node.value]
        if len(ways) != 1:
            hint = f"give each grant one of {', '.join(WAYS)}"
            raise node.error(f"this grant has {' and '.join(ways) or 'no source or value'}", hint)
        given = node.child(ways[0])
        items = given.items() if isinstance(given.value, list) else [given]
        for item in items:
            _check_item(ways[0], item, catalog)
        texts = (item.value.lower() if ways[0] == HOSTS else str(item.value) for item in items)
        yield Grant(ways[0], tuple(texts), *_scope(node, catalog, usage), node)


def _check_item(way: str, item: Node, catalog: Mapping[str, Tool]) -> None:
    text = item.value
    if way == ANYWHERE_IN:
        require_tool(text, item, catalog)
    elif way == FIELDS and text in catalog:
        hint = f"write `{text}.FIELD`, or use `{ANYWHERE_IN}`"
        raise item.error(f"`{text}` is a tool, and no field of one", hint)
    elif way == FIELDS and not any(text.startswith(f"{tool}.") for tool in catalog):
        require_tool(text.partition(".")[0], item, catalog)
    elif way == HOSTS and (set("*/@: ?") & set(text.removeprefix("*.")) or len(text) < 3):
        raise item.error("this is no host", "write `acme.com`, or `*.acme.com` for those under it")
    elif way == FOLDERS and not re.fullmatch(r"(/[^/.][^/]*)+", text):
        raise item.error("this is no folder", "write a full path to a visible one, as `/srv/work`")


def _scope(
    node: Node, catalog: Mapping[str, Tool], usage: Mapping[str, Usage]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    if (node.value["for"] == LINKS) == ("in" in node.value):
        hint = f"write `for: [ARGUMENTS]` with `in: [TOOLS]`, or `for: {LINKS}` alone"
        raise node.error("this grant does not say what it is for", hint)
    if node.value["for"] == LINKS:
        return (), ()
    tools = node.value["in"]
    for item in node.child("in").items():
        require_tool(item.value, item, catalog)
    listed = {name for tool in tools if tool in usage for name in usage[tool].kinds}
    for item in node.child("for").items():
        name = item.value.removesuffix(INSIDE)
        if item.value not in listed and not any(resolve(name, catalog[t].input) for t in tools):
            known = listed.union(*(dotted_names(catalog[tool].input) for tool in tools))
            message = f"none of these tools has an argument `{item.value}`"
            raise item.error(message, did_you_mean(name, known))
    return tuple(node.value["for"]), tuple(tools)
