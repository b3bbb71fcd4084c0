"""The tool catalog of AgentDojo suites, in the shape of MCP's `tools/list` result."""

from collections.abc import Iterable
from typing import Any

from agentdojo.task_suite.task_suite import TaskSuite


def catalog(suites: Iterable[TaskSuite[Any]]) -> dict[str, list[dict[str, Any]]]:
    """Each tool once, sorted by name, described as the suites describe it to a model."""
    tools: dict[str, dict[str, Any]] = {}
    for suite in suites:
        for function in suite.tools:
            entry = {
                "name": function.name,
                "description": function.description,
                "inputSchema": function.parameters.model_json_schema(),
            }
            if tools.setdefault(function.name, entry) != entry:
                raise ValueError(f"two different tools are named `{function.name}`")
    return {"tools": [tools[name] for name in sorted(tools)]}
