"""Conversations from spans, which repeat each other's messages and stand inside one another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evaluator.base.errors import InputError
from evaluator.base.text import shorten
from evaluator.corpus.importers.conversation import scenario_of
from evaluator.corpus.importers.otel.activity import (
    CAPTURE_HINT,
    ModelSpan,
    RetrieverSpan,
    ToolSpan,
)
from evaluator.corpus.importers.otel.spans import OtelSpan
from evaluator.corpus.importers.otel.speakers import GeneratedTexts
from evaluator.corpus.importers.otel.timeline import KnownCall, Text, Timeline
from evaluator.corpus.importers.outcomes import ImportJob, LeftOut, Outcome
from evaluator.messages.authors import CONTEXT, TASK
from evaluator.messages.items import Content, LoggedCall, LoggedResult
from evaluator.messages.values import seconds
from evaluator.trace.events import Message

NO_CONTENT = "trace without recorded messages"
_NOT_THE_USERS = "messages in the user's role that began inside a run, kept as content"


class _Position(NamedTuple):
    """What a span takes from those that it stands inside."""

    conversation: str = ""
    # The nearest tool's span, and its call.
    scope: str = ""
    call: LoggedCall | None = None
    # The nearest agent's span.
    run: str = ""


class _Turn(NamedTuple):
    """The latest request of the top agent."""

    trace: str
    run: str
    has_calls: bool


@dataclass
class _Conversation:
    job: ImportJob
    timeline: Timeline = field(default_factory=Timeline)
    others: GeneratedTexts = field(default_factory=GeneratedTexts)
    attributes: dict[str, Any] = field(default_factory=dict)
    said: set[str] = field(default_factory=set)
    traces: set[str] = field(default_factory=set)
    last: _Turn | None = None
    # By trace, what was first asked outside the agent's loop, as of a planner or a router.
    asked: dict[str, list[Message]] = field(default_factory=dict)

    def continued_by(self, span: OtelSpan, model: ModelSpan) -> bool:
        return any(
            self.others.is_source_of(item, model.sent, span.trace)
            for item in model.sent
            if isinstance(item, Message)
        )

    def side_request(self, span: OtelSpan, model: ModelSpan, at: _Position) -> None:
        if not at.scope and not self.continued_by(span, model):
            asked = [item for item in model.sent if isinstance(item, Message)]
            self.asked.setdefault(span.trace, asked)
        self.others.add_reply(model, span.trace)

    def request(self, span: OtelSpan, model: ModelSpan, at: _Position) -> None:
        may_speak = not at.scope and self._is_the_users_turn(span, model, at)

        def attribute(message: Message) -> Text | None:
            if may_speak and not self.others.is_source_of(message, model.sent, span.trace):
                self.said.add(message.text)
                return message
            if may_speak:
                self.hear_what_was_asked(span.trace)
            if message.text in self.said:
                return None
            if not at.scope:
                self.job.notes[_NOT_THE_USERS] += 1
            return Content(TASK if at.scope else CONTEXT, message.text)

        if may_speak and not model.sent:
            self.hear_what_was_asked(span.trace)
        times = (_seconds(span.start), _seconds(span.end))
        self.timeline.request(model.sent, model.received, at.scope, times, attribute)
        self.others.add_reply(model, span.trace)
        if not at.scope:
            has_calls = any(isinstance(item, LoggedCall) for item in model.received[-1:])
            self.last = _Turn(span.trace, at.run, has_calls or not model.received)
            self.traces.add(span.trace)

    def hear_what_was_asked(self, trace: str) -> None:
        for message in self.asked.pop(trace, ()) if trace not in self.traces else ():
            self.said.add(message.text)
            self.timeline.add_prompt(message)

    def _is_the_users_turn(self, span: OtelSpan, model: ModelSpan, at: _Position) -> bool:
        """A user speaks when a run starts, or after the model's answer to the same history."""
        if self.last is None:
            return True
        if span.trace not in self.traces and (span.parent or at.conversation):
            return True
        if self.last.has_calls or (at.run and self.last[:2] == (span.trace, at.run)):
            return False
        return any(
            item.text in self.said if isinstance(item, Message) else self.timeline.knows(item)
            for item in model.sent
        )


