"""Conversations from spans, which repeat each other's messages and stand inside one another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from evaluator.base.errors import InputError
from evaluator.base.text import shorten
from evaluator.corpus.importers.conversation import scenario_of
from evaluator.corpus.importers.job import ImportJob, LeftOut, Outcome
from evaluator.corpus.importers.otel.span import (
    CAPTURE_HINT,
    ModelSpan,
    RetrieverSpan,
    Span,
    ToolSpan,
)
from evaluator.corpus.importers.otel.speakers import Conversation
from evaluator.corpus.importers.otel.timeline import KnownCall
from evaluator.messages.items import Content, Item, LoggedCall, LoggedResult, Notes

NO_CONTENT = "trace without recorded messages"


def join_spans(spans: list[Span], job: ImportJob) -> Iterator[Outcome]:
    spans = _without_duplicates(spans)
    reader = _SpanReader(spans, job.notes)
    active = [span for span in spans if span.content is not None]
    for span in active:
        if isinstance(span.content, InputError):
            raise span.content
    if len(active) > 1 and (untimed := next((s for s in active if not s.start), None)):
        raise untimed.error("a span has no start time, so its place in the conversation is unknown")
    conversations = reader.conversations()
    items = {name: list(each.timeline.items()) for name, each in conversations.items()}
    _account_for_untyped(spans, _tools_in(chain(*items.values())), job.notes)
    if not any(items.values()) and any(span.is_about_agents for span in spans):
        yield LeftOut(NO_CONTENT)
    for name in filter(items.get, items):
        yield scenario_of(name or active[0].trace, items[name], job, conversations[name].attributes)
    yield from [LeftOut("side request to a model, with no call")] * reader.side_requests


def _without_duplicates(spans: list[Span]) -> list[Span]:
    """Pages and exports overlap, and a span may be sent both before and after it ends."""
    by_end = sorted(spans, key=lambda span: (span.content is not None, span.end))
    latest = set({(span.trace, span.id or span, span.start): span for span in by_end}.values())
    return [span for span in spans if span in latest]


def _tools_in(items: Iterable[Item]) -> set[str]:
    return {item.tool for item in items if isinstance(item, LoggedCall)}


def _account_for_untyped(spans: list[Span], tools: set[str], notes: Notes) -> None:
    """A function that has no type and no span inside it may be the only record of a call."""
    parents = {(span.trace, span.parent) for span in spans}
    for span in spans:
        if not span.untyped or span.untyped.call.tool in tools or (span.trace, span.id) in parents:
            continue
        if not tools:
            name = shorten(span.untyped.call.tool, 40)
            message = f"no call was read, but `{name}` is a span without a type, and may be one"
            hint = "give each tool's span the type `tool`; --skip-bad leaves the trace out"
            raise span.error(message, hint)
        notes["spans without a type, which may be calls that are not read"] += 1


class _SpanReader:
    """Goes through a group's spans in the order of time."""

    def __init__(self, spans: list[Span], notes: Notes) -> None:
        self.spans, self.notes = sorted(spans, key=lambda span: (span.start, -span.end)), notes
        self.side_requests = 0
        self._named: dict[str, Conversation] = {}
        self._latest: dict[str, Conversation] = {}
        models = [span.content for span in spans if isinstance(span.content, ModelSpan)]
        self._has_requests = any(not model.sums_up for model in models)
        self._any_acts = any(map(_acts, models))
        self._called = _tools_in(i for m in models for i in (*m.sent, *m.received, *m.state))
        _type_by_name(spans, self._called)
        tools = (span.content for span in spans if isinstance(span.content, ToolSpan))
        self._has_tools = any(tool.has_arguments for tool in tools)
        results = (isinstance(item, LoggedResult) for model in models for item in model.sent)
        self._shows_runs = self._has_tools or any(results)
        _inherit(self.spans)

    def conversations(self) -> dict[str, Conversation]:
        """Each under the first of its ids."""
        running: dict[Span, KnownCall | None] = {}
        starts = [(span.start, 1, span) for span in self.spans if span.content is not None]
        # What ends at some instant does so before the next starts, but after its own start.
        ends = [(span.end, 2 * (span.end == span.start), span) for _, _, span in starts]
        for _, phase, span in sorted(starts + ends, key=lambda moment: moment[:2]):
            if phase == 1:
                running[span] = self._start(self._conversation(span), span)
            elif (known := running.pop(span)) and isinstance(span.content, ToolSpan):
                self._named[span.conversation].timeline.end(known, span.content, span.end_time)
        for span in self.spans:
            if found := self._named.get(span.conversation):
                found.attributes = span.principal | found.attributes
        names = {found: name for name, found in reversed(self._named.items())}
        return {name: found for found, name in reversed(names.items())}

    def _conversation(self, span: Span) -> Conversation:
        if span.conversation not in self._named:
            # Some frameworks give each run an id, also one that is handed another's answer.
            earlier, model = self._latest.get(span.trace), span.content
            if earlier and isinstance(model, ModelSpan) and earlier.continued_by(span, model):
                self._named[span.conversation] = earlier
            else:
                self._named[span.conversation] = Conversation(self.notes, self._shows_runs)
        self._latest[span.trace] = self._named[span.conversation]
        return self._named[span.conversation]

    def _start(self, conversation: Conversation, span: Span) -> KnownCall | None:
        content = span.content
        if isinstance(content, ModelSpan):
            if content.sums_up and self._has_requests:
                conversation.side_request(span, content._replace(received=[]))
            elif content.state and not self._has_tools:
                conversation.request(span, content._replace(sent=list(content.state)))
            elif _acts(content) or not (self._any_acts or (conversation.last and span.scope)):
                conversation.request(span, content)
            else:
                conversation.side_request(span, content)
                self.side_requests += 1
        elif isinstance(content, RetrieverSpan) and not span.scope:
            conversation.others.add_documents(content.documents, span.trace)
            for text in content.documents:
                conversation.timeline.add(Content("retrieval", text, span.end_time))
        elif isinstance(content, ToolSpan) and not _repeats(content.call, span.outer_call):
            if not span.scope:
                conversation.hear_what_was_asked(span.trace)
            known, tool = conversation.timeline.start(span, content), content.call.tool
            if known is None and tool not in self._called:
                message = f"the arguments of a call of `{tool}` were not recorded"
                raise span.error(message, CAPTURE_HINT)
            return known
        return None


