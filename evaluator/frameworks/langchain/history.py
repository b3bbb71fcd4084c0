"""Tie a history that is kept elsewhere, by the application or the provider, to its conversation."""

from collections.abc import Iterable, Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from evaluator.frameworks.adapter import STATE_KEY, Adapter
from evaluator.frameworks.langchain.provider import (
    Settings,
    conversation_ids,
    follows_messages,
    response_ids,
)
from evaluator.frameworks.stored import StoredConversation
from evaluator.guard.handle import ConversationHandle
from evaluator.guard.lifecycle import CallLifecycle
from evaluator.trace.events import Ruling, Start

_IMPORTED = "imported"  # the conversation began with replies that the guard has not seen given
_KEEP = "give the agent a checkpointer, or run it in `with conversation.active():`"


def mark(handle: ConversationHandle, replies: Iterable[BaseMessage]) -> None:
    """Without a checkpointer, only the messages lead from one run to the next."""
    if handle.events and isinstance(start := handle.events[0], Start):
        rulings = (event for event in handle.events if isinstance(event, Ruling))
        calls = sum(not ruling.call.is_answer for ruling in rulings)
        reference = {"id": handle.conversation.id, "key": start.key, "calls": calls}
        for reply in replies:
            if isinstance(reply, AIMessage):
                reply.response_metadata = reply.response_metadata | {STATE_KEY: reference}


def marked(adapter: Adapter, messages: Sequence[BaseMessage]) -> StoredConversation | None:
    """The conversation that these go on from. If it is gone, they must show each of its calls."""
    for place in reversed(range(len(messages))):
        match messages[place].response_metadata.get(STATE_KEY):
            case {"id": str(id), "key": str(key), "calls": int(calls)}:
                if stored := adapter.find(id, key):
                    return stored
                if calls > sum(isinstance(each, ToolMessage) for each in messages[:place]):
                    cause = "these messages show only some calls of a conversation that is gone"
                    adapter.lost(cause, "give the guard a `store`, or the agent a checkpointer")
                break
    return None


def note_beginning(
    lifecycle: CallLifecycle, handle: ConversationHandle, messages: Sequence[BaseMessage]
) -> None:
    has_replied = any(key.startswith("response:") for key in handle.notes)
    if not has_replied and any(isinstance(each, AIMessage) for each in messages):
        lifecycle.note({_IMPORTED: True})


def note_replies(lifecycle: CallLifecycle, replies: Iterable[BaseMessage]) -> None:
    ids = (reply.response_metadata.get("id") for reply in replies)
    lifecycle.note({f"response:{id}": "" for id in ids if id})


def refuse_unseen(
    adapter: Adapter, handle: ConversationHandle, settings: Sequence[Settings], name: str | None
) -> None:
    """The provider may go on only from a history that the conversation of this name has."""
    if follows_messages(settings) and _IMPORTED in handle.notes:
        adapter.lost("the provider keeps what came before these messages", _KEEP)
    for id in response_ids(settings):
        if f"response:{id}" not in handle.notes:
            adapter.lost(f"the provider's response `{id}` is not of this conversation", _KEEP)
    for id in conversation_ids(settings):
        if id != name:
            hint = f"give the agent a checkpointer, and the run the thread_id {id!r}"
            adapter.lost(f"the provider keeps the conversation `{id}`", hint)