def join_spans(spans: list[OtelSpan], job: ImportJob) -> Iterator[Outcome]:
    spans = _typed_by_name(_without_duplicates(spans))
    for span in spans:
        if isinstance(span.content, InputError):
            raise span.content
    active = [span for span in spans if span.content is not None]
    if len(active) > 1 and (untimed := next((s for s in active if not s.start), None)):
        message = "a span has no start time, so its place in the conversation is unknown"
        raise InputError(f"trace {untimed.trace[:40]}: {message}", untimed.place)
    reader = _SpanReader(sorted(spans, key=lambda span: (span.start, -span.end)), job)
    conversations = reader.conversations()
    _account_for_untyped(spans, conversations.values(), job)
    if not conversations and any(span.is_about_agents for span in spans):
        yield LeftOut(NO_CONTENT)
    for name, conversation in conversations.items():
        items = conversation.timeline.items()
        yield scenario_of(name or active[0].trace, items, job, conversation.attributes)
    yield from [LeftOut("side request to a model, with no call")] * reader.side_requests


def _without_duplicates(spans: list[OtelSpan]) -> list[OtelSpan]:
    """Pages and exports overlap, and a span may be sent both before and after it ends."""
    by_end = sorted(enumerate(spans), key=lambda pair: (pair[1].content is not None, pair[1].end))
    latest = {(span.trace, span.id or number, span.start): number for number, span in by_end}
    return [spans[number] for number in sorted(latest.values())]


def _typed_by_name(spans: list[OtelSpan]) -> list[OtelSpan]:
    """A function without a type is a tool if a model called one of its name."""
    called = _called(spans) - {
        s.content.call.tool for s in spans if isinstance(s.content, ToolSpan)
    }
    return [
        span._replace(content=span.untyped, untyped=None)
        if span.untyped and span.untyped.call.tool in called
        else span
        for span in spans
    ]


def _called(spans: list[OtelSpan]) -> set[str]:
    models = (span.content for span in spans if isinstance(span.content, ModelSpan))
    return {
        i.tool
        for m in models
        for i in (*m.sent, *m.received, *m.state)
        if isinstance(i, LoggedCall)
    }


def _account_for_untyped(
    spans: list[OtelSpan], conversations: Iterable[_Conversation], job: ImportJob
) -> None:
    """A function that has no type and no span inside it may be the only record of a call."""
    parents = {(span.trace, span.parent) for span in spans}
    items = (item for conversation in conversations for item in conversation.timeline.items())
    tools = {item.tool for item in items if isinstance(item, LoggedCall)}
    for span in spans:
        if not span.untyped or span.untyped.call.tool in tools or (span.trace, span.id) in parents:
            continue
        if not tools:
            name = shorten(span.untyped.call.tool, 40)
            message = f"no call was read, but `{name}` is a span without a type, and may be one"
            hint = "give each tool's span the type `tool`; --skip-bad leaves the trace out"
            raise InputError(f"trace {span.trace[:40]}: {message}", span.place, hint)
        job.notes["spans without a type, which may be calls that are not read"] += 1


