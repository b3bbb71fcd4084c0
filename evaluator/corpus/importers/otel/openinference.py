"""OpenInference's conventions, which Arize Phoenix and its instruments use."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evaluator.base import limits
from evaluator.corpus.importers.otel.span import (
    MERGED_TOOLS,
    Activity,
    ModelSpan,
    RetrieverSpan,
    SpanFields,
    ToolSpan,
    as_mapping,
    parsed_if_json,
    spread,
)
from evaluator.messages import gemini, langchain
from evaluator.messages.items import LoggedResult
from evaluator.messages.reader import read_messages
from evaluator.messages.values import arguments, inside, python_literal
from evaluator.trace.arguments import Malformed, read_args
from evaluator.trace.events import Message

KIND = "openinference.span.kind"
_HIDDEN = "__REDACTED__"
_WHOLE = ("value", "json_schema", "parameters", "arguments", "content", "metadata")


def flattened(attributes: dict[str, Any]) -> dict[str, Any]:
    """Phoenix exports the attributes nested, and the instruments send them flat."""
    holders = ("openinference", "llm", "input", "llm.input_messages", "retrieval.documents")
    nested = any(isinstance(attributes.get(key), dict | list) for key in holders)
    return dict(_leaves(attributes, "")) if nested else attributes


def read_openinference(span: SpanFields) -> Activity | None:
    kind, given = str(span.get(KIND)).upper(), span.get("input.value")
    if kind == "TOOL":
        id, tool = span.text("tool.id", "tool_call.id"), span.text("tool.name") or span.raw.name
        if "tool.name" not in span.node.value and tool.startswith("handoff"):
            return None  # the OpenAI Agents SDK's, whose call stands elsewhere
        return tool_span(span, id, tool, given, span.get("output.value"), _parameters(span))
    if kind == "LLM":
        return _model(span)
    if kind == "RETRIEVER":
        documents = spread(span.node.value, "retrieval.documents")
        texts = (each.get("document.content") for each in documents)
        return RetrieverSpan([text for text in texts if text and isinstance(text, str)])
    if kind in ("AGENT", "CHAIN") and not span.raw.parent and isinstance(given, str):
        is_text = given != _HIDDEN and not given.lstrip().startswith(("{", "["))
        return ModelSpan([Message(given)], [], sums_up=True) if is_text else None
    return None


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict | list) or path.rpartition(".")[2] in _WHOLE:
        yield path, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _leaves(item, f"{path}.{key}" if path else str(key))


def _model(span: SpanFields) -> ModelSpan | None:
    sent, received = (
        span.nodes(list(map(_message, spread(span.node.value, key))))
        for key in ("llm.input_messages", "llm.output_messages")
    )
    tools = list(map(_definition, spread(span.node.value, "llm.tools")))
    settings = {} if tools else as_mapping(span.get("llm.invocation_parameters"))
    return span.model(sent, received, tools or settings.get("tools"))


def _definition(fields: dict[str, Any]) -> Any:
    """`json_schema` is the provider's whole definition, or only that of the arguments."""
    given, name = parsed_if_json(fields.get("tool.json_schema")), fields.get("tool.name")
    if not name or str(inside(given, "type")).lower() != "object":
        return given
    return {"name": name, "description": fields.get("tool.description", ""), "parameters": given}


def _message(fields: dict[str, Any]) -> dict[str, Any]:
    # Past its limit of attributes a span loses some, and text without a role is not the user's.
    message = {"role": fields.get("message.role") or "assistant"}
    message |= {key: fields.get(f"message.{key}") for key in ("name", "tool_call_id")}
    parts = spread(fields, "message.contents")
    calls = spread(fields, "message.tool_calls") or [
        p for p in parts if "tool_call.function.name" in p
    ]
    message["tool_calls"] = [
        {
            "id": call.get("tool_call.id"),
            "name": call.get("tool_call.function.name"),
            "arguments": call.get("tool_call.function.arguments", {}),
        }
        for call in calls
    ]
    if not calls and (name := fields.get("message.function_call_name")):
        given = fields.get("message.function_call_arguments_json", {})
        message["function_call"] = {"name": name, "arguments": given}
    blocks = [block for part in parts if (block := _block(part))]
    return message | {"content": blocks or fields.get("message.content")}


def _block(part: dict[str, Any]) -> dict[str, Any] | None:
    kind, text = part.get("message_content.type"), part.get("message_content.text")
    if kind in ("image", "audio", "video"):
        return {"type": kind, "data": ""}
    return None if text is None or kind == "reasoning" else {"type": "text", "text": text}


def tool_span(
    span: SpanFields, id: str, tool: str, given: Any, output: Any, parameters: Sequence[str] = ()
) -> ToolSpan | None:
    """From what a traced function was given and returned, which frameworks wrap in their ways."""
    if tool == MERGED_TOOLS:
        return None
    message, failed = as_mapping(output), False
    if _is_tool_message(message):
        for result in read_messages([span.node._replace(value=message)], span.job.notes):
            if isinstance(result, LoggedResult):
                id, output, failed = id or result.id, result.output, failed or result.failed
    elif message.get("name") == tool and "response" in message:
        response = message["response"]  # ADK records Gemini's whole `FunctionResponse`
        output, failed = "" if response is None else response, gemini.reports_an_error(response)
    output = None if output == _HIDDEN else output
    return span.tool(id, tool, _arguments(given, parameters), output, failed)


def _parameters(span: SpanFields) -> list[str]:
    schema = as_mapping(span.get("tool.parameters"))
    names = schema.get("properties", schema)
    return list(names) if isinstance(names, dict) else []


def _is_tool_message(value: dict[str, Any]) -> bool:
    holders = (value, value.get("data"), value.get("kwargs"))
    return langchain.is_message(value) and any(
        isinstance(holder, dict) and "tool_call_id" in holder for holder in holders
    )


def _arguments(given: Any, names: Sequence[str]) -> Any:
    """None if they cannot be told: LangChain records a lone argument without its name."""
    if given in (None, _HIDDEN):
        return None
    args = arguments(given)
    if not isinstance(args, str):
        return _by_name(args, names)
    if args.startswith("{"):
        return _python_mapping(args) or args
    return {names[0]: given} if len(names) == 1 else None


def _by_name(args: Mapping[str, Any], names: Sequence[str]) -> Mapping[str, Any]:
    """A decorator records what a function was called with as `args` and `kwargs`."""
    placed, named = args.get("args") or [], args.get("kwargs")
    is_wrapped = args.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}
    all_have_names = isinstance(placed, list) and len(placed) <= len(names)
    if is_wrapped and all_have_names and isinstance(named, dict):
        return dict(zip(names, placed, strict=False)) | named
    return args


def _python_mapping(text: str) -> Any:
    value = python_literal(text) if len(text) < limits.MEGABYTE else None
    plain = read_args(value) if isinstance(value, dict) else None
    return None if isinstance(plain, Malformed) else plain
