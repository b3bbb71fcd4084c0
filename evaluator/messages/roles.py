"""Roles that stand for a tool's call or output: smolagents' two, and a tool's own name."""

import re
from collections.abc import Container
from typing import Any

from evaluator.base.documents import Node
from evaluator.messages.items import LoggedCall, Notes
from evaluator.messages.outputs import output_text
from evaluator.messages.values import python_literal

_RESPONSE = re.compile(r"Observation:\n|(?:Call id: .*\n)?(?P<error>Error:\n)|")


def as_chat(message: Node, called: Container[str], latest: list[LoggedCall]) -> Node:
    """`latest` holds the calls of the message before this one."""
    role = message.value["role"]
    if role in called:
        return message._replace(value=message.value | {"role": "tool", "name": role})
    if role not in ("tool-call", "tool-response"):
        return message
    text = output_text(message.value.get("content"), Notes())
    if role == "tool-call":
        return message._replace(value={"role": "assistant", "tool_calls": _calls(message, text)})
    frame = _RESPONSE.match(text)
    assert frame
    # The outputs of several calls are joined, and none of their tools can vouch for the whole.
    about = {"tool_call_id": latest[0].id} if len(latest) == 1 else {"name": "observation"}
    output = {"content": text[frame.end() :], "is_error": bool(frame["error"])}
    return message._replace(value={"role": "tool", **about, **output})


def _calls(message: Node, text: str) -> list[Any]:
    calls = message.value.get("tool_calls") or python_literal(text.removeprefix("Calling tools:\n"))
    if not isinstance(calls, list):
        raise message.error("its text is no list of calls")
    for call in calls:
        match call:
            case {"function": {"name": "python_interpreter", "arguments": str(code)} as function}:
                function["arguments"] = {"code": code}
    return calls
