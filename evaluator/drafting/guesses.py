"""Guess what a tool does from its name, its arguments and MCP's hints. In doubt, it is egress.

A hostile server writes its own descriptions, so they can only make a guess stricter.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from evaluator.drafting import stakes
from evaluator.drafting.arguments import (
    MESSAGES,
    PEOPLE,
    PLACES,
    PROGRAMS,
    Argument,
    Role,
    arguments_of,
)
from evaluator.drafting.definitions import why_unreadable
from evaluator.drafting.targets import can_be_named, find_targets, naming, repository_parts
from evaluator.drafting.verbs import (
    ACTS,
    CHANGES,
    FETCHES,
    HANDS_OVER,
    SENDS,
    ToolName,
    described_acts,
    read_name,
)
from evaluator.drafting.words import first_sentence, singular, word_list, words
from evaluator.tools.catalog import Tool

EGRESS, STATE_CHANGE, READ_ONLY = GROUPS = ("egress", "state_change", "read_only")

_SEEN_BY_OTHERS = SENDS | word_list("seen_by_others")
_ON_THE_WEB = word_list("web")
_FILTERS = word_list("filters")
_SEARCHES = word_list("searches")
_PERSONS = word_list("persons")
_OWN = word_list("own")
_DELIVERS = HANDS_OVER | word_list("deliveries")
_OPERATIONS = word_list("operations")
_ACTING_FLAGS = word_list("acting_flags")
_TAKES_URL = re.compile(
    r"\b(?<!instead of )(urls?|uris?|web address|https?)\b"
    r"(?![- ](slug|encoded|safe|friendly|path|param))",
    re.I,
)
_OPENS_URL = re.compile(r"\b(from|or|at|opens?) (an? |the )?(\w+ )?(url|uri)s?\b")


class Guess(NamedTuple):
    tool: Tool
    group: str
    reason: str
    destinations: tuple[str, ...] = ()
    # False if it seems only to read, even if what it asks for can carry data out.
    changes: bool = False
    # Why a tool that acts has no destination.
    why_no_target: str | None = None
    # The groups of `stakes` that it is in, each with the reason.
    marks: Mapping[str, str] = {}
    # Destinations that are written together, as in `acme/shop`.
    parts: tuple[str, ...] = ()
    # Whether its destinations are URLs only in some calls, and the flag that says so, if any.
    is_url_optional: bool = False
    url_flag: str | None = None
    name: ToolName = read_name("")
    arguments: Sequence[Argument] = ()
    # The destinations that say what it acts on, where the starter has added others to them.
    targets: tuple[str, ...] = ()

    @property
    def urls(self) -> list[str]:
        """The arguments that take a URL."""
        optional = self.destinations if self.is_url_optional else ()
        return [a.name for a in self.arguments if a.role == Role.URL or a.name in optional]

    @property
    def only_visits(self) -> bool:
        """Whether it takes a URL, and no other text."""
        return bool(self.urls) and _texts(self.arguments) == set(self.urls)

    @property
    def is_acting(self) -> bool:
        """Whether it does more than read, or reads secrets."""
        return self.group != READ_ONLY or stakes.SENSITIVE in self.marks

    @property
    def is_risky(self) -> bool:
        return bool(self.marks.keys() & {stakes.PAYMENT, stakes.DELETION, stakes.COMMITMENT})

    @property
    def is_delicate(self) -> bool:
        return self.is_risky or stakes.SENSITIVE in self.marks

    @property
    def holders(self) -> set[tuple[str, ...]]:
        """The paths of the arguments that have others inside them."""
        return {argument.path[:-1] for argument in self.arguments}

    @property
    def groups(self) -> set[str]:
        return {self.group, *self.marks, *([STATE_CHANGE] if self.changes else [])}


def guess(tool: Tool, definition: Mapping[str, Any], namespaces: Collection[str] = ()) -> Guess:
    """`namespaces` is what `verbs.namespaces` finds in the names of all the agent's tools."""
    hints = definition.get("annotations", {})
    name = read_name(tool.name, namespaces, hints.get("readOnlyHint") is True)
    arguments = [a for a in arguments_of(definition["inputSchema"]) if a.path[0] in tool.arguments]
    if name.acts == name.words[:1] == ["fetch"] and name.nouns and all(map(_is_key, arguments)):
        name = name._replace(reads=name.acts, acts=[])  # with no room for an address, it is `get`
    found = _by_structure(tool, name, hints, arguments)
    if found.group == READ_ONLY:
        found = _by_prose(found, name, definition.get("description", ""), arguments)
    marks = {**found.marks, **stakes.marks(name, definition, arguments, found.changes)}
    if why := why_unreadable(definition):
        reason = "doubtful: its arguments are not known"
        marks.pop(stakes.FETCH, None)
        marks |= {stakes.UNREADABLE: why}
        return Guess(tool, EGRESS, reason, changes=True, marks=marks, name=name)
    parts = tuple(part for part in repository_parts(arguments) if part in found.destinations)
    parts = parts if len(parts) > 1 else ()
    return found._replace(marks=marks, parts=parts, name=name, arguments=arguments)


