"""Langfuse's observations, as its SDKs send them in spans and as its API returns them."""

from collections.abc import Iterator
from typing import Any

from evaluator.base.documents import Node
from evaluator.corpus.importers.chats import replies_in
from evaluator.corpus.importers.otel import openinference
from evaluator.corpus.importers.otel.activity import (
    Activity,
    ModelSpan,
    RetrieverSpan,
    model_span,
    parsed_if_json,
)
from evaluator.corpus.importers.otel.otlp import RawSpan, nanoseconds
from evaluator.corpus.importers.outcomes import Reading
from evaluator.corpus.importers.toolsets import entries
from evaluator.messages.reader import is_message
from evaluator.messages.unread import note_unread
from evaluator.trace.events import Message

KIND, INPUT, OUTPUT, SETTINGS, CALL_ID = (
    f"langfuse.observation.{name}"
    for name in ("type", "input", "output", "model.parameters", "metadata.tool_call_id")
)
_KINDS = (
    *("SPAN", "EVENT", "GENERATION", "AGENT", "TOOL", "CHAIN"),
    *("RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
)


def is_exported(value: dict[str, Any]) -> bool:
    """A trace with its observations, a page of observations, or one."""
    page = value.get("data")
    if isinstance(page, list) and page and isinstance(page[0], dict):
        value = page[0]
    is_observation = value.get("type") in _KINDS and bool(value.keys() & {"traceId", "trace_id"})
    is_trace = isinstance(value.get("observations"), list) and "id" in value
    return (is_observation and "attributes" not in value) or (is_trace and "messages" not in value)


def span_nodes(record: Node) -> Iterator[Node]:
    for node in record.child("data").items() if record.optional("data", list) else [record]:
        yield node
        for inner in (
            node.child("observations").items() if "observations" in node.expect(dict) else ()
        ):
            if not isinstance(inner.value, dict):
                hint = "a list of traces has only their ids: fetch each trace by itself"
                raise inner.error("the trace lacks its observations", hint)
            # The trace stands round those that have no parent.
            has_parent = _field(inner, "parentObservationId", "parent_observation_id")
            ids = {"traceId": node.value.get("id"), "parentObservationId": has_parent or "trace"}
            yield inner._replace(value=inner.value | ids)


def as_raw_span(node: Node) -> RawSpan:
    fields, is_trace = node.value, "observations" in node.value
    metadata = fields.get("metadata")
    attributes = {
        KIND: "chain" if is_trace else node.require("type", str).lower(),
        INPUT: fields.get("input"),
        OUTPUT: fields.get("output"),
        SETTINGS: _field(node, "modelParameters", "model_parameters"),
        CALL_ID: metadata.get("tool_call_id") if isinstance(metadata, dict) else None,
        "session.id": _field(node, "sessionId", "session_id"),
        "user.id": _field(node, "userId", "user_id"),
    }
    id = node.require("id", str)
    return RawSpan(
        id if is_trace else str(_field(node, "traceId", "trace_id") or ""),
        "trace" if is_trace else id,
        str(_field(node, "parentObservationId", "parent_observation_id") or ""),
        node.optional("name", str) or "",
        nanoseconds(node, "startTime", "timestamp"),
        nanoseconds(node, "endTime"),
        fields.get("level") == "ERROR",
        attributes,
        [],
    )


def read_langfuse(raw: RawSpan, span: Node, reading: Reading) -> Activity | None:
    kind = span.value.get(KIND)
    given, output = (parsed_if_json(span.value.get(key)) for key in (INPUT, OUTPUT))
    if kind == "generation":
        return _request(span, given, output, reading)
    if kind == "retriever":
        found = (
            output.get("documents", output.get("output")) if isinstance(output, dict) else output
        )
        return RetrieverSpan(list(filter(None, map(_document, _listed(found)))))
    if kind == "tool":
        attributes = {
            openinference.KIND: "TOOL",
            "tool.name": raw.name,
            "tool.id": span.value.get(CALL_ID),
            "input.value": given,
            "output.value": output,
        }
        return openinference.read_openinference(raw, span._replace(value=attributes), reading)
    if kind in ("span", "chain", "agent") and not raw.parent:
        if given and isinstance(given, str):
            return ModelSpan([Message(given)], [], sums_up=True)
        if _messages(given):
            model = _request(span, given, None, reading)
            return model and model._replace(sums_up=True)
    return None


def may_be_a_call(attributes: dict[str, Any]) -> bool:
    """A function that is traced without a type may be a tool, or any other step of the program."""
    given = parsed_if_json(attributes.get(INPUT))
    is_untyped = attributes.get(KIND, "span") in ("span", "event")
    return is_untyped and given is not None and not _messages(given)


def _field(node: Node, *keys: str) -> Any:
    return next((node.value[key] for key in keys if node.value.get(key)), None)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _messages(given: Any) -> list[Any]:
    if isinstance(given, dict):
        keys = ("messages", "contents", "input")
        given = next((given[key] for key in keys if key in given), None)
    if isinstance(given, list) and given and isinstance(given[0], list):  # LangChain's batch
        given = [message for batch in given for message in _listed(batch)]
    return given if any(map(is_message, _listed(given))) else []


def _request(span: Node, given: Any, output: Any, reading: Reading) -> ModelSpan | None:
    messages = _messages(given)
    holders = (given, parsed_if_json(span.value.get(SETTINGS)))
    tools = next((h["tools"] for h in holders if isinstance(h, dict) and h.get("tools")), None)
    # Its handler for LangChain lists the offered tools as messages.
    tools = tools or [message["content"] for message in messages if _defines_a_tool(message)]
    sent = span._replace(value=[m for m in messages if not _defines_a_tool(m)]).items()
    received = _received(span, output)
    unread = {"input": None if sent else given, "output": None if received else output}
    note_unread(unread, reading.notes, [tools])
    return model_span(sent, received, entries(span._replace(value=tools)), reading)


def _defines_a_tool(message: Any) -> bool:
    if not isinstance(message, dict) or message.get("role") != "tool" or "tool_call_id" in message:
        return False
    content = message.get("content")
    return isinstance(content, dict) and bool(content.keys() & {"function", "input_schema"})


def _received(span: Node, output: Any) -> list[Node]:
    if isinstance(output, dict) and (batches := _listed(output.get("generations"))):
        output = next(iter(_listed(batches[0])), batches[0])
    if output and isinstance(output, str):
        output = {"role": "assistant", "content": output}
    if messages := _messages(output):
        return span._replace(value=messages).items()
    return replies_in(span._replace(value=output)) if isinstance(output, dict) else []


def _document(found: Any) -> str:
    if isinstance(found, dict):
        fields = found["kwargs"] if isinstance(found.get("kwargs"), dict) else found
        found = fields.get("page_content", fields.get("pageContent", found))
    return str(found)
