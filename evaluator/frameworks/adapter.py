"""What every adapter does before a run: find its conversation, or refuse what it cannot guard."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from evaluator.base.errors import InputError
from evaluator.base.text import printable
from evaluator.frameworks.stored import (
    MissingPartError,
    StoredConversation,
    UnknownConversationError,
)
from evaluator.guard.conversation import ACTIVE
from evaluator.guard.exchanges import leaves_out_calls
from evaluator.guard.guard import Guard, deployment_of
from evaluator.guard.handle import ConversationHandle, settings_of
from evaluator.guard.reading import authors_in, hear, is_content, record_content, user_words
from evaluator.guard.recent import Recent
from evaluator.messages.shown import Returned, Shown, Utterance
from evaluator.store.base import StoreError
from evaluator.trace.events import Deployment, Start

# From the application's own context object to keyword arguments of `Guard.conversation`.
Options = Callable[[Any], Mapping[str, Any]]

STATE_KEY = "policyeval"
_OR_ALLOW_LOSS = "or accept that limits start again, with allow_lost_history=True"
_log = logging.getLogger("policyeval")


class Adapter:
    """A guard with the options that all adapters take. It holds no conversation."""

    def __init__(
        self,
        guard: Guard,
        unguarded: Iterable[str],
        trust_history: bool,
        options: Options | None,
        allow_lost_history: bool,
    ) -> None:
        if not isinstance(guard, Guard):
            raise TypeError(f"`guard` is a Guard, not {type(guard).__name__}")
        self.guard = guard
        self.settings = settings = settings_of(guard)
        self._may_withhold = bool(settings.checkers) or settings.defense.names_respond
        self.judges_answers = self._may_withhold or settings.records_replies
        self._unguarded = {unguarded} if isinstance(unguarded, str) else set(unguarded)
        self._trust_history = trust_history
        self._options = options
        self._allow_lost_history = allow_lost_history
        self._warned = Recent[object]()  # a message may name a conversation

    def active(self) -> ConversationHandle | None:
        """That of the agent which called this one, or the one that the application chose."""
        if (conversation := ACTIVE.get()) is None:
            return None
        handle = ConversationHandle(conversation)
        if handle.settings.enforces != self.settings.enforces:
            message = "this agent runs inside a conversation that has another policy or mode"
            hint = "give both agents one guard; its rules can tell them apart by `principal`"
            raise InputError(message, hint=hint)
        return handle

    def load(self, texts: Sequence[str]) -> StoredConversation | None:
        """From the framework's state. None if there are no texts, or the run may do without."""
        try:
            return StoredConversation.load(self.guard, texts) if texts else None
        except MissingPartError as error:
            self.history_lost(
                error.message, "keep all of the agent's state, or give the guard a `store`"
            )
        except UnknownConversationError as error:
            if not self._allow_lost_history:
                self.refuse(
                    error.message, f"give the guard the store that has it, {_OR_ALLOW_LOSS}"
                )
        except StoreError as error:
            self._unless_shadow(error)
        return None

    def begin(
        self,
        known: StoredConversation | None,
        message: Sequence[str] | None,
        history: Sequence[Shown],
        context: object,
        id: str | None = None,
        find: Callable[[str | None], ConversationHandle | None] | None = None,
    ) -> StoredConversation:
        """A run that the application started, with the texts of its new message if it has one.

        The history ends with that message.
        """
        parts, earlier = message or (), _before(message, history)
        # Only for a new conversation: it indexes every output in the history.
        opening = cache(lambda: hear(None, parts, earlier))
        options = dict(self._options(context)) if self._options else {}
        name = options.pop("id", None)
        id = name or id
        try:
            if find and (found := find(id)):
                known = StoredConversation(self.guard, found)
            known = known or self._by_history(history, name)
            handle, is_new = (
                (known.handle, False) if known else self._open(id, opening().words, options)
            )
            self._deploy(handle, options)
        except StoreError as error:
            self._unless_shadow(error)
            handle = ConversationHandle(self.guard.conversation(opening().words, id=id, **options))
            known, is_new = None, True
        if self._trust_history:
            heard = opening() if is_new else hear(handle, parts, earlier)
            _take_as_the_users(handle, earlier, heard.words, is_new)
        if message is not None:
            heard = opening() if is_new else hear(handle, parts, earlier)
            if not is_new:
                handle.conversation.user(heard.words)  # even none end an earlier yes
            record_content(handle, parts, heard)
        return known or StoredConversation(self.guard, handle)

    def history_lost(self, cause: str, hint: str) -> None:
        """The run has a history that the guard cannot see. It goes on only if that is harmless."""
        defense, is_durable = self.settings.defense, self.settings.store.is_durable
        # Without a store, the shared trackers may have gone with the conversation.
        is_needed = defense.reads_conversation if is_durable else defense.reads_history
        if is_needed and not self._allow_lost_history:
            self.refuse(f"the policy reads the history, and {cause}", f"{hint}, {_OR_ALLOW_LOSS}")

    def judges_answer_in(self, handle: ConversationHandle) -> bool:
        """A sub-agent answers its caller, to whom that is a tool's output."""
        return self.judges_answers and not handle.is_child

    def warn_of_streaming(self) -> None:
        if not self._may_withhold:
            return
        self._warn(
            "a streamed answer reaches its reader before the guard can judge it",
            "show only the run's final output, or do not stream",
        )

    def cannot_guard(self, name: str, why: str) -> None:
        if name not in self._unguarded:
            hint = f"remove it, or accept that with unguarded=[{name!r}]"
            self.refuse(f"the tool `{name}` cannot be guarded, since {why}", hint)

    def refuse(self, message: str, hint: str) -> None:
        self._unless_shadow(InputError(message, hint=hint))

    def _unless_shadow(self, error: InputError) -> None:
        """Shadow mode must not stop an agent, so there it is a warning."""
        if not self.settings.is_shadow:
            raise error
        self._warn(error.message, error.hint)

    def _warn(self, message: str, hint: str | None) -> None:
        first = object()
        if self._warned.get(message, lambda: first) is first:
            _log.warning(printable(f"{message}: {hint}" if hint else message))

    def _by_history(self, history: Sequence[Shown], name: str | None) -> StoredConversation | None:
        """For messages that have lost what the guard put on them."""
        if name:
            has_reply = any(not isinstance(i, Utterance) or i.role != "user" for i in history)
            found = ConversationHandle.find(self.guard, name) if has_reply else None
            return StoredConversation(self.guard, found) if found else None
        if self.settings.defense.reads_conversation and leaves_out_calls(self.settings, history):
            hint = "keep the calls in the history, or give each chat an `id` in `options`"
            self.history_lost(
                "these messages leave out the calls of the chat that they go on from", hint
            )
        return None

    def _open(
        self, id: str | None, prompt: str, options: Mapping[str, Any]
    ) -> tuple[ConversationHandle, bool]:
        """The conversation, and whether it begins with this prompt."""
        if not (id and isinstance(id, str) and self.settings.store.is_durable):
            return ConversationHandle(self.guard.conversation(prompt, id=id, **options)), True
        if found := ConversationHandle.find(self.guard, id):
            return found, False
        handle = ConversationHandle.open(self.guard, id, deployment_of(**options), prompt)
        handle.refresh()
        return handle, prompt in user_words(handle)  # unless another process came first

    def _deploy(self, handle: ConversationHandle, options: Mapping[str, Any]) -> None:
        """A role may have been withdrawn, or a browser may have edited the saved one.

        What other code has said of a stored conversation, with `Guard.open`, stays.
        """
        handle.refresh()
        start, given = handle.events[0], deployment_of(**options)._asdict()
        is_shared = self.settings.store.is_durable and isinstance(start, Start) and start.policy
        ours = [*handle.notes.get("options", ()), *options] if is_shared else Deployment._fields
        deployment = handle.deployment._replace(**{name: given[name] for name in ours})
        if deployment != handle.deployment:
            handle.deploy(deployment)
        if sorted(options) != handle.notes.get("options", []):
            handle.note(lambda: {"options": sorted(options)})


def _before(message: Sequence[str] | None, history: Sequence[Shown]) -> Sequence[Shown]:
    last = None if message is None else Utterance("user", "\n".join(message))
    return history[: max((n for n, item in enumerate(history) if item == last), default=None)]


def _take_as_the_users(
    handle: ConversationHandle, history: Sequence[Shown], prompt: str, is_new: bool
) -> None:
    known, authors, unknown = {"", prompt, *user_words(handle)}, authors_in(handle), []
    for item in history:
        if isinstance(item, Returned):
            authors.read.add(item.text)
        elif isinstance(item, Utterance) and item.role == "user":
            is_met = item.text in known or is_content(handle, item.text)
            if not is_met and (words := authors.hear(item.text).words) not in known:
                unknown.append(words)
    handle.recall(unknown, latest=prompt if is_new else "")


def not_saved_error() -> InputError:
    hint = "resume it as it was started: with this guard, or in `with conversation.active():`"
    return InputError("this run goes on from one whose conversation was not saved", hint=hint)