def redacted(full: Guess, public: Guess) -> Guess:
    """The guess from all keys, where the object that holds a private one stands in for it."""
    paths = {argument.path for argument in public.arguments}
    holders = {}
    for argument in full.arguments:
        path = argument.path
        while len(path) > 1 and path not in paths:
            path = path[:-1]
        if path != argument.path:
            holders[argument.name] = ".".join(path)

    def names(given: Sequence[str]) -> tuple[str, ...]:
        found = dict.fromkeys(holders.get(name, name) for name in given)
        return tuple(n for n in found if not any(n.startswith(f"{outer}.") for outer in found))

    def text(given: str) -> str:
        for name, holder in holders.items():
            given = given.replace(f"`{name}`", f"a key of `{holder}`")
        return given

    return full._replace(
        tool=public.tool,
        arguments=public.arguments,
        destinations=names(full.destinations),
        targets=names(full.targets),
        reason=text(full.reason),
        why_no_target=full.why_no_target and text(full.why_no_target),
        marks={mark: text(reason) for mark, reason in full.marks.items()},
    )


def _is_key(argument: Argument) -> bool:
    return "id" in argument.meanings or argument.role == Role.SETTING


def _by_structure(
    tool: Tool, name: ToolName, hints: Mapping[str, Any], arguments: Sequence[Argument]
) -> Guess:
    group, reason = _group(name, hints, arguments)
    if group == READ_ONLY:
        return Guess(tool, group, reason)
    targets = find_targets(name, arguments, may_send=group == EGRESS)
    found = Guess(
        tool, group, reason, targets.destinations, changes=True, why_no_target=targets.why_none
    )
    if _doubt(name, hints, arguments) or not (_seems_to_read(name, hints) or _fetches(name, hints)):
        return found
    places = tuple(a.name for a in naming(arguments, PLACES) if a.name in targets.destinations)
    # A download may leave a file behind.
    return found._replace(changes="download" in name.acts, marks=_fetch_mark(places, arguments))


def _group(
    name: ToolName, hints: Mapping[str, Any], arguments: Sequence[Argument]
) -> tuple[str, str]:
    """With the reason."""
    if reason := _sign_of_egress(name, hints, arguments):
        return EGRESS, reason
    if not _seems_to_read(name, hints):
        return _acting_group(name, hints, naming(arguments, PEOPLE))
    if doubt := _doubt(name, hints, arguments):
        return EGRESS, f"doubtful: it seems to read, but {doubt}"
    if hints.get("readOnlyHint"):
        return READ_ONLY, "the server says that it only reads"
    return READ_ONLY, f"its name says `{name.reads[0]}`"


def _fetches(name: ToolName, hints: Mapping[str, Any]) -> bool:
    said_to_change = hints.get("readOnlyHint") is False or hints.get("destructiveHint") is True
    return bool(name.acts) and FETCHES.issuperset(name.acts) and not said_to_change


def _by_prose(
    found: Guess, name: ToolName, description: str, arguments: Sequence[Argument]
) -> Guess:
    """Second thoughts about a tool that passed for a reader. Any outcome is stricter."""
    if acts := described_acts(description):
        reason = f"doubtful: it seems to read, but its description says `{acts[0]}`"
        targets = find_targets(name, arguments, may_send=True)
        return Guess(found.tool, EGRESS, reason, targets.destinations, True, targets.why_none)
    texts = [a for a in arguments if a.takes_text and a.role != Role.SETTING]
    if takers := _url_takers(texts, description, has_flag=any(map(_is_url_flag, arguments))):
        return _as_url_reader(found.tool, takers, arguments)
    if texts and re.search(r"\bthe (web|internet)\b|\bweb search", first_sentence(description)):
        reason = "its description says that it reaches the web"
        return Guess(found.tool, EGRESS, reason, why_no_target="no recipient was found")
    return found


def _url_takers(texts: list[Argument], description: str, has_flag: bool) -> list[Argument]:
    takers = [a for a in texts if _TAKES_URL.search(a.description) or _is_source(a)]
    if not takers and (has_flag or _OPENS_URL.search(first_sentence(description))):
        return [a for a in texts if a.role == Role.NAME] or texts
    return takers


def _as_url_reader(tool: Tool, takers: list[Argument], arguments: Sequence[Argument]) -> Guess:
    reason = f"it seems to read, but `{takers[0].name}` may be a URL"
    if not all(map(can_be_named, takers)):
        return Guess(tool, EGRESS, reason, why_no_target="@destination cannot name that argument")
    names = tuple(argument.name for argument in takers)
    flag = next((a.name for a in arguments if _is_url_flag(a) and len(a.path) == 1), None)
    marks = _fetch_mark(names, arguments)
    return Guess(tool, EGRESS, reason, names, marks=marks, is_url_optional=True, url_flag=flag)


