"""The OpenAI Agents SDK's own spans, as a tracing processor gets them from `export()`."""

from typing import Any

from evaluator.base.documents import Node
from evaluator.corpus.importers.otel.otlp import RawSpan
from evaluator.messages.values import seconds


def is_exported(value: dict[str, Any]) -> bool:
    return value.get("object") in ("trace", "trace.span")


def as_raw_span(node: Node) -> RawSpan:
    """With the attributes that OpenTelemetry's conventions would give it."""
    id = node.require("id", str)
    if node.value["object"] == "trace":
        attributes = {"gen_ai.conversation.id": node.value.get("group_id")}
        return RawSpan(id, "", "", "", None, None, False, attributes, [])
    data = node.require("span_data", dict)
    times = (seconds(node.value.get(key)) for key in ("started_at", "ended_at"))
    start, end = (None if time is None else round(time * 1e6) * 1000 for time in times)
    trace, parent = node.require("trace_id", str), node.optional("parent_id", str) or ""
    attributes = {f"gen_ai.{key}": value for key, value in _attributes(data).items()}
    return RawSpan(trace, id, parent, "", start, end, bool(node.value.get("error")), attributes, [])


def _attributes(data: dict[str, Any]) -> dict[str, Any]:
    kind, given, output = data.get("type"), data.get("input"), data.get("output")
    if kind == "function":
        call = {"tool.call.arguments": given, "tool.call.result": output}
        return {"operation.name": "execute_tool", "tool.name": data.get("name"), **call}
    if kind != "generation":
        return {"operation.name": "invoke_agent" if kind == "agent" else str(kind)}
    # A streamed reply is recorded as one whole response.
    first = output[0] if isinstance(output, list) and output else None
    if isinstance(first, dict) and first.get("object") == "response":
        output = first.get("output")
    return {
        "input.messages": given,
        "output.messages": output,
        "tool.definitions": data.get("tools"),
    }
