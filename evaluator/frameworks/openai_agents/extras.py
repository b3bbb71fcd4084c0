"""What reaches the provider past the SDK's own tools and input."""

from collections.abc import Mapping
from typing import Any

from agents import Agent

from evaluator.frameworks.adapter import Adapter
from evaluator.frameworks.openai_agents.runs import Run
from evaluator.messages.hosted import hosted_in


def check_request(adapter: Adapter, agent: Agent[Any], run: Run, items: list[Any]) -> None:
    """Also gives the run the provider's ids that are passed in this way."""
    settings = agent.model_settings.resolve(run.config.model_settings)
    args = settings.extra_args or {}
    parts = (args, settings.extra_body, args.get("extra_body"))
    fields = {k: v for part in parts if isinstance(part, Mapping) for k, v in part.items()}
    if agent.prompt or fields.get("prompt"):
        adapter.cannot_guard("prompt", "a stored prompt can hold tools that the provider runs")
    added = (("tools", i.get("tools")) for i in items if i.get("type") == "additional_tools")
    for name in hosted_in([*fields.items(), *added]):
        why = "`extra_body`, `extra_args` or the input gives it to the provider"
        adapter.cannot_guard(name, why)
    if "input" in fields or "messages" in fields:
        adapter.refuse(
            "`extra_body` or `extra_args` gives the model an input that the guard does not see",
            "change the input with `call_model_input_filter`",
        )
    conversation = fields.get("conversation")
    conversation = conversation.get("id") if isinstance(conversation, Mapping) else conversation
    run.conversation_id = conversation or run.conversation_id
    run.response_id = fields.get("previous_response_id") or run.response_id
