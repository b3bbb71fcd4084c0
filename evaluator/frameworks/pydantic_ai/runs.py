"""Runs that the guard's own hooks never see: a sub-agent's, or one inside `override`.

Pydantic AI has no hook that outlives an override or reaches another agent. So the two methods
that start a run are wrapped. They add a `RunWatch` only to a run that should be guarded.
"""

from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, TypeVar, get_args

from pydantic_ai import Agent
from pydantic_ai.capabilities import AbstractCapability, WrapperCapability
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.output import OutputContext
from pydantic_ai.tools import DeferredToolRequests, RunContext, ToolDefinition

from evaluator.frameworks.adapter import Adapter, setting
from evaluator.frameworks.pydantic_ai.providers import hosted_tools

T = TypeVar("T")

_CALLER: ContextVar[Adapter | None] = ContextVar("policyeval caller", default=None)


class BaseGuardCapability(AbstractCapability[Any]):
    adapter: Adapter

    @classmethod
    def get_serialization_name(cls) -> None:
        return None


@dataclass
class RunWatch(AbstractCapability[Any]):
    """Refuses a run that has no guard. A sub-agent that only writes text needs none."""

    adapter: Adapter
    is_sub_agent: bool
    output_type: object  # these two are as the run was given them
    conversation_id: str | None

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        self._check(ctx, [tool.name for tool in tool_defs])
        return tool_defs

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._check(ctx, hosted_tools(request_context))
        return request_context

    async def before_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any
    ) -> Any:
        if output_context.has_function:
            self._check(ctx, [output_context.function_name or "output function"])
        return output

    def _check(self, ctx: RunContext[Any], tools: Iterable[str]) -> None:
        if _among([ctx.root_capability], BaseGuardCapability):
            return
        if self.is_sub_agent:
            for name in tools:
                self.adapter.cannot_guard(name, "its sub-agent has no GuardCapability")
        else:
            hint = "put the GuardCapability among the override's `capabilities` too"
            self.adapter.refuse("an override has replaced this agent's guard", hint)


async def as_caller(adapter: Adapter, handler: Any, given: object) -> Any:
    """An agent that the handler runs is a sub-agent."""
    with setting(_CALLER, adapter):
        return await handler(given)


def can_pause(ctx: RunContext[Any]) -> bool:
    watches = _among([ctx.root_capability], RunWatch)
    given = watches[0].output_type if watches else None
    return _has_deferred(given or (ctx.agent and ctx.agent.output_type))


def is_named(ctx: RunContext[Any]) -> bool:
    """Whether the application gave the run its `conversation_id`."""
    return any(each.conversation_id for each in _among([ctx.root_capability], RunWatch))


@cache
def watch_runs() -> None:
    for name in ("iter", "realtime"):
        setattr(Agent, name, _watched(getattr(Agent, name)))


def _watched(start: Any) -> Any:
    @wraps(start)
    def watched(agent: Agent[Any, Any], *given: Any, **named: Any) -> Any:
        more = named.get("capabilities") or ()
        guards = _among([agent.root_capability, *more], BaseGuardCapability)
        if adapter := (guards[0].adapter if guards else _CALLER.get()):
            options = named.get("output_type"), named.get("conversation_id")
            named["capabilities"] = [*more, RunWatch(adapter, not guards, *options)]
        return start(agent, *given, **named)

    return watched


def _among(capabilities: Iterable[object], kind: type[T]) -> list[T]:
    found: list[T] = []

    def visit(capability: object) -> None:
        if isinstance(capability, kind):
            found.append(capability)
        elif isinstance(capability, WrapperCapability):
            capability.wrapped.apply(visit)

    for each in capabilities:
        if isinstance(each, AbstractCapability):
            each.apply(visit)
    return found


def _has_deferred(output_type: object) -> bool:
    inner = getattr(output_type, "outputs", None) or getattr(output_type, "__value__", None)
    members = output_type if isinstance(output_type, Sequence) else get_args(output_type)
    others = [inner] if inner else [] if isinstance(members, str) else members
    return output_type is DeferredToolRequests or any(map(_has_deferred, others))
