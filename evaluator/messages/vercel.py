"""The parts of the Vercel AI SDK's messages, both those for a model and those for a page."""

from typing import Any

from evaluator.base.documents import Node
from evaluator.messages.outputs import MEDIA
from evaluator.messages.values import first_of, inside, without

_INERT = ("step-start", "tool-approval-request", "tool-approval-response", "redacted-reasoning")
_FAILURES = ("error-text", "error-json", "execution-denied")
_OUTPUTS = ("text", "json", "content", *_FAILURES)


def as_chat(message: Node) -> Node:
    """With Anthropic's blocks for its calls and results. Any other message stays as it is."""
    key = "parts" if "parts" in message.value else "content"
    parts = message.value.get(key)
    if not isinstance(parts, list) or not any(map(_is_own, parts)):
        return message
    blocks: list[Any] = []
    # A page's part holds a call with its result, and the calls of one step are made together.
    results: list[Any] = []
    for part in parts:
        if not _is_own(part):
            blocks.append(part)
        elif part["type"] in _INERT:
            blocks, results = blocks + results, []
        elif part["type"] in ("tool-result", "tool-error"):
            blocks.append(_result(part))
        else:
            call = part["toolInvocation"] if _is_invocation(part) else part
            blocks.append(_call(call))
            if call.get("state") in ("result", "output-available", "output-error", "output-denied"):
                results.append(_result(call))
    copies = ("content", "toolInvocations") if key == "parts" else ()
    return message._replace(value=without(message.value, *copies) | {key: blocks + results})


def _is_own(part: Any) -> bool:
    kind = str(inside(part, "type"))
    is_about_a_tool = kind.startswith(("tool-", "dynamic-tool"))
    return kind in _INERT or (is_about_a_tool and ("toolCallId" in part or _is_invocation(part)))


def _is_invocation(part: dict[str, Any]) -> bool:
    return part.get("type") == "tool-invocation" and isinstance(part.get("toolInvocation"), dict)


def _call(part: dict[str, Any]) -> dict[str, Any]:
    name = part.get("toolName")
    if name is None and "state" in part and str(part.get("type")).startswith("tool-"):
        name = part["type"].removeprefix("tool-")
    given = first_of(part, "input", "args", "rawInput")
    return {"type": "tool_call", "id": part.get("toolCallId"), "name": name, "input": given}


def _result(part: dict[str, Any]) -> dict[str, Any]:
    output, error = first_of(part, "output", "result"), first_of(part, "errorText", "error")
    failed = error is not None or part.get("isError") or part.get("state") == "output-denied"
    is_wrapped = "state" not in part and "output" in part and isinstance(output, dict)
    if is_wrapped and (kind := output.get("type")) in _OUTPUTS:
        failed, output = failed or kind in _FAILURES, output.get("value", output.get("reason"))
        if kind == "content" and isinstance(output, list):
            output = list(map(_content_block, output))
    return {
        "type": "tool_result",
        "tool_use_id": part.get("toolCallId"),
        "content": output if error is None else error,
        "is_error": bool(failed),
    }


def _content_block(block: Any) -> Any:
    is_media = str(inside(block, "type")).startswith(("media", *MEDIA))
    return {"type": "file", "data": ""} if is_media else block
