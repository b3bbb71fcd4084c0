"""Langfuse's observations, in the attributes that its SDKs give a span."""

import re
from contextlib import suppress
from typing import Any

from evaluator.base.documents import Node
from evaluator.base.errors import InputError
from evaluator.corpus.importers.chats import replies_in
from evaluator.corpus.importers.otel import openinference
from evaluator.corpus.importers.otel.span import (
    Activity,
    ModelSpan,
    RetrieverSpan,
    SpanFields,
    ToolSpan,
    as_mapping,
    parsed_if_json,
)
from evaluator.messages.reader import is_message, read_messages
from evaluator.messages.values import as_list, inside
from evaluator.trace.events import Message

KIND, INPUT, OUTPUT, SETTINGS, CALL_ID = (
    f"langfuse.observation.{name}"
    for name in ("type", "input", "output", "model.parameters", "metadata.tool_call_id")
)
_SPEAKER = re.compile(r"^(?:user|human|system|assistant|ai|tool): ?", re.I | re.M)


def read_langfuse(span: SpanFields) -> Activity | None:
    kind, (given, output) = span.get(KIND), _contents(span)
    if kind == "generation":
        return _request(span, given, output)
    if kind == "retriever":
        found = as_mapping(output).get("documents", as_mapping(output).get("output", output))
        return RetrieverSpan(list(filter(None, map(_document, as_list(found)))))
    if kind == "tool":
        return _tool(span, given, output)
    if kind in ("span", "chain", "agent") and not span.raw.parent:
        return _run(span, given, output)
    return None


def untyped_call(span: SpanFields) -> ToolSpan | None:
    """A function that is traced without a type may be a tool, or any other step of the program."""
    given, output = _contents(span)
    is_untyped = span.node.value.get(KIND, "span") in ("span", "event") and not _messages(given)
    return _tool(span, given, output) if is_untyped and (given, output) != (None, None) else None


def _contents(span: SpanFields) -> tuple[Any, Any]:
    """A download holds them as JSON, even where they were JSON already."""
    return parsed_if_json(parsed_if_json(span.get(INPUT))), parsed_if_json(span.get(OUTPUT))


def _tool(span: SpanFields, given: Any, output: Any) -> ToolSpan | None:
    name = span.raw.name.removeprefix("execute_tool ").strip() or span.raw.name
    return openinference.tool_span(span, span.text(CALL_ID), name, given, output)


def _run(span: SpanFields, given: Any, output: Any) -> ModelSpan | None:
    """The span round a whole run holds the prompt, and a graph's also its final state."""
    match given:
        case {"messages": str(text)} | {"args": [str(text)]} | {"messages": [["user", str(text)]]}:
            given = text
    state = []
    with suppress(InputError):  # a graph may keep anything under that name
        messages = span.nodes(_messages(as_mapping(output).get("messages")))
        state = read_messages(messages, span.job.notes)
    model = _request(span, given, None) or ModelSpan([], [])
    if not any(isinstance(item, Message) for item in state):
        state = state and model.sent + state
    return model._replace(sums_up=True, state=state) if model.sent or state else None


def _messages(given: Any) -> list[Any]:
    if is_message(given) and (given.keys() & {"content", "parts", "tool_calls", "kwargs"}):
        return [given]
    if isinstance(given, dict):
        # A decorator records a function's arguments by place and by name.
        named = as_mapping(given.get("kwargs")) | given
        places = [*map(named.get, ("messages", "contents", "input")), *as_list(given.get("args"))]
        return next(filter(None, map(_messages, places)), [])
    if isinstance(given, list) and given and isinstance(given[0], list):  # LangChain's batch
        given = [message for batch in given for message in as_list(batch)]
    return given if any(map(is_message, as_list(given))) else []


def _prompt(text: str) -> dict[str, Any]:
    """In a history that was joined into one text, anyone can write the user's label."""
    text = re.sub("^(user|human): ?", "", text, flags=re.I)
    kind = "document" if _SPEAKER.search(text) else "text"
    return {"role": "user", "content": [{"type": kind, "content": text}]}


def _request(span: SpanFields, given: Any, output: Any) -> ModelSpan | None:
    messages = [_prompt(given)] if given and isinstance(given, str) else _messages(given)
    tools = as_mapping(given).get("tools") or as_mapping(span.get(SETTINGS)).get("tools")
    # Its handler for LangChain lists the offered tools as messages.
    tools = tools or [message["content"] for message in messages if _defines_a_tool(message)]
    sent = span.nodes([message for message in messages if not _defines_a_tool(message)])
    received = _received(span, output)
    if given and not messages and received:
        span.job.notes["requests whose input is no list of messages, and is not read"] += 1
    return span.model(sent, received, tools)


def _defines_a_tool(message: Any) -> bool:
    if inside(message, "role") != "tool" or "tool_call_id" in message:
        return False
    content = message.get("content")
    return isinstance(content, dict) and bool(content.keys() & {"function", "input_schema"})


def _received(span: SpanFields, output: Any) -> list[Node]:
    output = as_mapping(output) or output
    if batches := as_list(as_mapping(output).get("generations")):
        output = next(iter(as_list(batches[0])), batches[0])
    if output and isinstance(output, str):
        output = {"role": "assistant", "content": output}
    if messages := _messages(output):
        return span.nodes(messages)
    if isinstance(output, list) and all(as_mapping(each).get("message") for each in output):
        output = {"choices": output}
    return (
        replies_in(span.node._replace(value=output), span.job) if isinstance(output, dict) else []
    )


def _document(found: Any) -> str:
    if isinstance(found, dict):
        fields = found["kwargs"] if isinstance(found.get("kwargs"), dict) else found
        found = fields.get("page_content", fields.get("pageContent", found))
    return str(found)
