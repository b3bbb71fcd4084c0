"""Check a table of programs. A misspelling there would silently let a command through."""

import re
import sys
from collections.abc import Callable, Collection

from evaluator.base.documents import Node
from evaluator.base.errors import did_you_mean
from evaluator.shell.commands.vocabulary import (
    EFFECTS,
    OTHER,
    PATTERNS,
    PLACES,
    PROJECT,
    ROLES,
    TRAITS,
)

_LISTS = {"does": EFFECTS, "alone": EFFECTS, "operands": ROLES, "traits": TRAITS}
_OPTION_LISTS = ("flags", "instead", "attached", "unless")
_FIELDS = (*_LISTS, *_OPTION_LISTS, "options", "harmless", "words", "phrases", "when", "verbs")


def check_table(table: Node) -> None:
    table.check_fields(("format", "patterns", "prints", "programs"))
    table.check_format()
    table.require("patterns", dict)
    patterns = table.child("patterns")
    patterns.check_fields(PATTERNS)
    for name in PATTERNS:
        _check_pattern(patterns.child(name), patterns.require(name, str), re.VERBOSE)
    for command in table.optional("prints", dict) or ():
        node = table.child("prints").child(command)
        _check_names(node, node.expect(str), PLACES)
    table.require("programs", dict)
    _check_entries(table.child("programs"), _check_entry)
    for name in (PROJECT, OTHER):
        table.child("programs").require(name, dict)


def _check_entries(entries: Node, check: Callable[[Node], None]) -> None:
    seen: set[str] = set()
    for names in entries.expect(dict):
        for name in _key(entries, names).split():
            if name in seen:
                raise entries.child(names).error(f"`{name}` has two entries")
            seen.add(name)
        check(entries.child(names))


def _check_entry(entry: Node) -> None:
    entry.check_fields(_FIELDS)
    for field in entry.value:
        node = entry.child(field)
        if field in _LISTS:
            _check_names(node, node.expect(str), _LISTS[field])
        elif field in _OPTION_LISTS:
            node.expect(str)
        elif field == "harmless":
            _check_pattern(node, node.expect(str))
        elif field == "verbs":
            _check_entries(node, _check_entry)
        elif field == "when":
            _check_entries(node, _check_change)
        elif field == "options":
            node.check_fields(ROLES)
            for role in node.value:
                node.require(role, str)
        else:
            for pattern in node.expect(dict):
                _check_pattern(node.child(pattern), _key(node, pattern))
                _check_names(node.child(pattern), node.require(pattern, str), EFFECTS)


def _check_change(entry: Node) -> None:
    entry.check_fields(_LISTS)
    _check_entry(entry)


def _key(parent: Node, key: object) -> str:
    if not isinstance(key, str):
        raise parent.error(f"the key `{key}` must be text", "put quotes round it")
    return key


def _check_names(node: Node, names: str, known: Collection[str]) -> None:
    for name in names.split() or [""]:
        if name not in known:
            hint = did_you_mean(name, known) or f"use {', '.join(known)}"
            raise node.error(f"{node.name} cannot be `{name}`", hint)


def _check_pattern(node: Node, pattern: str, flags: int = 0) -> None:
    try:
        re.compile(pattern, flags)
    except re.error as error:
        raise node.error(f"this is not a regular expression: {error}") from error
    if sys.hexversion < 0x030B0500 and re.search(r"(?<!\\)\)(?:[*+?]|\{[\d,]*\})\+", pattern):
        hint = "leave out the last `+`, or use Python 3.11.5 or later"
        raise node.error("this Python matches a possessive group wrongly", hint)
