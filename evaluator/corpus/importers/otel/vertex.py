"""The attributes that Google's Agent Development Kit gives its spans."""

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
from evaluator.corpus.importers.toolsets import listed_tools
from evaluator.messages.gemini import reports_an_error
from evaluator.messages.items import LoggedCall
from evaluator.messages.outputs import call_id, output_text
from evaluator.messages.values import arguments

PREFIX = "gcp.vertex.agent."
_UNKNOWN = "<not specified>"


def read_vertex(raw: RawSpan, span: Node, job: ImportJob) -> Activity | None:
    given = span.value.get(f"{PREFIX}tool_call_args")
    if given == "N/A":  # a summary of parallel calls, which have spans of their own
        return None
    if given is not None:
        tool = call_id(span, "gen_ai.tool.name") or raw.name.removeprefix("execute_tool ")
        id = call_id(span, "gen_ai.tool.call.id").replace(_UNKNOWN, "")
        result = span.value.get(f"{PREFIX}tool_response")
        response = parsed_if_json(result)
        is_known = response not in (None, {}, {"result": _UNKNOWN})
        output = output_text(response, job.notes) if is_known else None
        # Both are `{}` when content is not recorded.
        has_arguments = (given, result) != ("{}", "{}")
        failed = raw.failed or reports_an_error(response)
        return ToolSpan(LoggedCall(id, tool, arguments(given)), has_arguments, output, failed)
    request = parsed(span, f"{PREFIX}llm_request")
    if not request.value:
        return None
    request.expect(dict)
    response = parsed(span, f"{PREFIX}llm_response")
    content = response.optional("content", dict) if response.value else None
    received = [response.child("content")] if content and content.get("parts") else []
    sent = request.child("contents").items() if request.optional("contents", list) else []
    return model_span(sent, received, listed_tools(request), job)
