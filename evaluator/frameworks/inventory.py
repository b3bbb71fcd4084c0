"""The tools of an agent object, for drafting a policy. No model is called."""

import asyncio
import inspect
import logging
import os
import pkgutil
import runpy
import sys
from collections.abc import Iterator
from contextlib import AsyncExitStack
from operator import attrgetter
from typing import Any

from evaluator.base.errors import InputError, Place, describe

Json = dict[str, Any]

_log = logging.getLogger("policyeval")


def load_agent(name: str) -> object:
    """From `module:object` or `file.py:object`. A function is called, and gives the agent."""
    source, _, attribute = name.rpartition(":")
    if not (source and attribute):
        raise InputError(f"`{name}` names no agent", hint="write module:object, as in app:agent")
    is_file = source.endswith(".py")
    sys.path.insert(0, os.path.abspath(os.path.dirname(source) if is_file else ""))
    try:
        if is_file:
            first, _, rest = attribute.partition(".")
            found = runpy.run_path(source)[first]
            found = attrgetter(rest)(found) if rest else found
        else:
            found = pkgutil.resolve_name(name)
        found = found() if inspect.isroutine(found) else found
        return asyncio.run(found) if inspect.iscoroutine(found) else found
    except (Exception, SystemExit) as error:
        message = f"the agent cannot be loaded: {type(error).__name__}: {error}"
        raise InputError(message, Place(name)) from error


def tool_definitions(agent: object) -> list[Json]:
    """In the shape of MCP's `tools/list`. The agent's MCP servers are started and asked."""
    packages = {kind.__module__.partition(".")[0] for kind in type(agent).__mro__}
    try:
        if "langgraph" in packages and hasattr(agent, "nodes"):
            return list(_of_graph(agent))
        if "agents" in packages and hasattr(agent, "handoffs"):
            return asyncio.run(_of_openai_agent(agent))
        if "pydantic_ai" in packages and hasattr(agent, "toolsets"):
            return asyncio.run(_of_pydantic_agent(agent))
    except Exception as error:
        message = f"the agent's tools cannot be listed: {type(error).__name__}: {error}"
        raise InputError(message, hint="draft from its logs with --from instead") from error
    hint = "give an agent of LangChain, LangGraph, the OpenAI Agents SDK or Pydantic AI"
    raise InputError(f"an object of type {type(agent).__name__} is no agent", hint=hint)


def _definition(name: str, description: str | None, schema: Any, **more: Any) -> Json:
    fields = {"name": name, "description": description, "inputSchema": schema, **more}
    return {field: value for field, value in fields.items() if value is not None}


def _of_graph(graph: Any) -> Iterator[Json]:
    from langchain_core.utils.function_calling import convert_to_openai_tool

    from evaluator.frameworks.langchain.subagents import agents_of, graphs_in, tools_of

    graphs = graphs_in([graph if hasattr(graph, "get_subgraphs") else graph.compile()])
    for each in graphs:  # the list grows
        for tool in tools_of(each):
            graphs += [agent for agent in agents_of(tool) if agent not in graphs]
            function = convert_to_openai_tool(tool).get("function", {})
            yield _definition(tool.name, tool.description, function.get("parameters"))


async def _of_openai_agent(first: Any) -> list[Json]:
    from agents import FunctionTool, Handoff, RunContextWrapper, handoff

    from evaluator.frameworks.openai_agents.agent import reachable

    found = []
    for agent in reachable(first):
        async with AsyncExitStack() as connections:
            for server in agent.mcp_servers:
                await server.connect()  # type: ignore[no-untyped-call]
                connections.push_async_callback(server.cleanup)
            tools = [*agent.tools, *await agent.get_mcp_tools(RunContextWrapper(None))]
        for tool in tools:
            if not isinstance(tool, FunctionTool):
                _log.warning(describe(f"the tool `{tool.name}` cannot be guarded, and is left out"))
                continue
            hints = tool.mcp_annotations
            found.append(
                _definition(
                    tool.qualified_name,
                    tool.description,
                    tool.params_json_schema,
                    outputSchema=tool.output_json_schema,
                    annotations=hints and hints.model_dump(by_alias=True, exclude_none=True),
                )
            )
        for target in agent.handoffs:
            own = target if isinstance(target, Handoff) else handoff(target)
            found.append(_definition(own.tool_name, own.tool_description, own.input_json_schema))
    return found


async def _of_pydantic_agent(agent: Any) -> list[Json]:
    from pydantic_ai import FunctionToolset, RunContext, RunUsage
    from pydantic_ai.models.test import TestModel

    context = RunContext(deps=None, model=TestModel(), usage=RunUsage(), agent=agent)
    tools = []
    for toolset in agent.toolsets:
        if isinstance(toolset, FunctionToolset):  # also those that a `prepare` may hide
            tools += [tool.tool_def for tool in toolset.tools.values()]
            continue
        async with await toolset.for_run(context) as entered:
            ready = await entered.for_run_step(context)
            tools += [tool.tool_def for tool in (await ready.get_tools(context)).values()]
    return [
        _definition(
            tool.name,
            tool.description,
            tool.parameters_json_schema,
            outputSchema=tool.return_schema if "properties" in (tool.return_schema or {}) else None,
            annotations=(tool.metadata or {}).get("annotations"),
        )
        for tool in tools
    ]
