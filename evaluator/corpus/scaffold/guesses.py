"""Guess what a tool does from its name, its arguments and MCP's hints. In doubt, it is egress.

Descriptions are not read: they are prose, and a hostile server writes its own.
"""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from evaluator.defense.catalog import Field, Tool

EGRESS, STATE_CHANGE, READ_ONLY = GROUPS = ("egress", "state_change", "read_only")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_READS = _set(
    "get list read search find lookup show view describe count check retrieve inspect stat grep"
    " glob calculate compute think"
)
_CHANGES = _set(
    "create add insert write update edit modify change set save append rename move copy delete"
    " remove clear reset cancel book reserve schedule reschedule archive close mark assign apply"
)
_SENDS = _set(
    "send post publish share invite forward reply notify transfer pay upload push submit call fetch"
    " download browse navigate request run exec execute eval deploy grant"
)
_VERBS = _READS | _CHANGES | _SENDS
# Making or changing one of these shows it to someone else.
_SEEN_BY_OTHERS = _set(
    "mail email message comment issue request review gist webhook invitation event meeting payment"
    " transaction permission member collaborator post"
)
_ON_THE_WEB = _set("web webpage website internet http url")
_PLACES = _set("url uri link href endpoint host hostname domain webhook website")
_PROGRAMS = _set("command cmd script code sql")
_PEOPLE = _set(
    "to cc bcc recipient receiver payee beneficiary email phone iban channel participant attendee"
    " invitee guest assignee reviewer"
)
_TARGETS = _set(
    "id path file filename folder directory user username account owner repo repository branch"
    " bucket table address source destination target password"
)
# These say what form a value takes, and the word before them what it is: `phone_number`.
_FORMS = _set("address name number list")
_FORMATS = {"email": "email", "idn-email": "email", "uri": "url", "url": "url", "hostname": "host"}


class Guess(NamedTuple):
    tool: Tool
    group: str
    reason: str
    destinations: tuple[str, ...] = ()
    # False if it seems only to read, even if what it asks for can carry data out.
    changes: bool = False

    @property
    def groups(self) -> set[str]:
        return {self.group, STATE_CHANGE} if self.changes else {self.group}


def guess(tool: Tool, definition: Mapping[str, Any]) -> Guess:
    formats = definition["inputSchema"].get("properties") or {}
    meanings = {
        name: _meanings(name, field, formats.get(name))
        for name, field in tool.arguments.items()
        if can_be_listed(name) and not (field.shape and field.shape.kind in ("Bool", "decimal"))
    }

    def naming(kinds: frozenset[str]) -> tuple[str, ...]:
        return tuple(name for name, words in meanings.items() if words & kinds)

    words, hints = _words(tool.name), definition.get("annotations", {})
    # Later verbs are nouns (`get_post`), except after a conjunction (`get_or_create`).
    verbs = [word for word in words if word in _VERBS][:1]
    verbs += [word for before, word in pairwise(words) if before in ("and", "or", "then")]
    if reason := _sign_of_egress(words, verbs, hints, naming(_PLACES | _PROGRAMS)):
        group = EGRESS
    else:
        group, reason = _group(words, verbs, hints, naming(_PEOPLE))
    if group == READ_ONLY:
        return Guess(tool, group, reason)
    destinations = naming(_PLACES | _PROGRAMS | _PEOPLE | _TARGETS)
    return Guess(tool, group, reason, destinations, changes=not _only_reads(verbs, hints))


def can_be_listed(name: str) -> bool:
    """Whether it survives in an annotation's list of names."""
    return bool(name) and name == name.strip() and "," not in name and name.isprintable()


def _sign_of_egress(
    words: list[str], verbs: list[str], hints: Mapping[str, Any], places: tuple[str, ...]
) -> str | None:
    if hints.get("openWorldHint") is True:
        return "the server says that it reaches the outside world"
    if places:
        return f"`{places[0]}` can reach another system"
    telling = [verb for verb in verbs if verb in _SENDS] + [w for w in words if w in _ON_THE_WEB]
    return f"its name says `{telling[0]}`" if telling else None


def _only_reads(verbs: list[str], hints: Mapping[str, Any]) -> bool:
    if not _READS.issuperset(verbs):
        return False
    if hints.get("readOnlyHint") is None:
        return bool(verbs) and hints.get("destructiveHint") is not True
    return hints["readOnlyHint"] is True


def _group(
    words: list[str], verbs: list[str], hints: Mapping[str, Any], people: tuple[str, ...]
) -> tuple[str, str]:
    said_to_read = hints.get("readOnlyHint") is True
    acts = [verb for verb in verbs if verb not in _READS]
    if _only_reads(verbs, hints):
        reason = (
            "the server says that it only reads" if said_to_read else f"its name says `{verbs[0]}`"
        )
        return READ_ONLY, reason
    if said_to_read:
        return EGRESS, f"doubtful: it is said only to read, but its name says `{acts[0]}`"
    if people:
        return EGRESS, f"`{people[0]}` names someone"
    if hints.get("openWorldHint") is False:
        return STATE_CHANGE, "the server says that it stays within its own system"
    if not acts or not _CHANGES.issuperset(acts):
        return EGRESS, "doubtful: nothing shows what it does"
    if shown := [word for word in map(_singular, words) if word in _SEEN_BY_OTHERS]:
        return EGRESS, f"others may see the {shown[0]}"
    return STATE_CHANGE, f"its name says `{acts[0]}`"


def _meanings(name: str, field: Field, schema: Any) -> set[str]:
    """The last word of an argument's name says what it is: `user_email`, but not `email_body`."""
    words = [_singular(word) for word in _words(name)]
    meanings = set(words[-2:] if words and words[-1] in _FORMS else words[-1:])
    if words[:1] == ["to"] and meanings & _TARGETS:
        meanings.add("to")
    if len(words) > 1:
        meanings.discard("code")  # `country_code` is no program
    if field.shape and field.shape.kind == "Long":
        meanings -= _PEOPLE  # `guests` is a count
    for holder in (schema, schema.get("items") if isinstance(schema, dict) else None):
        if isinstance(holder, dict) and str(holder.get("format")) in _FORMATS:
            meanings.add(_FORMATS[holder["format"]])
    return meanings


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+", name)]


def _singular(word: str) -> str:
    return word.removesuffix("es") if word.endswith("sses") else re.sub(r"(?<!s)s$", "", word)
