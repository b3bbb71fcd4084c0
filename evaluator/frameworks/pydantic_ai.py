"""The guard as a capability of a Pydantic AI agent.

What a run adds to the conversation is saved in the metadata of its last message, and so travels
with the history. If the guard has a store, only a reference is.
"""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from anyio.to_thread import run_sync
from pydantic_ai import messages as parts
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import (
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    SkipToolExecution,
    ToolFailed,
    ToolFailedError,
    ToolRetryError,
)
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart, ToolReturn
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.output import OutputContext
from pydantic_ai.run import AgentRunResult
from pydantic_ai.tools import (
    DeferredToolRequests,
    DeferredToolResults,
    RunContext,
    ToolDefinition,
    ToolDenied,
)

from evaluator.frameworks.adapter import STATE_KEY, Adapter, Options
from evaluator.frameworks.stored import StoredConversation
from evaluator.guard.guard import Guard
from evaluator.guard.lifecycle import ASKED, DEFERRED, CallLifecycle
from evaluator.messages.shown import ModelCall, Returned, Shown, Utterance
from evaluator.trace.decision import Decision

__all__ = ["GuardCapability"]

# Pydantic AI's own words, for a structured answer and for a call that a person refused.
_FORMULAS = ("Final result processed.", ToolDenied().message)
_NO_ANSWER = (DeferredToolRequests, parts.BinaryContent, type(None))


