"""The spans of the Vercel AI SDK's `experimental_telemetry`."""

from typing import Any

from evaluator.base.documents import Node
from evaluator.corpus.importers.otel.activity import (
    Activity,
    ToolSpan,
    model_span,
    parsed,
    parsed_if_json,
)
from evaluator.corpus.importers.otel.otlp import RawSpan
from evaluator.corpus.importers.outcomes import ImportJob
from evaluator.corpus.importers.toolsets import entries
from evaluator.messages.items import LoggedCall
from evaluator.messages.outputs import call_id, output_text
from evaluator.messages.values import arguments

OPERATION = "ai.operationId"


def read_vercel(raw: RawSpan, span: Node, job: ImportJob) -> Activity | None:
    fields = span.value
    if OPERATION not in fields:
        return None
    if fields[OPERATION] == "ai.toolCall":
        given, result = fields.get("ai.toolCall.args"), fields.get("ai.toolCall.result")
        tool = span.require("ai.toolCall.name", str)
        call = LoggedCall(call_id(span, "ai.toolCall.id"), tool, arguments(given))
        output = None if result is None else output_text(parsed_if_json(result), job.notes)
        return ToolSpan(call, given is not None, output, raw.failed)
    is_request = str(fields[OPERATION]).endswith((".doGenerate", ".doStream"))
    sent = parsed(span, "ai.prompt.messages") if is_request else _asked(parsed(span, "ai.prompt"))
    offered = fields.get("ai.prompt.tools")
    tools = list(map(parsed_if_json, offered)) if isinstance(offered, list) else None
    model = model_span(
        [] if sent.value is None else sent.items(),
        span._replace(value=_reply(span)).items(),
        entries(span._replace(value=tools)),
        job,
    )
    return model and model._replace(sums_up=not is_request)


def _asked(prompt: Node) -> Node:
    fields = {} if prompt.value is None else prompt.expect(dict)
    given = fields.get("messages") or fields.get("prompt")
    if isinstance(given, str):
        given = [{"role": "user", "content": given}]
    return prompt._replace(value=given)


def _reply(span: Node) -> list[dict[str, Any]]:
    text, calls = span.value.get("ai.response.text"), parsed(span, "ai.response.toolCalls")
    parts = [{"type": "text", "text": text}] if text else []
    if calls.value is not None:
        parts += [call.expect(dict) | {"type": "tool-call"} for call in calls.items()]
    return [{"role": "assistant", "content": parts}] if parts else []
