"""Which run may go on from a reply. Two users can have the same opening, so only the first does."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from evaluator.guard.handle import ConversationHandle
from evaluator.messages.shown import ModelCall, Returned, Shown
from evaluator.store.base import StoreError, new_key
from evaluator.trace.events import Cancellation, Event, Output, Proposal, Ruling

_NOTE = "latest turn"


class LatestTurn(NamedTuple):
    chat: str = ""  # the application's name for it
    run: str = ""
    begun: int = 0  # how many events the conversation had; only a later reply can be gone on from
    earlier: int = 0  # what `begun` goes back to if the run fails
    has_failed: bool = False


def latest_turn(handle: ConversationHandle) -> LatestTurn:
    return LatestTurn(*handle.notes.get(_NOTE, ()))


class Turn:
    """One run's hold on its conversation. Tries of one request have the same `run`."""

    def __init__(self, run: str = "", held: ConversationHandle | None = None) -> None:
        self._run, self.held = run or new_key(), held
        self.is_repeat = False  # this run had the turn before, too

    def take(
        self, handle: ConversationHandle, chat: str | None = None, position: int | None = None
    ) -> bool:
        """After the reply at this `position`, unless that is another chat's or has been taken.

        A chat with a name may go back to any of its replies. Raises StoreError.
        """

        def build() -> dict[str, Any]:
            latest, self.held = latest_turn(handle), None
            self.is_repeat = latest.run == self._run
            if position is not None and latest.chat:
                if chat not in (None, latest.chat):
                    return {}
                if chat is None and position <= latest.begun:
                    # Two want this reply, so whoever comes after a failure may be another user.
                    is_shared = position > latest.earlier and not self.is_repeat
                    return {_NOTE: list(latest._replace(earlier=latest.begun))} if is_shared else {}
            self.held, name = handle, chat or latest.chat or handle.conversation.id
            return {_NOTE: list(LatestTurn(name, self._run, len(handle.events), latest.begun))}

        handle.note(build)
        return self.held is not None

    def resume(self, handle: ConversationHandle) -> None:
        """The run goes on with a turn that has paused."""
        self._run, self.held = latest_turn(handle).run or self._run, handle

    def fail(self) -> None:
        """The user got no answer, so the next run goes on from the same reply."""
        if (handle := self.held) is None:
            return

        def build() -> dict[str, Any]:
            latest = latest_turn(handle)
            failed = latest._replace(begun=latest.earlier, has_failed=True)
            return {_NOTE: list(failed)} if latest.run == self._run else {}

        with suppress(StoreError):
            handle.note(build)


def calls_made(events: Sequence[Event]) -> Counter[str]:
    """The model's ids of the calls that may have run. A model may use an id again in each turn."""
    allowed = _model_ids(e.call.id for e in events if isinstance(e, Ruling) and e.may_run)
    cancelled = _model_ids(e.id for e in events if isinstance(e, Cancellation))
    return (allowed - cancelled) | _model_ids(e.id for e in events if isinstance(e, Output))


def calls_tried(events: Sequence[Event]) -> set[str]:
    """Also those that were stopped, or wait for a person."""
    calls = (event.call if isinstance(event, Ruling) else event for event in events)
    return set(_model_ids(call.id for call in calls if isinstance(call, Proposal | Output)))


def shows_every_call(history: Sequence[Shown], events: Sequence[Event]) -> bool:
    calls = Counter(item.id for item in history if isinstance(item, ModelCall))
    is_shown = calls_tried(events) <= calls.keys() and calls_made(events) <= calls
    return is_shown and _shows_every_success(history, events)


def _shows_every_success(history: Sequence[Shown], events: Sequence[Event]) -> bool:
    """Or a denied call could stand for an earlier one that ran with its id."""
    outputs = [event for event in events if isinstance(event, Output) and not event.failed]
    texts = {each.text for each in outputs if each.id and each.text}  # one may read like an error
    results = (item for item in history if isinstance(item, Returned))
    shown = Counter(result.id for result in results if not result.failed or result.text in texts)
    return _model_ids(output.id for output in outputs) <= shown


def _model_ids(ids: Iterable[str | None]) -> Counter[str]:
    return Counter(id.rpartition("#")[0] for id in ids if id)
