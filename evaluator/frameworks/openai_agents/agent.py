"""Guard an agent, and every agent that it can reach."""

from collections.abc import Iterable
from typing import Any, TypeVar, cast

from agents import Agent, AgentBase, AgentHooks, Tool

from evaluator.base.errors import InputError
from evaluator.frameworks.adapter import STATE_KEY, Adapter, Options
from evaluator.frameworks.openai_agents.handoffs import guarded_handoff
from evaluator.frameworks.openai_agents.hooks import GuardHooks
from evaluator.frameworks.openai_agents.runs import (
    TURNS,
    AgentTurn,
    Context,
    RunRecord,
    is_guarded,
    watch_runs,
)
from evaluator.frameworks.openai_agents.tools import guarded_tool, watch_errors
from evaluator.guard.guard import Guard

A = TypeVar("A", bound=Agent[Any])


def guard_agent(
    agent: A,
    guard: Guard,
    *,
    unguarded: Iterable[str] = (),
    trust_history: bool = False,
    options: Options | None = None,
    allow_lost_history: bool = False,
) -> A:
    """Changes and returns the agent. docs/enforcing.md has the options."""
    _require_agent(agent)
    adapter = Adapter(guard, unguarded, trust_history, options, allow_lost_history)
    was_guarded = is_guarded(agent)
    watch_runs()
    _guard_all(agent, adapter)
    if was_guarded:  # as another agent's, perhaps; the runs that it starts take these options
        agent.__class__ = cast("type[A]", _guarded_class(type(agent), adapter))
        agent.hooks = GuardHooks(adapter, cast(GuardHooks, agent.hooks).own)
    return agent


def reachable(agent: Agent[Any]) -> list[Agent[Any]]:
    """The agent, and those that it can hand off to or call as tools."""
    found, seen = [agent], {id(agent)}
    for each in found:
        targets = [getattr(tool, "_agent_instance", None) for tool in each.tools]
        for transfer in each.handoffs:
            reference = getattr(transfer, "_agent_ref", None)
            targets.append(reference() if reference else transfer)
        for target in targets:
            if isinstance(target, Agent) and id(target) not in seen:
                seen.add(id(target))
                found.append(target)
    return found


def _require_agent(agent: object) -> None:
    if isinstance(agent, Agent):
        return
    if not isinstance(agent, AgentBase):
        raise TypeError(f"`agent` is an Agent, not {type(agent).__name__}")
    raise InputError(
        f"the {type(agent).__name__} `{agent.name}` cannot be guarded, since a realtime session "
        "shows the guard neither what the user says nor what the model reads",
        hint="use an Agent in a VoicePipeline, or check its calls with `conversation.call`",
    )


def _guard_all(first: Agent[Any], adapter: Adapter) -> None:
    for agent in reachable(first):
        own: Adapter = getattr(agent, "_guard_adapter", adapter)
        if own.settings.enforces != adapter.settings.enforces:
            raise InputError(f"the agent `{agent.name}` is guarded already, by another policy")
        if not is_guarded(agent):
            agent.tools = [guarded_tool(tool, adapter) for tool in agent.tools]
            agent.__class__ = _guarded_class(type(agent), adapter)
        if not isinstance(agent.hooks, GuardHooks):
            agent.hooks = GuardHooks(own, agent.hooks or AgentHooks())
        for server in agent.mcp_servers:
            watch_errors(server)
        agent.handoffs = [guarded_handoff(each, own, _guard_all) for each in agent.handoffs]


def _guarded_class(kind: type[Agent[Any]], adapter: Adapter) -> type[Agent[Any]]:
    """A class, and not an attribute, so that `clone` keeps the guard."""

    async def get_all_tools(agent: Agent[Any], run_context: Context) -> list[Tool]:
        """The SDK calls this before each turn and on resuming, so it also covers MCP tools."""
        _guard_all(agent, adapter)
        if isinstance(saved := run_context.tool_input, dict) and STATE_KEY in saved:
            run_context.tool_input = RunRecord(adapter, saved[STATE_KEY], saved.get("run", ""))
        tools = await kind.get_all_tools(agent, run_context)
        turn = AgentTurn(agent.name, [guarded_tool(tool, adapter) for tool in tools])
        TURNS[run_context] = turn
        return turn.tools

    members = {"_guard_adapter": adapter, "get_all_tools": get_all_tools}
    return type(kind.__name__, (kind,), members | {"__module__": kind.__module__})
