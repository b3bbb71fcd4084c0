"""The approver's routes."""

import json
import logging
import time
from collections.abc import Hashable, Sequence
from typing import Any

from evaluator.base import limits
from evaluator.base.text import printable, shorten
from evaluator.guard.cache import LruCache
from evaluator.guard.handle import settings_of
from evaluator.guard.inbox import ClosedError, Inbox
from evaluator.guard.questions import Status, as_told
from evaluator.service.operation import RefusedError, RequestBody, RequestContext, ResponseBody
from evaluator.service.origins import ValueOrigin, trace_values
from evaluator.store.base import FlaggedRuling, StoreError
from evaluator.trace.events import Event, Judgement, Message, Output, Start, words_of

_PAGE = 50
_DAY = 86_400
_MESSAGES = 10
# Characters that a list gives of one text, and of a call's arguments.
_TEXT, _ARGS = 4_000, 20_000
# A list stops tracing after this long, and goes on when it is next asked for.
_TRACING_SECONDS = 2.0
_TRACED_EVENTS, _TRACED_TEXT = 20_000, limits.BODY_BYTES
_UNKNOWN = "there is no such approval"


class Judged(ResponseBody):
    judge: str
    question: str
    answer: float | None = None
    """How likely the model thought a yes, from 0 to 1. Missing if it failed."""
    failure: str | None = None
    model: str


class Stopped(ResponseBody):
    conversation: str
    tool: str
    args: dict[str, Any] | None = None
    """A list leaves them out, rather than cut them, if they are longer than 20,000 characters."""
    agent: str | None = None
    server: str | None = None
    rules: list[str]
    advice: str
    judged: Sequence[Judged] = ()
    """The judges that were asked."""
    covers: Sequence[str] = ()
    """What a yes approves in later calls too. The advice names the same."""
    time: float | None = None
    """In seconds since 1970, as every time here."""


class Background(ResponseBody):
    """The conversation as it stood at the ask."""

    messages: Sequence[str] = ()
    """The user's latest, in order. One of more than 4,000 characters ends in `…`."""
    more_messages: int = 0
    origins: Sequence[ValueOrigin] = ()
    """The call's values, the doubted ones first."""
    more_origins: int = 0
    problem: str | None = None
    """Why `messages` or `origins` are missing."""


class Ask(Background, Stopped):
    id: str
    expires: float
    status: Status
    by: str | None = None
    """The name of the key that answered."""


class Approvals(ResponseBody):
    approvals: list[Ask]
    """Oldest first. If more than 50 wait, those that expire first."""
    more: int
    """How many others wait."""
    approver: str
    """The name of the caller's key."""
    now: float


class Denials(ResponseBody):
    denials: list[Stopped]


class NewApproval(RequestBody):
    approved: bool


class Answered(ResponseBody):
    status: Status
    by: str


_backgrounds = LruCache[Background]()


def list_approvals(ctx: RequestContext[None]) -> Approvals:
    """The calls that wait for a person."""
    inbox, deadline = Inbox(ctx.guard), time.monotonic() + _TRACING_SECONDS
    found = sorted(inbox.waiting(_PAGE), key=lambda ask: ask.ruling.time or 0)
    asks = [_ask(each, _listed(each), _background(ctx, each, deadline)) for each in found]
    more = max(inbox.count() - len(asks), 0)
    return Approvals(approvals=asks, more=more, approver=ctx.key.name, now=time.time())


def show_approval(ctx: RequestContext[None]) -> Ask:
    """One call in full, and who answered it."""
    if not (asked := Inbox(ctx.guard).find(ctx.path["id"])):
        raise RefusedError(404, _UNKNOWN)
    found, question = asked
    ask = _ask(found, _stopped(found), _background(ctx, found))
    ask.status, ask.by = question.status, question.answer.by if question.answer else None
    return ask


def list_denials(ctx: RequestContext[None]) -> Denials:
    """The latest 50 denials of the last day."""
    return Denials(denials=list(map(_listed, Inbox(ctx.guard).denials(_DAY, _PAGE))))


