"""OpenTelemetry's GenAI conventions, and the attributes that ADK and Vercel add to them.

That includes their older forms, and those of OpenLLMetry, Pydantic AI and Strands.
"""

from typing import Any

from evaluator.base.documents import Node
from evaluator.corpus.importers.job import offered_tools
from evaluator.corpus.importers.otel.span import (
    MERGED_TOOLS,
    Activity,
    SpanFields,
    ToolSpan,
    as_mapping,
    parsed_if_json,
    spread,
)
from evaluator.messages import converse, gemini
from evaluator.messages.values import as_list, inside, listed

ADK, VERCEL_OPERATION = "gcp.vertex.agent.", "ai.operationId"
_UNKNOWN_TO_ADK = "<not specified>"
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("user", "assistant", "tool")}
_REQUESTS = (None, "chat", "generate_content", "text_completion")
_SIGNS_OF_BLOCKS = ("text", "toolUse", "toolResult", "tool_use_id", "input")


def read_genai(span: SpanFields) -> Activity | None:
    operation = span.get("gen_ai.operation.name")
    if operation == "execute_tool" or (operation is None and "gen_ai.tool.name" in span.node.value):
        return _tool(span)
    sent = _messages(span, "gen_ai.input.messages", "gen_ai.prompt")
    received = _messages(span, "gen_ai.output.messages", "gen_ai.completion")
    if not sent and not received and operation in _REQUESTS:
        sent, received = _from_events(span)
    return span.model(sent, received, _definitions(span), sums_up=operation not in _REQUESTS)


def _tool(span: SpanFields) -> ToolSpan | None:
    if (tool := span.node.require("gen_ai.tool.name", str)) == MERGED_TOOLS:
        return None
    # The second of each is Pydantic AI's older name.
    args = span.get("gen_ai.tool.call.arguments", "tool_arguments")
    result = span.get("gen_ai.tool.call.result", "tool_response")
    if _is_strands(span):
        result = converse.output_blocks(parsed_if_json(result))
    failed = span.get("gen_ai.tool.status") == "error" or "error.type" in span.node.value
    return span.tool(span.text("gen_ai.tool.call.id"), tool, args, result, failed)


def _messages(span: SpanFields, key: str, spread_as: str) -> list[Node]:
    node = span.json(key)
    if node.value is None:
        node = node._replace(value=list(map(_gathered, spread(span.node.value, spread_as))))
    return list(map(_with_blocks, node.items())) if _is_strands(span) else node.items()


def _is_strands(span: SpanFields) -> bool:
    """It records a result as Converse's blocks, which elsewhere could be a tool's own data."""
    return span.text("gen_ai.provider.name", "gen_ai.system") == "strands-agents"


def _with_blocks(message: Node) -> Node:
    parts = [
        part | {"response": converse.output_blocks(part["response"])}
        if isinstance(part, dict) and "response" in part
        else part
        for part in message.optional("parts", list) or ()
    ]
    return message._replace(value=message.value | {"parts": parts}) if parts else message


def _gathered(fields: dict[str, Any]) -> dict[str, Any]:
    message = {key: value for key, value in fields.items() if "." not in key}
    if calls := spread(fields, "tool_calls"):
        message["tool_calls"] = calls
    elif "function_call.name" in fields:
        names = ("name", "arguments")
        message["function_call"] = {key: fields.get(f"function_call.{key}") for key in names}
    return {"role": "assistant", **message, "content": _blocks(message.get("content"))}


def _from_events(span: SpanFields) -> tuple[list[Node], list[Node]]:
    """Each message was once an event of its own, as it still is for Strands agents."""
    events = span.raw.events
    if isinstance(folded := parsed_if_json(span.get("events")), list):  # Pydantic AI
        events = [(str(e.get("event.name")), e) for e in folded if isinstance(e, dict)]
    sent, received = [], []
    for name, given in events:
        fields = as_mapping(given.get("gen_ai.event.content", given))
        if name in _MESSAGE_EVENTS:
            sent.append(_event_message(_MESSAGE_EVENTS[name], fields))
        elif name == "gen_ai.choice":
            message = fields.get("message")
            inner = message if isinstance(message, dict) else {"content": message}
            received.append(_event_message("assistant", inner))
    return span.nodes(sent), span.nodes(received)


