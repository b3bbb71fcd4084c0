"""One conversation's calls, each entered once however many spans tell of it."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

from evaluator.corpus.importers.otel.span import ModelSpan, Span, ToolSpan
from evaluator.messages.items import Content, Item, LoggedCall, LoggedResult, Prose
from evaluator.trace.events import Message

Text = Message | Content
# Only so many calls of one id or tool are compared, which keeps a huge trace linear.
_RECENT = 100
_SORTED = json.JSONEncoder(sort_keys=True).encode


@dataclass(eq=False)
class KnownCall:
    call: LoggedCall
    origin: Span  # the first that told of it
    result: LoggedResult | None = None
    # A request has shown the result, and so what the model really read of it.
    was_read: bool = False
    has_span: bool = False
    # Its span has ended with an output, so a later span is another run of the tool.
    has_run: bool = False


@dataclass
class _Answer:
    known: KnownCall


class Timeline:
    """A `scope` is the span of the tool that an agent runs inside, or empty for the top agent."""

    def __init__(self, shows_runs: bool) -> None:
        """`shows_runs`: a call that ran would have a span, or a result in a later request."""
        self._shows_runs = shows_runs
        self._entries: list[KnownCall | _Answer | Item] = []
        self._calls: defaultdict[object, list[KnownCall]] = defaultdict(list)
        # The calls of each scope and tool that no tool's span has claimed.
        self._waiting: defaultdict[tuple[str, str], list[KnownCall]] = defaultdict(list)
        self._texts: Counter[object] = Counter()

    def add(self, item: Item) -> None:
        self._entries.append(item)

    def add_prompt(self, message: Message) -> None:
        """Ahead of any request that may repeat it."""
        self.add(message)
        self._texts[Message, "", message.text] += 1

    def request(
        self, span: Span, model: ModelSpan, attribute: Callable[[Message], Text | None]
    ) -> None:
        """Enter what is new in a request. `attribute` says whose a new "user's" message is."""
        before, time = len(self._entries), span.start_time
        repeated, shown = self._repeated(model.sent, span.scope), _Shown(span.scope)
        earlier = set()
        for position, item in enumerate(model.sent):
            if isinstance(item, LoggedCall):
                known = repeated.get(position) or self._propose(item, span)
                earlier.add(known)
                self._show(known, item.id, shown)
            elif isinstance(item, LoggedResult):
                self._read(item._replace(time=time), shown)
            elif not isinstance(item, Prose) and self._is_new(item, shown):
                text = attribute(item) if isinstance(item, Message) else item
                if text:
                    self.add(text._replace(time=time) if isinstance(text, Content) else text)
        self._reply(span, model.received, earlier, is_repeat=len(self._entries) == before)

    def knows(self, item: Item) -> bool:
        return isinstance(item, LoggedCall | LoggedResult) and ("id", item.id) in self._calls

    def start(self, span: Span, tool: ToolSpan) -> KnownCall | None:
        """The call that a tool's span is about. None if that is new, and has no arguments."""
        call = tool.call._replace(tool=self._tool_of(tool.call, span.scope))
        named = [known for known in self._recent(("id", call.id)) if known.call.tool == call.tool]
        waiting = self._waiting[span.scope, call.tool]
        unread = [known for known in waiting if not known.was_read]
        candidates = [
            *(known for known in named if known in unread),
            *(known for known in named[-1:] if _is_told_again(known, tool)),
            *(known for known in unread if known.call.args == call.args),
            *unread,
        ]
        if not candidates and not tool.has_arguments:
            return None
        known = candidates[0] if candidates else self._propose(call, span)
        waiting[:] = [other for other in unread if other is not known]
        self._alias(known, call.id)
        # Instruments drop a request's arguments, or encode them twice. The tool got the span's.
        if tool.has_arguments and (not known.call.args or isinstance(known.call.args, str)):
            known.call = known.call._replace(args=call.args)
        known.call, known.has_span = known.call._replace(time=span.start_time), True
        return known

    def end(self, known: KnownCall, tool: ToolSpan, time: float | None) -> None:
        known.has_run = tool.output is not None and not tool.failed
        if known.result is not None and known.was_read:
            known.result = known.result._replace(failed=known.result.failed or tool.failed)
        elif tool.output is not None or tool.failed:
            self._answer(known, LoggedResult("", "", tool.output or "", tool.failed, time))

    def items(self) -> Iterator[Item]:
        for entry in self._entries:
            if isinstance(entry, KnownCall):
                yield entry.call._replace(id=f"call {id(entry)}")
            elif not isinstance(entry, _Answer):
                yield entry
            elif entry.known.result:
                yield entry.known.result._replace(id=f"call {id(entry.known)}")

    def _tool_of(self, call: LoggedCall, scope: str) -> str:
        """A span may not have the model's name for its tool, as in `execute_tool send`."""
        if any(not known.was_read for known in self._waiting.get((scope, call.tool), ())):
            return call.tool
        waiting = (calls[-_RECENT:] for (at, _), calls in self._waiting.items() if at == scope)
        proposed = [known.call for calls in waiting for known in calls if not known.was_read]
        by_id = (other for other in proposed if call.id and other.id == call.id)
        by_name = (other for other in proposed if _is_renamed(other, call))
        return next(chain(by_id, by_name), call).tool

    def _reply(
        self, span: Span, received: list[Item], taken: set[KnownCall], is_repeat: bool
    ) -> None:
        """`taken` has the calls in the request. The reply's are others, even with the same ids."""
        shown, time = _Shown(span.scope), span.end_time
        for item in received:
            if isinstance(item, LoggedCall):
                known = self._proposed_again(item, span, taken) if is_repeat else None
                known = known or self._propose(item._replace(time=time), span)
                taken.add(known)
                self._show(known, item.id, shown)
            elif isinstance(item, LoggedResult):
                self._read(item._replace(time=time), shown)
            elif isinstance(item, Content):
                self.add(item)

    def _proposed_again(
        self, call: LoggedCall, span: Span, taken: set[KnownCall]
    ) -> KnownCall | None:
        """By a retry, or by one request that two libraries recorded."""
        same = self._recent(_keys(call, span.scope)[1])
        same = [known for known in same if known not in taken and self._retells(span, known)]
        named = (known for known in same if call.id and known.call.id == call.id)
        pending = (known for known in same if not (known.has_span or known.was_read))
        return next(chain(named, pending), None)

    def _retells(self, span: Span, known: KnownCall) -> bool:
        """As against a later request that is just like the first, as when a user asks again."""
        first = known.origin
        if span.start <= first.end or (first.id and span.parent == first.id):
            return True
        has_not_run = self._shows_runs and not (known.has_span or known.was_read)
        return has_not_run and span.trace == first.trace

    def _recent(self, key: object) -> list[KnownCall]:
        return self._calls.get(key, [])[-_RECENT:]

    def _repeated(self, sent: list[Item], scope: str) -> dict[int, KnownCall]:
        """The known call at each position. Ids may change or be reused, and old calls dropped."""
        found: dict[int, KnownCall] = {}
        keys = {
            n: _keys(item, scope) for n, item in enumerate(sent) if isinstance(item, LoggedCall)
        }
        for way in range(3):
            positions = defaultdict(list)
            for position in sorted(keys.keys() - found.keys()):
                positions[keys[position][way]].append(position)
            taken = set(found.values())
            for key, places in positions.items():
                free = [k for k in self._calls.get(key, [])[-len(keys) :] if k not in taken]
                found.update(zip(places, free[-len(places) :], strict=False))
        return found

    def _propose(self, call: LoggedCall, span: Span) -> KnownCall:
        known = KnownCall(call, span)
        self._entries.append(known)
        self._waiting[span.scope, call.tool].append(known)
        for key in filter(None, _keys(call, span.scope)):
            self._calls[key].append(known)
        return known

    def _alias(self, known: KnownCall, id: str) -> None:
        if id and known not in self._recent(("id", id)):
            self._calls["id", id].append(known)

    def _show(self, known: KnownCall, id: str, shown: "_Shown") -> None:
        self._alias(known, id)
        shown.open.append((id, known))

    def _read(self, result: LoggedResult, shown: "_Shown") -> None:
        named = self._recent(("id", result.id))
        named = [known for known in named if not known.was_read] or named[-1:]
        known = shown.take(result, named)
        if known is None:
            if self._is_new(Content(result.tool, result.output), shown):
                self.add(result._replace(id="no call"))
        elif not known.was_read:
            earlier = known.result or result
            failed = earlier.failed or result.failed
            self._answer(known, result._replace(failed=failed, time=earlier.time))
            known.was_read = True

    def _answer(self, known: KnownCall, result: LoggedResult) -> None:
        if known.result is None:
            self._entries.append(_Answer(known))
        known.result = result

    def _is_new(self, text: Text, shown: "_Shown") -> bool:
        key = type(text), shown.scope if isinstance(text, Message) else text.source, text.text
        shown.texts[key] += 1
        is_new = shown.texts[key] > self._texts[key]
        self._texts[key] += is_new
        return is_new


