"""The values of an output's vouched fields. An output that cannot be parsed vouches for nothing."""

import ast
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from evaluator.base import limits
from evaluator.base.errors import InputError, Source
from evaluator.base.jsontext import parse_json
from evaluator.tools.tables import TOP_LEVEL

Scalar = str | int | float

_SYNTAX = re.compile(r"[^\w .@/-]")
_STRING_OR_COMMENT = (
    r"(?s)#[^\r\n]*+|([fFtT][rR]?)?"
    r"(?:'{3}(?>[^\\']++|\\.|'(?!''))*+'{0,3}|'(?>[^\\']++|\\.)*+'?"
    r'|"{3}(?>[^\\"]++|\\.|"(?!""))*+"{0,3}|"(?>[^\\"]++|\\.)*+"?)'
)
_MOST_ECHOES = 16  # each costs another parse
_MOST_PARTS = 6  # of a dotted name
_NAME = "<tool output>"
# Python warns about an unknown escape in a literal, and outputs are not ours to warn about.
warnings.filterwarnings("ignore", module=_NAME)


def field_values(
    output: str, passed: Iterable[str], wanted: Collection[str] | None = None
) -> set[tuple[str, Scalar]]:
    """Each field's whole values, under its name and under each dotted name that ends in it.

    `passed` holds the call's own texts, which an error message may repeat without quoting.
    """
    found = set(_in_fields(output, wanted))
    echoes = {text for text in passed if found and _SYNTAX.search(text) and text in output}
    if len(echoes) > _MOST_ECHOES:
        return set()
    for echo in echoes:
        # What is a field only while the echo stands there was forged by the echo.
        found.intersection_update(_in_fields(output.replace(echo, "x"), wanted))
    return found


def parse_output(output: str) -> Any:
    """None if it cannot be read as data."""
    return _parse(output.strip("\r\n ")) if len(output) <= limits.VOUCHED_OUTPUT else None


def _in_fields(output: str, wanted: Collection[str] | None) -> Iterator[tuple[str, Scalar]]:
    data = parse_output(output)
    if wanted is None or TOP_LEVEL in wanted:
        yield from ((TOP_LEVEL, value) for value in _covered(data))
    pending: list[tuple[Any, list[str]]] = [(data, [])]
    while pending:
        item, parents = pending.pop()
        if isinstance(item, list | tuple):
            pending += [(inner, parents) for inner in item if type(inner) is not str]
        for key, inner in item.items() if isinstance(item, dict) else ():
            names = [key] if isinstance(key, str) and key != TOP_LEVEL else []
            if names and parents:
                names += [f"{parent}.{key}" for parent in parents[: _MOST_PARTS - 1]]
            inner = _unpacked(inner) if wanted is None else inner
            if type(inner) is not str:
                pending.append((inner, names))
            for name in names:
                if wanted is None or name in wanted:
                    yield from ((name, value) for value in _covered(inner))


def _unpacked(value: Any) -> Any:
    """Some tools give a list as its text. Whoever can write that could write any one item too."""
    if isinstance(value, str) and value.startswith(('["', "['")) and value.endswith("]"):
        items = _parse(value)
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            return [value, *items]
    return value


def _covered(value: Any) -> Iterator[Scalar]:
    """The value itself, a list's items or a mapping's keys."""
    for item in value if isinstance(value, list | tuple | set | dict) else [value]:
        if type(item) in (str, float) or (type(item) is int and item.bit_length() <= 64):
            yield item


def _parse(text: str) -> Any:
    if text.startswith(("{", "[", "(", '"')):
        for parse in (parse_json, _python_literal):
            try:
                return parse(text)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, OverflowError):
                continue
        if "\\" in text:
            # YAML has no `\'`, so text inside a Python string could pass for a field.
            return None
    from evaluator.base.yamltext import parse_yaml

    try:
        return parse_yaml(Source(_NAME, text), max_values=2 * len(text) + 2)
    except InputError:
        return None


def _holds_f_string(text: str) -> bool:
    return any(string[1] for string in re.finditer(_STRING_OR_COMMENT, text))


def _python_literal(text: str) -> Any:
    if _holds_f_string(text):
        raise ValueError("an f-string is no literal, and Python parses one in quadratic time")
    tree = ast.parse(text, _NAME, mode="eval")
    value = ast.literal_eval(tree)
    for node in ast.walk(tree):
        keys = (
            [ast.literal_eval(key) for key in node.keys if key]
            if isinstance(node, ast.Dict)
            else []
        )
        if len(set(keys)) < len(keys):
            raise ValueError("a key stands twice, so one of them may be forged")
    return value
