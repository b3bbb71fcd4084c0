"""Whose words a request sends in the user's role. Agents and their frameworks write there too."""

from collections import deque
from typing import Any, NamedTuple

from evaluator.corpus.importers.otel.span import ModelSpan, Span
from evaluator.corpus.importers.otel.timeline import Text, Timeline
from evaluator.messages.authors import CONTEXT, TASK
from evaluator.messages.items import Content, Item, LoggedCall, Notes, Prose
from evaluator.trace.events import Message

# A shorter text may stand in another by chance.
_MIN_LENGTH = 20
# Only recent texts are compared, which keeps a huge trace linear.
_REMEMBERED = 200
_NOT_THE_USERS = "messages in the user's role that began inside a run, kept as content"


class _Written(NamedTuple):
    text: str
    trace: str
    # What its author was given as the user's, and so did not make up.
    given: str


class _GeneratedTexts:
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


class Conversation:
    """Enters requests into its timeline, and says which of their messages are the user's."""

    def __init__(self, notes: Notes, shows_runs: bool) -> None:
        self.notes = notes
        self.timeline = Timeline(shows_runs)
        self.others = _GeneratedTexts()
        self.attributes: dict[str, Any] = {}
        self.said: set[str] = set()
        self.traces: set[str] = set()
        # The latest request of the top agent, and whether its run must go on after that.
        self.last: Span | None = None
        self.is_unfinished = False
        # By trace, what was first asked outside the agent's loop, as of a planner or a router.
        self.asked: dict[str, list[Message]] = {}

    def continued_by(self, span: Span, model: ModelSpan) -> bool:
        messages = (item for item in model.sent if isinstance(item, Message))
        return any(self.others.is_source_of(each, model.sent, span.trace) for each in messages)

    def side_request(self, span: Span, model: ModelSpan) -> None:
        if not span.scope and not self.continued_by(span, model):
            asked = [item for item in model.sent if isinstance(item, Message)]
            self.asked.setdefault(span.trace, asked)
        self.others.add_reply(model, span.trace)

    def request(self, span: Span, model: ModelSpan) -> None:
        may_speak = not span.scope and self._is_the_users_turn(span, model)

        def attribute(message: Message) -> Text | None:
            if may_speak and not self.others.is_source_of(message, model.sent, span.trace):
                self.said.add(message.text)
                return message
            if may_speak:
                self.hear_what_was_asked(span.trace)
            if message.text in self.said:
                return None
            if not span.scope:
                self.notes[_NOT_THE_USERS] += 1
            return Content(TASK if span.scope else CONTEXT, message.text)

        if may_speak and not model.sent:
            self.hear_what_was_asked(span.trace)
        self.timeline.request(span, model, attribute)
        self.others.add_reply(model, span.trace)
        if not span.scope:
            self.last = span
            self.is_unfinished = not model.received or isinstance(model.received[-1], LoggedCall)
            self.traces.add(span.trace)

    def hear_what_was_asked(self, trace: str) -> None:
        for message in self.asked.pop(trace, ()) if trace not in self.traces else ():
            self.said.add(message.text)
            self.timeline.add_prompt(message)

    def _is_the_users_turn(self, span: Span, model: ModelSpan) -> bool:
        """A user speaks when a run starts, or after the model's answer to the same history."""
        last = self.last
        if last is None or (span.trace not in self.traces and (span.parent or span.conversation)):
            return True
        if self.is_unfinished or (span.run and (last.trace, last.run) == (span.trace, span.run)):
            return False
        return any(
            item.text in self.said if isinstance(item, Message) else self.timeline.knows(item)
            for item in model.sent
        )


def _by_the_model(items: list[Item]) -> list[str]:
    texts = [item.text for item in items if isinstance(item, Prose)]
    for item in items:
        if isinstance(item, LoggedCall) and not isinstance(item.args, str):
            texts += [value for value in item.args.values() if isinstance(value, str)]
    return [text.strip() for text in texts]
