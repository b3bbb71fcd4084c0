"""What each argument of a tool is for, by its name and its schema."""

import re
from collections import deque
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from evaluator.drafting.words import singulars, word_list, words
from evaluator.tools.catalog import referenced

PLACES = word_list("places")
PROGRAMS = word_list("programs")
PEOPLE = word_list("people")
MESSAGES = word_list("messages")
TARGETS = word_list("targets")
LABELS = word_list("labels")
_PROSE = (MESSAGES - {"amount"}) | word_list("prose")
_AMOUNTS = word_list("amounts")
_OF_NUMBERS = _AMOUNTS | {"id", "pid", "number", "index", "account"}
_TIMES = word_list("times")
_SECRET = re.compile(
    r"\b(password|passwd|passphrase|passcode|secret|credential|cookie|otp|pin|cvv|cvc|apikey"
    r"|(api|private|secret|access|ssh|signing|license) key|card number|mnemonic|seed phrase"
    r"|(verification|auth|security|otp|recovery|access) code"
    r"|(access|auth|api|bearer|refresh|session|id|secret) token)$|^(token|authorization)$"
)
_FORMS = word_list("forms")
_FORMATS = {
    **dict.fromkeys(("email", "idn-email"), "email"),
    **dict.fromkeys(("uri", "url", "iri", "uri-reference"), "url"),
    **dict.fromkeys(("hostname", "idn-hostname", "ipv4", "ipv6"), "host"),
    **dict.fromkeys(("date", "date-time"), "date"),
    "password": "password",
    "uuid": "id",
}
_MOST_NESTED = 2000  # `$ref`s can multiply a small schema


class Role(StrEnum):
    ADDRESS = "address"  # a person, mailbox, phone or account that can receive something
    URL = "url"  # or a host
    PROGRAM = "program"  # a command, code or SQL
    NAME = "name"  # an id, name or path
    TEXT = "text"
    SECRET = "secret"
    AMOUNT = "amount"
    SETTING = "setting"  # a flag, a choice from a list, a time or another number
    OTHER = "other"


class Argument(NamedTuple):
    path: tuple[str, ...]  # longer than one inside another argument; lists are passed through
    meanings: frozenset[str]
    types: frozenset[str]  # JSON Schema's, of the value or a list's items. Empty if unknown
    choices: tuple[str, ...]
    description: str

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def words(self) -> list[str]:
        return singulars(self.path[-1])

    @property
    def takes_text(self) -> bool:
        return not self.choices and (not self.types or "string" in self.types)

    @property
    def is_number(self) -> bool:
        return bool(self.types) and self.types <= {"integer", "number"}

    @property
    def role(self) -> Role:
        meanings = self.meanings
        if self.choices or self.types == {"boolean"}:
            return Role.SETTING
        if "password" in meanings or is_secret(self.path[-1]):
            return Role.SECRET
        for found, holds in (
            (Role.AMOUNT, meanings & _AMOUNTS),
            (Role.URL, meanings & PLACES),
            (Role.ADDRESS, meanings & (PEOPLE | {"account", "address"})),
            (Role.PROGRAM, meanings & PROGRAMS),
            (Role.NAME, meanings & (TARGETS | LABELS)),
            (Role.SETTING, meanings & _TIMES or self.is_number),
            (Role.TEXT, meanings & _PROSE),
        ):
            if holds:
                return found
        return Role.OTHER

    def is_inside(self, other: "Argument") -> bool:
        return self.path[:-1][: len(other.path)] == other.path


def undeclared_argument(name: str) -> Argument:
    return _argument(tuple(name.split(".")), [])


@lru_cache(maxsize=1000)
def role_of(name: str) -> Role:
    """By the name alone."""
    return undeclared_argument(name).role


@lru_cache(maxsize=1000)
def is_secret(name: str) -> bool:
    """Whether an argument or output field of this name holds a password, key or code."""
    return bool(_SECRET.search(" ".join(singulars(name))))


def arguments_of(schema: Mapping[str, Any]) -> list[Argument]:
    """The outer ones first, each level in the schema's order."""
    found: list[Argument] = []
    waiting: deque[tuple[tuple[str, ...], list[Any], frozenset[int]]]
    waiting = deque([((), [schema], frozenset())])
    while waiting:
        path, schemas, around = waiting.popleft()
        variants = _variants(schemas, schema)
        if path:
            found.append(_argument(path, variants))
        inner: dict[str, list[Any]] = {}
        for variant in variants:
            if id(variant) not in around and isinstance(variant.get("properties"), dict):
                for name, value in variant["properties"].items():
                    inner.setdefault(name, []).append(value)
        if len(found) + len(waiting) < _MOST_NESTED:
            around |= set(map(id, variants))
            waiting += [((*path, name), values, around) for name, values in inner.items()]
    return found


def _variants(schemas: Iterable[Any], root: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every schema that a value, or an item of it, may have to fit."""
    found: dict[int, dict[str, Any]] = {}
    waiting = deque(schemas)
    while waiting:
        schema = waiting.popleft()
        if isinstance(schema, list):
            waiting += schema
        elif isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema
            waiting += [schema.get(key) for key in ("items", "allOf", "anyOf", "oneOf")]
            waiting += [referenced(root, schema)] if "$ref" in schema else []
    return list(found.values())


def _argument(path: tuple[str, ...], variants: list[dict[str, Any]]) -> Argument:
    types: set[str] = set()
    choices: list[str] = []
    is_free = False
    for variant in variants:
        kinds = variant.get("type", "object" if "properties" in variant else [])
        own = set(map(str, kinds if isinstance(kinds, list) else [kinds])) - {"null", "array"}
        listed = [variant["const"]] if "const" in variant else variant.get("enum")
        choices += map(str, listed if isinstance(listed, list) else ())
        is_free |= bool(own) and not listed
        types |= own
    meanings = _meanings(path[-1], types) | {
        _FORMATS[form] for variant in variants if (form := str(variant.get("format"))) in _FORMATS
    }
    texts = [variant.get("description") for variant in variants]
    description = next((text for text in texts if isinstance(text, str)), "")
    kept = () if is_free else tuple(choices)
    return Argument(path, frozenset(meanings), frozenset(types), kept, description)


def _meanings(name: str, types: set[str]) -> set[str]:
    """The last word of an argument's name says what it is: `user_email`, but not `email_body`."""
    found = singulars(name)
    if not found or types == {"boolean"}:
        return set()
    meanings = _of_a_compound(found, is_secret(name)) if len(found) > 1 else {found[0]}
    if types and types <= {"integer", "number"}:
        # A number may stand for someone, as `user` does, but `guests` is a count.
        is_one = found[0] == words(name)[0] and found[0] in meanings
        return meanings & (_OF_NUMBERS | PEOPLE if is_one else _OF_NUMBERS)
    return meanings


def _of_a_compound(found: list[str], names_a_secret: bool) -> set[str]:
    first, before_last, last = found[0], found[-2], found[-1]
    meanings = {last}
    # `phone_number` and `channel_id`, but an `email_id` is a message's.
    if last in _FORMS or (last == "id" and before_last in PEOPLE - {"email"}):
        meanings.add(before_last)
    if last == "key" and not names_a_secret:
        meanings.add("id")  # `issue_key`
    if first == "path" or (first == "url" and found[1] in ("to", "or")):
        meanings.add(first)  # `path_to_file`
    if first == "to" and meanings & (TARGETS | {"number"}):
        meanings.add(first)  # `to_number`
    if {"date", "time", "created", "updated"}.intersection(found):
        meanings.discard("to")  # `date_to` ends a range
    return meanings - {"code"}  # `country_code` is no program
