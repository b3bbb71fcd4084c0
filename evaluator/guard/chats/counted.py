"""Which of a model's calls the shared trackers have met, in whatever conversation.

A history can be read into many conversations, and each of its calls must count only once.
"""

from evaluator.guard.chats.index import ConversationIndex, name_of
from evaluator.guard.chats.stages import signature
from evaluator.guard.handle import ConversationHandle
from evaluator.messages.shown import ModelCall


def note_counted(
    handle: ConversationHandle, call: ModelCall, number: int | None = None, denial: str = ""
) -> None:
    """`number` tells equal calls of one history apart, and by default is that of the last.

    One that was stopped is known only with its `denial`: other code may have run it after all.
    """
    if shares := _shares(handle, call):
        key = signature(call)
        name = name_of("counted", key, number or handle.notes.get(key, 1), shares, denial)
        ConversationIndex(handle.settings).add([name], handle)


def is_counted(handle: ConversationHandle, call: ModelCall, number: int, result: str) -> bool:
    """Raises StoreError."""
    shares = _shares(handle, call)
    names = (name_of("counted", signature(call), number, shares, text) for text in ("", result))
    return bool(shares) and any(map(ConversationIndex(handle.settings).find, names))


def _shares(handle: ConversationHandle, call: ModelCall) -> list[tuple[str, str]]:
    shares = (d.shares(handle.deployment, call.tool) for d in handle.settings.defenses)
    return sorted({(share.tracker, share.owner) for each in shares for share in each})
