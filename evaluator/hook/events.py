"""What the hook does on each of the host's events."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from evaluator.base.text import printable
from evaluator.hook import protocol
from evaluator.hook.folder import StateFolder
from evaluator.hook.options import (
    Options,
    judge_file,
    load_guard,
    open_durable,
    own_files,
    programs_file,
)
from evaluator.hook.protocol import HookAnswer, HookEvent
from evaluator.hook.session import INHERITED, PARKED, RESUMED, SHARES, Session, plain_output
from evaluator.store.base import Store, new_key
from evaluator.trace.events import Deployment, Note, Output

if TYPE_CHECKING:
    from evaluator.guard.guard import Guard
    from evaluator.guard.settings import Settings
    from evaluator.hook.history import History
    from evaluator.messages.authors import Authors, Heard
    from evaluator.shell.paths import Places

# In place of a tool's name, for a prompt that no person wrote.
NOTIFICATION = "notification"


class Responder:
    """For one event. The policy is loaded only if the event needs it."""

    def __init__(self, event: HookEvent, options: Options, folder: StateFolder) -> None:
        # Whether an output is on record, and whether the next call would know if it were not.
        self.is_recorded = self.is_owed = False
        self._event = event
        self._options = options
        self._folder = folder
        self._project = os.environ.get("CLAUDE_PROJECT_DIR") or event.cwd or os.getcwd()

    def answer(self) -> HookAnswer:
        handlers = {
            protocol.START: self._start,
            protocol.PROMPT: self._prompt,
            protocol.BEFORE: self._before,
            protocol.STOP: self._stop,
            protocol.END: self._stop,
        }
        self._folder.make()
        try:
            if self._event.name in (protocol.PROMPT, protocol.BEFORE):
                _ = self._guard  # before the lock, so that parallel calls load it side by side
            handle = handlers.get(self._event.name, self._after)
            if self._options.guard["judge"]:
                return self._with_judges(handle)
            with self._folder.locked():
                return handle() or HookAnswer()
        finally:
            if "_store" in vars(self):
                self._close()

    def _with_judges(self, handle: Callable[[], HookAnswer | None]) -> HookAnswer:
        from evaluator.hook.judging import VerdictNeeded

        while True:
            try:
                with self._folder.locked():
                    return handle() or HookAnswer()
            except VerdictNeeded as needed:
                needed.judge.ask_now(needed.text)
                vars(self).pop("_session", None)  # another event may have changed it meanwhile

    def _close(self) -> None:
        """A lost SQLite log goes unnoticed, so only what a transcript repeats may wait in it."""
        is_alone = "_session" in vars(self) and not self._session.notes.get(SHARES)
        if is_alone and self._options.guard["store"] is None:
            self._store.leave()
        else:
            self._store.close()

    def _start(self) -> None:
        from evaluator.hook import schedule

        session, source = self._session, self._event.source
        # The first prompt of a fork can overtake this event.
        if source == "fork" or (
            source in protocol.CARRIES_ON and not session.exists(self._project)
        ):
            session.note(**{INHERITED: True})
        elif source == "resume":
            session.note(**{RESUMED: True})
        schedule.note_jobs(session, self._project)

    def _prompt(self) -> HookAnswer | None:
        from evaluator.guard.reading import authors_in
        from evaluator.hook.answers import unjudged_answers
        from evaluator.messages.authors import Authors

        session, digest = self._session, self._settings.defense.digest
        heard = None if session.exists(self._project) else self._hear(Authors(), is_first=True)
        is_first = session.start(self._project, heard.words if heard else "", digest)
        with self._resumed() as history:
            if not (heard and is_first):
                heard = self._hear(authors_in(history.handle), is_first=False)
                history.handle.conversation.user(heard.words)  # even none end an earlier yes
            for part in heard.content:
                history.observe(Output(NOTIFICATION, {}, part.text))
        if is_first:
            session.prune()
        elif warning := unjudged_answers(self._settings.defense, history.handle.events):
            return protocol.warning(printable(warning))
        return None

    def _hear(self, authors: "Authors", is_first: bool) -> "Heard":
        from evaluator.hook import schedule
        from evaluator.hook.transcript import Reader
        from evaluator.messages.authors import Heard
        from evaluator.messages.items import Content

        event, session = self._event, self._session
        if not event.may_be_from_user or schedule.is_scheduled(session, self._project, event.text):
            return Heard("", [Content(NOTIFICATION, event.text)])
        if is_first or session.notes.get(INHERITED):  # a fork's past is not on record yet
            for result in Reader(event.transcript, {}).results(with_parents=True):
                if result.text != event.text:
                    authors.read.add(result.text)
        return authors.hear(event.text)

    def _before(self) -> HookAnswer:
        from evaluator.guard.denial import rule_names
        from evaluator.hook import consent, schedule
        from evaluator.trace.loop import propose

        event = self._event
        self._session.start(self._project, policy=self._settings.defense.digest)
        with self._resumed() as history:
            history.catch_up(event.transcript)
            history.require_whole()
            handle, args = history.handle, self._derive(event.tool, event.args)
            is_approved = consent.was_approved(handle, event, args)
            asks = not self._settings.is_shadow
            call = propose(event.tool, args, is_approved, id=event.call or None, host_asks=asks)
            decision = handle.decide(call)
            if decision.outcome != "deny":
                schedule.note_call(self._session, event)
            if decision.outcome == "ask":
                consent.note_question(handle, event, args)
        reason = printable(decision.advice + rule_names(decision))
        if decision.errors:
            return protocol.refusal(event.name, reason)
        return protocol.ruling(decision.outcome, reason)

    def _stop(self) -> HookAnswer | None:
        from evaluator.guard.denial import rule_names
        from evaluator.hook.answers import answer_rules

        event = self._event
        if not (event.text or self._session.exists(self._project)):
            return None
        self._session.start(self._project, policy=self._settings.defense.digest)
        with self._resumed() as history:
            history.catch_up(event.transcript)
            if event.is_idle:
                history.end_calls()
            if not (event.text and answer_rules(self._settings.defense)):
                history.handle.note_reply(event.text)
                return None
            history.require_whole()
            decision = history.handle.conversation.respond(event.text).decision
            if not decision.allowed:  # the host has shown it all the same
                history.handle.note_reply(event.text)
        reason = printable(decision.advice + rule_names(decision))
        return None if decision.allowed else protocol.objection(reason, event.is_retry)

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
        session, given = self._session, self._options.guard
        session.start(self._project)
        is_tracked = session.trackers_need(output)
        if not (is_tracked or given["audit_log"] or given["detectors"]):
            session.add([output])
            return None
        try:
            _ = self._guard
        except Exception as error:
            parked = Note(PARKED + new_key(), list(output))
            session.add([parked if is_tracked else output])
            return error
        with self._resumed() as history:
            history.observe(output)
        return None

    def _resumed(self) -> "AbstractContextManager[History]":
        from evaluator.hook.history import resumed

        return resumed(self._session, self._guard, self._derive)

    def _derive(self, tool: str, args: Mapping[str, Any]) -> dict[str, Any]:
        from evaluator.hook.arguments import with_derived

        catalogs = [defense.tables.tools for defense in self._settings.defenses]
        return with_derived(tool, args, catalogs, self._places, programs_file(self._settings))

    @cached_property
    def _places(self) -> "Places":
        from evaluator.shell.paths import Places

        project, transcript = self._session.notes["project"], self._event.transcript
        guarded = [self._folder.path, *own_files(self._settings), *filter(None, [transcript])]
        guarded += filter(None, [judge_file(self._options.guard["judge"])])
        return Places(project, self._event.cwd or project, guarded, transcript)

    @cached_property
    def _store(self) -> Store:
        return open_durable(self._options.guard["store"], self._folder.default_store)

    @cached_property
    def _session(self) -> Session:
        tenant, deployment = self._options.guard["tenant"], Deployment(**self._options.scope)
        return Session(self._store, tenant, self._event.session, self._folder, deployment)

    @cached_property
    def _guard(self) -> "Guard":
        return load_guard(self._options, self._store)

    @property
    def _settings(self) -> "Settings":
        from evaluator.guard.handle import settings_of

        return settings_of(self._guard)
