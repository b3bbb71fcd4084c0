"""The hooks by which the guard follows a run."""

from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import asynccontextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from anyio.to_thread import run_sync
from pydantic_ai import Agent
from pydantic_ai import messages as parts
from pydantic_ai.capabilities import CapabilityOrdering
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart
from pydantic_ai.models import Model, ModelRequestContext, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.output import OutputContext
from pydantic_ai.run import AgentRunResult
from pydantic_ai.tools import (
    DeferredToolRequests,
    DeferredToolResults,
    RunContext,
    ToolDefinition,
    ToolDenied,
)

from evaluator.frameworks.adapter import Adapter, Options
from evaluator.frameworks.pydantic_ai.arguments import sent, with_arguments
from evaluator.frameworks.pydantic_ai.calls import GuardedCall, observe_late
from evaluator.frameworks.pydantic_ai.history import History
from evaluator.frameworks.pydantic_ai.messages import (
    latest_calls,
    proposed,
    replace_answer,
    shown,
    shown_by,
)
from evaluator.frameworks.pydantic_ai.providers import hosted_tools, kept_histories
from evaluator.frameworks.pydantic_ai.runs import (
    BaseGuardCapability,
    as_caller,
    can_pause,
    watch_runs,
)
from evaluator.frameworks.pydantic_ai.toolsets import Checkpoint, Toolset, add_checkpoints
from evaluator.guard.chats.lifecycle import ASKED, DEFERRED, CallLifecycle
from evaluator.guard.guard import Guard
from evaluator.guard.handle import ConversationHandle
from evaluator.messages.shown import ModelCall
from evaluator.trace.decision import Decision

_NO_ANSWER = (DeferredToolRequests, parts.BinaryContent, type(None))


