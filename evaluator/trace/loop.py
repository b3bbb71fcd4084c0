"""Check, reserve, run, observe: the loop behind replay and every front end."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from evaluator.base import limits
from evaluator.cedar.values import EvaluationError
from evaluator.tools.tables import Tables
from evaluator.trace.arguments import Malformed, read_args
from evaluator.trace.decision import (
    LENIENCE,
    OUT_OF_SCOPE,
    Cover,
    Decision,
    covering,
    failure,
    with_reasons_of,
)
from evaluator.trace.events import (
    TOO_MANY_WAYS,
    Cancellation,
    Deployment,
    Event,
    JudgeProbes,
    Labels,
    Message,
    Output,
    Proposal,
    Reply,
    Ruling,
    ScopeChange,
)
from evaluator.trace.trace import OpenCall, Trace

if TYPE_CHECKING:
    from evaluator.trace.tally import Change, Tally

T = TypeVar("T")
CallEvent = Ruling | Output | Cancellation


class SharedTally(NamedTuple):
    """A tracker with `@per`, as the conversations of one owner share it."""

    tracker: str
    owner: str  # such as `principal.customer=c1`
    milliseconds: int | None


class TrackerChange(NamedTuple):
    """One change to one tracker."""

    tracker: str
    milliseconds: int | None
    change: "Change"


class Decider(Protocol):
    """A policy, or a defense that is written in Python."""

    name: str
    tables: Tables
    judges: tuple[str, ...]  # those that it reads

    def decide(self, trace: Trace, call: Proposal, /) -> Decision:
        """The call's arguments can be read, and the conversation may use its tool."""

    def probes(self, tool: str) -> JudgeProbes:
        """How the rules for this tool read judges."""

    def covers(self, trace: Trace, call: Proposal, /) -> tuple[Cover, ...]:
        """What a yes to this call approves in later ones."""

    def shares(self, deployment: Deployment, tool: str) -> Sequence[SharedTally]:
        """The shared trackers that a call of this tool can read or move."""

    def moves(
        self, trace: Trace, event: CallEvent, opened: OpenCall | None, is_shared: bool
    ) -> Sequence[TrackerChange]:
        """What the event does to the trace's own trackers, or else to the shared ones."""


def propose(
    tool: str,
    args: object,
    approved: bool = False,
    trusted: Labels = None,
    server: str | None = None,
    time: float | None = None,
    agent: str | None = None,
    id: str | None = None,
    host_asks: bool = False,
) -> Proposal:
    """With a copy of `args`, which is a mapping or its JSON text."""
    plain = read_args(args)
    if isinstance(plain, Malformed):
        return Proposal(tool, {}, approved, trusted, server, time, plain, agent, id, host_asks)
    return Proposal(tool, plain, approved, trusted, server, time, None, agent, id, host_asks)


def new_tally(milliseconds: int | None) -> "Tally":
    from evaluator.trace.tally import Tally  # most policies have no tracker

    return Tally(milliseconds)


def each_way(call: Proposal, evaluate: Callable[[Proposal], T]) -> Iterator[tuple[Proposal, T]]:
    """In each case of each doubt that the evaluation meets. Raises EvaluationError past a limit."""
    way = _first_way(call)
    yield way, evaluate(way)
    if way.doubts:
        yield from _other_ways(way, evaluate)


def _first_way(call: Proposal) -> Proposal:
    way = replace(call, assumed={}) if call.assumed else call
    way.doubts.clear()
    return way


def _other_ways(first: Proposal, evaluate: Callable[[Proposal], T]) -> Iterator[tuple[Proposal, T]]:
    way, count = first, 1
    pending: list[dict[str, int]] = []
    while True:
        settled = dict(way.assumed)
        for doubt, cases in way.doubts.items():
            if doubt not in settled:
                if (count := count + cases - 1) > limits.WAYS:
                    raise EvaluationError(TOO_MANY_WAYS)
                pending += (settled | {doubt: case} for case in range(1, cases))
                settled[doubt] = 0
        if not pending:
            return
        way = first.copy()
        way.assumed, way.shared = pending.pop(), first.shared
        yield way, evaluate(way)


