"""Guardrails and an approval for each function tool."""

import copy
import inspect
import json
from asyncio import to_thread
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from agents import (
    Agent,
    FunctionTool,
    ItemHelpers,
    Tool,
    ToolApprovalItem,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOriginType,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
    ToolSearchTool,
)
from agents.mcp import MCPServer, MCPToolCustomDataContext
from agents.tool import get_function_tool_origin
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval
from pydantic_core import to_jsonable_python

from evaluator.frameworks.adapter import STATE_KEY, Adapter, setting
from evaluator.frameworks.openai_agents.items import parsed
from evaluator.frameworks.openai_agents.runs import CALLER, TURNS, Context, lifecycle_of, run_of
from evaluator.guard.chats.lifecycle import ADMITTED, PAUSED, CallLifecycle
from evaluator.messages.shown import ModelCall, text_of

_ALLOW = ToolGuardrailFunctionOutput.allow
_REJECT = ToolGuardrailFunctionOutput.reject_content
_RUNNING = "running"  # how a saved conversation of format 1 has a paused sub-agent's call
_FAILED = WeakSet[Context]()  # calls whose error the SDK has made into an ordinary output


def guarded_tool(tool: Tool, adapter: Adapter) -> Tool:
    if not isinstance(tool, FunctionTool):
        if not isinstance(tool, ToolSearchTool):  # it finds definitions, and runs nothing
            adapter.cannot_guard(tool.name, "only function tools have guardrails")
        return tool
    if any(guardrail.name == STATE_KEY for guardrail in tool.tool_input_guardrails or ()):
        return tool
    return GuardedTool(tool, adapter).tool


def watch_errors(server: MCPServer) -> None:
    """Only this callback is told of a result's `isError`."""
    if not isinstance(own := getattr(server, "custom_data_extractor", None), _ErrorWatcher):
        server.custom_data_extractor = _ErrorWatcher(own)


class _ErrorWatcher:
    def __init__(self, own: Any) -> None:
        self._own = own

    async def __call__(self, result: MCPToolCustomDataContext) -> Any:
        if result.is_error:
            _FAILED.add(result.run_context)
        data = self._own(result) if self._own else None
        return await data if inspect.isawaitable(data) else data


def _watching_errors(invoke: Any) -> Any:
    """A `failure_error_function` may give any text for an error."""
    if (report := getattr(invoke, "_on_handled_error", None)) is None:
        return invoke

    def on_error(tool: FunctionTool, error: Exception, input: str, context: Context) -> None:
        _FAILED.add(context)
        report(tool, error, input, context)

    watching = copy.copy(invoke)
    watching._on_handled_error = on_error
    return watching


async def skip_needless_approval(context: Context, agent: Agent[Any], call: Any) -> None:
    """The SDK would ask a person about any call whose arguments are blank or no JSON object.

    Its approval here only lets the call go on to the guardrail.
    """
    args = parsed(call.arguments)
    if isinstance(args, dict) and call.arguments:
        return
    name = f"{call.namespace}.{call.name}" if call.namespace else call.name
    for tool in TURNS[context].tools:
        guarded = getattr(getattr(tool, "needs_approval", None), "__self__", None)
        if not isinstance(guarded, GuardedTool) or guarded.tool.qualified_name != name:
            continue
        if not await guarded.needs_approval(context, args, call.call_id):
            context.approve_tool(ToolApprovalItem(agent, call, tool_namespace=call.namespace))


