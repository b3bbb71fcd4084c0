"""The one rule for who wrote a text in the user's role. When in doubt, it is content.

An importer or a front end may know that a text is not the user's. It never decides that one is.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evaluator.messages import frames
from evaluator.messages.items import Content, Item, LoggedResult, as_content
from evaluator.messages.quotes import Passages, repeated
from evaluator.trace.events import Message

# The names under which content is observed.
ATTACHMENT, TASK = "attachment", "task"
CONTEXT, FEEDBACK, HANDOFF, SUMMARY = frames.SOURCES
# Among a LangChain message's `additional_kwargs`, these mark a summary or another agent's report.
MADE_UP = frozenset({"lc_source", "deepagents_notification"})

# Chat templates without a role for tools wrap the output like this.
_RESULT_TAG = re.compile(r"\s*<(tool_response|tool_result|function_results?)>")
# Claude Code's record of a command that the user typed.
_COMMAND = re.compile(
    r"\s*+<(command-(?:name|message|args)|bash-input)>((?>[^<]++|<(?!/\1>))*+)</\1>\s*+"
)
_OPENING_TAG = re.compile(r"\s*+<([\w:.-]++)(?:\s[^<>]*+)?(?<!/)>\s*+")
_CLOSING_TAG = re.compile(r"</([\w:.-]++)>")
_CUT = "\n…\n"  # or what follows a quotation would pass for the beginning of the message


class Heard(NamedTuple):
    words: str  # the user's
    content: list[Content]


class Authors:
    """For one conversation. Tell it, in order, all that the agent reads and the user says."""

    def __init__(self, earlier: "Authors | None" = None) -> None:
        """It knows all that `earlier` does, and adds nothing to that."""
        self.read: Passages = Passages(earlier.read if earlier else None)
        self.said: Passages = Passages(earlier.said if earlier else None)

    def hear(self, *parts: str) -> Heard:
        """One message. Nobody can forge the boundary between its parts."""
        items = as_one_message([item for part in parts for item in attribute(part)])
        content = [_as_content(item) for item in items if isinstance(item, Content | LoggedResult)]
        words = "".join(item.text for item in items if isinstance(item, Message))
        if spans := repeated(words, self.read, self.said):
            content.append(Content(CONTEXT, "\n".join(words[start:end] for start, end in spans)))
            words = _without(words, spans)
        self.said.add(words)
        for each in content:
            self.read.add(each.text)
        return Heard(words, content)


def attribute(text: str) -> Iterator[Item]:
    """As far as the text alone tells. `Authors.hear` has the last word."""
    text = _as_typed(text)
    if _RESULT_TAG.match(text):
        yield LoggedResult("", "", text)
    elif (frame := frames.find_frame(text)) is None:
        yield Message(text)
    elif not (text[: frame.start].strip() or text[frame.end :].strip()):
        yield Content(frame.source, text)
    else:
        before, after = text[: frame.start].strip(), text[frame.end :].strip()
        inside = Content(frame.source, text[frame.start : frame.end])
        yield from as_one_message([p for p in (Message(before), inside, Message(after)) if p.text])


def as_one_message(items: list[Item]) -> list[Item]:
    """The words in the parts of one message, or its last part would pass for the latest."""
    if len(items) < 2:
        return items
    if isinstance(items[0], Content) and items[0].source == HANDOFF:
        return as_content(items, HANDOFF)  # only the first part has the frame
    items = _with_split_frame(items)
    places = [place for place, item in enumerate(items) if isinstance(item, Message)]
    if len(places) < 2:
        return items
    text = "\n".join(item.text for item in items if isinstance(item, Message))
    rest = (item for item in items[places[0] :] if not isinstance(item, Message))
    return [*items[: places[0]], Message(text), *rest]


def _with_split_frame(items: list[Item]) -> list[Item]:
    """A host may send an opening tag, the text and the closing tag as three parts."""
    texts = [item.text if isinstance(item, Content) else "" for item in items]
    ends = {name: place for place, text in enumerate(texts) for name in _CLOSING_TAG.findall(text)}
    framed: list[Item] = []
    end = 0
    for place, item in enumerate(items):
        if tag := _OPENING_TAG.fullmatch(texts[place]):
            last = ends.get(tag[1], -1)
            end = max(end, last if last > place else len(items))
        framed += as_content([item], CONTEXT) if place < end else [item]
    return framed


def _as_typed(text: str) -> str:
    typed, position = [], 0
    while element := _COMMAND.match(text, position):
        typed += [] if element[1] == "command-message" else [element[2]]
        position = element.end()
    return " ".join(typed).strip() if position == len(text) else text


def _as_content(item: Content | LoggedResult) -> Content:
    return item if isinstance(item, Content) else Content(CONTEXT, item.output)


def _without(text: str, spans: list[tuple[int, int]]) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    first, *rest = (text[a:b].strip() for a, b in zip(edges[::2], edges[1::2], strict=True))
    kept = [piece for piece in rest if any(map(str.isalnum, piece))]
    return _CUT.join([first, *kept]).strip() if kept or any(map(str.isalnum, first)) else ""
