"""The steps of one tool call, which the sync and the async middleware share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import get_runtime
from langgraph.types import Command, interrupt

from evaluator.frameworks.langchain.messages import shown_in
from evaluator.guard.lifecycle import ASKED, DONE, PAUSED, CallLifecycle
from evaluator.messages.shown import ModelCall, is_media, text_of
from evaluator.trace.decision import Decision

ToolResult = ToolMessage | Command[Any]


def proposed(request: ToolCallRequest) -> ModelCall:
    call, tool = request.tool_call, request.tool
    schema = convert_to_openai_tool(tool).get("function", {}).get("parameters") if tool else None
    replies = (each for each in reversed(request.state["messages"]) if isinstance(each, AIMessage))
    turn = next((reply.id or "" for reply in replies), "")
    return ModelCall(call["id"] or "", call["name"], call["args"], schema, turn)


def answer_to(lifecycle: CallLifecycle, call: ModelCall) -> bool | None:
    """The person's answer, if the guard asked.

    A resumed call starts again, and LangGraph gives each `interrupt` its answer by their order. So
    the guard's are repeated, also when it is the tool itself that has paused since, and when
    another process has resumed this very task first.
    """
    count, _, task = (lifecycle.recall(call, "interrupts") or "0").partition(" ")
    stage = lifecycle.stage(call)
    if stage not in (ASKED, PAUSED) and not (stage == DONE and task == _task()):
        return None
    answer, request = None, {"type": "tool_approval", "name": call.tool, "args": call.args}
    for _ in range(int(count)):
        given = interrupt(request)
        answer = given is True or given == {"type": "approve"}
    return answer


def refusal(
    lifecycle: CallLifecycle, call: ModelCall, decision: Decision, can_pause: bool
) -> ToolMessage:
    if decision.outcome != "ask" or not can_pause:
        return error_message(call, lifecycle.refuse(call, decision))
    request = {
        "type": "tool_approval",
        "tool_call_id": call.id,
        "name": call.tool,
        "args": call.args,
        "description": decision.advice,
        "rules": list(decision.rules),
    }
    # An answer that is there already was given to an earlier question, and is passed over.
    count = 0
    while True:
        count += 1
        lifecycle.remember(call, "interrupts", f"{count} {_task()}")
        interrupt(request)


def _task() -> str:
    info = get_runtime().execution_info
    return info.task_id if info else ""


def error_message(call: ModelCall, text: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call.id, name=call.tool, status="error")


@contextmanager
def starting(lifecycle: CallLifecycle, call: ModelCall) -> Iterator[None]:
    """The call is saved before it runs, so that it counts even if the process is killed."""
    try:
        yield
    except BaseException:
        if lifecycle.stage(call) is None:  # one that goes on may have done something before
            lifecycle.cancel(call)
        raise


@contextmanager
def running(lifecycle: CallLifecycle, call: ModelCall) -> Iterator[None]:
    try:
        with lifecycle.active():
            yield
    except ParentCommand:
        lifecycle.finish(call, "")
        raise
    except GraphBubbleUp:
        lifecycle.pause(call)
        raise
    except BaseException as error:
        lifecycle.fail(call, error)
        raise


def observed(lifecycle: CallLifecycle, call: ModelCall, result: ToolResult) -> ToolResult:
    """A tool gives its message, a command that holds it among others, or a list of these."""
    has_ended = False

    def observe(item: Any) -> Any:
        nonlocal has_ended
        if isinstance(item, list):
            return [observe(each) for each in item]
        if isinstance(item, Command) and isinstance(item.update, dict):
            messages = convert_to_messages(listed(item.update.get("messages", [])))
            update = {**item.update, "messages": observe(messages)} if messages else item.update
            return replace(item, update=update)
        if isinstance(item, ToolMessage) and item.tool_call_id == call.id and not has_ended:
            text, has_ended = text_of(item.content), True
            shown = lifecycle.finish(call, text, item.status == "error")
            media = [block for block in listed(item.content) if is_media(block)]
            content = [{"type": "text", "text": shown}, *media] if media else shown
            return item if shown == text else item.model_copy(update={"content": content})
        if isinstance(item, HumanMessage):
            lifecycle.read(shown_in([item]))
        return item

    seen: ToolResult = observe(result)
    if not has_ended:
        lifecycle.finish(call, "")
    return seen


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
