"""The definitions of tools that a transcript holds. `init` reads their many shapes."""

from evaluator.base.documents import Node
from evaluator.corpus.importers.outcomes import ImportJob


def listed_tools(request: Node) -> list[Node]:
    """The entries of a request's list of tools, wherever its provider keeps that."""
    for key in ("config", "toolConfig"):
        inner = request.value.get(key)
        if isinstance(inner, dict) and inner.get("tools"):
            request = request.child(key)
    return entries(request.child("tools" if request.value.get("tools") else "functions"))


def entries(tools: Node) -> list[Node]:
    """Calls can be judged without definitions, so what is no list of them spoils nothing."""
    listed = tools.items() if isinstance(tools.value, list) else []
    return [
        tool for tool in listed if isinstance(tool.value, dict) and "cachePoint" not in tool.value
    ]


def define_tools(tools: list[Node], job: ImportJob) -> None:
    if job.define and tools:
        # Google's SDK writes a null for each kind of tool that an entry is not.
        filled = ({k: v for k, v in tool.value.items() if v is not None} for tool in tools)
        job.define([tool._replace(value=value) for tool, value in zip(tools, filled, strict=True)])
