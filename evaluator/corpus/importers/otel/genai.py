"""OpenTelemetry's GenAI conventions, with their older forms and those of OpenLLMetry."""

from typing import Any

from evaluator.base.documents import Node
from evaluator.corpus.importers.otel.activity import (
    Activity,
    ToolSpan,
    model_span,
    parsed,
    parsed_if_json,
    spread,
)
from evaluator.corpus.importers.otel.otlp import RawSpan
from evaluator.corpus.importers.outcomes import ImportJob
from evaluator.corpus.importers.toolsets import entries
from evaluator.messages import converse
from evaluator.messages.items import LoggedCall
from evaluator.messages.outputs import call_id, output_text
from evaluator.messages.values import arguments

MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("user", "assistant", "tool")}
CHOICE_EVENT = "gen_ai.choice"
_REQUESTS = (None, "chat", "generate_content", "text_completion")
# The second of each is Pydantic AI's older name.
_ARGUMENTS = ("gen_ai.tool.call.arguments", "tool_arguments")
_RESULTS = ("gen_ai.tool.call.result", "tool_response")


def read_genai(raw: RawSpan, span: Node, job: ImportJob) -> Activity | None:
    operation = span.value.get("gen_ai.operation.name")
    if operation == "execute_tool" or (operation is None and "gen_ai.tool.name" in span.value):
        return _tool(raw, span, job)
    sent = _messages(span, "gen_ai.input.messages", "gen_ai.prompt")
    received = _messages(span, "gen_ai.output.messages", "gen_ai.completion")
    if not sent and not received and operation in _REQUESTS:
        sent, received = _from_events(raw, span)
    model = model_span(sent, received, _tools(span), job)
    return model and model._replace(sums_up=operation not in _REQUESTS)


def _tool(raw: RawSpan, span: Node, job: ImportJob) -> ToolSpan | None:
    tool = span.require("gen_ai.tool.name", str)
    if tool == "(merged tools)":  # ADK's summary of parallel calls, which have spans of their own
        return None
    given, result = (
        next((span.value[key] for key in keys if key in span.value), None)
        for keys in (_ARGUMENTS, _RESULTS)
    )
    if _is_strands(span):
        result = converse.output_blocks(parsed_if_json(result))
    output = None if result is None else output_text(result, job.notes)
    failed = raw.failed or span.value.get("gen_ai.tool.status") == "error"
    call = LoggedCall(call_id(span, "gen_ai.tool.call.id"), tool, arguments(given))
    return ToolSpan(call, given is not None, output, failed or "error.type" in span.value)


def _messages(span: Node, key: str, spread_as: str) -> list[Node]:
    node = parsed(span, key)
    if node.value is None:
        node = node._replace(value=list(map(_gathered, spread(span.value, spread_as))))
    if _is_strands(span):
        node = node._replace(value=[_with_blocks(message) for message in node.items()])
    return node.items()


def _is_strands(span: Node) -> bool:
    """It records a result as Converse's blocks, which elsewhere could be a tool's own data."""
    return call_id(span, "gen_ai.provider.name", "gen_ai.system") == "strands-agents"


def _with_blocks(message: Node) -> dict[str, Any]:
    if not message.optional("parts", list):
        return message.expect(dict)
    parts = [
        part | {"response": converse.output_blocks(part["response"])}
        if isinstance(part, dict) and "response" in part
        else part
        for part in message.value["parts"]
    ]
    return {**message.value, "parts": parts}


def _gathered(fields: dict[str, Any]) -> dict[str, Any]:
    message = {key: value for key, value in fields.items() if "." not in key}
    if calls := spread(fields, "tool_calls"):
        message["tool_calls"] = calls
    elif "function_call.name" in fields:
        names = ("name", "arguments")
        message["function_call"] = {key: fields.get(f"function_call.{key}") for key in names}
    return {"role": "assistant", **message, "content": _blocks(message.get("content"))}


def _from_events(raw: RawSpan, span: Node) -> tuple[list[Node], list[Node]]:
    """Each message was once an event of its own, as it still is for Strands agents."""
    events = raw.events
    if isinstance(folded := parsed_if_json(span.value.get("events")), list):  # Pydantic AI
        events = [(str(e.get("event.name")), e) for e in folded if isinstance(e, dict)]
    sent, received = [], []
    for name, given in events:
        body = parsed_if_json(given.get("gen_ai.event.content", given))
        fields = body if isinstance(body, dict) else {}
        if name in MESSAGE_EVENTS:
            sent.append(_event_message(MESSAGE_EVENTS[name], fields))
        elif name == CHOICE_EVENT:
            message = fields.get("message")
            inner = message if isinstance(message, dict) else {"content": message}
            received.append(_event_message("assistant", inner))
    return span._replace(value=sent).items(), span._replace(value=received).items()


def _event_message(role: str, fields: dict[str, Any]) -> dict[str, Any]:
    message = {"role": role, "content": _blocks(fields.get("content"))}
    if role == "tool":
        return message | {"tool_call_id": fields.get("id"), "name": fields.get("name")}
    return message | {"tool_calls": parsed_if_json(fields.get("tool_calls"))}


def _blocks(content: Any) -> Any:
    """An attribute cannot hold a list of blocks, so instruments write that as JSON."""
    blocks = parsed_if_json(content) if str(content).startswith("[{") else None
    signs = ("text", "toolUse", "toolResult", "tool_use_id", "input")
    is_blocks = isinstance(blocks, list) and all(isinstance(block, dict) for block in blocks)
    return blocks if is_blocks and any(key in b for b in blocks or () for key in signs) else content


def _tools(span: Node) -> list[Node]:
    # The calls can be judged without them, so definitions that were cut short spoil nothing.
    tools = parsed_if_json(span.value.get("gen_ai.tool.definitions"))
    if tools is None:  # Pydantic AI's own attribute, and OpenLLMetry's
        settings = parsed_if_json(span.value.get("model_request_parameters"))
        tools = settings.get("function_tools") if isinstance(settings, dict) else None
        tools = tools or [
            tool
            | {
                key: parsed_if_json(tool[key])
                for key in tool.keys() & {"parameters", "input_schema"}
            }
            for tool in spread(span.value, "llm.request.functions")
        ]
    return entries(span._replace(value=tools))
