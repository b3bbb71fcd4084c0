"""Tie a history that is kept elsewhere, by the application or the provider, to its conversation."""

from collections.abc import Iterable, Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from evaluator.frameworks.adapter import STATE_KEY, Adapter
from evaluator.frameworks.langchain.messages import shown_in
from evaluator.frameworks.langchain.provider import (
    Settings,
    conversation_ids,
    follows_messages,
    response_ids,
)
from evaluator.frameworks.turns import Turn
from evaluator.guard.handle import ConversationHandle
from evaluator.guard.lifecycle import CallLifecycle
from evaluator.trace.events import is_judged_call, key_of

_IMPORTED = "imported"  # the conversation began with replies that the guard has not seen given
_USE_A_CHECKPOINTER = "give the agent a checkpointer, or run it in `with conversation.active():`"


def mark(handle: ConversationHandle, replies: Iterable[BaseMessage]) -> None:
    """Without a checkpointer, only the messages lead from one run to the next."""
    if not (key := key_of(handle.events)):
        return
    id, position = handle.conversation.id, len(handle.events)
    ours = {"id": id, "key": key, "position": position, "calls": _calls(handle)}
    for reply in replies:
        if isinstance(reply, AIMessage):
            reply.response_metadata = reply.response_metadata | {STATE_KEY: ours}


def marked(
    adapter: Adapter, turn: Turn, messages: Sequence[BaseMessage], name: str | None
) -> ConversationHandle | None:
    """The conversation that these go on from. If none, they must show each call that counts.

    A chat with another `name` is another chat. Raises StoreError.
    """
    for place in reversed(range(len(messages))):
        match messages[place].response_metadata.get(STATE_KEY):
            case {"id": str(id), "key": str(key), "position": int(position), "calls": int(calls)}:
                break
    else:
        return None
    if name in (None, id) and (found := ConversationHandle.find(adapter.guard, id, key)):
        return found if turn.goes_on(found, position, name, shown_in(messages)) else None
    if calls > sum(isinstance(each, ToolMessage) for each in messages[:place]):
        cause = "these messages show only some calls of a conversation that is gone or is another"
        adapter.history_lost(cause, "give the guard a `store`, or the agent a checkpointer")
    return None


def _calls(handle: ConversationHandle) -> int:
    return sum(map(is_judged_call, handle.events))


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
        adapter.history_lost(
            "the provider keeps what came before these messages", _USE_A_CHECKPOINTER
        )
    for id in response_ids(settings):
        if f"response:{id}" not in handle.notes:
            adapter.history_lost(
                f"the provider's response `{id}` is not of this conversation", _USE_A_CHECKPOINTER
            )
    for id in conversation_ids(settings):
        if id != name:
            hint = f"give the agent a checkpointer, and the run the thread_id {id!r}"
            adapter.history_lost(f"the provider keeps the conversation `{id}`", hint)
