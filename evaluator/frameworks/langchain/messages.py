"""LangChain's messages as what a model is shown."""

from collections.abc import Iterable, Mapping
from typing import Any

from langchain.agents.middleware import ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from evaluator.guard.lifecycle import CallLifecycle
from evaluator.messages.authors import MADE_UP
from evaluator.messages.shown import ModelCall, Returned, Shown, Utterance, said_by_user, text_of


def files_in_prompt(state: Mapping[str, Any]) -> list[Shown]:
    """deepagents puts memory and skills into the system prompt, from files that it can edit."""
    skills = (skill.get("description") for skill in state.get("skills_metadata") or ())
    texts = (*(state.get("memory_contents") or {}).values(), *skills)
    return [Utterance("other", text_of(text)) for text in texts]


def read_reply(lifecycle: CallLifecycle, response: ModelResponse[Any]) -> None:
    if hosted := [said for said in map(_hosted_results, response.result) if said.text]:
        lifecycle.read(hosted)
    lifecycle.wrote(shown_in(response.result))


def _hosted_results(message: BaseMessage) -> Utterance:
    results = [block for block in message.content_blocks if block["type"] == "server_tool_result"]
    return Utterance("other", text_of(results))


def is_user(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) and MADE_UP.isdisjoint(message.additional_kwargs)


def shown_in(messages: Iterable[BaseMessage]) -> list[Shown]:
    shown: list[Shown] = []
    for message in messages:
        if isinstance(message, ToolMessage):
            failed = message.status != "success"
            shown.append(Returned(message.tool_call_id, text_of(message.content), failed))
        elif is_user(message):
            shown += said_by_user(message.content)
        elif isinstance(message, AIMessage):
            shown += [Utterance("other", str(message.text)), _hosted_results(message)]
            shown += (
                ModelCall(call["id"] or "", call["name"], call["args"], turn=message.id or "")
                for call in message.tool_calls
            )
        elif not isinstance(message, SystemMessage):
            shown.append(Utterance("other", text_of(message.content)))
    return shown