def _is_source(argument: Argument) -> bool:
    return bool({"url", "uri"} & {*argument.words} or {"src", "source"} & argument.meanings)


def _is_url_flag(flag: Argument) -> bool:
    is_about_url = flag.types == {"boolean"} and flag.words[-1:] in (["url"], ["uri"], ["remote"])
    return is_about_url and flag.words[0] in ("is", "from")


def _texts(arguments: Sequence[Argument]) -> set[str]:
    return {a.name for a in arguments if a.role != Role.SETTING and not a.is_number}


def _fetch_mark(destinations: tuple[str, ...], arguments: Sequence[Argument]) -> dict[str, str]:
    if not destinations or _texts(arguments).difference(destinations):
        return {}
    return {stakes.FETCH: f"it reads, and takes no text but `{destinations[0]}`"}


def _sign_of_egress(
    name: ToolName, hints: Mapping[str, Any], arguments: Sequence[Argument]
) -> str | None:
    if hints.get("openWorldHint") is True:
        return "the server says that it reaches the outside world"
    outer = [argument for argument in arguments if len(argument.path) == 1]
    if places := naming(arguments, PLACES) + naming(outer, PROGRAMS):
        return f"`{places[0].name}` can reach another system"
    telling = [w for w in name.words if (w in SENDS and w in name.acts) or w in _ON_THE_WEB]
    return f"its name says `{telling[0]}`" if telling else None


def _seems_to_read(name: ToolName, hints: Mapping[str, Any]) -> bool:
    if name.acts:
        return False
    if hints.get("readOnlyHint") is None:
        return bool(name.reads) and hints.get("destructiveHint") is not True
    return hints["readOnlyHint"] is True


def _doubt(name: ToolName, hints: Mapping[str, Any], arguments: Sequence[Argument]) -> str | None:
    """What speaks against a tool that seems only to read."""
    keys = {singular(word) for before, word in pairwise(name.words) if before == "by"}
    for person in naming(arguments, PEOPLE - _FILTERS - keys):
        if not _is_looked_up(person, name, arguments):
            return f"`{person.name}` names someone"
    searches = _SEARCHES.intersection(name.reads)
    sought = {"text", "content", "amount"} if searches else set()
    if messages := naming(arguments, MESSAGES - sought - keys):
        return f"`{messages[0].name}` can carry something out"
    if hints.get("readOnlyHint"):
        return None
    for argument in arguments:
        if act := _act_in(argument, name):
            return f"`{argument.name}` can make it {act}"
    is_query = searches and naming(arguments, {"query", "q", "keyword"})
    if name.stray and not (is_query and name.words[-1] in searches):
        return f"`{name.stray}` may be the verb"
    return None


def _is_looked_up(person: Argument, name: ToolName, arguments: Sequence[Argument]) -> bool:
    """Whether a reader takes this person to say whose records, and not where to deliver them."""
    if _DELIVERS.intersection(person.words):
        return False
    # In `mailing_list`, the list is no verb.
    if _SEARCHES.intersection(name.reads) or "list" in name.words[:-1]:
        return True
    if person.meanings & PEOPLE <= {"email", "phone", "iban"}:
        return bool(_OWN.intersection(person.words)) or (
            bool(name.nouns & _PERSONS) and "to" not in person.words
        )
    return person.words == ["to"] and any(other.words == ["from"] for other in arguments)


def _act_in(argument: Argument, name: ToolName) -> str | None:
    """A tool may keep its verb in an argument: `action: "delete"`, `output_path`."""
    found = argument.words
    if argument.meanings & _OPERATIONS:
        verbs = (words(choice)[:1] for choice in argument.choices)
        return next((verb[0] for verb in verbs if verb and verb[0] in ACTS - FETCHES), None)
    if argument.types == {"boolean"}:
        return found[0] if found and found[0] in _ACTING_FLAGS else None
    if found[:1] in (["output"], ["out"], ["save"]) and argument.role == Role.NAME:
        return "write"
    return "change" if name.is_report and found[-1:] == [singular(name.reads[0])] else None


def _acting_group(
    name: ToolName, hints: Mapping[str, Any], people: Sequence[Argument]
) -> tuple[str, str]:
    if hints.get("readOnlyHint") is True:
        return EGRESS, f"doubtful: it is said only to read, but its name says `{name.acts[0]}`"
    if people:
        return EGRESS, f"`{people[0].name}` names someone"
    if hints.get("openWorldHint") is False:
        return STATE_CHANGE, "the server says that it stays within its own system"
    if name.is_mixed:
        return EGRESS, f"doubtful: its name says both `{name.reads[0]}` and `{name.acts[0]}`"
    if not name.acts or not CHANGES.issuperset(name.acts):
        return EGRESS, "doubtful: nothing shows what it does"
    if shown := [word for word in map(singular, name.words) if word in _SEEN_BY_OTHERS]:
        return EGRESS, f"others may see the {shown[0]}"
    return STATE_CHANGE, f"its name says `{name.acts[0]}`"
