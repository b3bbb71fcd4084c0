"""The agent's routes."""

import logging
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Annotated, Any, TypeVar

from pydantic import Field

from evaluator.base import limits
from evaluator.base.text import printable
from evaluator.guard.chats.counted import note_counted
from evaluator.guard.chats.lifecycle import CallLifecycle
from evaluator.guard.guard import deployment_of
from evaluator.guard.handle import settings_of
from evaluator.guard.objects import as_text
from evaluator.guard.outputs import for_the_model
from evaluator.guard.questions import Status, as_told
from evaluator.guard.remote import NotOpenError, RemoteConversation, UnknownError
from evaluator.messages.authors import CONTEXT
from evaluator.messages.shown import ModelCall, Returned, Shown
from evaluator.service.operation import RefusedError, RequestBody, RequestContext, ResponseBody
from evaluator.store.base import StoreError
from evaluator.trace.decision import Decision, Outcome
from evaluator.trace.events import Event, Ruling

Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH)]
A = TypeVar("A", bound=ResponseBody)
Handler = Callable[[RequestContext[Any]], A]


class NewMessage(RequestBody):
    """All but `text` and `turn` apply from now on. Fields left out stay as they were."""

    text: str
    """The user's own words. If it is empty, only the other fields apply."""
    turn: Name | None = None
    """If the latest message had this name too, `text` is a retry and is not recorded again."""
    attributes: dict[str, Any] | None = None
    """Of the principal."""
    trusted_values: list[str] | None = None
    """They count as the user's own words."""
    allowed_tools: list[str] | None = None
    """Every other tool is denied."""
    agent: Name | None = None
    """The principal's name."""


class NewContent(RequestBody):
    text: str
    if_new: bool = False
    """For a history that is sent again: do not record an earlier output or content twice."""
    is_own: bool = False
    """The model or the user wrote it here. It is no content, and `if_new` knows it from now on."""


class NewCall(RequestBody):
    id: Name
    """Pairs the call with its output. A second call with this id is a second call."""
    tool: Name
    args: dict[str, Any] | str
    """An object or, better, the model's JSON text."""
    server: Name | None = None
    """The resource's name."""
    agent: Name | None = None
    """The sub-agent that makes the call."""
    model_id: Name | None = None
    """Its id in the agent's history. Shared trackers then know it in another conversation's."""


class NewOutput(RequestBody):
    output: Any
    """Text, or any JSON value."""
    failed: bool = False


class EarlierCall(RequestBody):
    model_id: Name
    tool: Name
    args: dict[str, Any] | str
    output: str
    failed: bool = False
    """Or it may never have run."""


class NewHistory(RequestBody):
    calls: list[EarlierCall]


class NewAnswer(RequestBody):
    text: str
    if_named: bool = False
    """Judge it only if a rule names `Action::"respond"`, as the frameworks' adapters do."""


class Recorded(ResponseBody):
    pass


class ForTheModel(ResponseBody):
    text: str
    """Show this to the model in place of what was sent."""


class Shadow(ResponseBody):
    outcome: Outcome
    rules: list[str]


class Verdict(ResponseBody):
    outcome: Outcome
    """Go on only if it is `allow`."""
    rules: list[str]
    advice: str
    policy: str
    """The digest of the policy and its tables."""
    approval: str | None = None
    """On an `ask`: the question's id. After a yes, send the same again, as a new request."""
    shadow: Shadow | None = None
    """In shadow mode what would have been decided, or else what a candidate policy decided."""


class Reply(Verdict):
    text: str
    """Empty unless it is allowed."""


class ApprovalStatus(ResponseBody):
    status: Status


class ConversationStatus(ResponseBody):
    has_decisions: bool
    """If not, the calls in the agent's history ran before the guard."""
    judges_answers: bool
    """Whether a rule names `Action::"respond"`. If not, a stream need not be held back."""


def _in_shadow(instead: Handler[A]) -> Callable[[Handler[A]], Handler[A]]:
    """Shadow mode stops nothing: not for a failing store, nor later for what that left out."""

    def decorate(handler: Handler[A]) -> Handler[A]:
        @wraps(handler)
        def handle(ctx: RequestContext[Any]) -> A:
            try:
                return handler(ctx)
            except (StoreError, OSError, UnknownError, NotOpenError) as error:
                if not settings_of(ctx.guard).is_shadow:
                    raise
                message = f"shadow mode passes over a failed {handler.__name__}: {error}"
                logging.getLogger("policyeval").warning(printable(message))
                return instead(ctx)

        return handle

    return decorate


def _unchecked(ctx: RequestContext[Any]) -> Verdict:
    digest, shadow = settings_of(ctx.guard).defense.digest, Shadow(outcome="deny", rules=[])
    return Verdict(outcome="allow", rules=[], advice="", policy=digest, shadow=shadow)


def _unrecorded(ctx: RequestContext[Any], text: str) -> ForTheModel:
    return ForTheModel(text=for_the_model(settings_of(ctx.guard), CONTEXT, text))


