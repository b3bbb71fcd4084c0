"""LangChain's messages as what a model is shown."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from langchain.agents.middleware import ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from evaluator.guard.chats.lifecycle import CallLifecycle
from evaluator.messages.authors import MADE_UP, Authors
from evaluator.messages.shown import (
    ModelCall,
    Returned,
    Shown,
    Utterance,
    said_by_user,
    text_of,
    typed_texts,
)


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


def new_message(messages: Sequence[BaseMessage]) -> list[str] | None:
    """What a person may have typed in the last. None unless that is in the user's role."""
    if not (messages and isinstance(last := messages[-1], HumanMessage)):
        return None
    return typed_texts(last.content) if id(last) in _by_user(messages) else []


def _by_user(messages: Sequence[BaseMessage]) -> set[int]:
    """The objects' ids. As in a log, a name marks an agent's message, unless the first has one."""
    human = (each for each in messages if isinstance(each, HumanMessage))
    unmarked = [each for each in human if MADE_UP.isdisjoint(each.additional_kwargs)]
    with_words = (each for each in unmarked if Authors().hear(*typed_texts(each.content)).words)
    has_names = any(each.name for each in unmarked)
    is_user_named = has_names and any(first.name for first in islice(with_words, 1))
    return {id(each) for each in unmarked if is_user_named or not each.name}


def shown_in(messages: Sequence[BaseMessage]) -> list[Shown]:
    shown: list[Shown] = []
    by_user = _by_user(messages)
    for message in messages:
        if isinstance(message, ToolMessage):
            failed = message.status != "success"
            shown.append(Returned(message.tool_call_id, text_of(message.content), failed))
        elif id(message) in by_user:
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
