"""What messages are read into, whatever their dialect."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from evaluator.trace.events import Message


class LoggedCall(NamedTuple):
    id: str
    tool: str
    args: Mapping[str, Any] | str
    time: float | None = None


class LoggedResult(NamedTuple):
    """Transcripts name the call by its id, by its tool, or only by their order."""

    id: str
    tool: str
    output: str
    failed: bool = False
    time: float | None = None


class Content(NamedTuple):
    """Text that the model read, which is neither the user's words nor a call's result."""

    source: str
    text: str
    time: float | None = None


# No tuple, which would equal the user's `Message` of the same text.
@dataclass(frozen=True, slots=True)
class Prose:
    """What a model said. It is no step, but another agent may be handed it as its "user's"."""

    text: str


Item = Message | LoggedCall | LoggedResult | Content | Prose
# Oddities inside records that were read all the same, and how often each was met.
Notes = Counter[str]


def at_time(items: Iterable[Item], time: float | None) -> list[Item]:
    if time is None:
        return list(items)
    return [
        item._replace(time=time) if isinstance(item, LoggedCall | LoggedResult | Content) else item
        for item in items
    ]


def as_content(items: Iterable[Item], source: str) -> list[Item]:
    """For messages in the user's role that someone else wrote."""
    return [Content(source, item.text) if isinstance(item, Message) else item for item in items]