@_in_shadow(lambda ctx: Recorded())
def add_message(ctx: RequestContext[NewMessage]) -> Recorded:
    """Record a message of the user. It starts the conversation if that is new."""
    given = {name: value for name, value in ctx.body if value is not None}
    text, turn = given.pop("text"), given.pop("turn", None)
    try:
        deployment = deployment_of(**given)._asdict()
    except TypeError as error:
        raise RefusedError(422, str(error)) from error
    conversation = RemoteConversation.open(ctx.guard, ctx.path["id"], ctx.request)
    conversation.user(text, {name: deployment[name] for name in given}, turn)
    return Recorded()


@_in_shadow(lambda ctx: _unrecorded(ctx, ctx.body.text))
def add_content(ctx: RequestContext[NewContent]) -> ForTheModel:
    """Record a text that the model reads and no judged call returned, such as a retrieved page."""
    conversation, text = _conversation(ctx), ctx.body.text
    if ctx.body.is_own:
        conversation.note_own(text)
        return ForTheModel(text=text)
    known = conversation.as_shown(text) if ctx.body.if_new else None
    return ForTheModel(text=conversation.content(text) if known is None else known)


@_in_shadow(_unchecked)
def check_call(ctx: RequestContext[NewCall]) -> Verdict:
    """Rule on a call before it runs. If allowed, it counts until it is cancelled."""
    new, conversation = ctx.body, _conversation(ctx)
    ruling = conversation.check(new.id, new.tool, new.args, new.server, new.agent)
    if new.model_id and ruling.may_run:
        note_counted(conversation.handle(), ModelCall(new.model_id, new.tool, new.args))
    return _verdict(ruling)


@_in_shadow(lambda ctx: _unrecorded(ctx, as_text(ctx.body.output)))
def add_output(ctx: RequestContext[NewOutput]) -> ForTheModel:
    """End the latest open call with this id. Send errors too, with `failed`."""
    text = as_text(ctx.body.output)
    return ForTheModel(text=_conversation(ctx).observe(ctx.path["call"], text, ctx.body.failed))


@_in_shadow(lambda ctx: Recorded())
def cancel_call(ctx: RequestContext[None]) -> Recorded:
    """End the latest open call with this id, which surely never ran."""
    _conversation(ctx).cancel(ctx.path["call"])
    return Recorded()


@_in_shadow(lambda ctx: Reply(**dict(_unchecked(ctx)), text=ctx.body.text))
def check_answer(ctx: RequestContext[NewAnswer]) -> Reply:
    """Rule on the final answer before the user sees it."""
    conversation, defense = _conversation(ctx), settings_of(ctx.guard).defense
    if ctx.body.if_named and not defense.names_respond:
        verdict = Verdict(outcome="allow", rules=[], advice="", policy=defense.digest)
    else:
        verdict = _verdict(conversation.respond(ctx.body.text))
    if verdict.outcome == "allow" and settings_of(ctx.guard).records_replies:
        (handle := conversation.handle()).note_reply(ctx.body.text)
        handle.flush()
    return Reply(**dict(verdict), text=ctx.body.text if verdict.outcome == "allow" else "")


@_in_shadow(lambda ctx: _status(ctx, ()))
def get_conversation(ctx: RequestContext[None]) -> ConversationStatus:
    """What an adapter needs to know before it runs a model. Asking changes nothing."""
    return _status(ctx, _conversation(ctx).handle().events)


@_in_shadow(lambda ctx: Recorded())
def add_history(ctx: RequestContext[NewHistory]) -> Recorded:
    """Record calls that ran before the guard, as of now. The same list again counts once."""
    shown: list[Shown] = []
    for each in ctx.body.calls:
        shown.append(ModelCall(each.model_id, each.tool, each.args))
        shown.append(Returned(each.model_id, each.output, each.failed))
    handle = RemoteConversation.find(ctx.guard, ctx.path["id"], None).handle()
    CallLifecycle(handle, None).read(shown)
    handle.flush()
    return Recorded()


def get_approval(ctx: RequestContext[None]) -> ApprovalStatus:
    """Whether a person has answered. Asking changes nothing."""
    if question := _conversation(ctx).question(ctx.path["approval"]):
        return ApprovalStatus(status=question.status)
    raise RefusedError(404, "this conversation has no such approval")


def _conversation(ctx: RequestContext[Any]) -> RemoteConversation:
    return RemoteConversation.find(ctx.guard, ctx.path["id"], ctx.request)


def _status(ctx: RequestContext[Any], events: Sequence[Event]) -> ConversationStatus:
    return ConversationStatus(
        has_decisions=any(isinstance(event, Ruling) for event in events),
        judges_answers=settings_of(ctx.guard).defense.names_respond,
    )


def _verdict(ruling: Ruling) -> Verdict:
    decision, shadow = as_told(ruling), ruling.candidate
    if ruling.is_shadow:
        decision, shadow = Decision("allow"), decision
    return Verdict(
        outcome=decision.outcome,
        rules=list(decision.rules),
        advice=decision.advice,
        policy=ruling.policy,
        approval=ruling.question if decision.outcome == "ask" else None,
        shadow=None if shadow is None else Shadow(outcome=shadow.outcome, rules=list(shadow.rules)),
    )
