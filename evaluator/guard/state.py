"""One live conversation: what may be done to it, and what happens when that cannot be recorded.

An event goes to the audit log while the latch is still held, so a process logs in the order in
which it decided.
"""

import json
import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from evaluator.base.system import after_fork
from evaluator.base.text import printable, shorten
from evaluator.facts.scores import highest
from evaluator.guard.audit import AuditWriter
from evaluator.guard.latch import OvertakenError
from evaluator.guard.recorder import Build, Recorder, Sent
from evaluator.guard.settings import Settings
from evaluator.store.audit import audit_line, call_hash
from evaluator.store.base import StoreError
from evaluator.store.saved import exported
from evaluator.trace.decision import Decision, failure
from evaluator.trace.events import (
    Answers,
    Cancellation,
    Deployment,
    Event,
    Loss,
    Output,
    Proposal,
    Ruling,
    ScopeChange,
    Start,
)
from evaluator.trace.values import argument_text

_log = logging.getLogger("policyeval")


class Opening(NamedTuple):
    """Starts the conversation if it is new. If not, these fields of its deployment change."""

    prompt: str
    fields: Mapping[str, Any]


class ConversationState:
    """Safe across threads. An event that the store does not take waits, and every call with it."""

    def __init__(self, settings: Settings, id: str, key: str | None = None) -> None:
        self.id = id
        self.settings = settings
        self.recorder = Recorder(settings, id, key)
        self.run = self.recorder.latch.run
        self._waiting = deque[Event | Opening]()
        self._audit = AuditWriter(settings.audit_log) if settings.audit_log else None
        self._unknown_tools: set[str] = set()
        after_fork(self, ConversationState._renew_lock)

    def _renew_lock(self) -> None:
        latch = self.recorder.latch
        if latch.lock.acquire(blocking=False):
            latch.lock.release()
        else:
            latch.lock, latch.inner = threading.RLock(), []
            self._waiting.clear()  # the parent is writing these
            self._audit = self._audit and AuditWriter(self._audit.log)
            self.recorder.lost = "the process forked while another thread used this conversation"

    def record(self, event: Event | Opening) -> bool:
        """For what has happened already. False if it has to wait."""
        self._waiting.append(event)
        try:
            self.run(self._store_waiting)
        except StoreError as error:
            _log.warning(printable(_cause(error)))
            return False
        return True

    def observe(self, output: Output) -> bool:
        """The output is scored before, and indexed after, so that a later check is quick."""
        for name in self.settings.context_detectors:
            self.recorder.scores[name].of(output.text)
        if not self.record(output):
            return False
        if not self.settings.is_brief:
            self.run(self._prepare)
        return True

    def lose(self, reason: str) -> None:
        """Facts have been lost, so nothing more can be judged, here or in another process."""
        self.recorder.lost = reason
        self._waiting.append(Loss(reason))
        with suppress(Exception):  # it waits
            self.run(self._store_waiting)

    def update(self, build: Callable[[], Sequence[Event]]) -> None:
        """Append notes or approvals that depend on the conversation as it stands now.

        `build` is called again if another process comes first. Raises StoreError.
        """

        def work() -> None:
            self._refresh()
            self._commit(lambda now: [_at(now, event) for event in build()])

        self.run(work)

    def refresh(self) -> None:
        """Store what waits, and read what other processes have added. Raises StoreError."""
        self.run(self._refresh)

    def flush(self) -> None:
        """Raises StoreError or OSError unless every event is in the store and the audit log."""
        self.run(self._flush)

    def log(self, position: int) -> None:
        """Write the events from this position on to the audit log."""
        self.run(self._log_from, position)

    def adopt(self, events: Sequence[Event]) -> None:
        """Add those of a saved copy that the store lacks. They are in the audit log already."""
        self.run(self._adopt, events)

    def decide(self, call: Proposal, defer_ask: bool = False) -> Decision:
        """With `defer_ask`, an `ask` is not recorded: the caller comes back with the answer."""
        return self._rule(call, defer_ask=defer_ask)

    def preview(self, call: Proposal) -> Decision:
        rulings: list[Ruling] = []

        def build(now: float) -> Sequence[Event]:
            rulings.append(self._judged(call, now, None, False))
            return ()

        try:
            self.refresh()
            self.run(self._commit, build, call)
            decision = rulings[-1].decision
        except Exception as error:
            decision = failure(_cause(error))
        return Decision("allow", shadow=decision) if self.settings.is_shadow else decision

    def refuse(self, call: Proposal, refusal: Decision) -> Decision:
        """An `ask` was not approved. The record gets the policy's own outcome, as a replay will."""
        return replace(refusal, shadow=self._rule(call, is_refused=True).shadow)

    def overrule(self, call: Proposal, decision: Decision) -> Decision:
        """Record a decision that was made before the policy was asked."""
        return self._rule(call, decision)

    def _rule(
        self,
        call: Proposal,
        given: Decision | None = None,
        defer_ask: bool = False,
        is_refused: bool = False,
    ) -> Decision:
        shadow = None
        try:
            ruling = self.run(self._rule_on_record, call, given, defer_ask, is_refused)
            decision, shadow = ruling.decision, ruling.candidate
        except Exception as error:
            decision = failure(_cause(error))
            _log.warning(printable(decision.errors[0]))
        if self.settings.is_shadow:
            return Decision("allow", shadow=decision)
        return decision if shadow is None else replace(decision, shadow=shadow)

    def _rule_on_record(
        self, call: Proposal, given: Decision | None, defer_ask: bool, is_refused: bool
    ) -> Ruling:
        if self._waiting or self._audit:
            self._flush()
        if defer_ask:  # nothing else would show that our copy is out of date
            self.recorder.catch_up()
        ruling = None

        def build(now: float) -> Sequence[Event]:
            nonlocal ruling
            ruling = self._judged(call, now, given, is_refused)
            return () if defer_ask and ruling.decision.outcome == "ask" else (ruling,)

        is_recorded = bool(self._commit(build, call))
        assert ruling
        try:
            if is_recorded and self._audit:
                self._audit.flush()
        except OSError:
            self._withdraw(ruling)
            raise
        if is_refused:  # the policy may allow it by now
            self._withdraw(ruling)
        return ruling

    def _withdraw(self, ruling: Ruling) -> None:
        """The caller is told no after all. Without an id, the call goes on counting."""
        if ruling.may_run and ruling.call.id is not None and not self.settings.is_shadow:
            self._waiting.append(Cancellation(ruling.call.id))

    def _judged(
        self, call: Proposal, now: float, given: Decision | None, is_refused: bool
    ) -> Ruling:
        recorder, settings = self.recorder, self.settings
        recorder.fold()
        call.time = now
        may_spend = recorder.approvals and given is None and not is_refused
        if may_spend and recorder.approvals.get(call_hash(call), 0) > time.time():
            call = replace(call, approved=True)
        if call.tool not in settings.defense.tables.actions:
            self._warn_of(call.tool)
        decision = self._check(0, call) if given is None else given
        candidate = self._check(1, call) if settings.candidate else None
        if self._audit and recorder.loops and not recorder.lost:
            for name in settings.context_detectors:  # the log has them
                highest(recorder.loops[0].trace, name)
        return Ruling(
            call,
            decision,
            settings.defense.digest,
            settings.is_shadow,
            is_refused,
            candidate,
            settings.candidate.digest if settings.candidate else "",
            self._new_answers() if recorder.scores else None,
        )

    def _check(self, loop: int, call: Proposal) -> Decision:
        if self.recorder.lost:
            return failure(self.recorder.lost)
        try:
            return self.recorder.loops[loop].check(call)
        except OvertakenError:
            raise
        except Exception as error:
            return failure(f"{type(error).__name__}: {error}")

    def _warn_of(self, tool: str) -> None:
        if tool not in self._unknown_tools:
            self._unknown_tools.add(tool)
            _log.warning(
                printable(f"`{shorten(tool, 60)}` is outside the catalog, and in no group")
            )

    def _prepare(self) -> None:
        self.recorder.fold()
        for index, loop in enumerate(self.recorder.loops):
            self.settings.defenses[index].prepare(loop.trace)

    def _refresh(self) -> None:
        self._store_waiting()
        self.recorder.catch_up()

    def _flush(self) -> None:
        self._store_waiting()
        if self._audit:
            self._audit.flush()

    def _settle(self, sent: Sent) -> None:
        """An event that was stored after all waits no longer. A call of which that is true was
        denied, and counts as one that may have run."""
        if places := self.recorder.settle():
            self._write_audit(places)
            if self._waiting and self._waiting[0] is sent.subject:
                self._waiting.popleft()

    def _store_waiting(self) -> None:
        if self.recorder.unanswered:
            self._settle(self.recorder.unanswered)
        while self._waiting:
            event = self._waiting[0]
            if isinstance(event, Opening):
                self.recorder.catch_up()
                self._commit(partial(self._opening, event))
            else:
                self._commit(partial(self._stamped, event), event)
            self._waiting.popleft()

    def _opening(self, opening: Opening, now: float) -> Sequence[Event]:
        recorder = self.recorder
        if not recorder.events:
            deployment, digest = Deployment(**opening.fields), self.settings.defense.digest
            return [Start(recorder.connect().key, opening.prompt, deployment, now, digest)]
        deployment = recorder.deployment._replace(**opening.fields)
        return [] if deployment == recorder.deployment else [ScopeChange(deployment, now)]

    def _stamped(self, event: Event, now: float) -> Sequence[Event]:
        if type(event) is Output:
            answers = self._new_answers() if self.recorder.scores else None
            tool, args, text, failed = event[:4]
            return (Output(tool, args, text, failed, now, event.id, answers),)
        return (_at(now, event),)

    def _new_answers(self) -> Answers | None:
        scores = self.recorder.scores.values()
        return {each.identity: dict(each.unrecorded) for each in scores if each.unrecorded} or None

    def _commit(self, build: Build, subject: Proposal | Event | None = None) -> Sequence[Event]:
        events = self.recorder.commit(build, subject)
        if self._audit:
            end = len(self.recorder.events)
            self._write_audit(range(end - len(events), end))
        return events

    def _log_from(self, position: int) -> None:
        if self._audit:
            self.recorder.fold()
            self._write_audit(range(position, len(self.recorder.events)))

    def _write_audit(self, places: range) -> None:
        if self._audit:
            record = self.recorder.events
            for at in places:
                key = record[0].key if isinstance(record[0], Start) else ""
                content, scores = self._audit.log.record_content, self._logged_scores(record[at])
                address = self.recorder.address
                if isinstance(event := record[at], Start) and not event.policy:
                    event = event._replace(policy=self.settings.defense.digest)
                self._audit.write(audit_line(event, address, key, at + 1, content, scores))

    def _logged_scores(self, event: Event) -> dict[str, Any]:
        """Those that were needed, and so computed."""
        recorder = self.recorder
        if isinstance(event, Output):
            known = ((name, each.known.get(event.text)) for name, each in recorder.scores.items())
            return {name: score for name, score in known if score is not None}
        if not isinstance(event, Ruling) or event.call.fault or recorder.lost:
            return {}
        trace, read = recorder.loops[0].trace, self.settings.context_detectors
        return {
            name: {
                "context": highest(trace, name).score if name in read else None,
                "args": scores.known.get(argument_text(event.call.args)),
            }
            for name, scores in recorder.scores.items()
        }

    def _adopt(self, events: Sequence[Event]) -> None:
        """One by one where they may move shared trackers."""
        recorder = self.recorder
        recorder.catch_up()
        while missing := _lacking(recorder.events, events):
            one_by_one = self.settings.has_shared_trackers
            parts = [[event] for event in missing] if one_by_one else [missing]
            attempts = (recorder.attempt(partial(_constant, p), p[-1], True) for p in parts)
            if all(appended is not None for appended in attempts):
                return


def _constant(events: Sequence[Event], now: float) -> Sequence[Event]:
    return events


def _at(now: float, event: Event) -> Event:
    assert not isinstance(event, Ruling)
    return event._replace(time=now)


def _lacking(own: Sequence[Event], others: Sequence[Event]) -> list[Event]:
    if not own:
        return list(others)
    left = Counter(json.dumps(exported(event)) for event in own)
    missing: list[Event] = []
    for event in others[1:]:
        left[text := json.dumps(exported(event))] -= 1
        if left[text] < 0:
            missing.append(event)
    return missing


def _cause(error: Exception) -> str:
    if isinstance(error, StoreError):
        return error.message + (f" ({error.hint})" if error.hint else "")
    if isinstance(error, OSError):
        return f"the audit log cannot be written: {error}"
    return f"{type(error).__name__}: {error}"