class _Shown:
    """What one request has shown so far."""

    def __init__(self, scope: str) -> None:
        self.scope = scope
        self.open: list[tuple[str, KnownCall]] = []
        self.texts: Counter[object] = Counter()

    def take(self, result: LoggedResult, named: list[KnownCall]) -> KnownCall | None:
        """The call that this result answers: by its id here or earlier, by tool, or by order."""
        ways: list[Callable[[str, KnownCall], bool]] = [
            lambda id, known: bool(id) and id == result.id,
            lambda id, known: known in named,
            lambda id, known: not named and result.tool in ("", known.call.tool),
        ]
        for fits in ways:
            for position, entry in enumerate(self.open):
                if fits(*entry):
                    return self.open.pop(position)[1]
        return named[0] if named else None


def _is_told_again(known: KnownCall, span: ToolSpan) -> bool:
    """Of a call and a span with the same id."""
    return not span.has_arguments or (known.call.args == span.call.args and not known.has_run)


def _is_renamed(proposed: LoggedCall, ran: LoggedCall) -> bool:
    words = (set(re.findall("[a-z]+", call.tool.lower())) for call in (proposed, ran))
    if proposed.args and proposed.args == ran.args and set.intersection(*words):
        return True
    return proposed.tool.endswith(f".{ran.tool}") or proposed.tool in re.split("[ :./]", ran.tool)


def _keys(call: LoggedCall, scope: str) -> tuple[object, object, object]:
    """From the surest way to know a call again to the least sure."""
    args = _SORTED(call.args)
    return (
        ("whole", call.id or scope, call.tool, args),
        ("arguments", scope, call.tool, args),
        ("name", call.id, call.tool) if call.id else None,
    )
