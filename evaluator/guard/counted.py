"""Which of a model's calls the shared trackers have met, in whatever conversation.

A history can be read into many conversations, and each of its calls must count only once.
"""

from evaluator.guard.handle import ConversationHandle
from evaluator.guard.index import Index, name_of
from evaluator.guard.stages import signature
from evaluator.messages.shown import ModelCall


def note_counted(handle: ConversationHandle, call: ModelCall, number: int) -> None:
    """`number` tells equal calls of one history apart."""
    Index(handle.settings).add(_names(handle, call, number), handle)


def is_counted(handle: ConversationHandle, call: ModelCall, number: int) -> bool:
    """Raises StoreError."""
    return any(map(Index(handle.settings).find, _names(handle, call, number)))


def _names(handle: ConversationHandle, call: ModelCall, number: int) -> list[str]:
    shares = (d.shares(handle.deployment, call.tool) for d in handle.settings.defenses)
    owners = sorted({share.owner for each in shares for share in each})
    return [name_of("counted", signature(call), number, owners)] if owners else []