class GuardCapability(AbstractCapability[Any]):
    """`Agent(..., capabilities=[GuardCapability(guard)])`. docs/frameworks.md has the options."""

    # These belong to the copy that each run gets.
    _lifecycle: CallLifecycle
    _judges_answer = False
    _stored: StoredConversation | None = None  # None if another agent or the application saves it
    _stamped: tuple[ModelMessage, str] | None = None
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
        self._adapter = Adapter(guard, unguarded, trust_history, options, allow_lost_history)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> "GuardCapability":
        return copy(self)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> AgentRunResult[Any]:
        handle = self._adapter.active()
        if handle is None:
            self._stored = await run_sync(self._begin, ctx)
            handle = self._stored.handle
        self._lifecycle = CallLifecycle(handle, ctx.agent.name if ctx.agent else None)
        self._judges_answer = self._adapter.judges_answer_in(handle)
        await run_sync(partial(self._lifecycle.read, _shown(ctx.messages), is_stored=True))
        result: AgentRunResult[Any] = await handler()
        result.output = await run_sync(self._answer, result.output)  # other code may have set it
        if self._replacement is not None:
            _replace_answer(result.all_messages(), self._replacement)
        self._stamp(result.all_messages())
        return result

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: Any
    ) -> ModelResponse:
        self._passed = self._replacement = None
        if self._judges_answer and request_context.streaming:
            self._adapter.warn_of_streaming()
        response: ModelResponse = await handler(request_context)
        # A provider's own tool is outside content, though it stands in the model's message.
        foreign = (parts.NativeToolReturnPart, parts.CompactionPart)
        for part in response.parts:
            if isinstance(part, foreign):
                await run_sync(self._lifecycle.read, list(_shown_by(part)))
        await run_sync(self._lifecycle.wrote, _shown([replace(response, run_id=ctx.run_id)]))
        self._stamp([*(each for each in ctx.messages if each is not response), response])
        return response

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        offered = request_context.model_request_parameters
        for native in offered.native_tools:
            if native.kind != "tool_search":  # it finds definitions, and runs nothing
                self._adapter.cannot_guard(native.kind, "the model's provider runs it")
        for tool in offered.function_tools:
            if tool.kind == "external":
                self._adapter.cannot_guard(tool.name, "it runs outside the agent")
        await run_sync(self._lifecycle.read, _shown(request_context.messages))
        return request_context

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Any,
    ) -> Any:
        proposed = _proposed(call, _turn(ctx), tool_def)
        try:
            decision = await self._lifecycle.admit_async(proposed, ctx.tool_call_approved)
            if decision.outcome == "ask":
                raise ApprovalRequired({"rules": list(decision.rules), "advice": decision.advice})
            if not decision.allowed:
                raise ToolFailed(await run_sync(self._lifecycle.refuse, proposed, decision))
            return await self._run(proposed, partial(handler, args))
        finally:
            self._stamp(ctx.messages)

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any, handler: Any
    ) -> Any:
        if output_context.has_function:
            name = output_context.function_name or "output function"
            self._adapter.cannot_guard(name, "it is an output function")
        with self._lifecycle.active():
            output = await handler(output)
        return output if ctx.partial_output else await run_sync(self._answer, output)

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults | None:
        """Every other handler has had its turn, so what is left ends the run or is refused."""
        for call in requests.calls:
            if self._lifecycle.stage(proposed := _proposed(call, _turn(ctx))) != DEFERRED:
                self._adapter.cannot_guard(call.tool_name, "it runs outside the agent")
                await run_sync(self._lifecycle.defer, proposed)
        if _can_pause(ctx):
            return None
        results = DeferredToolResults()
        for call in requests.approvals:
            if self._lifecycle.stage(proposed := _proposed(call, _turn(ctx))) == ASKED:
                why = requests.metadata[call.tool_call_id]
                asked = Decision("ask", tuple(why["rules"]), why["advice"])
                refusal = await run_sync(self._lifecycle.refuse, proposed, asked)
                results.approvals[call.tool_call_id] = ToolDenied(refusal)
        return results if results.approvals else None

    def _begin(self, ctx: RunContext[Any]) -> StoredConversation:
        known = self._adapter.load([text for each in ctx.messages for text in _stamps(each)])
        prompt = _last_prompt(ctx.messages) if ctx.prompt is None else _typed(ctx.prompt)
        history = _shown(ctx.messages)
        return self._adapter.begin(known, prompt, history, ctx.deps, ctx.conversation_id)

    async def _run(self, call: ModelCall, run: Any) -> Any:
        finish = partial(self._lifecycle.finish, call, failed=True)
        try:
            with self._lifecycle.active():
                result = await run()
        except CallDeferred:
            self._lifecycle.defer(call)
            raise
        except ApprovalRequired:
            self._lifecycle.pause(call)
            raise
        except SkipToolExecution as skip:
            raise SkipToolExecution(await self._observed(call, skip.result)) from None
        except (ModelRetry, ToolFailed) as error:
            error.message = await run_sync(finish, error.message)
            raise
        except (ToolRetryError, ToolFailedError) as error:
            part = error.tool_retry if isinstance(error, ToolRetryError) else error.tool_failed
            if (text := await run_sync(finish, str(error))) != str(error):
                part.content = text
            raise
        except BaseException as error:
            self._lifecycle.fail(call, error)
            raise
        return await self._observed(call, result)

    async def _observed(self, call: ModelCall, result: Any) -> Any:
        whole = result if isinstance(result, ToolReturn) else ToolReturn(result)
        part = parts.ToolReturnPart(call.tool, whole.return_value)
        extra = _text(whole.content or "")
        text = "\n".join(filter(None, [_result_text(part), extra]))
        shown = await run_sync(self._lifecycle.finish, call, text)
        if shown == text:
            if extra:
                await run_sync(self._lifecycle.wrote, [Utterance("other", extra)])
            return result
        files = [item for item in _items(whole.content or "") if not _text([item])]
        value = [shown, *part.files] if part.files else shown
        return replace(whole, return_value=value, content=files or None)

    def _answer(self, output: Any) -> Any:
        if not self._judges_answer or isinstance(output, _NO_ANSWER):
            return output
        if isinstance(output, str) and output == self._passed:  # a stream ends after its answer
            return output
        if not isinstance(output, str):
            self._lifecycle.respond_with(output)
            return output
        self._passed = shown = self._lifecycle.respond(output).text
        if shown == output:
            return output
        self._replacement = shown
        return shown

    def _stamp(self, messages: Sequence[ModelMessage]) -> None:
        """One part for each run, which moves along to its latest message."""
        if self._stored is None or not messages:
            return
        if self._stamped:
            message, old = self._stamped
            _set_stamps(message, [text for text in _stamps(message) if text != old])
        others = [text for message in messages for text in _stamps(message)]
        # A reference is small, and with one in each run the history can be cut anywhere.
        text = self._stored.part(() if self._adapter.settings.store.is_durable else others)
        is_new = text and text not in _stamps(messages[-1])
        self._stamped = (messages[-1], text) if text and is_new else None
        if text and is_new:
            _set_stamps(messages[-1], [*_stamps(messages[-1]), text])


