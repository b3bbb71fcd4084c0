"""The exports of Langfuse, LangSmith and the OpenAI Agents SDK, as spans."""

from collections.abc import Iterator
from typing import Any

from evaluator.base.documents import Node
from evaluator.corpus.importers.otel.langfuse import CALL_ID, INPUT, KIND, OUTPUT, SETTINGS
from evaluator.corpus.importers.otel.otlp import nanoseconds
from evaluator.corpus.importers.otel.span import RawSpan, as_mapping
from evaluator.messages.values import as_list, first_text, listed, seconds

_LANGFUSE_KINDS = (
    *("SPAN", "EVENT", "GENERATION", "AGENT", "TOOL", "CHAIN"),
    *("RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
)
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_CALL_IDS = ("tool_call_id", "gen_ai.tool.call.id", "tool.id", "ai.toolCall.id")
# LangSmith's own `session_id` names a project. These, in a run's metadata, name a conversation.
_THREAD = ("thread_id", "session_id", "conversation_id")


def is_langfuse(value: dict[str, Any]) -> bool:
    """A trace with its observations, an observation, or a page or download that holds either."""
    if value.keys() == {"data", "meta"} and value["data"] == []:  # the page after the last
        return True
    if page := as_list(value.get("data") or value.get("traces")):
        value = as_mapping(page[0])
    if isinstance(inner := value.get("observations"), list) and "messages" not in value:
        return "id" in value or "trace" in value or is_langfuse({"data": inner})
    has_a_trace = bool(value.keys() & {"traceId", "trace_id"})
    return value.get("type") in _LANGFUSE_KINDS and has_a_trace and "attributes" not in value


def langfuse_observations(record: Node) -> Iterator[Node]:
    for node in _page(record, "data", "traces"):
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
        parent = first_text(inner, "parentObservationId", "parent_observation_id") or "trace"
        ids = {"traceId": trace["id"], "parentObservationId": parent} if trace.get("id") else {}
        yield inner._replace(value=inner.value | ids)


def from_langfuse(node: Node) -> RawSpan:
    fields, is_trace = node.value, "observations" in node.value
    metadata = node._replace(value=_metadata(fields.get("metadata")))
    kind = "chain" if is_trace else node.require("type", str).lower()
    tool = first_text(metadata, *_TOOL_NAMES) if kind in ("span", "tool") else ""
    attributes = {
        KIND: "tool" if tool else kind,
        INPUT: fields.get("input"),
        OUTPUT: fields.get("output"),
        SETTINGS: fields.get("modelParameters") or fields.get("model_parameters"),
        CALL_ID: first_text(metadata, *_CALL_IDS),
        "session.id": first_text(node, "sessionId", "session_id"),
        "user.id": first_text(node, "userId", "user_id"),
    }
    id, name = node.require("id", str), tool or first_text(node, "name")
    parent = first_text(node, "parentObservationId", "parent_observation_id")
    ids = (id, "trace") if is_trace else (first_text(node, "traceId", "trace_id"), id)
    times = nanoseconds(node, "startTime", "timestamp"), nanoseconds(node, "endTime")
    return RawSpan(*ids, parent, name, *times, fields.get("level") == "ERROR", attributes)


def _metadata(given: Any) -> dict[str, Any]:
    """With the attributes of the span that the observation was made from."""
    fields = as_mapping(given)
    flat = {key.removeprefix("attributes."): value for key, value in fields.items()}
    return flat | as_mapping(fields.get("attributes"))


def is_langsmith(value: dict[str, Any]) -> bool:
    if value.get("runs") == [] and "cursors" in value:  # the page after the last
        return True
    page = value.get("runs") or value.get("items")
    run = page[0] if page and isinstance(page, list) else value
    return isinstance(run, dict) and "run_type" in run and bool(run.keys() & {"inputs", "trace_id"})


def langsmith_runs(record: Node) -> Iterator[Node]:
    """One a record, or on a page, or nested in `child_runs`."""
    waiting = _page(record, "runs", "items")
    while waiting:
        run = waiting.pop()
        # Only a root gives its id to the trace. Any other run would be read as a second call.
        trace = run.expect(dict).get("trace_id") or (None if _parent(run) else run.value.get("id"))
        yield run._replace(value=run.value | {"trace_id": trace, "child_runs": None})
        for child in listed(run, "child_runs"):
            ids = {"trace_id": trace, "parent_run_id": run.value.get("id")}
            waiting.append(child._replace(value=child.expect(dict) | ids))


def _parent(run: Node) -> str:
    return run.optional("parent_run_id", str) or (run.texts("parent_run_ids") or [""])[-1]


def from_langsmith(run: Node) -> RawSpan:
    """With the attributes that Langfuse would give it."""
    extra = run.optional("extra", dict) or {}
    metadata = as_mapping(extra.get("metadata")) | as_mapping(run.value.get("metadata"))
    kind = run.require("run_type", str).lower()
    given, output = run.value.get("inputs"), run.value.get("outputs")
    parent = _parent(run)
    # `chain` is also what `@traceable` calls any function that it is told nothing about.
    if kind == "chain" and metadata.get("ls_method") == "traceable":
        kind = "span"
    if isinstance(output, dict) and output.keys() == {"output"}:
        output = output["output"]
    if isinstance(given, dict) and given.keys() == {"input"}:
        # It wraps a root's prompt so, and the `repr` of a LangChain tool's arguments.
        is_repr = isinstance(given["input"], str) and given["input"].startswith("{'")
        given = given["input"] if (is_repr if kind == "tool" else not parent) else given
    attributes = {
        KIND: "generation" if kind == "llm" else kind,
        INPUT: given,
        OUTPUT: run.value.get("error") if output is None else output,
        SETTINGS: extra.get("invocation_params"),
        CALL_ID: extra.get("tool_call_id"),
        "session.id": next(filter(None, map(metadata.get, _THREAD)), run.value.get("thread_id")),
    }
    ids = (run.require("trace_id", str), run.require("id", str), parent)
    times = (nanoseconds(run, "startTime"), nanoseconds(run, "endTime"))
    start, end = (t * 1_000_000 if t < 10**14 else t for t in times)  # as JavaScript counts
    name, failed = run.optional("name", str) or "", bool(run.value.get("error"))
    return RawSpan(*ids, name, start, end, failed, attributes)


def _page(record: Node, *keys: str) -> list[Node]:
    """What it lists under one of these keys, or else the record itself."""
    key = next((key for key in keys if record.optional(key, list) is not None), None)
    return record.child(key).items() if key else [record]


def is_agents_sdk(value: dict[str, Any]) -> bool:
    """Its own spans, as a tracing processor gets them from `export()`."""
    return value.get("object") in ("trace", "trace.span")


def from_agents_sdk(node: Node) -> RawSpan:
    """With the attributes that OpenTelemetry's conventions would give it."""
    id = node.require("id", str)
    if node.value["object"] == "trace":
        attributes = {"gen_ai.conversation.id": node.value.get("group_id")}
        return RawSpan(id, "", "", "", 0, 0, False, attributes)
    data = node.require("span_data", dict)
    times = (seconds(node.value.get(key)) or 0 for key in ("started_at", "ended_at"))
    start, end = (round(time * 1e6) * 1000 for time in times)
    trace, parent = node.require("trace_id", str), node.optional("parent_id", str) or ""
    attributes = {f"gen_ai.{key}": value for key, value in _as_genai(data).items()}
    return RawSpan(trace, id, parent, "", start, end, bool(node.value.get("error")), attributes)


def _as_genai(data: dict[str, Any]) -> dict[str, Any]:
    kind, given, output = data.get("type"), data.get("input"), data.get("output")
    if kind == "function":
        call = {"tool.call.arguments": given, "tool.call.result": output}
        return {"operation.name": "execute_tool", "tool.name": data.get("name"), **call}
    if kind != "generation":
        return {"operation.name": "invoke_agent" if kind == "agent" else str(kind)}
    match output:
        case [{"object": "response"} as response, *_]:  # a streamed reply is recorded whole
            output = response.get("output")
    return {
        "input.messages": given,
        "output.messages": output,
        "tool.definitions": data.get("tools"),
    }