def _type_by_name(spans: list[Span], called: set[str]) -> None:
    """A function without a type is a tool if a model called one of its name."""
    typed = {span.content.call.tool for span in spans if isinstance(span.content, ToolSpan)}
    for span in spans:
        if span.untyped and (tool := span.untyped.call.tool) in called and tool not in typed:
            span.content, span.untyped = span.untyped, None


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


def _inherit(spans: list[Span]) -> None:
    """Give each span what it takes from those that it stands inside."""
    first_named: dict[str, str] = {}
    ids = {(span.trace, span.id) for span in spans if span.id}
    children = defaultdict(list)
    for span in spans:
        if span.conversation:
            first_named.setdefault(span.trace, span.conversation)
        children[parent if (parent := (span.trace, span.parent)) in ids else None].append(span)
    # A trace without an id that is in this group continues the conversation of another.
    default = next(iter(first_named.values()), "")
    own = {span: span.conversation for span in spans}
    for span in spans:
        span.conversation = first_named.get(span.trace, default)
    waiting = children.pop(None, [])
    while waiting:
        span = waiting.pop()
        if own[span] and not span.scope:
            span.conversation = own[span]
        span.run = span.id if span.is_agent else span.run
        for child in children.pop((span.trace, span.id), ()):
            child.conversation, child.run = span.conversation, span.run
            if isinstance(span.content, ToolSpan):
                child.scope, child.outer_call = span.id, span.content.call
            else:
                child.scope, child.outer_call = span.scope, span.outer_call
            waiting.append(child)
