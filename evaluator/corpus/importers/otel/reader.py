"""Each span of a record, as a piece of the conversation that it belongs to."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place
from evaluator.corpus.importers.job import ImportJob, Piece
from evaluator.corpus.importers.otel import genai, langfuse, openinference, otlp, platforms
from evaluator.corpus.importers.otel.span import (
    Activity,
    ModelSpan,
    RawSpan,
    Span,
    SpanFields,
    ToolSpan,
)
from evaluator.corpus.importers.records import LogRecord
from evaluator.messages.items import Item, LoggedCall, LoggedResult, Prose
from evaluator.trace.events import Message

# A span may follow several. The first that has the content counts.
_CONVENTIONS = (
    genai.read_adk,
    genai.read_genai,
    openinference.read_openinference,
    genai.read_vercel,
    langfuse.read_langfuse,
)
_OURS = ("gen_ai.", "openinference.", genai.ADK, genai.VERCEL_OPERATION, "langfuse.observation.")
# How to know each kind of record, find its spans, and read one. The first that knows it counts.
_EXPORTS = (
    (platforms.is_agents_sdk, lambda record: iter([record]), platforms.from_agents_sdk),
    (otlp.is_otlp, otlp.span_nodes, otlp.raw_span),
    (platforms.is_langfuse, platforms.langfuse_observations, platforms.from_langfuse),
    (platforms.is_langsmith, platforms.langsmith_runs, platforms.from_langsmith),
)
_CONVERSATION = (
    *("pydantic_ai.root_conversation_id", "gen_ai.conversation.id"),
    *("session.id", f"{genai.ADK}session_id", "ai.telemetry.metadata.sessionId"),
)
_AGENT = {
    "gen_ai.operation.name": "invoke_agent",
    openinference.KIND: "AGENT",
    langfuse.KIND: "agent",
}
_PRINCIPAL = {
    "user.id": "user_id",
    "enduser.id": "user_id",
    "ai.telemetry.metadata.userId": "user_id",
    "user.roles": "roles",
    "enduser.role": "role",
}
# Shorter ids, such as `call_1`, come round again in other conversations.
_UNIQUE_ID = 16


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
        names = [f"trace {span.trace}", *([f"id {span.conversation}"] if span.conversation else ())]
        time = span.start / 1e9 if span.start < 1 << 64 else 0
        yield Piece(tuple(names), span, time, *_links(span), source=node.value)


def _span(raw: RawSpan, place: Place, job: ImportJob) -> Span:
    attributes = openinference.flattened(raw.attributes)
    for _, more in raw.events:
        attributes = {k: v for k, v in more.items() if k.startswith("gen_ai.")} | attributes
    fields = SpanFields(Node(attributes, place, subject=f"trace {raw.trace[:40]}"), raw, job)
    is_ours = any(key.startswith(_OURS) for key in attributes)
    if not is_ours:
        job.notes["spans passed over: not about a model or a tool"] += 1
    content = _activity(fields) if is_ours else None
    return Span(
        *(raw.trace, raw.id, raw.parent, raw.start, max(raw.start, raw.end), place, content),
        untyped=langfuse.untyped_call(fields) if content is None else None,
        is_about_agents=is_ours,
        principal={
            name: attributes[key] for key, name in _PRINCIPAL.items() if attributes.get(key)
        },
        conversation=fields.text(*_CONVERSATION),
        is_agent=any(attributes.get(key) == kind for key, kind in _AGENT.items()),
    )


def _activity(span: SpanFields) -> Activity | InputError | None:
    partial = None
    for read in _CONVENTIONS:
        try:
            found = read(span)
        except InputError as error:
            return error
        if isinstance(found, ToolSpan) and not found.has_arguments:
            partial = partial or found
        elif found is not None:
            return found
    return partial


def _links(span: Span) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The marks that it follows and leaves.

    Without a span round them, each request of one conversation is a trace of its own.
    """
    model = span.content
    if span.conversation or not isinstance(model, ModelSpan):
        return (), ()
    replies = (n for n, item in enumerate(model.sent, 1) if isinstance(item, LoggedCall | Prose))
    follows = _marks(model.sent[: max(replies, default=0)])
    if model.sent and isinstance(first := model.sent[0], LoggedResult):  # the server has the rest
        follows = (f"output {first.id}",)
    if not model.received:  # it failed, and its retry follows the same request
        return follows, follows
    awaited = (f"output {i.id}" for i in model.received if isinstance(i, LoggedCall) and i.id)
    return follows, (*_marks(model.sent + model.received), *awaited)


def _marks(history: list[Item]) -> tuple[str, ...]:
    """What a later request repeats of this history: the last call's id, or all but the ids."""
    calls = [item for item in history if isinstance(item, LoggedCall)]
    said = [item.text for item in history if isinstance(item, Message)]
    if not calls and not said:
        return ()
    told = json.dumps([said, [(call.tool, call.args) for call in calls]], sort_keys=True)
    ids = [f"call {call.id}" for call in calls[-1:] if len(call.id) >= _UNIQUE_ID]
    return (*ids, hashlib.sha256(told.encode()).hexdigest())
