"""The steps of one tool call."""

import json
from asyncio import to_thread
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command
from pydantic import BaseModel

from evaluator.frameworks.adapter import Adapter
from evaluator.frameworks.langchain.approvals import (
    answer_to,
    forget_answer,
    note_replaced,
    question,
    was_replaced,
)
from evaluator.frameworks.langchain.checkpoints import GraphThread
from evaluator.frameworks.langchain.messages import shown_in
from evaluator.frameworks.langchain.watch import Watch
from evaluator.guard.chats.lifecycle import CallLifecycle
from evaluator.messages.shown import ModelCall, is_media, text_of
from evaluator.trace.decision import Decision

ToolResult = ToolMessage | Command[Any]
NO_MIDDLEWARE = "it runs an agent that has tools and no `guard_middleware`"


class Refusal(GraphBubbleUp):
    """The call does not run. Middleware that retries or reports errors lets this kind pass."""

    def __init__(self, call: ModelCall, text: str) -> None:
        super().__init__(text)  # LangChain logs this, so it must not hold the arguments
        self.message = ToolMessage(text, tool_call_id=call.id, name=call.tool, status="error")


class GuardedCall(Watch):
    """A call is judged when it reaches the guard, and again if something else starts to run."""

    def __init__(
        self,
        adapter: Adapter,
        thread: GraphThread,
        lifecycle: CallLifecycle,
        request: ToolCallRequest,
    ) -> None:
        self._adapter, self._thread, self._lifecycle = adapter, thread, lifecycle
        self._request = request
        # The tool runs, whatever name the call has. Other code may change the arguments in place.
        name = request.tool.name if request.tool else request.tool_call["name"]
        self._expected: object = (name, _snapshot(request.tool_call["args"]))
        self._call = self._first = self._proposed(name, request.tool_call["args"])
        self._is_open = False
        self._run: UUID | None = None
        self._output: tuple[str, bool] | None = None  # of the last run, and whether it failed

    async def admit(self) -> None:
        """Raises Refusal, or the interrupt that asks a person."""
        if was_replaced(self._lifecycle, self._call):
            return
        if not self._thread.loop:
            self._admit()
            return
        is_approved, can_ask = await to_thread(self._is_approved), self._thread.can_pause
        decision = await self._lifecycle.admit_async(self._call, is_approved, can_ask)
        if decision.allowed:
            self._accept(decision)
        else:
            await to_thread(self._accept, decision)

    @contextmanager
    def starting(self) -> Iterator[None]:
        """The call is saved before it runs, so that it counts even if the process is killed."""
        try:
            yield
        except BaseException:
            # One that goes on may have done something before.
            if self._is_open and self._lifecycle.stage(self._call) is None:
                self._lifecycle.cancel(self._call)
                self._is_open = False
            raise

    @contextmanager
    def running(self) -> Iterator[None]:
        lifecycle = self._lifecycle
        try:
            with lifecycle.active(), self._thread.active(), self.active():
                yield
        except BaseException as error:
            if not self._is_open:
                raise
            if isinstance(error, ParentCommand):
                lifecycle.finish(self._call, "")
            elif isinstance(error, GraphBubbleUp):
                lifecycle.pause(self._call)
            else:
                forget_answer(lifecycle, self._call)
                lifecycle.fail(self._call, error)
            raise

    def observed(self, result: ToolResult) -> ToolResult:
        """A tool gives its message, a command that holds it among others, or a list of these."""
        seen: ToolResult = self._observe(result)
        if self._is_open:
            self._lifecycle.finish(self._call, "")
        return seen

    def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **more: Any
    ) -> None:
        name, args = serialized["name"], more.get("inputs") or {}
        if more.get("tool_call_id") is None and (self._run or name != self._first.tool):
            return  # the application's code uses a tool as a function
        if self._run:
            self._adapter.cannot_guard(self._call.tool, NO_MIDDLEWARE)
            return
        if self._output or not self._is_open or (name, args) != self._expected:
            self._replace(self._proposed(name, args))
        self._run = run_id

    def on_tool_end(self, output: Any, *, run_id: UUID, **more: Any) -> None:
        if run_id == self._run:
            failed = getattr(output, "status", None) == "error"
            self._run, self._output = None, (text_of(getattr(output, "content", "")), failed)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **more: Any) -> None:
        if run_id == self._run:
            self._run, self._output = None, (str(error), True)

    def _replace(self, call: ModelCall) -> None:
        """Later middleware has changed the call, or tries it again."""
        earlier, lifecycle = self._call, self._lifecycle
        if self._is_open and self._output:
            lifecycle.finish(earlier, *self._output)
        elif self._is_open:
            lifecycle.cancel(earlier)
        self._call, self._is_open, self._output = call, False, None
        self._expected = None
        try:
            self._admit()
        except GraphInterrupt:
            if call != self._first:
                note_replaced(lifecycle, self._first)
            raise
        with self.starting():
            self._thread.save_from_callback()

    def _admit(self) -> None:
        is_approved = self._is_approved()
        self._accept(self._lifecycle.admit(self._call, is_approved, self._thread.can_pause))

    def _is_approved(self) -> bool:
        answer = answer_to(self._lifecycle, self._call)
        if answer is False:
            raise Refusal(self._call, self._lifecycle.refuse(self._call))
        return bool(answer)

    def _accept(self, decision: Decision) -> None:
        if decision.outcome == "ask" and self._thread.can_pause:
            raise question(self._lifecycle, self._call, decision)
        if not decision.allowed:
            raise Refusal(self._call, self._lifecycle.refuse(self._call, decision))
        self._is_open = True

    def _proposed(self, name: str, args: dict[str, Any]) -> ModelCall:
        request = self._request
        tools = filter(None, (request.tool, *request.runtime.tools))
        tool, schema = next((each for each in tools if each.name == name), None), None
        if tool:
            schema = convert_to_openai_tool(tool).get("function", {}).get("parameters")
            args = _validated(tool, args, request.runtime)
        messages = reversed(request.state["messages"])
        turn = next((each.id or "" for each in messages if isinstance(each, AIMessage)), "")
        return ModelCall(request.tool_call["id"] or "", name, _snapshot(args), schema, turn)

    def _observe(self, item: Any) -> Any:
        if isinstance(item, list):
            return [self._observe(each) for each in item]
        if isinstance(item, Command) and isinstance(item.update, dict):
            messages = convert_to_messages(_listed(item.update.get("messages", [])))
            update = {"messages": self._observe(messages)} if messages else {}
            return replace(item, update=item.update | update)
        if isinstance(item, ToolMessage) and item.tool_call_id == self._call.id and self._is_open:
            text, self._is_open = text_of(item.content), False
            shown = self._lifecycle.finish(self._call, text, item.status == "error")
            media = [block for block in _listed(item.content) if is_media(block)]
            content = [{"type": "text", "text": shown}, *media] if media else shown
            return item if shown == text else item.model_copy(update={"content": content})
        if isinstance(item, HumanMessage):
            self._lifecycle.read(shown_in([item]))
        return item


def _validated(tool: BaseTool, args: dict[str, Any], runtime: object) -> dict[str, Any]:
    """As the tool's own validators leave them. If these refuse them, the tool does not run."""
    schema = tool.args_schema
    if not (isinstance(schema, type) and issubclass(schema, BaseModel)):
        return args
    injected = {"runtime": runtime} if "runtime" in schema.model_fields else {}
    try:
        parsed = schema.model_validate(injected | _snapshot(args))
    except Exception:
        return args
    changed: dict[str, Any] = {}
    for name in parsed.model_fields_set - (injected.keys() - args.keys()):
        with suppress(TypeError, ValueError):  # a date or the like is judged as the model wrote it
            dump = parsed.model_dump(include={name}, by_alias=True, exclude_unset=True)
            plain = json.loads(json.dumps(dump))
            changed |= {key: value for key, value in plain.items() if value != args.get(key)}
    return args | dict(sorted(changed.items()))


def _snapshot(args: dict[str, Any]) -> dict[str, Any]:
    """Objects that other middleware has put among the arguments may not bear copying."""
    return {k: deepcopy(v) if isinstance(v, list | dict) else v for k, v in args.items()}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