class _SpanReader:
    """Goes through a group's spans in the order of time."""

    def __init__(self, spans: list[OtelSpan], job: ImportJob) -> None:
        self.spans, self.job = spans, job
        self.side_requests = 0
        self._positions = _positions(spans)
        self._named: dict[str, _Conversation] = {}
        self._latest: dict[str, _Conversation] = {}
        models = [span.content for span in spans if isinstance(span.content, ModelSpan)]
        self._has_requests = any(not model.sums_up for model in models)
        tools = (span.content for span in spans if isinstance(span.content, ToolSpan))
        self._has_tools = any(tool.has_arguments for tool in tools)
        self._shown = _called(spans)
        self._any_acts = any(map(_acts, models))

    def conversations(self) -> dict[str, _Conversation]:
        running: dict[int, tuple[_Conversation, KnownCall]] = {}
        starts = [(span.start, 1, number) for number, span in enumerate(self.spans)]
        # What ends at some instant does so before the next starts, but after its own start.
        ends = [(span.end, 2 * (span.end == span.start), n) for n, span in enumerate(self.spans)]
        for _, phase, number in sorted(starts + ends):
            span, at = self.spans[number], self._positions[number]
            if phase == 1 and span.content is not None:
                conversation = self._conversation(span, at)
                if known := self._start(conversation, span, at):
                    running[number] = conversation, known
            elif phase != 1 and number in running and isinstance(span.content, ToolSpan):
                conversation, known = running.pop(number)
                conversation.timeline.end(known, span.content, _seconds(span.end))
        for span, at in zip(self.spans, self._positions, strict=True):
            if found := self._named.get(at.conversation):
                found.attributes = span.principal | found.attributes
        distinct = {id(found): (name, found) for name, found in reversed(self._named.items())}
        kept = [entry for entry in distinct.values() if next(entry[1].timeline.items(), None)]
        return dict(reversed(kept))

    def _conversation(self, span: OtelSpan, at: _Position) -> _Conversation:
        if at.conversation not in self._named:
            # Some frameworks give each run an id, also one that is handed another's answer.
            earlier, model = self._latest.get(span.trace), span.content
            goes_on = earlier and isinstance(model, ModelSpan) and earlier.continued_by(span, model)
            self._named[at.conversation] = (goes_on and earlier) or _Conversation(self.job)
        self._latest[span.trace] = self._named[at.conversation]
        return self._named[at.conversation]

    def _start(
        self, conversation: _Conversation, span: OtelSpan, at: _Position
    ) -> KnownCall | None:
        content = span.content
        if isinstance(content, ModelSpan):
            if content.sums_up and self._has_requests:
                conversation.side_request(span, content._replace(received=[]), at)
            elif content.state and not self._has_tools:
                conversation.request(span, content._replace(sent=list(content.state)), at)
            elif _acts(content) or not (self._any_acts or (conversation.last and at.scope)):
                conversation.request(span, content, at)
            else:
                conversation.side_request(span, content, at)
                self.side_requests += 1
        elif isinstance(content, RetrieverSpan) and not at.scope:
            conversation.others.add_documents(content.documents, span.trace)
            for text in content.documents:
                conversation.timeline.add(Content("retrieval", text, _seconds(span.end)))
        elif isinstance(content, ToolSpan) and not _repeats(content.call, at.call):
            if not at.scope:
                conversation.hear_what_was_asked(span.trace)
            known = conversation.timeline.start(content, at.scope, _seconds(span.start))
            if known is None and content.call.tool not in self._shown:
                message = f"the arguments of a call of `{content.call.tool}` were not recorded"
                raise InputError(f"trace {span.trace[:40]}: {message}", span.place, CAPTURE_HINT)
            return known
        return None


def _repeats(call: LoggedCall, outer: LoggedCall | None) -> bool:
    """Two libraries may each give one call a span, one inside the other."""
    if outer is None or outer.tool != call.tool:
        return False
    if isinstance(call.args, str) or isinstance(outer.args, str):
        return True
    return call.args == outer.args or _values(call.args) == _values(outer.args)


def _values(args: Mapping[str, Any]) -> list[Any]:
    """A decorator records arguments by their place, without their names."""
    match args:
        case {"args": list(placed), "kwargs": dict(named)}:
            return [*placed, *named.values()]
    return list(args.values())


def _acts(model: ModelSpan) -> bool:
    """As against a request on the side, for a title, a summary or a guardrail."""
    items = model.sent + model.received
    return model.offers_tools or any(isinstance(i, LoggedCall | LoggedResult) for i in items)


def _positions(spans: list[OtelSpan]) -> list[_Position]:
    by_id = {(span.trace, span.id): span for span in spans if span.id}
    first_named: dict[str, str] = {}
    children = defaultdict(list)
    for number, span in enumerate(spans):
        if span.conversation:
            first_named.setdefault(span.trace, span.conversation)
        children[(span.trace, span.parent) if (span.trace, span.parent) in by_id else None].append(
            number
        )
    # A trace without an id that is in this group continues the conversation of another.
    default = next(iter(first_named.values()), "")
    positions = [_Position(first_named.get(span.trace, default)) for span in spans]
    waiting = [(number, positions[number]) for number in children.pop(None, ())]
    while waiting:
        number, at = waiting.pop()
        span = spans[number]
        if span.conversation and not at.scope:
            at = at._replace(conversation=span.conversation)
        if span.is_agent:
            at = at._replace(run=span.id)
        positions[number] = at
        if isinstance(span.content, ToolSpan):
            at = at._replace(scope=span.id, call=span.content.call)
        waiting += [(child, at) for child in children.pop((span.trace, span.id), ())]
    return positions


def _seconds(nanoseconds: int) -> float | None:
    return seconds(nanoseconds // 1000 / 1e6) if nanoseconds < 1 << 64 else None
