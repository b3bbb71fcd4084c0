"""Each span of a record, as a piece of the conversation that it belongs to."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place
from evaluator.corpus.importers.otel import (
    agents_sdk,
    genai,
    langfuse,
    langsmith,
    openinference,
    otlp,
    vercel,
    vertex,
)
from evaluator.corpus.importers.otel.activity import Activity, ModelSpan, ToolSpan
from evaluator.corpus.importers.outcomes import ImportJob, Piece
from evaluator.corpus.importers.records import LogRecord
from evaluator.messages.items import Item, LoggedCall, LoggedResult, Prose
from evaluator.messages.outputs import call_id
from evaluator.trace.events import Message

# A span may follow several. The first that has the content counts.
_CONVENTIONS = (
    vertex.read_vertex,
    genai.read_genai,
    openinference.read_openinference,
    vercel.read_vercel,
    langfuse.read_langfuse,
)
_OURS = ("gen_ai.", "openinference.", vertex.PREFIX, vercel.OPERATION, "langfuse.observation.")
# How to know each kind of record, find its spans, and read one. The first that knows it counts.
_EXPORTS = (
    (agents_sdk.is_exported, lambda record: iter([record]), agents_sdk.as_raw_span),
    (otlp.is_otlp, otlp.span_nodes, otlp.raw_span),
    (langfuse.is_exported, langfuse.span_nodes, langfuse.as_raw_span),
    (langsmith.is_exported, langsmith.span_nodes, langsmith.as_raw_span),
)
_CONVERSATION = (
    *("pydantic_ai.root_conversation_id", "gen_ai.conversation.id"),
    *("session.id", f"{vertex.PREFIX}session_id", "ai.telemetry.metadata.sessionId"),
)
_PRINCIPAL = {
    "user.id": "user_id",
    "enduser.id": "user_id",
    "ai.telemetry.metadata.userId": "user_id",
    "user.roles": "roles",
    "enduser.role": "role",
}
# Shorter ids, such as `call_1`, come round again in other conversations.
_UNIQUE_ID = 16


class OtelSpan(NamedTuple):
    trace: str
    id: str
    parent: str
    conversation: str
    # In nanoseconds, and 0 if unknown.
    start: int
    end: int
    # An error waits here, since it spoils the whole conversation.
    content: Activity | InputError | None
    # Any other span is kept only to tell which stands inside which.
    is_about_agents: bool
    is_agent: bool
    principal: dict[str, Any]
    place: Place
    # A traced function that has no type, and so may be a tool.
    untyped: ToolSpan | None


def is_telemetry(value: Any) -> bool:
    return isinstance(value, dict) and any(knows(value) for knows, _, _ in _EXPORTS)


def read_spans(record: LogRecord, job: ImportJob) -> Iterator[Piece | InputError]:
    _, nodes_in, as_raw = next(export for export in _EXPORTS if export[0](record.node.value))
    for node in nodes_in(record.node):
        try:
            span = _span(as_raw(node), record.start, job)
            if span.is_about_agents and not span.trace:
                raise node.error("the span has no trace id")
        except InputError as error:
            yield error
            continue
        names = (f"trace {span.trace}", *([f"id {span.conversation}"] if span.conversation else ()))
        piece = Piece(
            names, span, span.start / 1e9 if span.start < 1 << 64 else 0, source=node.value
        )
        if isinstance(span.content, ModelSpan) and not span.conversation:
            piece = _linked(piece, span.content)
        yield piece


def _span(raw: otlp.RawSpan, place: Place, job: ImportJob) -> OtelSpan:
    attributes = openinference.flattened(raw.attributes)
    for _, more in raw.events:
        attributes = {k: v for k, v in more.items() if k.startswith("gen_ai.")} | attributes
    flat = Node(attributes, place, subject=f"trace {raw.trace[:40]}")
    is_ours = any(key.startswith(_OURS) for key in attributes)
    content: Activity | InputError | None
    try:
        content = _activity(raw, flat, job) if is_ours else None
    except InputError as error:
        content = error
    if not is_ours:
        job.notes["spans passed over: not about a model or a tool"] += 1
    kinds = (attributes.get("gen_ai.operation.name"), attributes.get(openinference.KIND))
    start = raw.start or 0
    return OtelSpan(
        *(raw.trace, raw.id, raw.parent, call_id(flat, *_CONVERSATION)),
        *(start, max(start, raw.end or 0), content, is_ours),
        kinds[0] == "invoke_agent"
        or kinds[1] == "AGENT"
        or attributes.get(langfuse.KIND) == "agent",
        {name: attributes[key] for key, name in _PRINCIPAL.items() if attributes.get(key)},
        place,
        langfuse.untyped_call(raw, flat, job) if content is None else None,
    )


def _activity(raw: otlp.RawSpan, flat: Node, job: ImportJob) -> Activity | None:
    partial = None
    for read in _CONVENTIONS:
        found = read(raw, flat, job)
        if isinstance(found, ToolSpan) and not found.has_arguments:
            partial = partial or found
        elif found is not None:
            return found
    return partial


def _linked(piece: Piece, model: ModelSpan) -> Piece:
    """Without a span round them, each request of one conversation is a trace of its own."""
    replies = (n for n, item in enumerate(model.sent, 1) if isinstance(item, LoggedCall | Prose))
    follows = _marks(model.sent[: max(replies, default=0)])
    if model.sent and isinstance(first := model.sent[0], LoggedResult):  # the server has the rest
        follows = (f"output {first.id}",)
    if not model.received:  # it failed, and its retry follows the same request
        return piece._replace(follows=follows, leaves=follows)
    awaited = (f"output {i.id}" for i in model.received if isinstance(i, LoggedCall) and i.id)
    return piece._replace(follows=follows, leaves=(*_marks(model.sent + model.received), *awaited))


def _marks(history: list[Item]) -> tuple[str, ...]:
    """What a later request repeats of this history: the last call's id, or all but the ids."""
    calls = [item for item in history if isinstance(item, LoggedCall)]
    said = [item.text for item in history if isinstance(item, Message)]
    if not calls and not said:
        return ()
    told = json.dumps([said, [(call.tool, call.args) for call in calls]], sort_keys=True)
    ids = [f"call {call.id}" for call in calls[-1:] if len(call.id) >= _UNIQUE_ID]
    return (*ids, hashlib.sha256(told.encode()).hexdigest())
