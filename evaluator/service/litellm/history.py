"""What a request shows the model, and the names by which a later request knows its reply."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from evaluator.base.documents import Node
from evaluator.base.errors import Place
from evaluator.guard.chats.index import name_of
from evaluator.messages.authors import SUMMARY
from evaluator.messages.items import Content, Item, LoggedCall, LoggedResult, Notes, Prose
from evaluator.messages.reader import read_messages
from evaluator.messages.shown import ModelCall, Returned, Shown, Utterance
from evaluator.trace.events import Message


class Context(NamedTuple):
    """Digests of what came before a reply, among the requests of one LiteLLM key."""

    key: str
    history: str
    question: str


class Names(NamedTuple):
    exact: str  # with all that came before it
    exchange: str  # with the user's latest message
    alone: str


class History:
    def __init__(self, key: str, messages: Sequence[Any]) -> None:
        """Raises InputError for a message that cannot be read."""
        self.items = items = read(messages, "the request")
        self.context = Context(key, key, "")
        self.replies: list[Names] = []
        since: list[Item] = []  # the last reply
        for is_reply, group in groupby(items, lambda item: isinstance(item, LoggedCall | Prose)):
            run = list(group)
            self.replies += names_of(self.context, run) if is_reply else ()
            since = [] if is_reply else run
            said = [item.text for item in run if isinstance(item, Message)]
            question = name_of("question", said[-1]) if said else self.context.question
            self.context = Context(key, name_of("history", self.context.history, run), question)
        # Frameworks put tools' text in the user's role after a result. But a person may break
        # in there too, so such a message ends an earlier yes, though its words are content.
        follows_result = any(isinstance(item, LoggedResult) for item in since)
        last = [] if follows_result else _last_message(messages, since)
        self.has_message = bool(last) or any(isinstance(item, Message) for item in since)
        self.words = [item for item in last if isinstance(item, Message)]

    @property
    def call_ids(self) -> list[str]:
        return [item.id for item in self.items if isinstance(item, LoggedCall)]

    @property
    def is_cut(self) -> bool:
        """It has a summary, or a result without its call."""
        known = {"", *self.call_ids}
        return any(
            (isinstance(item, Content) and item.source == SUMMARY)
            or (isinstance(item, LoggedResult) and item.id not in known)
            for item in self.items
        )

    def earlier(self) -> list[Shown]:
        """All but the user's new words."""
        new = set(map(id, self.words))
        return [shown(item) for item in self.items if id(item) not in new]


def read(messages: Sequence[Any], place: str) -> list[Item]:
    return read_messages(Node(list(messages), Place(place)).items(), Notes())


def shown(item: Item) -> Shown:
    if isinstance(item, LoggedCall):
        # A call is known by its text, and a client may send the arguments back in another order.
        args = item.args if isinstance(item.args, str) else json.dumps(item.args, sort_keys=True)
        return ModelCall(item.id, item.tool, args)
    if isinstance(item, LoggedResult):
        return Returned(item.id, item.output, item.failed)
    return Utterance("user" if isinstance(item, Message) else "other", item.text)


def answer_in(reply: Sequence[Item]) -> str:
    return "".join(item.text for item in reply if isinstance(item, Prose))


def names_of(context: Context, reply: Sequence[Item]) -> Iterator[Names]:
    """For each call, or else for the answer, whose white space a client may change."""
    calls = [item for item in reply if isinstance(item, LoggedCall)]
    text = "".join(answer_in(reply).split())
    known: list[tuple[object, str]] = [(shown(call), call.id) for call in calls]
    for whole, least in known or [(text, text)]:
        yield Names(
            name_of("litellm reply", context.history, whole),
            name_of("litellm exchange", context.key, context.question, whole),
            name_of("litellm alone", context.key, least),
        )


def _last_message(messages: Sequence[Any], since: list[Item]) -> list[Item]:
    """The items of the last in the user's role, as far as they are among these."""
    last = [each for each in messages if each.get("role") == "user"][-1:]
    count = len(read(last, "the request"))
    return since[max(0, len(since) - count) :]