class GuardCapability(BaseGuardCapability):
    """`Agent(..., capabilities=[GuardCapability(guard)])`. docs/enforcing.md has the options."""

    # These belong to the copy that each run gets.
    _source: ConversationHandle | History  # a handle, if another agent or the application keeps it
    _agent: str | None
    _late: list[parts.ToolReturnPart]  # results of deferred calls that have been observed
    _streams: list[StreamedResponse] | None = None  # of a request whose answer is judged
    _passed: str | None = None  # the answer that was last let through
    _replacement: str | None = None  # of the model's answer

    def __init__(
        self,
        guard: Guard,
        *,
        unguarded: Iterable[str] = (),
        trust_history: bool = False,
        options: Options | None = None,
        allow_lost_history: bool = False,
    ) -> None:
        self.adapter = Adapter(guard, unguarded, trust_history, options, allow_lost_history)
        watch_runs()

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: Toolset) -> Toolset:
        add_checkpoints(toolset)
        return Checkpoint(toolset)

    def get_wrapper_model(self, model: Model) -> Model | None:
        return None if self._streams is None else _StreamRecorder(model, self._streams)

    async def for_run(self, ctx: RunContext[Any]) -> "GuardCapability":
        if ctx.realtime:
            message = "a realtime session cannot be guarded, since the guard sees neither what is"
            message += " said in it nor the tools that the provider hosts"
            self.adapter.refuse(message, "give the session a tool that runs a guarded agent")
        return copy(self)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> AgentRunResult[Any]:
        self._source = self.adapter.active() or History(self.adapter, ctx)
        self._agent, self._late = ctx.agent.name if ctx.agent else None, []
        try:
            # Without a reply so far, only the first request tells what the provider goes on from.
            if any(isinstance(message, ModelResponse) for message in ctx.messages):
                await run_sync(partial(self._read, ctx.messages, is_stored=True))
            result: AgentRunResult[Any] = await handler()
            result.output = await run_sync(self._answer, result.output)  # others may have set it
        except BaseException:
            if isinstance(self._source, History):
                self._source.turn.fail()
            raise
        self._replace_answer(result.all_messages())
        self._stamp(result.all_messages())
        return result

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        if Agent.is_model_request_node(node):  # before a history processor can read the results
            await run_sync(self._observe_late, [*ctx.messages, node.request])
        return node

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        for name in hosted_tools(request_context):
            self.adapter.cannot_guard(name, "the model's provider runs it, or may run tools for it")
        for tool in request_context.model_request_parameters.function_tools:
            if tool.kind == "external":
                self.adapter.cannot_guard(tool.name, "it runs outside the agent")
        if isinstance(self._source, History):
            await self._source.check(kept_histories(request_context), request_context.model)
        await run_sync(self._read, request_context.messages)
        return request_context

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: Any
    ) -> ModelResponse:
        self._passed = self._replacement = None
        self._streams = [] if request_context.streaming and self._judges_answer else None
        if self._streams is not None:
            self.adapter.warn_of_streaming()
        response: ModelResponse = await handler(request_context)
        await run_sync(self._replied, replace(response, run_id=ctx.run_id))
        if isinstance(self._source, History):
            await run_sync(self._source.replied, response)
        self._stamp([*(each for each in ctx.messages if each is not response), response])
        return response

    async def wrap_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Any,
        handler: Any,
    ) -> Any:
        validated = await handler(args)
        if tool_def.kind == "unapproved" and not ctx.tool_call_approved:
            await self._guarded(ctx, call, tool_def, validated).check_before_approval()
        return validated

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Any,
    ) -> Any:
        run = partial(as_caller, self.adapter, handler, args)
        try:
            return await self._guarded(ctx, call, tool_def, args).run(run)
        finally:
            self._stamp(ctx.messages)

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any, handler: Any
    ) -> Any:
        if output_context.has_function:
            name = output_context.function_name or "output function"
            self.adapter.cannot_guard(name, "it is an output function")
        with self._lifecycle.active():
            output = await as_caller(self.adapter, handler, output)
        return output if ctx.partial_output else await run_sync(self._answer, output)

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults | None:
        """Every other handler has had its turn, so what is left ends the run or is refused."""
        lifecycle = self._lifecycle
        for part in requests.calls:
            if lifecycle.stage(call := _as_made(ctx, part)) != DEFERRED:
                self.adapter.cannot_guard(part.tool_name, "it runs outside the agent")
                await run_sync(lifecycle.defer, call)
        if can_pause(ctx):
            return None
        results = DeferredToolResults()
        for part in requests.approvals:
            if lifecycle.stage(call := _as_made(ctx, part)) == ASKED:
                why = requests.metadata[part.tool_call_id]
                asked = Decision("ask", tuple(why["rules"]), why["advice"])
                refusal = await run_sync(lifecycle.refuse, call, asked)
                results.approvals[part.tool_call_id] = ToolDenied(refusal)
        return results if results.approvals else None

    @property
    def _lifecycle(self) -> CallLifecycle:
        source = self._source
        handle = (source.stored or source.start()).handle if isinstance(source, History) else source
        return CallLifecycle(handle, self._agent)

    @property
    def _judges_answer(self) -> bool:
        if isinstance(self._source, History):
            return self.adapter.judges_answers
        return self.adapter.judges_answer_in(self._source)

    def _guarded(
        self, ctx: RunContext[Any], part: ToolCallPart, tool: ToolDefinition, args: dict[str, Any]
    ) -> GuardedCall:
        made = _as_made(ctx, part)._replace(schema=tool.parameters_json_schema)
        is_edited = ctx.tool_call_approved and sent(proposed(part)) != sent(made)
        call, is_approved = with_arguments(made, args), ctx.tool_call_approved
        return GuardedCall(self._lifecycle, call, ctx.run_id, is_approved, is_edited)

    def _read(self, messages: Sequence[ModelMessage], is_stored: bool = False) -> None:
        self._observe_late(messages)
        self._lifecycle.read(shown(messages), is_stored)

    def _observe_late(self, messages: Sequence[ModelMessage]) -> None:
        calls = latest_calls(messages)
        for message in reversed(messages):
            if isinstance(message, ModelResponse):
                return
            for part in message.parts:
                if not isinstance(part, parts.ToolReturnPart) or part.tool_call_id not in calls:
                    continue
                if all(part is not each for each in self._late):
                    self._late.append(part)
                    observe_late(self._lifecycle, calls[part.tool_call_id], part)

    def _replied(self, response: ModelResponse) -> None:
        # A provider's own tool is outside content, though it stands in the model's message.
        for part in response.parts:
            if isinstance(part, parts.NativeToolReturnPart | parts.CompactionPart):
                self._lifecycle.read(list(shown_by(part)))
        self._lifecycle.wrote(shown([response]))

    def _answer(self, output: Any) -> Any:
        if not self._judges_answer or isinstance(output, _NO_ANSWER):
            return output
        if isinstance(output, str) and output == self._passed:  # a stream ends after its answer
            return output
        if not isinstance(output, str):
            self._lifecycle.respond_with(output)
            return output
        self._passed = text = self._lifecycle.respond(output).text
        if text == output:
            return output
        self._replacement = text
        self._replace_answer([stream.get() for stream in self._streams or ()])
        return text

    def _replace_answer(self, messages: Sequence[ModelMessage]) -> None:
        """A user interface shows the history too."""
        if self._replacement is not None and messages:
            replace_answer(messages[-1], self._replacement)

    def _stamp(self, messages: Sequence[ModelMessage]) -> None:
        if isinstance(self._source, History):
            self._source.stamp(messages)


class _StreamRecorder(WrapperModel):
    """`run_stream` builds its messages from the stream, before any hook gets them."""

    def __init__(self, model: Model, streams: list[StreamedResponse]) -> None:
        super().__init__(model)
        self._streams = streams

    @asynccontextmanager
    async def request_stream(self, *given: Any, **named: Any) -> AsyncGenerator[StreamedResponse]:
        async with self.wrapped.request_stream(*given, **named) as stream:
            self._streams.append(stream)
            yield stream


def _as_made(ctx: RunContext[Any], part: ToolCallPart) -> ModelCall:
    """As the history has it, so that it is the same call whoever has changed its arguments."""
    made = latest_calls(ctx.messages).get(part.tool_call_id)
    return made if made and made.tool == part.tool_name else proposed(part, ctx.run_id)
