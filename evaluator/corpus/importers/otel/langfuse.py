"""Langfuse's observations, as its SDKs send them in spans and as its API returns them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from evaluator.base.documents import Node
from evaluator.base.errors import InputError
from evaluator.corpus.importers.chats import replies_in
from evaluator.corpus.importers.otel import openinference
from evaluator.corpus.importers.otel.activity import (
    Activity,
    ModelSpan,
    RetrieverSpan,
    ToolSpan,
    as_mapping,
    model_span,
    parsed_if_json,
)
from evaluator.corpus.importers.otel.otlp import RawSpan, nanoseconds
from evaluator.corpus.importers.outcomes import ImportJob
from evaluator.corpus.importers.toolsets import entries
from evaluator.messages.outputs import call_id
from evaluator.messages.reader import is_message, read_messages
from evaluator.trace.events import Message

KIND, INPUT, OUTPUT, SETTINGS, CALL_ID = (
    f"langfuse.observation.{name}"
    for name in ("type", "input", "output", "model.parameters", "metadata.tool_call_id")
)
_KINDS = (
    *("SPAN", "EVENT", "GENERATION", "AGENT", "TOOL", "CHAIN"),
    *("RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
)
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_CALL_IDS = ("tool_call_id", "gen_ai.tool.call.id", "tool.id", "ai.toolCall.id")
_SPEAKER = re.compile(r"^(?:user|human|system|assistant|ai|tool): ?", re.I | re.M)


def is_exported(value: dict[str, Any]) -> bool:
    """A trace with its observations, an observation, or a page or download that holds either."""
    if value.keys() == {"data", "meta"} and value["data"] == []:  # the page after the last
        return True
    if page := _listed(value.get("data") or value.get("traces")):
        value = as_mapping(page[0])
    if isinstance(inner := value.get("observations"), list) and "messages" not in value:
        return "id" in value or "trace" in value or is_exported({"data": inner})
    has_a_trace = bool(value.keys() & {"traceId", "trace_id"})
    return value.get("type") in _KINDS and has_a_trace and "attributes" not in value


def span_nodes(record: Node) -> Iterator[Node]:
    page = next((key for key in ("data", "traces") if record.optional(key, list) is not None), None)
    for node in record.child(page).items() if page else [record]:
        yield from _in_trace(node) if "observations" in node.expect(dict) else [node]


def _in_trace(node: Node) -> Iterator[Node]:
    """A download has the trace's own fields beside the observations, or lacks them."""
    trace = node.value | (node.optional("trace", dict) or {}) | {"trace": None, "observations": []}
    if trace.get("id"):
        yield node._replace(value=trace)
    for inner in node.child("observations").items():
        if not isinstance(inner.value, dict):
            hint = "export them, or ask /api/public/v2/observations for `fields=core,basic,io`"
            raise inner.error("the trace lacks its observations", hint)
        # The trace stands round those that have no parent.
        parent = call_id(inner, "parentObservationId", "parent_observation_id") or "trace"
        ids = {"traceId": trace["id"], "parentObservationId": parent} if trace.get("id") else {}
        yield inner._replace(value=inner.value | ids)


def as_raw_span(node: Node) -> RawSpan:
    fields, is_trace = node.value, "observations" in node.value
    metadata = node._replace(value=_metadata(fields.get("metadata")))
    kind = "chain" if is_trace else node.require("type", str).lower()
    tool = call_id(metadata, *_TOOL_NAMES) if kind in ("span", "tool") else ""
    attributes = {
        KIND: "tool" if tool else kind,
        INPUT: fields.get("input"),
        OUTPUT: fields.get("output"),
        SETTINGS: fields.get("modelParameters") or fields.get("model_parameters"),
        CALL_ID: call_id(metadata, *_CALL_IDS),
        "session.id": call_id(node, "sessionId", "session_id"),
        "user.id": call_id(node, "userId", "user_id"),
    }
    id, name = node.require("id", str), tool or call_id(node, "name")
    parent = call_id(node, "parentObservationId", "parent_observation_id")
    ids = (id, "trace") if is_trace else (call_id(node, "traceId", "trace_id"), id)
    times = nanoseconds(node, "startTime", "timestamp"), nanoseconds(node, "endTime")
    return RawSpan(*ids, parent, name, *times, fields.get("level") == "ERROR", attributes, [])


def _metadata(given: Any) -> dict[str, Any]:
    """With the attributes of the span that the observation was made from."""
    fields = as_mapping(given)
    flat = {key.removeprefix("attributes."): value for key, value in fields.items()}
    return flat | as_mapping(fields.get("attributes"))


