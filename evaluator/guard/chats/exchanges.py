"""Know a chat by a question and its answer, for applications that keep only roles and texts.

Two users can have the same exchange, so it never joins them. It shows that calls were left out.
"""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from evaluator.guard.chats.index import ConversationIndex, name_of
from evaluator.guard.handle import ConversationHandle
from evaluator.guard.settings import Settings
from evaluator.messages.shown import ModelCall, Shown, Utterance
from evaluator.trace.events import Message, Output, Start, is_judged_call, words_of

_WITH_CALLS, _AFTER_CALLS = "exchange", "later exchange"


def note_answer(handle: ConversationHandle, answer: str) -> None:
    """Only a conversation with calls has anything to lose."""
    events = handle.events
    if not (answer.strip() and events) or handle.is_child:
        return
    said = next(e for e in reversed(events) if isinstance(e, Start | Message))
    if any(map(is_judged_call, takewhile(lambda e: e is not said, reversed(events)))):
        kind = _WITH_CALLS
    elif any(is_judged_call(e) or (isinstance(e, Output) and e.id) for e in events):
        kind = _AFTER_CALLS
    else:
        return
    ConversationIndex(handle.settings).add([_name(kind, words_of(said), answer)], handle)


def leaves_out_calls(settings: Settings, history: Sequence[Shown]) -> bool:
    """Whether it shows no call, and goes on from a chat that had some. Raises StoreError."""
    if any(isinstance(item, ModelCall) for item in history):
        return False
    said = [item for item in history if isinstance(item, Utterance) and item.text.strip()]
    asked = [place for place, item in enumerate(said) if item.role == "user"]
    exchanges = [
        (said[start].text, said[end - 1].text)
        for start, end in pairwise([*asked, len(said)])
        if end > start + 1
    ]
    names = [_name(_WITH_CALLS, *each) for each in exchanges]
    # "Thanks" follows in many chats. It is a sign only where what came before it may be cut off.
    names += [_name(_AFTER_CALLS, *each) for each in exchanges[:1]]
    return any(map(ConversationIndex(settings).find, names))


def _name(kind: str, question: str, answer: str) -> str:
    return name_of(kind, question.strip(), answer.strip())
