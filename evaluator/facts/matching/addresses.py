"""Addresses and URLs: their hosts, and when two are the same."""

import re

from evaluator.facts.matching.endings import is_host
from evaluator.facts.matching.urls import links as links

UNCLEAR = "?"

_HOST = r"[a-z0-9_-]++(?>\.[a-z0-9_-]++)*+"
_PLAIN = re.ASCII | re.IGNORECASE
# No `%` or `!` before the `@`, which old mail servers read as "forward to another host", and no
# `#`, which ends the host for a tool that takes the value for a URL.
_ADDRESS = re.compile(rf"[\w.+'=$&*^~-]++@({_HOST})\.?", _PLAIN)
_NAMED_ADDRESS = re.compile(r'(?:[\w .\'-]*+|"[\w .,\'-]*+" ?)<([^<>]*+)>')
_URL = re.compile(
    rf"(?:(?:(?P<scheme>[a-z][a-z0-9+.-]*+):)?//(?P<user>[\w.:%+-]*+@)?)?"
    rf"(?P<host>{_HOST}|\[[0-9a-f:]++\])\.?(?P<port>:\d++)?(?P<rest>[/?#][^\s\\\x00-\x1f]*+)?",
    _PLAIN,
)
_IBAN = re.compile(r"[A-Z]{2}\d\d(?=(?:[A-Z]*\d){6})[A-Z0-9]{8,30}", _PLAIN)
SPACED_IBAN = r"(?a:(?<!\w)[A-Z]{2}\d\d(?: [A-Z0-9]{4}(?!\w)){2,7}(?: \d[A-Z0-9]{0,2}(?!\w))?)"


def host(value: str) -> str:
    """The lower-cased host of one address or URL, or UNCLEAR where programs could disagree."""
    value = value.strip(" ")
    if address := _address(value):
        return address[1].lower()
    return _host_of_url(value)


def _host_of_url(value: str) -> str:
    url = _URL.fullmatch(value) if "." in value or "//" in value else None
    if url and (url["scheme"] or is_host(url["host"], bool(url["rest"]), bool(url["port"]))):
        return url["host"].lower()
    return UNCLEAR


def is_url(value: str) -> bool:
    value = value.strip(" ")
    return _address(value) is None and _host_of_url(value) != UNCLEAR


def holds_address(text: str) -> bool:
    """Whether a mail address or a link stands anywhere in the text."""
    return bool(re.search(r"[^\s@]@[^\s@]", text)) or any(links(text))


def listed_addresses(text: str) -> list[str]:
    """The mail addresses of a text that holds several, and nothing else."""
    if text.count("@") < 2:
        return []
    parts = [part.strip(" ") for part in re.split("[,;]", text)]
    return parts if all(map(_address, parts)) else []


def _address(value: str) -> re.Match[str] | None:
    """A mail address, with or without a plain display name."""
    if "@" not in value:
        return None
    named = _NAMED_ADDRESS.fullmatch(value) if value.endswith(">") else None
    return _ADDRESS.fullmatch(named[1] if named else value)


def canonical(value: str) -> str:
    """One spelling for values that the receiving system treats as the same, and for no others."""
    if value.isalpha():
        return value
    if address := _address(value):
        return address[0].lower()
    if len(value) < 50 and _IBAN.fullmatch(compact := value.replace(" ", "")):
        return compact.upper()
    url = _URL.fullmatch(value) if "." in value or ":" in value else None
    if url is None or url["user"]:
        return value
    if (url["scheme"] or "").lower() in ("http", "https") or (
        not url["scheme"] and is_host(url["host"], has_path=False)
    ):
        rest = url["rest"] or ""
        return url["host"].lower() + (url["port"] or "") + ("" if rest == "/" else rest)
    return value