def _event_message(role: str, fields: dict[str, Any]) -> dict[str, Any]:
    message = {"role": role, "content": _blocks(fields.get("content"))}
    if role == "tool":
        return message | {"tool_call_id": fields.get("id"), "name": fields.get("name")}
    return message | {"tool_calls": parsed_if_json(fields.get("tool_calls"))}


def _blocks(content: Any) -> Any:
    """An attribute cannot hold a list of blocks, so instruments write that as JSON."""
    blocks = as_list(parsed_if_json(content)) if str(content).startswith("[{") else []
    if not all(isinstance(block, dict) for block in blocks):
        return content
    return blocks if any(key in block for block in blocks for key in _SIGNS_OF_BLOCKS) else content


def _definitions(span: SpanFields) -> Any:
    # The calls can be judged without them, so definitions that were cut short spoil nothing.
    if (tools := parsed_if_json(span.get("gen_ai.tool.definitions"))) is not None:
        return tools
    if tools := as_mapping(span.get("model_request_parameters")).get("function_tools"):
        return tools  # Pydantic AI's
    return [  # OpenLLMetry's
        tool | {k: parsed_if_json(tool[k]) for k in ("parameters", "input_schema") if k in tool}
        for tool in spread(span.node.value, "llm.request.functions")
    ]


def read_adk(span: SpanFields) -> Activity | None:
    args, result = span.get(f"{ADK}tool_call_args"), span.get(f"{ADK}tool_response")
    if args == "N/A":  # a summary of parallel calls, which have spans of their own
        return None
    if args is not None:
        tool = span.text("gen_ai.tool.name") or span.raw.name.removeprefix("execute_tool ")
        id = span.text("gen_ai.tool.call.id").replace(_UNKNOWN_TO_ADK, "")
        response = parsed_if_json(result)
        output = None if response in ({}, {"result": _UNKNOWN_TO_ADK}) else response
        found = span.tool(id, tool, args, output, gemini.reports_an_error(response))
        # Both are `{}` when content is not recorded.
        return found._replace(has_arguments=(args, result) != ("{}", "{}"))
    if not (request := span.json(f"{ADK}llm_request")).value:
        return None
    sent, response = listed(request, "contents"), span.json(f"{ADK}llm_response")
    has_parts = response.value and inside(response.optional("content", dict), "parts")
    return span.model(
        sent, [response.child("content")] if has_parts else [], offered_tools(request)
    )


def read_vercel(span: SpanFields) -> Activity | None:
    if (operation := span.get(VERCEL_OPERATION)) is None:
        return None
    if operation == "ai.toolCall":
        id, tool = span.text("ai.toolCall.id"), span.node.require("ai.toolCall.name", str)
        result = span.get("ai.toolCall.result")
        output = "" if result == "null" else parsed_if_json(result)
        return span.tool(id, tool, span.get("ai.toolCall.args"), output)
    is_request = str(operation).endswith((".doGenerate", ".doStream"))
    sent = span.json("ai.prompt.messages") if is_request else _asked(span.json("ai.prompt"))
    tools = list(map(parsed_if_json, as_list(span.get("ai.prompt.tools"))))
    messages = [] if sent.value is None else sent.items()
    return span.model(messages, span.nodes(_vercel_reply(span)), tools, sums_up=not is_request)


def _asked(prompt: Node) -> Node:
    fields = {} if prompt.value is None else prompt.expect(dict)
    given = fields.get("messages") or fields.get("prompt")
    if isinstance(given, str):
        given = [{"role": "user", "content": given}]
    return prompt._replace(value=given)


def _vercel_reply(span: SpanFields) -> list[dict[str, Any]]:
    text, calls = span.get("ai.response.text"), span.json("ai.response.toolCalls")
    parts = [{"type": "text", "text": text}] if text else []
    if calls.value is not None:
        parts += [call.expect(dict) | {"type": "tool-call"} for call in calls.items()]
    return [{"role": "assistant", "content": parts}] if parts else []