def _stamps(message: ModelMessage) -> list[str]:
    """One a line: a run that resumes begins at a message which has the last run's."""
    metadata = message.metadata or {}
    return str(metadata[STATE_KEY]).split("\n") if STATE_KEY in metadata else []


def _set_stamps(message: ModelMessage, texts: Sequence[str]) -> None:
    others = {key: value for key, value in (message.metadata or {}).items() if key != STATE_KEY}
    message.metadata = others | ({STATE_KEY: "\n".join(texts)} if texts else {}) or None


def _replace_answer(messages: Sequence[ModelMessage], text: str) -> None:
    """A user interface shows the history too."""
    if messages and isinstance(last := messages[-1], ModelResponse):
        kept = [part for part in last.parts if not isinstance(part, parts.TextPart)]
        last.parts = [*kept, parts.TextPart(text)]


def _can_pause(ctx: Any) -> bool:
    """Whether `DeferredToolRequests` is an output type of this run, which nothing public tells."""
    try:
        return bool(ctx._output_submitter.ctx.deps.output_schema.allows_deferred_tools)
    except AttributeError:
        return True  # if it cannot, the run ends with Pydantic AI's own error


def _turn(ctx: RunContext[Any]) -> str | None:
    """The run in which the model made its latest calls."""
    responses = (each for each in reversed(ctx.messages) if isinstance(each, ModelResponse))
    return next((response.run_id for response in responses), None)


def _proposed(
    call: ToolCallPart, turn: str | None, tool: ToolDefinition | None = None
) -> ModelCall:
    schema = tool.parameters_json_schema if tool else None
    return ModelCall(call.tool_call_id, call.tool_name, call.args or {}, schema, turn or "")


def _last_prompt(messages: Sequence[ModelMessage]) -> str | None:
    """A user interface adds the new message to the history, and passes no prompt."""
    last = messages[-1].parts if messages else ()
    if all(isinstance(part, parts.UserPromptPart | parts.SystemPromptPart) for part in last):
        prompts = [part for part in last if isinstance(part, parts.UserPromptPart)]
        return _typed(prompts[-1].content) if prompts else None
    return None


def _shown(messages: Iterable[ModelMessage]) -> list[Shown]:
    shown: list[Shown] = []
    for message in messages:
        returns = (part for part in message.parts if isinstance(part, parts.ToolReturnPart))
        from_tools = any(part.content != _FORMULAS[0] for part in returns)
        for part in message.parts:
            if isinstance(part, ToolCallPart):
                shown.append(_proposed(part, message.run_id))
            elif from_tools and isinstance(part, parts.UserPromptPart):
                shown.append(Utterance("other", _text(part.content)))
            else:
                shown += _shown_by(part)
    return shown


def _shown_by(part: object) -> Iterator[Shown]:
    if isinstance(part, parts.UserPromptPart):
        yield Utterance("user", _typed(part.content))
        yield Utterance("other", _text([i for i in _items(part.content) if not _typed([i])]))
    elif isinstance(part, parts.BaseToolReturnPart):
        text = "" if part.content in _FORMULAS else _result_text(part)
        yield Returned(part.tool_call_id, text, part.outcome != "success", part.outcome == "denied")
    elif isinstance(part, parts.RetryPromptPart | parts.RetryFeedbackPart):
        yield Utterance("other", part.model_response())
    elif isinstance(part, parts.DataCapabilityPart):
        yield Utterance("other", _text(part.model_content()))
    elif isinstance(part, parts.TextPart | parts.CompactionPart | parts.SpeechPart):
        yield Utterance("other", part.content or "")


def _result_text(part: parts.BaseToolReturnPart[Any, Any]) -> str:
    texts = [part.model_response_str(wrap_if_error=False), _text(part.files)]
    return "\n".join(filter(None, texts))


def _items(content: Any) -> Sequence[Any]:
    return [content] if isinstance(content, str | parts.TextContent) else content


def _typed(content: Any) -> str:
    texts = (i.content if isinstance(i, parts.TextContent) else i for i in _items(content))
    return "\n".join(text for text in texts if isinstance(text, str))


def _text(content: Any) -> str:
    """With the text of attached files."""
    files = (item for item in _items(content) if isinstance(item, parts.BinaryContent))
    attached = (
        file.data.decode("utf-8", "replace")
        for file in files
        if file.media_type.startswith(("text/", "application/json"))
    )
    return "\n".join(filter(None, [_typed(content), *attached]))
