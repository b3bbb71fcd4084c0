"""Lay out policy files with Cedar's own formatter, and make sure that only the layout changes."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import cedarpy

from evaluator.base.errors import InputError, Place, Source
from evaluator.base.files import files_under, read_source, write_text
from evaluator.cedar.limits import POLICY_BYTES
from evaluator.cedar.nodes import Rule
from evaluator.cedar.parser import parse_rules

WIDTH = 100
INDENT = 2
# Cedar's formatter recurses once for each token of a rule, and overflows its stack on long ones.
MOST_TOKENS = 25_000

_STRING = r'"[^"\\]*+(?>\\.[^"\\]*+)*+"'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*)")
_STRING_OR_GAP = re.compile(rf"{_STRING}|((?>\s|//[^\n]*+)++)")
_TOKEN = re.compile(rf"{_STRING}|//[^\n]*+|\w++|::|\S")
_BEFORE_THE_RULES = re.compile(r"(?>\s|//[^\n]*+)*+")


class Formatted(NamedTuple):
    source: Source
    text: str

    @property
    def changed(self) -> bool:
        return self.text != self.source.text


def format_files(paths: Iterable[str], write: bool) -> Iterator[Formatted | InputError]:
    """A file that is refused stays as it is, and does not stop the others."""
    for path in _policy_files(paths):
        try:
            source = read_source(path, POLICY_BYTES)
            formatted = Formatted(source, format_policy(source))
            if write and formatted.changed:
                write_text(path, formatted.text.replace("\n", _line_end(path)))
        except InputError as error:
            yield error
        else:
            yield formatted


def _policy_files(paths: Iterable[str]) -> list[Path]:
    found: dict[Path, Path] = {}
    for given in map(Path, paths):
        files = sorted(files_under(given, ".cedar")) if given.is_dir() else [given]
        if not files:
            raise InputError("this folder holds no .cedar file", Place(str(given)))
        for path in files:
            found.setdefault(path.resolve(), path)
    return list(found.values())


def _line_end(path: Path) -> str:
    with path.open("rb") as stream:
        return "\r\n" if stream.readline().endswith(b"\r\n") else "\n"


def format_policy(source: Source) -> str:
    rules = parse_rules(source)  # first, since our limits keep out what would crash cedarpy
    opening, rest = _split_opening(source.text, bool(rules))
    if rules:
        _check_lengths(source)
    try:
        body = cedarpy.format_policies(rest, WIDTH, INDENT) if rules else ""
        body = _join_scopes(body, parse_rules(Source(source.path, body)))
        text = "\n\n".join(filter(None, [opening, body.strip()]))
        is_same = parse_rules(Source(source.path, text)) == rules
    except ValueError as error:
        reason = error.message if isinstance(error, InputError) else str(error).split("\n")[0]
        raise InputError(f"Cedar's formatter failed: {reason}", Place(source.path)) from error
    if not is_same:
        raise InputError("Cedar's formatter would change a rule's meaning", Place(source.path))
    _check_comments(source, text)
    return text and text + "\n"


def _check_lengths(source: Source) -> None:
    count = 0
    for token in _TOKEN.finditer(source.text):
        count = 0 if token[0] == ";" else count + 1
        if count > MOST_TOKENS:
            message = f"this rule has over {MOST_TOKENS:,} tokens, too many for Cedar's formatter"
            hint = "split it into several rules, or leave this file as it is"
            raise InputError(message, source.place(*token.span()), hint)


def _split_opening(text: str, has_rules: bool) -> tuple[str, str]:
    """Comments that a blank line parts from the first rule are about the whole file."""
    before = _BEFORE_THE_RULES.match(text)
    assert before is not None
    tidy = "\n".join(line.strip() for line in before[0].split("\n"))
    opening, _, attached = tidy.rpartition("\n\n") if has_rules else (tidy, "", "")
    return re.sub(r"\n{3,}", "\n\n", opening.strip()), attached + text[before.end() :]


def _join_scopes(text: str, rules: Iterable[Rule]) -> str:
    """Cedar's formatter would give each tool in a table five lines."""
    pieces, done = [], 0
    for rule in rules:
        first, last = rule.principal.span.start, rule.resource.span.end
        opening, closing = f"{rule.effect} (\n{' ' * INDENT}", "\n)"
        if not (text.endswith(opening, 0, first) and text.startswith(closing, last)):
            continue
        line = f"{rule.effect} ({one_line(text[first:last])})"
        fits = len(line) + (not rule.conditions) <= WIDTH and "\n" not in line
        if fits and not _comments(text[first:last]):
            pieces += [text[done : first - len(opening)], line]
            done = last + len(closing)
    return "".join([*pieces, text[done:]])


def one_line(text: str) -> str:
    """Cedar text without its comments, and with one space for each gap."""
    return _STRING_OR_GAP.sub(lambda found: " " if found[1] else found[0], text)


def _comments(text: str) -> list[re.Match[str]]:
    return [found for found in _STRING_OR_COMMENT.finditer(text) if found[1]]


def _check_comments(source: Source, text: str) -> None:
    for old, new in zip_longest(_comments(source.text), _comments(text)):
        if not (old and new and old[0].rstrip() == new[0].rstrip()):
            place = source.place(*old.span()) if old else Place(source.path)
            hint = "move it above the rule, or remove a trailing comma beside it"
            raise InputError("Cedar's formatter would lose this comment", place, hint)