class Loop(NamedTuple):
    """One decider on one conversation. Running the tool is the front end's part."""

    decider: Decider
    trace: Trace

    def check(self, call: Proposal) -> Decision:
        """The decision, which puts nothing on record."""
        return self.strictest(call)[1]

    def strictest(self, call: Proposal) -> tuple[Proposal, Decision]:
        """The decision, and the view of the call that led to it.

        A call that is running or has failed may or may not have happened, so a later one must pass
        every way. Nothing waits, so a tool that calls other tools cannot deadlock.
        """
        way, decision = self.without_covers(call)
        is_for_a_person = decision.outcome == "ask" or (call.approved and decision.allowed)
        if is_for_a_person and (covers := self.decider.covers(self.trace, call)):
            decision = covering(decision, covers)
        return way, decision

    def without_covers(self, call: Proposal) -> tuple[Proposal, Decision]:
        """As `strictest`, for a replay in which nobody will approve the call."""
        decider, trace = self
        trace.advance(call.time)
        if not trace.may_use(call.tool):
            return call, OUT_OF_SCOPE
        if call.fault:
            return call, failure(call.fault.reason)
        if decider.judges:
            from evaluator.trace.judging import consult

            return consult(trace, call, decider.probes(call.tool), self._in_every_way)
        return self._in_every_way(call)

    def _in_every_way(self, call: Proposal) -> tuple[Proposal, Decision]:
        decider, trace = self
        ways: list[tuple[Proposal, Decision]] = []
        try:
            first = _first_way(call) if call.assumed or call.doubts else call
            found = first, decider.decide(trace, first)
            if not first.doubts:
                return found
            ways.append(found)
            ways += _other_ways(first, partial(decider.decide, trace))
        except EvaluationError as error:
            ways.append((call, failure(error.message)))
        way, decision = min(ways, key=lambda way: LENIENCE[way[1].outcome])
        return way, reduce(with_reasons_of, (other for _, other in ways), decision)

    def apply(self, event: Event) -> None:
        """Put an event on record. If a detector interrupts that, nothing has changed."""
        trace = self.trace
        if type(event) is Ruling:
            self._move(event, None)
            trace.propose(event)
        elif type(event) is Output:
            opened = trace.ended_by(event)
            self._move(event, opened)
            trace.observe(event, opened)
        elif type(event) is Message:
            trace.hear(event)
        elif type(event) is Cancellation and (opened := trace.ended_by(event)):
            self._move(event, opened)
            trace.cancel(event, opened)
        elif type(event) is Reply:
            trace.events.append(event)
        elif type(event) is ScopeChange:
            trace.deploy(event.deployment, event.host)

    def shares(self, event: Proposal | CallEvent) -> Sequence[SharedTally]:
        """Those that it can read or move. A call ends in the trackers in which it started."""
        if isinstance(event, Proposal | Ruling):
            tool = event.tool if isinstance(event, Proposal) else event.call.tool
            return self.decider.shares(self.trace.deployment, tool)
        if opened := self.trace.ended_by(event):
            return self.decider.shares(opened.deployment, opened.call.tool)
        if isinstance(event, Output):
            return self.decider.shares(self.trace.deployment, event.tool)
        return ()

    def shared_moves(self, event: CallEvent) -> Sequence[TrackerChange]:
        """For whoever keeps the shared trackers, before the event is applied."""
        self.trace.advance(event.time)
        if isinstance(event, Output) and event.inherited:
            return ()
        opened = None if isinstance(event, Ruling) else self.trace.ended_by(event)
        return self.decider.moves(self.trace, event, opened, True)

    def _move(self, event: CallEvent, opened: OpenCall | None) -> None:
        decider, trace = self
        trace.advance(event.time)
        for name, milliseconds, change in decider.moves(trace, event, opened, False):
            if (tally := trace.tallies.get(name)) is None:
                tally = trace.tallies[name] = new_tally(milliseconds)
            tally.expire(trace.now, trace.began)
            tally.apply(change)
