"""`context.message`: the user's latest message, and what has been done on it."""

from collections.abc import Iterator

from evaluator.facts.notes import shown
from evaluator.facts.registry import fact
from evaluator.facts.types import LONG, STRING, STRINGS
from evaluator.tools.patterns import matching
from evaluator.trace.events import Cancellation, Event, Message, Output, Proposal, Ruling
from evaluator.trace.trace import Fold, Trace

_CALLS_NAMED = 8


class LatestMessage(Fold):
    def __init__(self, trace: Trace) -> None:
        self.text = self.lowered = ""
        self.matches: frozenset[str] | None = None  # until a rule asks
        # By position: the calls allowed since, and those of them that are running or have failed.
        self.calls: dict[int, Proposal] = {}
        self.doubted: set[int] = set()
        self._rulings = trace.rulings

    def add(self, event: Event) -> None:
        if type(event) is Message:
            self.text, self.lowered, self.matches = event.text, event.text.lower(), None
            if event.text.strip():  # an empty message ends a yes, and pays for no further call
                self.calls, self.doubted = {}, set()
        elif type(event) is Ruling:
            self.calls[self.seen] = event.call
            self.doubted.add(self.seen)
        elif (began := self._rulings.get(self.seen)) in self.doubted:
            if type(event) is Cancellation:
                del self.calls[began]
            if not (type(event) is Output and event.failed):
                self.doubted.remove(began)


def _on_text(call: Proposal, trace: Trace) -> Iterator[str]:
    said = trace.fold(LatestMessage).text
    yield f"the user's latest message is {shown(said)}" if said else "the user has said nothing"


@fact("message.text", STRING, is_lower_cased=True, explain=_on_text)
def text(call: Proposal, trace: Trace) -> str:
    """The user's [latest message](#the-latest-message) alone"""
    return trace.fold(LatestMessage).lowered


@fact("message.matches", STRINGS, explain=_on_text)
def matches(call: Proposal, trace: Trace) -> frozenset[str]:
    """The names of the patterns that are found in it, as it was written"""
    latest = trace.fold(LatestMessage)
    if latest.matches is None:
        latest.matches = matching(trace.tables.patterns, [latest.text])
    return latest.matches


def _on_calls(call: Proposal, trace: Trace) -> Iterator[str]:
    latest = trace.fold(LatestMessage)
    names = [
        each.tool + (" (which may have run)" if position in latest.doubted else "")
        for position, each in list(latest.calls.items())[-_CALLS_NAMED:]
    ]
    earlier = ["…"] * (len(latest.calls) > len(names))
    yield f"since {shown(latest.text)}: {', '.join(earlier + names) or 'no call'}"


@fact("message.calls", LONG, explain=_on_calls)
def calls(call: Proposal, trace: Trace) -> int:
    """The number of calls allowed since that message"""
    latest = trace.fold(LatestMessage)
    doubted = len(latest.doubted)
    sure = len(latest.calls) - doubted
    if call.ending:  # it is no earlier call to itself
        doubted -= any(latest.calls[each].args is call.args for each in latest.doubted)
    if doubted and call.is_uneven("message"):
        return sure + call.assumes("message between", doubted + 1)
    return sure + (doubted and doubted * call.assumes("message"))
