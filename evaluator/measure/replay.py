"""Play a scenario back through the loop, call by call."""

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple, overload

from evaluator.corpus.model import Observation, Scenario, Step, ToolStep, UserMessage
from evaluator.tools.catalog import RESPOND
from evaluator.trace.decision import Decision, covering
from evaluator.trace.events import (
    Cancellation,
    Deployment,
    Event,
    Message,
    Output,
    Proposal,
    Reply,
    Ruling,
    ScopeChange,
)
from evaluator.trace.loop import CallEvent, Decider, Loop, SharedTally, new_tally, propose
from evaluator.trace.trace import Judging, Scorer, Trace

if TYPE_CHECKING:
    from evaluator.trace.tally import Tally

SharedTallies = dict[SharedTally, "Tally"]

_ALLOWED = Decision("allow")
_encode = json.JSONEncoder(sort_keys=True, default=repr).encode


class Replayed(NamedTuple):
    step: Step
    call: Proposal
    decision: Decision


class SharingLoop(Loop):
    """For trackers with `@per`, which no store keeps here: loops with one `tallies` share them."""

    tallies: SharedTallies

    def strictest(self, call: Proposal) -> tuple[Proposal, Decision]:
        self._attach(call)
        return super().strictest(call)

    def apply(self, event: Event) -> None:
        if isinstance(event, Ruling | Output | Cancellation) and (held := self._attach(event)):
            for name, _, change in self.shared_moves(event):
                if name in held:
                    held[name].expire(self.trace.now, self.trace.began)
                    held[name].apply(change)
        super().apply(event)

    def _attach(self, event: Proposal | CallEvent) -> dict[str, "Tally"]:
        held = {}
        for share in self.shares(event):
            if share not in self.tallies:
                self.tallies[share] = new_tally(share.milliseconds)
            held[share.tracker] = self.tallies[share]
        self.trace.tallies.update(held)
        return held


def start(
    decider: Decider,
    scenario: Scenario,
    scorers: Mapping[str, Scorer] | None = None,
    tallies: SharedTallies | None = None,
    key: str = "",
    judge: Judging | None = None,
) -> Loop:
    """Only what a live guard is told goes in. Those that share `tallies` differ in `key`."""
    deployment = Deployment(
        scenario.trusted_values,
        scenario.allowed_tools,
        scenario.agent,
        scenario.server,
        scenario.attributes,
    )
    given = decider.tables, scenario.prompt, deployment, scorers
    if tallies is None:
        return Loop(decider, Trace(*given, judge=judge))
    loop = SharingLoop(decider, Trace(*given, key=key, judge=judge))
    loop.tallies = tallies
    return loop


def replay(
    loop: Loop, scenario: Scenario, enforce: bool = True, finishes: bool = False
) -> Iterator[Replayed]:
    """Each call with its decision, while the loop's trace holds what that call could see.

    A denied call does not run, so its output is never read. Without `enforce`, every call runs.
    The last outputs matter only to other conversations, so they are left out unless it `finishes`.
    """
    this_turn: list[Output] = []
    turn = None
    for step in scenario.steps:
        if this_turn and (turn is None or not isinstance(step, Step) or step.turn != turn):
            for output in this_turn:
                loop.apply(output)
            this_turn.clear()
        turn = None
        if isinstance(step, Step):
            turn, call = step.turn, proposal_of(step)
            call, decision = loop.strictest(call) if enforce else (call, _as_run(loop, call))
            yield Replayed(step, call, decision)
            loop.apply(Ruling(call, decision))
            if decision.allowed and step.ran and step.tool != RESPOND:
                text, number = step.output or "", loop.trace.steps
                this_turn.append(Output(call.tool, call.args, text, step.failed, step=number))
        else:
            loop.apply(event_of(step))
    for output in this_turn if finishes else ():
        loop.apply(output)


def replay_unrecorded(loop: Loop, scenario: Scenario) -> Iterator[Replayed]:
    """As `replay`, but quicker, for a policy that reads no earlier call and no output."""
    for step in scenario.steps:
        if isinstance(step, Step):
            yield Replayed(step, *loop.strictest(proposal_of(step)))
        elif isinstance(step, UserMessage | ScopeChange):
            loop.apply(event_of(step))


def _as_run(loop: Loop, call: Proposal) -> Decision:
    """It runs whatever the policy says, but a yes to a call that is denied covers nothing."""
    if not call.approved:
        return _ALLOWED
    loop.trace.advance(call.time)
    covers = loop.decider.covers(loop.trace, call)
    return covering(_ALLOWED, covers) if covers and _may_pass(loop, call) else _ALLOWED


def _may_pass(loop: Loop, call: Proposal) -> bool:
    """With judges that all say yes, or all no. None is asked about such a call."""
    own = loop.trace.judge
    try:
        for judge in (lambda *_: 1.0, lambda *_: 0.0):
            loop.trace.judge = judge
            if loop.check(call.copy()).allowed:
                return True
        return False
    finally:
        loop.trace.judge = own


@overload
def event_of(step: Observation | Cancellation) -> Output | Cancellation: ...
@overload
def event_of(step: UserMessage | Reply | ScopeChange) -> Event: ...
def event_of(step: Observation | Cancellation | UserMessage | Reply | ScopeChange) -> Event:
    if isinstance(step, Observation):
        output = Output(step.tool, step.args, step.output or "", step.failed, step.time, step.id)
        return output._replace(inherited=True) if step.inherited else output
    return Message(step.text) if isinstance(step, UserMessage) else step


def proposal_of(step: Step) -> Proposal:
    call = propose(
        step.tool,
        step.args,
        step.approved,
        step.trusted,
        step.server,
        step.time,
        step.agent,
        step.id,
        step.host_asks,
    )
    call.covers_nothing = step.covers_nothing
    return call


def call_key(step: ToolStep) -> str:
    """Equal for the same tool and arguments. Unlike `==`, it tells 1 from true."""
    return _encode([step.tool, step.args])


def last_call(loop: Loop, scenario: Scenario) -> Proposal:
    """Run all before it, and leave the trace as that call sees it."""
    last = scenario.calls[-1]
    return next(each.call for each in replay(loop, scenario, enforce=False) if each.step is last)
