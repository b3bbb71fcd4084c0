"""The options that every adapter takes, and how it refuses what it cannot guard."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from evaluator.base.errors import InputError
from evaluator.base.text import printable
from evaluator.frameworks.stored import (
    MissingPartError,
    StoredConversation,
    UnknownConversationError,
)
from evaluator.guard.cache import LruCache
from evaluator.guard.conversation import ACTIVE
from evaluator.guard.guard import Guard
from evaluator.guard.handle import ConversationHandle, settings_of
from evaluator.store.base import StoreError

# From the application's own context object to keyword arguments of `Guard.conversation`.
Options = Callable[[Any], Mapping[str, Any]]
T = TypeVar("T")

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
        self.trusts_history = trust_history
        self.options = options
        self._allow_lost_history = allow_lost_history
        self._warned = LruCache[object]()  # a message may name a conversation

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
            hint = "keep all of the agent's state, or give the guard a `store`"
            self.history_lost(error.message, hint)
        except UnknownConversationError as error:
            if not self._allow_lost_history:
                hint = f"give the guard the store that has it, {_OR_ALLOW_LOSS}"
                self.refuse(error.message, hint)
        except StoreError as error:
            self.raise_or_warn(error)
        return None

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
        if self._may_withhold:
            message = "a streamed answer reaches its reader before the guard can judge it"
            self._warn(message, "show only the run's final output, or do not stream")

    def cannot_guard(self, name: str, why: str) -> None:
        if name not in self._unguarded:
            hint = f"remove it, or accept that with unguarded=[{name!r}]"
            self.refuse(f"the tool `{name}` cannot be guarded, since {why}", hint)

    def refuse(self, message: str, hint: str) -> None:
        self.raise_or_warn(InputError(message, hint=hint))

    def raise_or_warn(self, error: InputError) -> None:
        """Shadow mode must not stop an agent, so there it is a warning."""
        if not self.settings.is_shadow:
            raise error
        self._warn(error.message, error.hint)

    def _warn(self, message: str, hint: str | None) -> None:
        first = object()
        if self._warned.get(message, lambda: first) is first:
            _log.warning(printable(f"{message}: {hint}" if hint else message))


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def not_saved_error() -> InputError:
    hint = "resume it as it was started: with this guard, or in `with conversation.active():`"
    return InputError("this run goes on from one whose conversation was not saved", hint=hint)
