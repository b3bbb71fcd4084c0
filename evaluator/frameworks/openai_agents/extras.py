"""What reaches the provider past the SDK's own tools and input."""

from collections.abc import Mapping
from typing import Any

from agents import Agent

from evaluator.frameworks.adapter import Adapter
from evaluator.frameworks.openai_agents.runner import Run

# Fields with which OpenAI, Azure, Anthropic, xAI and OpenRouter run tools of their own.
_HOSTED = ("web_search_options", "data_sources", "mcp_servers", "search_parameters", "plugins")


def check_request(adapter: Adapter, agent: Agent[Any], run: Run, items: list[Any]) -> None:
    """Also gives the run the provider's ids that are passed in this way."""
    settings = agent.model_settings.resolve(run.config.model_settings)
    args = settings.extra_args or {}
    parts = (args, settings.extra_body, args.get("extra_body"))
    fields = {k: v for part in parts if isinstance(part, Mapping) for k, v in part.items()}
    if agent.prompt or fields.get("prompt"):
        adapter.cannot_guard("prompt", "a stored prompt can hold tools that the provider runs")
    added = (item for item in items if item.get("type") == "additional_tools")
    tools = [tool for holder in (fields, *added) for tool in holder.get("tools") or ()]
    kinds = [kind for kind in map(_kind, tools) if kind != "function"]
    for name in (*kinds, *(field for field in _HOSTED if fields.get(field) is not None)):
        adapter.cannot_guard(
            name, "`extra_body`, `extra_args` or the input gives it to the provider"
        )
    if "input" in fields or "messages" in fields:
        adapter.refuse(
            "`extra_body` or `extra_args` gives the model an input that the guard does not see",
            "change the input with `call_model_input_filter`",
        )
    conversation = fields.get("conversation")
    conversation = conversation.get("id") if isinstance(conversation, Mapping) else conversation
    run.conversation_id = conversation or run.conversation_id
    run.response_id = fields.get("previous_response_id") or run.response_id


def _kind(tool: object) -> str:
    """Gemini's tools have no `type`, and one key."""
    if isinstance(tool, Mapping):
        return str(tool.get("type") or next(iter(tool), ""))
    return str(getattr(tool, "type", tool))
