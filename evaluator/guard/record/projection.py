"""One process's copy of a conversation's events, and what follows from them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from evaluator.base.times import EARLIEST
from evaluator.guard.detection import DetectorScores
from evaluator.guard.latch import Latch, OvertakenError
from evaluator.guard.questions import Questions
from evaluator.guard.settings import Settings
from evaluator.trace.events import (
    Answers,
    Approval,
    Cancellation,
    Deployment,
    Event,
    Loss,
    Message,
    Note,
    Output,
    Proposal,
    Ruling,
    ScopeChange,
    Start,
)
from evaluator.trace.loop import CallEvent, Loop
from evaluator.trace.trace import Trace

OF_CALLS = (Ruling, Output, Cancellation)


class Projection:
    """The latch must be held for every method."""

    def __init__(self, settings: Settings, latch: Latch) -> None:
        self.scores = {
            name: DetectorScores(each, latch) for name, each in settings.detectors.items()
        }
        self.judges = [each.answers(latch) for each in settings.judges]  # as `loops`
        self.events: list[Event] = []
        self.loops: list[Loop] = []  # one for each policy
        self.scope = ScopeChange(Deployment())  # the record's latest
        self.pinned: ScopeChange | None = None  # this process's, whatever others put on record
        self.notes: dict[str, Any] = {}
        self.questions = Questions()
        self.lost: str | None = None  # why no call can be judged
        self.time: float = EARLIEST
        self.order = 0
        self._settings = settings
        self._folded = 0
        self._is_half_folded = False  # the next event, by the policy and not yet by the candidate
        self._set_aside: ScopeChange | None = None  # `scope`, while the traces have `pinned`

    def new_answers(self) -> Answers | None:
        """The scores that no event holds yet."""
        scores = self.scores.values()
        return {each.identity: dict(each.unrecorded) for each in scores if each.unrecorded} or None

    def named(self, id: str) -> Proposal | None:
        """The latest open call with this id."""
        self.fold()
        opened = self.loops[0].trace.ended_by(Cancellation(id)) if self.loops else None
        return opened.call if opened else None

    def absorb(self, events: Sequence[Event]) -> None:
        self.events += events
        for event in events:
            if isinstance(event, OF_CALLS):
                self._absorb_call(event)
            elif isinstance(event, Note):
                if event.value is None:
                    self.notes.pop(event.key, None)
                else:
                    self.notes[event.key] = event.value
            elif isinstance(event, Start):
                self.scope = ScopeChange(event.deployment)
            elif isinstance(event, ScopeChange):
                self.scope = event._replace(time=None)
            elif isinstance(event, Approval):
                self.questions.answer(event)
            elif isinstance(event, Message) and event.text:
                self.questions.refusals.clear()  # the user may now want what was refused
            elif isinstance(event, Loss):
                self.lost = self.lost or event.reason

    def _absorb_call(self, event: CallEvent) -> None:
        moment = event.time
        if moment is not None and moment > self.time:
            self.time = moment
        if event.order > self.order:
            self.order = event.order
        if type(event) is Ruling:
            if event.question or event.call.approved:
                self.questions.rule(event)
            for answers in self.judges:
                answers.learn(event.call.judged)
            if event.candidate_judged and len(self.judges) > 1:
                self.judges[1].learn(event.candidate_judged)
        if self.scores and not isinstance(event, Cancellation) and event.scores:
            for scores in self.scores.values():
                scores.learn(event.scores)

    def fold(self) -> None:
        """Bring each policy's trace up to date. A failure closes the conversation."""
        try:
            while self._folded < len(self.events):
                self._fold_next(self.events[self._folded])
            if self.pinned and (self._set_aside or self.pinned != self.scope):
                self._set_aside = self.scope
                self._deploy(self.pinned)
        except OvertakenError:
            raise
        except Exception as error:
            self.lost = self.lost or f"its history cannot be read: {type(error).__name__}: {error}"

    def _fold_next(self, event: Event) -> None:
        """If a detector interrupts it, it goes on with the policy at which it stopped."""
        if self._set_aside:
            if type(event) is not ScopeChange:
                self._deploy(self._set_aside)
            self._set_aside = None
        if not self.loops:
            self.loops = self._start(event)
        if not self._is_half_folded:
            self.loops[0].apply(event)
        if len(self.loops) > 1:
            self._is_half_folded = True
            self.loops[1].apply(seen_by(1, event))
            self._is_half_folded = False
        if type(event) is Ruling:
            event.call.shared.clear()
        self._folded += 1

    def _deploy(self, scope: ScopeChange) -> None:
        for loop in self.loops:
            loop.apply(scope)

    def _start(self, start: Event) -> list[Loop]:
        if not isinstance(start, Start):
            raise ValueError("it has no start")
        given = start.prompt, start.deployment, self.scores, self._settings.is_brief, start.key
        pairs = zip_longest(self._settings.defenses, self.judges)
        return [Loop(each, Trace(each.tables, *given, judge=judge)) for each, judge in pairs]


def seen_by(loop: int, event: Event) -> Event:
    """A candidate that is new follows the enforced policy."""
    if loop and isinstance(event, Ruling) and (own := event.candidate) is not None:
        if event.call.judged or event.candidate_judged:
            event = event._replace(call=replace(event.call, judged=event.candidate_judged))
        # If the host asked nobody, the call's output is no sign of a yes.
        is_asked = event.call.approved or event.decision.outcome == "ask"
        return event._replace(decision=own if is_asked else replace(own, covers=()))
    return event
