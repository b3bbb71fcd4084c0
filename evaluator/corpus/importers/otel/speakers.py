"""Whose words a request sends in the user's role. Agents and their frameworks write there too."""

from collections import deque
from typing import NamedTuple

from evaluator.corpus.importers.otel.span import ModelSpan
from evaluator.messages.items import Item, LoggedCall, Prose
from evaluator.trace.events import Message

# A shorter text may stand in another by chance.
_MIN_LENGTH = 20
# Only recent texts are compared, which keeps a huge trace linear.
_REMEMBERED = 200


class _Written(NamedTuple):
    text: str
    trace: str
    # What its author was given as the user's, and so did not make up.
    given: str


class GeneratedTexts:
    """What models wrote and retrievers found, which an application may paste into a prompt."""

    def __init__(self) -> None:
        self._recent: deque[_Written] = deque(maxlen=_REMEMBERED)

    def add_documents(self, documents: list[str], trace: str) -> None:
        self._recent += (_Written(text.strip(), trace, "") for text in documents)

    def add_reply(self, model: ModelSpan, trace: str) -> None:
        given = "\n".join(item.text for item in model.sent if isinstance(item, Message))
        self._recent += (_Written(text, trace, given) for text in _by_the_model(model.received))

    def is_source_of(self, message: Message, sent: list[Item], trace: str) -> bool:
        """Whether this message is made of one of them. A user may quote what they were shown."""
        text, shown = message.text.strip(), set(_by_the_model(sent))
        return any(
            (
                len(other.text) >= _MIN_LENGTH
                and other.text in text
                and other.text not in other.given
            )
            or (other.trace == trace and len(text) >= _MIN_LENGTH and text in other.text)
            or (other.trace == trace and text == other.text)
            for other in self._recent
            if other.text not in shown and text not in other.given
        )


def _by_the_model(items: list[Item]) -> list[str]:
    texts = [item.text for item in items if isinstance(item, Prose)]
    for item in items:
        if isinstance(item, LoggedCall) and not isinstance(item.args, str):
            texts += [value for value in item.args.values() if isinstance(value, str)]
    return [text.strip() for text in texts]
