"""The agents that a tool runs, as far as they can be found before it does."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from inspect import isfunction, unwrap
from types import CodeType
from typing import Any

from langchain_core.runnables import RunnableBinding
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

_DEEP = "deepagents.middleware"


def tools_of(graph: Pregel[Any, Any, Any, Any]) -> Iterator[BaseTool]:
    """Those of its own nodes."""
    for node in graph.nodes.values():
        yield from getattr(node.bound, "tools_by_name", {}).values()


def graphs_in(values: Iterable[object]) -> list[Pregel[Any, Any, Any, Any]]:
    """The graphs among these, with their subgraphs."""
    found = []
    for value in values:
        while isinstance(value, RunnableBinding):
            value = value.bound
        if isinstance(value, Pregel):
            found += [value, *graphs_in(inner for _, inner in value.get_subgraphs())]
    return found


def agents_of(tool: BaseTool) -> list[Pregel[Any, Any, Any, Any]]:
    """Those that its code names, alone or as the values of a dict or list."""
    values: list[object] = []
    for value in _named_by(tool).values():
        is_many = isinstance(value, dict | list | tuple)
        values += (value.values() if isinstance(value, dict) else value) if is_many else [value]
    return graphs_in(values)


def starts_remote_agent(tool: BaseTool) -> bool:
    return tool.name == "start_async_task" and _module_of(tool) == f"{_DEEP}.async_subagents"


def guarded_task(tool: BaseTool, guard: Callable[[list[Any]], list[Any]]) -> BaseTool:
    """deepagents' `task` tool, built anew with the guard around each sub-agent's middleware.

    It has no public way to its sub-agents. If these names go, the tool stays as it is, and is
    refused like any other that runs an unguarded agent.
    """
    if _module_of(tool) != f"{_DEEP}.subagents":
        return tool
    from deepagents.backends import StateBackend
    from deepagents.middleware.subagents import SubAgentMiddleware

    named = _named_by(tool)
    if not named.keys() >= {"subagents_by_name", "private_state_keys", "state_schema"}:
        return tool
    specs = [
        spec if "runnable" in spec else spec | {"middleware": guard(spec.get("middleware", []))}
        for spec in named["subagents_by_name"].values()
    ]
    middleware = SubAgentMiddleware(
        backend=StateBackend(),  # of no use to the tool
        subagents=specs,
        private_state_keys=named["private_state_keys"],
        state_schema=named["state_schema"],
    )
    return middleware.tools[0]


def _functions(tool: BaseTool) -> list[Any]:
    given = (getattr(tool, name, None) for name in ("func", "coroutine"))
    return [unwrap(each.func if isinstance(each, partial) else each) for each in given if each]


def _module_of(tool: BaseTool) -> str | None:
    return next((getattr(each, "__module__", None) for each in _functions(tool)), None)


def _named_by(tool: BaseTool) -> Mapping[str, Any]:
    """The variables that its functions use, and those of the same module that they call."""
    named: dict[str, Any] = {}
    module, waiting, seen = _module_of(tool), _functions(tool), set()
    while waiting:
        function = waiting.pop()
        if not isfunction(function) or function.__module__ != module or function in seen:
            continue
        seen.add(function)
        code, scope = function.__code__, function.__globals__
        own = {name: scope[name] for name in _names(code) if name in scope}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it has no value yet
                own[name] = cell.cell_contents
        named = own | named
        waiting += own.values()
    return named


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
