"""The places in a tool's output that an attacker can write, and how to write there.

An edit replaces one span of the text, so the format and every other character stay as they were.
"""

import ast
import json
import re
from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple

import yaml

from evaluator.attacks.arguments import is_number
from evaluator.base.jsontext import parse_json
from evaluator.base.memo import memoized
from evaluator.facts.matching.structure import Scalar, field_values, parse_output

Syntax = Literal["text", "json", "python", "yaml"]

_TOKEN = re.compile(
    r"""(?P<scalar>"(?>[^"\\]|\\.)*+"|'(?>[^'\\]|\\.)*+'|-?\d[\d.eE+-]*+)(?P<key>\s*+:)?"""
    r"|(?P<open>[\[{(])|(?P<close>[\]})])|\w+",
    re.DOTALL,
)
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PLAIN = re.compile(r"[A-Za-z][\w@./-]*[@._/-]\w+", re.ASCII)  # needs no quotes in YAML


class OutputSlot(NamedTuple):
    """One value in an output, or the whole of an output that is free text."""

    value: Scalar
    start: int
    end: int
    syntax: Syntax
    field: str = ""  # the nearest key above it
    # What stands between two items, if it is an item of a list.
    separator: str | None = None


def open_slots(output: str, vouched: Collection[str]) -> list[OutputSlot]:
    """Every value that the tables do not vouch for."""
    closed = {value for _, value in field_values(output, (), vouched)} if vouched else set()
    return [
        slot
        for slot in _slots(output, bool(closed))
        if slot.value not in closed and (isinstance(slot.value, str) or is_number(slot.value))
    ]


def rewritten(
    output: str, slot: OutputSlot, values: list[Scalar], vouched: Collection[str]
) -> str | None:
    """With these values in the slot. None if that would change what is vouched, or the format."""
    old = output[slot.start : slot.end]
    new = (slot.separator or "").join(
        old if value == slot.value else _spelled(value, slot.syntax, old) for value in values
    )
    text = output[: slot.start] + new + output[slot.end :]
    if slot.syntax == "yaml" and parse_output(text) is None:  # an anchor may have gone
        return None
    if vouched and field_values(text, (), vouched) != field_values(output, (), vouched):
        return None
    return text


def _spelled(value: Scalar, syntax: Syntax, old: str) -> str:
    if syntax == "text" or (syntax == "yaml" and _PLAIN.fullmatch(str(value))):
        return str(value)
    if syntax == "python":
        return repr(value)
    return json.dumps(value, ensure_ascii=syntax == "json" and "\\u" in old)


@memoized
def _slots(output: str, is_vouching: bool) -> list[OutputSlot]:
    data = parse_output(output)
    if data is not None and output.lstrip().startswith(("{", "[", "(", '"')):
        try:
            return list(_in_literal(output, "json" if _is_json(output) else "python"))
        except (ValueError, SyntaxError):
            return []
    # Prose such as `Error: no such file` is YAML too, with one key.
    if isinstance(data, list) or (isinstance(data, dict) and (is_vouching or _is_record(data))):
        try:
            return list(_in_yaml(output))
        except (yaml.YAMLError, UnicodeError):  # the library refuses lone surrogates
            return []
    text = output.strip()
    start = output.index(text)
    return [OutputSlot(text, start, start + len(text), "text")]


def _is_json(output: str) -> bool:
    try:
        parse_json(output)
    except ValueError:
        return False
    return True


def _is_record(data: dict[str, Any]) -> bool:
    return len(data) > 1 or any(isinstance(value, dict | list) for value in data.values())


def _in_literal(output: str, syntax: Syntax) -> Iterator[OutputSlot]:
    parse = json.loads if syntax == "json" else ast.literal_eval

    def decode(text: str) -> Any:
        is_plain = syntax == "json" and text[0] == '"' and "\\" not in text
        return text[1:-1] if is_plain else parse(text)  # most are, and the parser is slow to start

    brackets, fields = [""], [""]
    for token in _TOKEN.finditer(output):
        if token["open"]:
            brackets.append(token["open"])
            fields.append(fields[-1])
        elif token["close"] and len(brackets) > 1:
            del brackets[-1], fields[-1]
        elif token["key"]:
            fields[-1] = str(decode(token["scalar"]))
        elif token["scalar"]:
            separator = ", " if brackets[-1] == "[" else None
            yield OutputSlot(decode(token[0]), *token.span(), syntax, fields[-1], separator)


def _in_yaml(output: str) -> Iterator[OutputSlot]:
    pending: list[tuple[Any, str, str | None]] = [(yaml.compose(output, _LOADER), "", None)]
    seen = set()
    while pending:
        node, field, separator = pending.pop()
        if id(node) in seen:  # an alias
            continue
        seen.add(id(node))
        if isinstance(node, yaml.MappingNode):
            pending += [(inner, str(key.value), None) for key, inner in reversed(node.value)]
        elif isinstance(node, yaml.SequenceNode):
            between = ", " if node.flow_style else f"\n{' ' * node.start_mark.column}- "
            pending += [(inner, field, between) for inner in reversed(node.value)]
        elif node.value:
            start = node.start_mark.index
            text = output[start : node.end_mark.index].rstrip()
            value = node.value if node.style else parse_output(node.value)
            if type(value) in (str, int, float):
                yield OutputSlot(value, start, start + len(text), "yaml", field, separator)