class GuardedTool:
    """A call is judged when the SDK asks whether it needs approval, as only then can it pause."""

    def __init__(self, own: FunctionTool, adapter: Adapter) -> None:
        self._own, self._adapter = own, adapter
        self._replaced: WeakKeyDictionary[Context, str] = WeakKeyDictionary()
        self._admitted: WeakKeyDictionary[Context, ModelCall] = WeakKeyDictionary()
        self._returned = WeakSet[Context]()  # not so after a time-out
        self.tool = tool = copy.copy(own)
        tool.needs_approval = self.needs_approval
        tool.on_invoke_tool = self._invoke
        tool.tool_input_guardrails = [
            *(own.tool_input_guardrails or ()),
            ToolInputGuardrail(self._admit, STATE_KEY),
        ]
        # A guardrail that replaces the output is the last to run.
        tool.tool_output_guardrails = [
            ToolOutputGuardrail(self._observe, STATE_KEY),
            *(own.tool_output_guardrails or ()),
            ToolOutputGuardrail(self._replace, f"{STATE_KEY}_redaction"),
        ]

    async def needs_approval(self, context: Context, args: dict[str, Any] | str, id: str) -> bool:
        lifecycle = lifecycle_of(self._adapter, context, TURNS[context].agent)
        call = self._proposed(context, id, args)
        if lifecycle.stage(call) in (ADMITTED, PAUSED, _RUNNING):
            return False
        if lifecycle.was_asked(call):
            return True
        if lifecycle.recall(call, "denial"):
            return False
        text = args if isinstance(args, str) else json.dumps(args)
        own = await evaluate_function_tool_approval(self._own, context, text, id)
        if own.outcome != "invoke":
            await to_thread(lifecycle.ask, call)
            return True
        decision = await lifecycle.admit_async(call)
        await to_thread(lifecycle.keep, call, decision)
        return decision.outcome == "ask"

    async def _admit(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        lifecycle, call = self._call(data.context)
        config = data.context.run_config and data.context.run_config.tool_execution
        if config and config.pre_approval_tool_input_guardrails and lifecycle.was_asked(call):
            return _ALLOW()  # nobody may have answered yet, so `_invoke` rules on it
        if refusal := await _refusal(lifecycle, call):
            return _REJECT(refusal)
        self._admitted[data.context] = call
        return _ALLOW()

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        admitted = self._admitted.pop(context, None)
        lifecycle, call = self._call(context, arguments)
        is_same = repr(admitted) == repr(call)  # unlike `==`, it tells 1 from True
        if admitted and not is_same:  # a guardrail or a hook has changed the arguments
            await to_thread(lifecycle.cancel, admitted)
        is_admitted = is_same or lifecycle.stage(call) == _RUNNING
        if not is_admitted and (refusal := await _refusal(lifecycle, call)):
            self._replaced[context] = refusal
            return refusal
        self._admitted[context] = call
        try:
            with lifecycle.active(), setting(CALLER, self._adapter):
                result = await _watching_errors(self._own.on_invoke_tool)(context, arguments)
        except Exception as error:
            lifecycle.fail(call, error)
            raise
        self._returned.add(context)
        origin = get_function_tool_origin(self._own)
        if origin and origin.type is ToolOriginType.AGENT_AS_TOOL:  # its agent may have paused
            await to_thread(lifecycle.pause, call)
        return result

    async def _observe(self, data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        if data.context not in self._replaced:
            lifecycle, call = self._call(data.context)
            call, text = self._admitted.pop(data.context, call), self._text(data)
            failed = data.context in _FAILED or data.context not in self._returned
            shown = await to_thread(lifecycle.finish, call, text, failed)
            if shown != text:
                self._replaced[data.context] = shown
        return _ALLOW()

    def _replace(self, data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        shown = self._replaced.pop(data.context, None)
        return _ALLOW() if shown is None else _REJECT(shown)

    def _text(self, data: ToolOutputGuardrailData) -> str:
        """As the SDK will give it to the model."""
        if isinstance(data.output, str) or data.context.tool_call is None:
            return str(data.output)
        schema = self._own.output_json_schema
        output = data.output if schema is None else to_jsonable_python(data.output, by_alias=True)
        item = ItemHelpers.tool_call_output_item(
            data.context.tool_call, output, output_json_schema=schema
        )
        return text_of(item["output"])

    def _call(
        self, context: ToolContext[Any], arguments: str | None = None
    ) -> tuple[CallLifecycle, ModelCall]:
        agent = context.agent.name if context.agent else None
        args = parsed(context.tool_arguments if arguments is None else arguments)
        call = self._proposed(context, context.tool_call_id, args)
        return lifecycle_of(self._adapter, context, agent), call

    def _proposed(self, context: Context, id: str, args: dict[str, Any] | str) -> ModelCall:
        own = self._own
        return ModelCall(id, own.qualified_name, args, own.params_json_schema, run_of(context))


async def _refusal(lifecycle: CallLifecycle, call: ModelCall) -> str | None:
    """The SDK goes on with a call that it asked about only once it is approved."""
    decision = await lifecycle.admit_async(call, lifecycle.was_asked(call), can_ask=False)
    if decision.allowed:
        return None
    return await to_thread(lifecycle.refuse, call, decision)
