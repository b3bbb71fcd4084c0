"""Know a chat by its last question and answer, for applications that keep only roles and texts.

Two users can have the same exchange, so it never joins them. It shows that calls were left out.
"""

from collections.abc import Sequence
from itertools import pairwise

from evaluator.guard.handle import ConversationHandle
from evaluator.guard.index import Entry, Index, name_of
from evaluator.guard.settings import Settings
from evaluator.messages.shown import ModelCall, Shown, Utterance
from evaluator.trace.events import Message, Ruling, Start


def note_answer(handle: ConversationHandle, answer: str) -> None:
    """Only a conversation with calls has anything to lose."""
    calls = (e for e in handle.events if isinstance(e, Ruling) and not e.call.is_answer)
    if answer.strip() and not handle.is_child and any(calls):
        said = next(e for e in reversed(handle.events) if isinstance(e, Start | Message))
        question = said.prompt if isinstance(said, Start) else said.text
        Index(handle.settings).add([_name(question, answer)], handle)


def left_out(settings: Settings, history: Sequence[Shown]) -> list[Entry]:
    """If the history shows no call: the conversations that had its last exchange, and calls.

    Raises StoreError.
    """
    if any(isinstance(item, ModelCall) for item in history):
        return []
    said = [item for item in history if isinstance(item, Utterance) and item.text.strip()]
    asked = [place for place, item in enumerate(said) if item.role == "user"]
    # The history may or may not end with the new question.
    exchanges = pairwise([*asked[-2:], len(said)])
    names = [
        _name(said[start].text, said[end - 1].text) for start, end in exchanges if end > start + 1
    ]
    return [entry for name in names for entry in Index(settings).find(name)]


def _name(question: str, answer: str) -> str:
    return name_of("exchange", question.strip(), answer.strip())