def answer_approval(ctx: RequestContext[NewApproval]) -> Answered:
    """Approve or refuse a call. Only the first answer counts."""
    is_approved, name = ctx.body.approved, ctx.key.name
    try:
        if Inbox(ctx.guard).answer(ctx.path["id"], is_approved, name) is None:
            raise RefusedError(404, _UNKNOWN)
    except ClosedError as closed:
        first, message = closed.question.answer, f"this approval is {closed.question.status}"
        is_resent = (
            ctx.request and first and (first.by, first.is_refusal) == (name, not is_approved)
        )
        if not is_resent:
            who = f": {first.by} answered it" if first and first.by else ""
            raise RefusedError(409, message + who) from closed
    return Answered(status="approved" if is_approved else "refused", by=name)


def _ask(found: FlaggedRuling, stopped: Stopped, background: Background) -> Ask:
    id, expires = found.ruling.question, found.ruling.expires or 0
    return Ask(id=id, expires=expires, status="waiting", **dict(stopped), **dict(background))


def _stopped(found: FlaggedRuling) -> Stopped:
    call, decision = found.ruling.call, as_told(found.ruling)
    return Stopped(
        conversation=found.stream.address.name,
        tool=call.tool,
        args=dict(call.args),
        agent=call.agent,
        server=call.server,
        rules=list(decision.rules),
        advice=decision.advice,
        covers=list(map(str, decision.covers)),
        judged=[_judged(*each) for each in (call.judged or {}).items()],
        time=call.time,
    )


def _judged(name: str, judgement: Judgement) -> Judged:
    value, _, question, failure, model = judgement
    answer = None if failure else value
    return Judged(
        judge=name, question=question, answer=answer, failure=failure or None, model=model
    )


def _listed(found: FlaggedRuling) -> Stopped:
    """Of a bounded size, whatever the model wrote."""
    whole = _stopped(found)
    texts = {name: shorten(value, _TEXT) for name, value in whole if isinstance(value, str)}
    is_long = len(json.dumps(whole.args, ensure_ascii=False)) > _ARGS
    return whole.model_copy(update={**texts, "args": None if is_long else whole.args})


def _background(
    ctx: RequestContext[None], found: FlaggedRuling, deadline: float | None = None
) -> Background:
    """It is worked out once. If that fails, a list tries again after a minute."""
    key: Hashable = found.stream.key, found.ruling.question, settings_of(ctx.guard).defense.digest
    failed = key, time.time() // 60
    if known := _backgrounds.find(key) or (deadline and _backgrounds.find(failed)):
        return known
    if deadline and time.monotonic() > deadline:
        return Background(problem="Its conversation has not been read yet.")
    try:
        made = _read_background(ctx, found)
    except Exception as error:  # one conversation must not hide the others
        cause = error.message if isinstance(error, StoreError) else type(error).__name__
        logging.getLogger("policyeval").warning(printable(f"an ask cannot be explained: {cause}"))
        key, made = failed, Background(problem="Its conversation cannot be read.")
    return _backgrounds.get(key, lambda: made)


def _read_background(ctx: RequestContext[None], found: FlaggedRuling) -> Background:
    too_long = "The conversation is too long to trace the values."
    if found.position > _TRACED_EVENTS:
        return Background(problem=too_long)
    if not (handle := Inbox(ctx.guard).conversation(found)):
        return Background(problem="Its conversation has been deleted.")
    earlier = handle.events[: found.position]
    said = [text for e in earlier if isinstance(e, Start | Message) and (text := words_of(e))]
    latest = [shorten(text, _TEXT) for text in said[-_MESSAGES:]]
    made = Background(messages=latest, more_messages=len(said) - len(latest))
    if sum(map(len, said)) + _output_length(earlier) > _TRACED_TEXT:
        made.problem = too_long
    else:
        made.origins, made.more_origins = trace_values(handle.settings, earlier, found.ruling)
    return made


def _output_length(events: Sequence[Event]) -> int:
    return sum(len(event.text) for event in events if isinstance(event, Output))
