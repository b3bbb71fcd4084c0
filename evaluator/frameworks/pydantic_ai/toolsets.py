"""Checkpoints on a call's way to its tool: below the hooks, and below whatever could change it."""

from dataclasses import dataclass
from functools import partial
from inspect import isawaitable
from typing import Any

from pydantic_ai.tools import RunContext
from pydantic_ai.toolsets import (
    AbstractToolset,
    CombinedToolset,
    DynamicToolset,
    ToolsetTool,
    WrapperToolset,
)

from evaluator.frameworks.pydantic_ai.calls import RUNNING, Run

Toolset = AbstractToolset[Any]


class Checkpoint(WrapperToolset[Any]):
    """It holds nothing, and does nothing in a run that is not guarded."""

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        run = partial(self.wrapped.call_tool, name, tool_args, ctx, tool)
        return await _through(self, name, tool_args, ctx, run)

    def __getattr__(self, name: str) -> Any:
        """The wrapper above may use more of the toolset that it was given."""
        if name == "wrapped" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.wrapped, name)


def add_checkpoints(toolset: Toolset) -> None:
    """In place, since a copy of the application's toolset would not share its state."""
    if isinstance(toolset, WrapperToolset):
        toolset.wrapped = _below(toolset, toolset.wrapped)
    elif isinstance(toolset, CombinedToolset):
        toolset.toolsets = [_below(toolset, each) for each in toolset.toolsets]
    elif isinstance(toolset, DynamicToolset):
        if not isinstance(toolset.toolset_func, _Factory):
            toolset.toolset_func = _Factory(toolset.toolset_func)
    elif (process := getattr(toolset, "process_tool_call", None)) is not None:
        toolset.process_tool_call = (  # type: ignore[attr-defined]
            process if isinstance(process, _Processor) else _Processor(process)
        )


def _below(parent: Toolset, child: Toolset) -> Toolset:
    add_checkpoints(child)
    is_known = type(parent).call_tool.__module__.startswith(("pydantic_ai.", __name__))
    return child if is_known or isinstance(child, Checkpoint) else Checkpoint(child)


@dataclass
class _Factory:
    make: Any

    async def __call__(self, ctx: RunContext[Any]) -> Any:
        toolset = self.make(ctx)
        toolset = await toolset if isawaitable(toolset) else toolset
        if toolset is not None:
            add_checkpoints(toolset)
        return toolset


@dataclass
class _Processor:
    """Around the `process_tool_call` of an MCP toolset."""

    process: Any

    async def __call__(self, ctx: RunContext[Any], send: Any, name: str, args: Any) -> Any:
        async def checked(name: str, args: dict[str, Any], **more: Any) -> Any:
            return await _through(self, name, args, ctx, partial(send, name, args, **more))

        return await self.process(ctx, checked, name, args)


async def _through(
    checkpoint: object, name: str, args: dict[str, Any], ctx: RunContext[Any], run: Run
) -> Any:
    call = RUNNING.get()
    if call is None or call.run_id != ctx.run_id:
        return await run()
    return await call.pass_on(checkpoint, name, args, ctx, run)
