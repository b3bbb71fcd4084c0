"""One event under its session's lock. The policy is loaded only if the event needs it."""

from functools import cached_property
from typing import TYPE_CHECKING

from evaluator.hook import protocol, schedule
from evaluator.hook.folder import StateFolder
from evaluator.hook.options import Options
from evaluator.hook.protocol import HookAnswer, HookEvent
from evaluator.hook.session import (
    INHERITED,
    PARKED,
    RESUMED,
    SHARES,
    Session,
    VerdictNeeded,
    open_durable,
    plain_output,
)
from evaluator.store.base import Store, new_key
from evaluator.store.sqlite import SqliteStore
from evaluator.trace.events import Note, Output

if TYPE_CHECKING:
    from evaluator.hook.enforcer import Enforcer


class Responder:
    def __init__(self, event: HookEvent, options: Options, folder: StateFolder) -> None:
        # Whether an output is on record, and whether the next call would know if it were not.
        self.is_recorded = self.is_owed = False
        self._event = event
        self._options = options
        self._folder = folder
        self._session: Session | None = None

    def answer(self) -> HookAnswer:
        self._folder.make()
        try:
            if self._event.name in (protocol.PROMPT, protocol.BEFORE):
                _ = self._enforcer  # before the lock, so that parallel calls load it side by side
            while True:
                try:
                    with self._folder.locked():
                        return self._handle() or HookAnswer()
                except VerdictNeeded as needed:
                    needed.ask_judge()
        finally:
            if "_store" in vars(self):
                self._close()

    def _close(self) -> None:
        """A lost SQLite log goes unnoticed, so only what a transcript repeats may wait in it."""
        is_alone = self._session and not self._session.notes.get(SHARES)
        if is_alone and self._options.guard["store"] is None:
            self._store.leave()
        else:
            self._store.close()

    def _handle(self) -> HookAnswer | None:
        event = self._event
        if event.name in (protocol.AFTER, protocol.FAILED):
            self._after()
            return None
        session = self._open_session()
        if event.name == protocol.PROMPT:
            return self._enforcer.prompt(session)
        if event.name == protocol.BEFORE:
            return self._enforcer.before(session)
        if event.name == protocol.START:
            _start(session, event.source)
        elif event.text or session.exists():
            return self._enforcer.stop(session)
        return None

    def _after(self) -> None:
        event = self._event
        failed = event.name == protocol.FAILED
        output = plain_output(event.tool, event.args, event.text, failed, event.call)
        with self._folder.recording(event.call):
            self.is_owed = True
            fault = self._record(output)
        self.is_recorded = True
        if fault:
            raise fault

    def _record(self, output: Output) -> Exception | None:
        """Not even a broken policy loses it. Gives what went wrong besides."""
        session, given = self._open_session(), self._options.guard
        session.start()
        is_tracked = session.trackers_need(output)
        if not (is_tracked or given["audit_log"] or given["detectors"]):
            session.add([output])
            return None
        try:
            enforcer = self._enforcer
        except Exception as error:
            parked = Note(PARKED + new_key(), list(output))
            session.add([parked if is_tracked else output])
            return error
        with enforcer.resumed(session) as history:
            history.observe(output)
        return None

    def _open_session(self) -> Session:
        """Anew under each lock, since another event may have changed it meanwhile."""
        self._session = Session(self._store, self._event, self._options, self._folder)
        return self._session

    @cached_property
    def _store(self) -> Store:
        url = self._options.guard["store"]
        return SqliteStore(self._folder.default_store) if url is None else open_durable(url)

    @cached_property
    def _enforcer(self) -> "Enforcer":
        from evaluator.hook.enforcer import Enforcer

        return Enforcer(self._event, self._options, self._store)


def _start(session: Session, source: str | None) -> None:
    # The first prompt of a fork can overtake this event.
    if source == "fork" or (source in protocol.CARRIES_ON and not session.exists()):
        session.note(**{INHERITED: True})
    elif source == "resume":
        session.note(**{RESUMED: True})
    schedule.note_jobs(session)