def read_langfuse(raw: RawSpan, span: Node, job: ImportJob) -> Activity | None:
    kind, (given, output) = span.value.get(KIND), _contents(span)
    if kind == "generation":
        return _request(span, given, output, job)
    if kind == "retriever":
        found = as_mapping(output).get("documents", as_mapping(output).get("output", output))
        return RetrieverSpan(list(filter(None, map(_document, _listed(found)))))
    if kind == "tool":
        return _tool(raw, span, job)
    if kind in ("span", "chain", "agent") and not raw.parent:
        return _run(span, given, output, job)
    return None


def untyped_call(raw: RawSpan, span: Node, job: ImportJob) -> ToolSpan | None:
    """A function that is traced without a type may be a tool, or any other step of the program."""
    given, output = _contents(span)
    is_untyped = span.value.get(KIND, "span") in ("span", "event") and not _messages(given)
    return _tool(raw, span, job) if is_untyped and (given, output) != (None, None) else None


def _contents(span: Node) -> tuple[Any, Any]:
    """A download holds them as JSON, even where they were JSON already."""
    given, output = (parsed_if_json(span.value.get(key)) for key in (INPUT, OUTPUT))
    return parsed_if_json(given), output


def _tool(raw: RawSpan, span: Node, job: ImportJob) -> ToolSpan | None:
    given, output = _contents(span)
    attributes = {
        "tool.name": raw.name.removeprefix("execute_tool "),
        "tool.id": span.value.get(CALL_ID),
        "input.value": given,
        "output.value": output,
    }
    return openinference.read_tool(raw, span._replace(value=attributes), job)


def _run(span: Node, given: Any, output: Any, job: ImportJob) -> ModelSpan | None:
    """The span round a whole run holds the prompt, and a graph's also its final state."""
    match given:
        case {"messages": str(text)} | {"args": [str(text)]} | {"messages": [["user", str(text)]]}:
            given = text
    state = []
    with suppress(InputError):  # a graph may keep anything under that name
        messages = span._replace(value=_messages(as_mapping(output).get("messages")))
        state = read_messages(messages.items(), job.notes)
    model = _request(span, given, None, job) or ModelSpan([], [])
    if not any(isinstance(item, Message) for item in state):
        state = state and model.sent + state
    return model._replace(sums_up=True, state=state) if model.sent or state else None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _messages(given: Any) -> list[Any]:
    if is_message(given) and (given.keys() & {"content", "parts", "tool_calls", "kwargs"}):
        return [given]
    if isinstance(given, dict):
        # A decorator records a function's arguments by place and by name.
        named = as_mapping(given.get("kwargs")) | given
        listed = [named[key] for key in ("messages", "contents", "input") if key in named]
        return next(filter(None, map(_messages, listed + _listed(given.get("args")))), [])
    if isinstance(given, list) and given and isinstance(given[0], list):  # LangChain's batch
        given = [message for batch in given for message in _listed(batch)]
    return given if any(map(is_message, _listed(given))) else []


def _prompt(text: str) -> dict[str, Any]:
    """In a history that was joined into one text, anyone can write the user's label."""
    text = re.sub("^(user|human): ?", "", text, flags=re.I)
    kind = "document" if _SPEAKER.search(text) else "text"
    return {"role": "user", "content": [{"type": kind, "content": text}]}


def _request(span: Node, given: Any, output: Any, job: ImportJob) -> ModelSpan | None:
    messages = [_prompt(given)] if given and isinstance(given, str) else _messages(given)
    tools = as_mapping(given).get("tools") or as_mapping(span.value.get(SETTINGS)).get("tools")
    # Its handler for LangChain lists the offered tools as messages.
    tools = tools or [message["content"] for message in messages if _defines_a_tool(message)]
    sent = span._replace(value=[m for m in messages if not _defines_a_tool(m)]).items()
    received = _received(span, output, job)
    if given and not messages and received:
        job.notes["requests whose input is no list of messages, and is not read"] += 1
    return model_span(sent, received, entries(span._replace(value=tools)), job)


def _defines_a_tool(message: Any) -> bool:
    if not isinstance(message, dict) or message.get("role") != "tool" or "tool_call_id" in message:
        return False
    content = message.get("content")
    return isinstance(content, dict) and bool(content.keys() & {"function", "input_schema"})


def _received(span: Node, output: Any, job: ImportJob) -> list[Node]:
    output = as_mapping(output) or output
    if batches := _listed(as_mapping(output).get("generations")):
        output = next(iter(_listed(batches[0])), batches[0])
    if output and isinstance(output, str):
        output = {"role": "assistant", "content": output}
    if messages := _messages(output):
        return span._replace(value=messages).items()
    if isinstance(output, list) and all(as_mapping(each).get("message") for each in output):
        output = {"choices": output}
    return replies_in(span._replace(value=output), job) if isinstance(output, dict) else []


def _document(found: Any) -> str:
    if isinstance(found, dict):
        fields = found["kwargs"] if isinstance(found.get("kwargs"), dict) else found
        found = fields.get("page_content", fields.get("pageContent", found))
    return str(found)
