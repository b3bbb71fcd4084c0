"""One live conversation: what may be done to it, and what happens when that cannot be recorded.

An event goes to the audit log while the latch is still held, so a process logs in the order in
which it decided.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from evaluator.base.system import after_fork
from evaluator.base.text import printable, shorten
from evaluator.facts.scores import highest
from evaluator.guard.latch import OvertakenError
from evaluator.guard.questions import as_told
from evaluator.guard.record.audit import AuditWriter
from evaluator.guard.record.recorder import Build, Recorder, UnansweredAppend
from evaluator.guard.settings import Settings
from evaluator.guard.telemetry import report
from evaluator.store.base import StoreError
from evaluator.store.saved import lacking
from evaluator.trace.decision import Decision, failure
from evaluator.trace.events import (
    Cancellation,
    Deployment,
    Event,
    Judgement,
    Loss,
    Output,
    Proposal,
    Ruling,
    ScopeChange,
    Start,
)

_log = logging.getLogger("policyeval")


class Opening(NamedTuple):
    """Starts the conversation if it is new. If not, these fields of its deployment change."""

    prompt: str
    fields: Mapping[str, Any]


class Withdrawal(NamedTuple):
    """Cancels this one call. If a later call has taken its id by then, it goes on counting."""

    id: str
    call: Proposal


class ConversationState:
    """Safe across threads. An event that the store does not take waits, and every call with it."""

    def __init__(self, settings: Settings, id: str, key: str | None = None) -> None:
        self.id = id
        self.settings = settings
        self.recorder = Recorder(settings, id, key)
        self.run = self.recorder.latch.run
        self.projection = self.recorder.projection
        self._waiting = deque[Event | Opening | Withdrawal]()
        log, address = settings.audit_log, self.recorder.address
        self._audit = AuditWriter(log, settings, address, self.projection) if log else None
        self._unknown_tools: set[str] = set()
        after_fork(self, ConversationState._after_fork)

    def _after_fork(self) -> None:
        """What waits is the parent's to write. An approval that both stored could pay twice."""
        if self.recorder.latch.renew():
            self.projection.lost = "the process forked while another thread used this conversation"
        elif self._waiting:
            self.projection.lost = "the process forked while this conversation waited for the store"
        self._waiting.clear()
        if self._audit:
            self._audit.waiting.clear()

    def record(self, event: Event | Opening | Withdrawal) -> bool:
        """For what has happened already. False if it has to wait."""
        self._waiting.append(event)
        try:
            self.run(self._store_waiting)
        except StoreError as error:
            _log.warning(printable(_cause(error)))
            return False
        return True

    def cancel(self, id: str) -> None:
        try:
            self.run(self._cancel, id)
        except StoreError as error:
            _log.warning(printable(_cause(error)))

    def withdraw(self, call: Proposal) -> None:
        """It was allowed, and its caller is not told so. Without an id, it goes on counting."""
        if call.id is not None:
            self.record(Withdrawal(call.id, call))

    def observe(self, output: Output) -> bool:
        """The output is scored before, and indexed after, so that a later check is quick."""
        if self.settings.context_detectors:
            self.score(output.text)
        if not self.record(output):
            return False
        self.prepare()
        return True

    def score(self, text: str) -> None:
        for name in self.settings.context_detectors:
            self.projection.scores[name].of(text)

    def prepare(self) -> None:
        if not self.settings.is_brief:
            self.run(self._prepare)

    def transact(self, build: Build, subject: Proposal | Event | None = None) -> Sequence[Event]:
        """For a caller who will try again: nothing waits. Raises StoreError or OSError."""

        def work() -> Sequence[Event]:
            self._flush()
            events = self._commit(build, subject)
            if self._audit:
                self._audit.flush()
            return events

        return self.run(work)

    def lose(self, reason: str) -> None:
        """Facts have been lost, so nothing more can be judged, here or in another process."""
        self.projection.lost = reason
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
        return self._rule(call, unrecorded=("ask",) if defer_ask else ())

    def preview(self, call: Proposal) -> Decision:
        """As `decide`, and nothing is recorded."""
        return self._rule(call, unrecorded=("allow", "ask", "deny"))

    def refuse(self, call: Proposal, refusal: Decision) -> Decision:
        """An `ask` was not approved. The record gets the policy's own outcome, as a replay will."""
        return replace(refusal, shadow=self._rule(call, refusal=refusal).shadow)

    def overrule(self, call: Proposal, decision: Decision) -> Decision:
        """Record a decision that was made before the policy was asked."""
        return self._rule(call, decision)

    def _rule(
        self,
        call: Proposal,
        given: Decision | None = None,
        unrecorded: Collection[str] = (),
        refusal: Decision | None = None,
    ) -> Decision:
        """A ruling whose outcome is among `unrecorded` is not appended."""
        ruling, shadow, started = None, None, time.time_ns()
        is_refused = refusal is not None
        try:
            ruling = self.run(self._rule_on_record, call, given, unrecorded, is_refused)
            if self._audit and self._audit.waiting:
                self.run(self._audit.flush)
            decision, shadow = as_told(ruling), ruling.candidate
            is_overruled = is_refused  # the policy may allow it by now
        except Exception as error:
            decision, is_overruled = failure(_cause(error)), True
            _log.warning(printable(decision.errors[0]))
        if decision.outcome not in unrecorded:
            told = decision if refusal is None else refusal
            report(self.settings, call.tool, told, shadow, started)
        if self.settings.is_shadow:
            return Decision("allow", shadow=decision)
        if is_overruled and ruling and ruling.may_run and "allow" not in unrecorded:
            self.withdraw(call)
        return decision if shadow is None else replace(decision, shadow=shadow)

    def _rule_on_record(
        self, call: Proposal, given: Decision | None, unrecorded: Collection[str], is_refused: bool
    ) -> Ruling:
        if self._waiting or self._audit:
            self._flush()
        if unrecorded:
            self.recorder.catch_up_for(call)
        ruling = None

        def build(now: float) -> Sequence[Event]:
            nonlocal ruling
            ruling = self.judged(call, now, given, is_refused)
            return () if unrecorded and as_told(ruling).outcome in unrecorded else (ruling,)

        self._commit(build, call)
        assert ruling
        return ruling

    def judged(
        self, call: Proposal, now: float, given: Decision | None = None, is_refused: bool = False
    ) -> Ruling:
        """Within a transaction's `build`."""
        projection, settings = self.projection, self.settings
        projection.fold()
        call.time = now
        first = call
        questions = projection.questions
        may_spend = questions.approvals and given is None and not is_refused
        if may_spend and questions.has_approved(call):
            call = replace(call, approved=True, told=questions.told(call))
        if call.tool not in settings.defense.tables.actions:
            self._warn_of(call.tool)
        decision, judged = self._check(0, call, first) if given is None else (given, None)
        asked: tuple[str, ...] = ()
        if call.approved and decision.allowed:
            # The policy or the history may have changed since the question.
            if not set(decision.covers).issubset(call.told):
                call, decision = replace(call, covers_nothing=True), replace(decision, covers=())
            asked, judged = self._lifted(call, first, judged)
        candidate, its_own = self._check(1, call, first) if settings.candidate else (None, None)
        if self._audit and projection.loops and not projection.lost:
            for name in settings.context_detectors:  # the log has them
                highest(projection.loops[0].trace, name)
        call = replace(call, judged=judged) if judged else call
        ruling = Ruling(call, decision, settings.defense.digest, settings.is_shadow, is_refused)
        if settings.candidate or projection.scores or asked:
            ruling = ruling._replace(
                candidate=candidate,
                candidate_policy=settings.candidate.digest if settings.candidate else "",
                candidate_judged=its_own or None,
                scores=projection.new_answers(),
                asked=asked,
            )
        if decision.outcome == "ask" or questions.waiting:
            return questions.applied(ruling, settings.approval_seconds)
        return ruling

    def _lifted(
        self, call: Proposal, first: Proposal, judged: dict[str, Judgement] | None
    ) -> tuple[tuple[str, ...], dict[str, Judgement] | None]:
        """The rules that an approval lifted, and `judged` with the answers that made them ask.

        Found afresh, since an approver or a framework asks with no `ask` on record.
        """
        decision, known = self._check(0, replace(call, approved=False), first, may_ask=False)
        rules = decision.rules if decision.outcome == "ask" else ()
        return rules, (known or {}) | (judged or {}) or None

    def _check(
        self, loop: int, call: Proposal, first: Proposal, may_ask: bool = True
    ) -> tuple[Decision, dict[str, Judgement] | None]:
        """`first` is the call as it was given, the same object in each attempt."""
        projection = self.projection
        if projection.lost:
            return failure(projection.lost), None
        try:
            if not projection.judges:
                return projection.loops[loop].strictest(call)[1], None
            projection.judges[loop].turn_to(first, may_ask)
            way, decision = projection.loops[loop].strictest(call)
            return decision, projection.judges[loop].for_the_record(way)
        except OvertakenError:
            raise
        except Exception as error:
            return failure(f"{type(error).__name__}: {error}"), None

    def _warn_of(self, tool: str) -> None:
        if tool not in self._unknown_tools:
            self._unknown_tools.add(tool)
            _log.warning(
                printable(f"`{shorten(tool, 60)}` is outside the catalog, and in no group")
            )

    def _prepare(self) -> None:
        self.projection.fold()
        for index, loop in enumerate(self.projection.loops):
            self.settings.defenses[index].prepare(loop.trace)

    def _refresh(self) -> None:
        self._store_waiting()
        self.recorder.catch_up()

    def _flush(self) -> None:
        self._store_waiting()
        if self._audit:
            self._audit.flush()

    def _cancel(self, id: str) -> None:
        try:
            self._store_waiting()
            self._commit(partial(self.stamped, Cancellation(id)), Cancellation(id))
        except StoreError:  # by the time that it is stored, the id may name another call
            if call := self.projection.named(id):
                self._waiting.append(Withdrawal(id, call))
            raise

    def _settle(self, sent: UnansweredAppend) -> None:
        """An event that was stored after all waits no longer. A call of which that is true was
        denied, and counts as one that may have run."""
        if places := self.recorder.settle():
            if self._audit:
                self._audit.write(places)
            if self._waiting and self._waiting[0] is sent.subject:
                self._waiting.popleft()

    def _store_waiting(self) -> None:
        if self.recorder.unanswered:
            self._settle(self.recorder.unanswered)
        while self._waiting:
            event = self._waiting[0]
            if isinstance(event, Opening):
                self.recorder.catch_up()
                self._commit(partial(self.opening, event))
            elif isinstance(event, Withdrawal):
                self.recorder.catch_up()
                self._commit(partial(self._withdrawal, event), Cancellation(event.id))
            else:
                self._commit(partial(self.stamped, event), event)
            self._waiting.popleft()

    def opening(self, opening: Opening, now: float) -> Sequence[Event]:
        if not self.projection.events:
            deployment, digest = Deployment(**opening.fields), self.settings.defense.digest
            return [Start(self.recorder.connect().key, opening.prompt, deployment, now, digest)]
        before = self.projection.scope.deployment
        deployment = before._replace(**opening.fields)
        return [] if deployment == before else [ScopeChange(deployment, now)]

    def _withdrawal(self, withdrawal: Withdrawal, now: float) -> Sequence[Event]:
        # The record may have a copy of the call, but that holds the very same arguments.
        named = self.projection.named(withdrawal.id)
        is_same = named and named.args is withdrawal.call.args
        return [Cancellation(withdrawal.id, now)] if is_same else []

    def stamped(self, event: Event, now: float) -> Sequence[Event]:
        if type(event) is Output:
            answers = self.projection.new_answers() if self.projection.scores else None
            # Far quicker than `_replace`.
            return (Output(*event[:4], now, event.id, answers, 0, None, 0, event.inherited),)
        return (_at(now, event),)

    def _commit(self, build: Build, subject: Proposal | Event | None = None) -> Sequence[Event]:
        events = self.recorder.commit(build, subject)
        if self._audit:
            end = len(self.projection.events)
            self._audit.write(range(end - len(events), end))
        return events

    def _log_from(self, position: int) -> None:
        if self._audit:
            self.projection.fold()
            self._audit.write(range(position, len(self.projection.events)))

    def _adopt(self, events: Sequence[Event]) -> None:
        self.recorder.catch_up()
        while missing := lacking(self.projection.events, events):
            if self.recorder.import_events(missing):
                return


def _at(now: float, event: Event) -> Event:
    assert not isinstance(event, Ruling)
    return event._replace(time=now)


def _cause(error: Exception) -> str:
    if isinstance(error, StoreError):
        return error.message + (f" ({error.hint})" if error.hint else "")
    if isinstance(error, OSError):
        return f"the audit log cannot be written: {error}"
    return f"{type(error).__name__}: {error}"
