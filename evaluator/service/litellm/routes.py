"""The two routes that the callback asks. A ticket joins them, so any replica may get either."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from evaluator.base.errors import InputError
from evaluator.base.text import shorten
from evaluator.guard.chats.lifecycle import CallLifecycle
from evaluator.guard.chats.reading import hear, record_content
from evaluator.guard.guard import Guard, deployment_of
from evaluator.guard.handle import ConversationHandle, settings_of
from evaluator.guard.remote import UnknownError
from evaluator.messages.hosted import hosted_in
from evaluator.service.conversations import Name
from evaluator.service.litellm.chats import ChatFinder, hides_calls, note_reply, note_stopped
from evaluator.service.litellm.history import Context, History, read
from evaluator.service.litellm.replies import ReplyCheck
from evaluator.service.litellm.rewriting import Path, rewritten
from evaluator.service.operation import RequestBody, RequestContext, ResponseBody
from evaluator.store.base import StoreError
from evaluator.trace.events import Deployment, Message, Start, key_of, words_of

# The client runs these, once it has the call.
_CLIENT_TOOLS = re.compile(
    r"custom|local_shell|apply_patch|computer\w*|(bash|text_editor|memory)_\d+"
)
# The model would read what we do not see, or its reply would take another way.
_UNSEEN = (
    *("previous_response_id", "conversation", "background", "container"),
    *("vector_store_ids", "prompt_id"),
)
_OVERRIDES = ("messages", "input", "contents", "stream")


class LitellmOptions(RequestBody):
    """As in a message. They come from the LiteLLM key's metadata."""

    attributes: dict[str, Any] | None = None
    trusted_values: list[str] = []  # noqa: RUF012 (pydantic copies it)
    allowed_tools: list[str] | None = None
    agent: str | None = None


class LitellmRequest(RequestBody):
    unguarded: str | None = None
    """A route whose replies cannot be judged. The other fields are then left out."""
    key: str = ""
    """A digest of the LiteLLM key."""
    session: Name | None = None
    options: LitellmOptions = LitellmOptions()
    messages: list[Any] = []  # noqa: RUF012
    fields: dict[str, Any] = {}  # noqa: RUF012
    """Those that the request sets."""


class LitellmTicket(RequestBody):
    conversation: str
    stream: str
    key: str
    history: str
    question: str
    is_whole: bool


class LitellmReply(RequestBody):
    ticket: LitellmTicket
    messages: list[Any] | None
    """Null if the reply cannot be read."""


class LitellmVerdict(ResponseBody):
    outcome: Literal["allow", "deny"]
    message: str = ""
    """For the client."""
    ticket: LitellmTicket | Literal[False] = False
    """To send with the reply. False if that need not be judged."""
    rewritten: list[tuple[Path, str]] = []  # noqa: RUF012
    """Places in `messages`, each with the text that the model is to read there."""


def read_litellm(ctx: RequestContext[LitellmRequest]) -> LitellmVerdict:
    """For the callback that `policyeval litellm` writes: record what a request shows the model."""
    try:
        if not settings_of(ctx.guard).is_shadow:
            _require_guardable(ctx.body)
        if ctx.body.unguarded:
            return LitellmVerdict(outcome="allow")
        return _read_request(ctx.guard, ctx.body)
    except (InputError, OSError) as error:
        return _failed(ctx.guard, error)


def check_litellm(ctx: RequestContext[LitellmReply]) -> LitellmVerdict:
    """For the same callback: rule on all the calls of a reply, or on its answer."""
    try:
        stops = _check_reply(ctx.guard, ctx.body.ticket, ctx.body.messages)
    except (InputError, OSError, UnknownError) as error:
        return _failed(ctx.guard, error)
    return LitellmVerdict(outcome="deny" if stops else "allow", message=" ".join(stops))


def _require_guardable(request: LitellmRequest) -> None:
    if request.unguarded:
        hint = "use /v1/chat/completions, /v1/responses or /v1/messages"
        raise InputError(f"`{shorten(request.unguarded, 80)}` cannot be guarded", hint=hint)
    if name := next(_unguardable(request.fields), None):
        raise InputError(
            f"a request with `{shorten(name, 80)}` cannot be guarded", hint="remove it"
        )


def _unguardable(fields: Mapping[str, Any]) -> Iterator[str]:
    yield from (kind for kind in hosted_in(fields.items()) if not _CLIENT_TOOLS.fullmatch(kind))
    yield from (name for name in _UNSEEN if name in fields)
    if fields.get("n") not in (None, 1):
        yield "n"
    if isinstance(extra := fields.get("extra_body"), Mapping):
        yield from _unguardable(extra)
        yield from (f"extra_body.{name}" for name in _OVERRIDES if name in extra)


def _read_request(guard: Guard, request: LitellmRequest) -> LitellmVerdict:
    history, deployment = History(request.key, request.messages), _deployment(request.options)
    handle, is_repeat = ChatFinder(guard, history, deployment).find(request.session)
    if handle.deployment != deployment:
        handle.deploy(deployment)
    CallLifecycle(handle, None).read(history.earlier())
    if history.has_message:
        _hear(handle, history, is_repeat)
    changes = rewritten(handle, request.messages, history.items)
    handle.flush()
    ticket = LitellmTicket(
        conversation=handle.conversation.id,
        stream=key_of(handle.events),
        is_whole=not hides_calls(handle.events, history),
        **history.context._asdict(),
    )
    return LitellmVerdict(outcome="allow", ticket=ticket, rewritten=changes)


def _hear(handle: ConversationHandle, history: History, is_repeat: bool) -> None:
    """A message without words of the user's still ends an earlier yes."""
    texts = [message.text for message in history.words]
    heard = hear(handle, texts, history.earlier())
    said = (words_of(e) for e in reversed(handle.events) if isinstance(e, Start | Message))
    # With a reply in it, a history that comes again is the same place in the chat.
    place = f"litellm heard {history.context.history}" if history.replies else ""
    if not (is_repeat and heard.words == next(said)):  # a try may have failed half way
        handle.conversation.user("" if place in handle.notes else heard.words)
        if place:
            handle.note(lambda: {place: True})
    record_content(handle, texts, heard)


def _deployment(options: LitellmOptions) -> Deployment:
    try:
        return deployment_of(**dict(options))
    except TypeError as error:
        raise InputError(f"in the key's metadata, {error}") from error


def _check_reply(guard: Guard, ticket: LitellmTicket, messages: list[Any] | None) -> list[str]:
    handle = ConversationHandle.find(guard, ticket.conversation, ticket.stream)
    if handle is None:
        raise UnknownError
    if messages is None:
        raise InputError("the model's reply cannot be read")
    reply = read(messages, "the model's reply")
    context = Context(ticket.key, ticket.history, ticket.question)
    with ReplyCheck(guard, handle) as check:
        if stops := check.stops(reply):
            note_stopped(handle, context)
        else:
            note_reply(handle, context, ticket.is_whole, reply)
            check.deliver(reply)
    return stops


def _failed(guard: Guard, error: Exception) -> LitellmVerdict:
    if settings_of(guard).is_shadow:
        return LitellmVerdict(outcome="allow")
    if isinstance(error, StoreError) or not isinstance(error, InputError):
        raise error
    hint = f": {error.hint}" if error.hint else ""
    return LitellmVerdict(
        outcome="deny", message=f"Refused by policyeval, as {error.message}{hint}"
    )
