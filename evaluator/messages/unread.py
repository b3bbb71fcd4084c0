"""Count what looks like a tool's call or output in the parts of a record that were not read."""

import re
from collections.abc import Container, Iterable, Mapping
from typing import Any

from evaluator.base.text import shorten
from evaluator.messages.notes import Notes

_KEY = re.compile(
    r"\w*tool_?(calls|invocations?|results?|outputs?|responses?)|tool_?(call|use)(_?id)?"
    r"|function_?(calls?|results?|responses?)",
    re.I,
)
_TYPE = re.compile(r"tool(message)?$|.*(tool.?(use|call|result|invocation)|_call(_output)?$)", re.I)
# JSON that was logged as text, the tags of open models' chat templates, and ReAct's steps.
_IN_TEXT = re.compile(
    r'"(?:tool_calls|function_call|functionCall|toolUse)\\*": ?[\[{]'
    r'|"(?:tool_use|tool_result|function_call)\\*"[,}]'
    r"|<(?:tool_call|tool_use|tool_response|tool_result|function_calls?)>|<function=|\[TOOL_CALLS]"
    r"|(?m:^Action Input:)"
)


def note_unread(fields: Mapping[str, Any], notes: Notes, read: Iterable[object] = ()) -> None:
    """`read` holds the objects in these fields that were read, or are known to be no calls."""
    skipped = {id(value) for value in read if isinstance(value, dict | list)}
    places = [key for key, value in fields.items() if holds_tool_use({key: value}, skipped)]
    if not places and _names_a_call(fields):
        places = ["name"]
    for key in places:
        notes.add_unread(
            f"fields `{shorten(key, 40)}` with what looks like an unread call or output"
        )


def holds_tool_use(value: Any, skipped: Container[int] = ()) -> bool:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str) and _IN_TEXT.search(value):
            return True
        if isinstance(value, list) and id(value) not in skipped:
            waiting += value
        elif isinstance(value, dict) and id(value) not in skipped:
            fields = {key: item for key, item in value.items() if id(item) not in skipped}
            if _names_a_call(fields) or _is_traced_function(fields):
                return True
            if any(map(_is_sign, fields, fields.values())):
                return True
            waiting += fields.values()
    return False


def _names_a_call(fields: Mapping[str, Any]) -> bool:
    named = any(isinstance(fields.get(key), str) for key in ("name", "tool", "tool_name"))
    return named and bool(fields.keys() & {"arguments", "args", "tool_input", "tool_kwargs"})


def _is_traced_function(fields: Mapping[str, Any]) -> bool:
    """Tracing products record a tool like any other function, unless they are told its type."""
    has_both = fields.keys() >= {"input", "output"} or fields.keys() >= {"inputs", "outputs"}
    return has_both and isinstance(fields.get("name"), str)


def _is_sign(key: str, value: Any) -> bool:
    if key == "role":
        return value in ("tool", "function")
    if key in ("type", "block_type", "part_kind"):
        return isinstance(value, str) and bool(_TYPE.match(value))
    # A flag or a count, such as `parallel_tool_calls`, is a setting.
    return isinstance(value, str | list | dict) and bool(value and _KEY.fullmatch(key))
