"""A session in the store, as far as it can be kept without loading the policy.

Beside its conversation, each session has a short stream of notes. That can be read quickly, marks
the conversation as the hook's own, and outlives it, so a removed session never looks new.
"""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from evaluator.base.errors import InputError, Place
from evaluator.base.text import sha256
from evaluator.hook.folder import StateFolder
from evaluator.hook.options import Options
from evaluator.hook.protocol import HookEvent
from evaluator.store.base import CONVERSATION, Address, Store, StoreError, Stream
from evaluator.trace.arguments import Malformed, read_args
from evaluator.trace.events import Deployment, Event, Message, Note, Output, Proposal, Ruling, Start

KEPT_DAYS = 30
# Notes in the short stream.
INHERITED = "inherited"  # its past is in the host's transcript
RESUMED = "resumed"  # the host has started anew, so none of its open calls is running
TRACKS = "tracks"  # its policy has a tracker
SHARES = "shares"  # and one with `@per`
# Notes in the conversation.
LOGGED = "logged"  # how many of its events the audit log has
PARKED = "parked "  # and a name: an output that trackers need, from when the policy did not load
_KIND = "hook session"
_PRUNE_SECONDS = 2
_RECENT_SECONDS = 30  # after a longer call, nobody notices the time that a policy takes to load


class VerdictNeeded(BaseException):
    """Leaves the session's lock. No Exception, which the guard would take for a failure."""

    def __init__(self, ask_judge: Callable[[], None]) -> None:
        self.ask_judge = ask_judge


class Session:
    """The session's lock must be held."""

    def __init__(
        self, store: Store, event: HookEvent, options: Options, folder: StateFolder
    ) -> None:
        self.store, self.tenant, self.folder = store, options.guard["tenant"], folder
        self.deployment = Deployment(**options.scope)
        self.project = os.environ.get("CLAUDE_PROJECT_DIR") or event.cwd or os.getcwd()
        self._index = store.open(Address(self.tenant, _KIND, folder.name))
        self.notes = read_notes(store, self._index)
        self._id = event.session
        self._stream: Stream | None = None

    @property
    def conversation(self) -> str:
        return str(self.notes.get("conversation") or f"{self._id}/hook")

    def exists(self) -> bool:
        """Whether it has a conversation. One that an earlier release kept is imported now."""
        if self._stream is None and "conversation" not in self.notes:
            self._import()
        if self._stream is None and (stream := self.store.find(self._address)):
            self.store.skip(stream)
            self._stream = stream if stream.position else None
        return self._stream is not None

    def start(self, prompt: str = "", policy: str = "") -> bool:
        """Begin its conversation. False if it has one."""
        if self.exists():
            if "conversation" not in self.notes:  # `store delete` has taken the older stream
                self.note(conversation=self.conversation, project=self.project)
            return False
        notes = {INHERITED: True} if "conversation" in self.notes else {}  # it was removed
        self._begin(Start("", prompt, self.deployment, now(), policy), [], self.project, notes)
        return True

    def add(self, events: Sequence[Event]) -> None:
        """They move no shared tracker, and reach the audit log with a later event."""
        assert self._stream
        self.store.add(self._stream, events)

    def trackers_need(self, output: Output) -> bool:
        """Own trackers can do without the policy, if they have the call's added arguments."""
        if self.notes.get(SHARES):
            return True
        return bool(self.notes.get(TRACKS)) and not self._has_just_judged(output)

    def note(self, **notes: Any) -> None:
        changed = {key: value for key, value in notes.items() if self.notes.get(key) != value}
        if changed:
            self.store.add(self._index, [Note(*each) for each in changed.items()])
            self.notes |= changed

    def prune(self) -> None:
        """Remove the hook's old sessions. In a large store it stops early, so that none waits."""
        oldest, latest = time.time() - KEPT_DAYS * 86_400, time.monotonic() + _PRUNE_SECONDS
        with suppress(StoreError, OSError):
            for path in self.folder.files_before(oldest):
                if path.suffix in (".jsonl", ".lost"):
                    self._mark_removed(path.stem)
                path.unlink()
            for stream, records, updated in self.store.streams(self.tenant, CONVERSATION):
                if time.monotonic() > latest:
                    break
                if updated < oldest and self._is_ours(stream.address.name):
                    self.store.delete(stream, records)
                    self.store.close()  # so that SQLite wipes it from the file now

    @property
    def _address(self) -> Address:
        return Address(self.tenant, CONVERSATION, self.conversation)

    def _has_just_judged(self, output: Output) -> bool:
        stream = self.store.open(self._address)
        self.store.skip(stream, time.time() - _RECENT_SECONDS)
        rulings = (event for event in self.store.read(stream) if isinstance(event, Ruling))
        return any(ruling.may_run and is_output_of(ruling.call, output) for ruling in rulings)

    def _begin(
        self, start: Start, events: Sequence[Event], project: str, notes: dict[str, Any]
    ) -> None:
        stream = self.store.open(self._address)
        notes = {"conversation": self.conversation, "project": project, **notes}
        self.store.skip(stream)
        events = [] if stream.position else [start._replace(key=stream.key), *events]
        noted = [Note(*each) for each in notes.items()]
        if not self.store.append([(stream, events), (self._index, noted)]):
            raise StoreError("another process is starting this session", Place(self.store.name))
        self._stream = stream
        self.notes |= notes

    def _import(self) -> None:
        from evaluator.store.journal import read_journal

        if (journal := read_journal(self.folder.path, self._id)) is None:
            return
        events, logged = journal.events, journal.logged
        start = Start("", "", self.deployment, next((e.time for e in events if e.time), now()))
        if events and isinstance(first := events[0], Message):
            start, events, logged = start._replace(prompt=first.text), events[1:], logged - 1
        cursor = [Note(LOGGED, logged + 1)] if journal.logged else []
        self.notes["conversation"] = journal.conversation
        inherited = {INHERITED: True} if journal.is_inherited else {}
        self._begin(start, [*events, *cursor], journal.project or self.project, inherited)

    def _is_ours(self, conversation: str) -> bool:
        name = sha256(conversation.rpartition("/")[0])[:32]
        index = self.store.find(Address(self.tenant, _KIND, name))
        return bool(index and read_notes(self.store, index).get("conversation") == conversation)

    def _mark_removed(self, name: str) -> None:
        """For a journal that goes before it was imported."""
        index = self.store.open(Address(self.tenant, _KIND, name))
        if "conversation" not in read_notes(self.store, index):
            self.store.add(index, [Note("conversation", "")])


def open_durable(url: str) -> Store:
    from evaluator.store.urls import open_store

    if not (store := open_store(url)).is_durable:
        hint = "leave out --store, or name a SQLite or PostgreSQL store"
        raise InputError("each event is a new process, so memory would keep nothing", hint=hint)
    return store


def read_notes(store: Store, stream: Stream) -> dict[str, Any]:
    return {note.key: note.value for note in store.read(stream) if isinstance(note, Note)}


def is_output_of(call: Proposal, output: Output) -> bool:
    """False if the person has edited the call."""
    is_same = all(call.args.get(name, value) == value for name, value in output.args.items())
    return is_same and (call.tool, call.id) == (output.tool, output.id)


def plain_output(tool: str, args: object, text: str, failed: bool, call: str) -> Output:
    plain = read_args(args)
    # Without its arguments an echo could not be told, so it vouches for nothing.
    given = {"output": text} if isinstance(plain, Malformed) else plain
    return Output(tool, given, text, failed, now(), call or None)


def now() -> float:
    return round(time.time(), 3)
