"""OpenInference's conventions, which Arize Phoenix and its instruments use."""

from collections.abc import Iterator, Mapping
from typing import Any

from evaluator.base import limits
from evaluator.base.documents import Node
from evaluator.corpus.importers.otel.activity import (
    Activity,
    ModelSpan,
    RetrieverSpan,
    ToolSpan,
    model_span,
    parsed_if_json,
    spread,
)
from evaluator.corpus.importers.otel.otlp import RawSpan
from evaluator.corpus.importers.outcomes import ImportJob
from evaluator.corpus.importers.toolsets import entries
from evaluator.messages import gemini, langchain
from evaluator.messages.items import LoggedCall, LoggedResult
from evaluator.messages.outputs import call_id, output_text
from evaluator.messages.reader import read_messages
from evaluator.messages.values import arguments, python_literal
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


def read_openinference(raw: RawSpan, span: Node, job: ImportJob) -> Activity | None:
    kind = str(span.value.get(KIND)).upper()
    if kind == "TOOL":
        return read_tool(raw, span, job)
    if kind == "LLM":
        return _model(span, job)
    if kind == "RETRIEVER":
        texts = (
            found.get("document.content") for found in spread(span.value, "retrieval.documents")
        )
        return RetrieverSpan([text for text in texts if text and isinstance(text, str)])
    asked = span.value.get("input.value")
    if kind in ("AGENT", "CHAIN") and not raw.parent and isinstance(asked, str):
        is_text = asked != _HIDDEN and not asked.lstrip().startswith(("{", "["))
        return ModelSpan([Message(asked)], [], sums_up=True) if is_text else None
    return None


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict | list) or path.rpartition(".")[2] in _WHOLE:
        yield path, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _leaves(item, f"{path}.{key}" if path else str(key))


def _model(span: Node, job: ImportJob) -> ModelSpan | None:
    sent, received = (
        span._replace(value=list(map(_message, spread(span.value, f"llm.{side}_messages")))).items()
        for side in ("input", "output")
    )
    tools: Any = list(map(_definition, spread(span.value, "llm.tools")))
    if not tools:
        settings = parsed_if_json(span.value.get("llm.invocation_parameters"))
        tools = settings.get("tools") if isinstance(settings, dict) else None
    return model_span(sent, received, entries(span._replace(value=tools)), job)


def _definition(fields: dict[str, Any]) -> Any:
    """`json_schema` is the provider's whole definition, or only that of the arguments."""
    given, name = parsed_if_json(fields.get("tool.json_schema")), fields.get("tool.name")
    if not name or not isinstance(given, dict) or str(given.get("type")).lower() != "object":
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


def read_tool(raw: RawSpan, span: Node, job: ImportJob) -> ToolSpan | None:
    tool = call_id(span, "tool.name") or raw.name
    # The OpenAI Agents SDK's handoffs and ADK's summaries repeat calls that stand elsewhere.
    if tool == "(merged tools)" or ("tool.name" not in span.value and tool.startswith("handoff")):
        return None
    id, failed = call_id(span, "tool.id", "tool_call.id"), raw.failed
    given = span.value.get("output.value")
    output = None if given in (None, _HIDDEN) else output_text(given, job.notes)
    if isinstance(message := parsed_if_json(given), dict) and _is_tool_message(message):
        for result in read_messages([span._replace(value=message)], job.notes):
            if isinstance(result, LoggedResult):
                id, output, failed = id or result.id, result.output, failed or result.failed
    elif isinstance(message, dict) and message.get("name") == tool and "response" in message:
        response = message["response"]  # ADK records Gemini's whole `FunctionResponse`
        output = output_text(response, job.notes)
        failed = failed or gemini.reports_an_error(response)
    args = _arguments(span)
    return ToolSpan(LoggedCall(id, tool, arguments(args)), args is not None, output, failed)


def _is_tool_message(value: dict[str, Any]) -> bool:
    holders = (value, value.get("data"), value.get("kwargs"))
    return langchain.is_message(value) and any(
        isinstance(holder, dict) and "tool_call_id" in holder for holder in holders
    )


def _arguments(span: Node) -> Any:
    """None if they cannot be told: LangChain records a lone argument without its name."""
    given = span.value.get("input.value")
    if given in (None, _HIDDEN):
        return None
    args = arguments(given)
    schema = parsed_if_json(span.value.get("tool.parameters"))
    names = schema.get("properties", schema) if isinstance(schema, dict) else None
    names = list(names) if isinstance(names, dict) else []
    if not isinstance(args, str):
        return _by_name(args, names)
    if args.startswith("{"):
        return _python_mapping(args) or args
    return {names[0]: given} if len(names) == 1 else None


def _by_name(args: Mapping[str, Any], names: list[str]) -> Mapping[str, Any]:
    """A decorator records what a function was called with as `args` and `kwargs`."""
    placed, named = args.get("args") or [], args.get("kwargs")
    is_wrapped = args.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}
    if (
        is_wrapped
        and isinstance(named, dict)
        and isinstance(placed, list)
        and not placed[len(names) :]
    ):
        return dict(zip(names, placed, strict=False)) | named
    return args


def _python_mapping(text: str) -> Any:
    value = python_literal(text) if len(text) < limits.MEGABYTE else None
    plain = read_args(value) if isinstance(value, dict) else None
    return None if isinstance(plain, Malformed) else plain
