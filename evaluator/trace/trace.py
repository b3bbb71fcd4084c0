"""What has happened in one conversation: all that facts may be derived from."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from evaluator.cedar.values import EntityUid
from evaluator.tools.catalog import RESPOND
from evaluator.tools.tables import Tables
from evaluator.trace.decision import Cover
from evaluator.trace.events import (
    AGENT,
    SERVER,
    Cancellation,
    Deployment,
    Event,
    Judgement,
    Message,
    Output,
    Proposal,
    Ruling,
)

if TYPE_CHECKING:
    from evaluator.trace.tally import Tally

DEFAULT_DETECTOR = "injection"
_VIEWS = 8
_QUESTIONS = 100

# A detector's score for a text, in 0..1.
Scorer = Callable[[str], float]
# A judge's answer in 0..1, given its name and the question's text. None if it failed.
Judging = Callable[[str, str], float | None]


class OpenCall(NamedTuple):
    """A call that may run, and has not ended."""

    call: Proposal
    step: int  # among the proposed calls, from 1; 0 if it was not proposed
    deployment: Deployment  # as it was then
    order: int  # of its ruling
    position: int = 0  # of its ruling, among the trace's events


class Fold:
    """A summary of a trace that sees each event once, so a check does not grow with the trace."""

    seen = 0

    def __init__(self, trace: "Trace") -> None:
        pass

    def add(self, event: Event) -> None:
        raise NotImplementedError


F = TypeVar("F", bound=Fold)


class Trace:
    """Recording is cheap. Outputs are indexed and scored when a fact first asks."""

    def __init__(
        self,
        tables: Tables,
        prompt: str = "",
        deployment: Deployment = Deployment(),  # noqa: B008 (a tuple)
        scorers: Mapping[str, Scorer] | None = None,
        is_brief: bool = False,
        key: str | None = None,
        judge: Judging | None = None,
    ) -> None:
        """`is_brief`: this process will rule on one call, so an index would not repay its cost.

        With a `key`, the conversation is one of several that share the trackers with `@per`.
        Whoever keeps those puts them in `tallies`, and moves them.
        """
        self.tables = tables
        self.scorers = scorers or {}
        self.judge = judge
        self.is_brief = is_brief
        self.key = key
        self.events: list[Event] = [Message(prompt)]
        # The first and the latest time that a step had.
        self.began: float | None = None
        self.now: float | None = None
        self.tallies: dict[str, Tally] = {}
        self.steps = 0
        self.shared: dict[object, Any] = {}  # what several folds derive from one event
        self.rulings: dict[int, int] = {}  # by the position of a call's end, that of its ruling
        self._covered: dict[object, int] = {}  # what a person has approved, and in which step
        self._open: dict[str, dict[int, OpenCall]] = {}  # by tool, then by step
        self._open_ids: dict[str, dict[int, OpenCall]] = {}
        # By tool: outputs that fitted several open calls, each with the number of steps until then.
        self._ambiguous: dict[str, list[tuple[int, Output]]] = {}
        self._asked: list[Proposal] = []  # with judges' answers, while a person may say yes
        self._hosts: dict[int, str] = {}  # of messages, by position
        self._views: dict[object, dict[object, Any]] = {}  # folds, the last used last
        self.deploy(deployment)

    def deploy(self, deployment: Deployment, host: str | None = None) -> None:
        self.deployment, self.host = deployment, host
        self._unheard = {position for position, own in self._hosts.items() if own != host}
        # Folds hold the trusted values and the messages. Processes that take turns keep theirs.
        view = tuple(deployment.trusted_values), host
        self._views[view] = self._folds = self._views.pop(view, {})
        if len(self._views) > _VIEWS:
            del self._views[next(iter(self._views))]
        self.usual_parties = _parties(deployment)

    def hear(self, message: Message) -> None:
        if self.host is not None:
            self._hosts[len(self.events)] = self.host
        self.events.append(message)

    @property
    def messages(self) -> list[str]:
        heard = (event for at, event in enumerate(self.events) if at not in self._unheard)
        return [event.text for event in heard if isinstance(event, Message)]

    @property
    def outputs(self) -> list[Output]:
        return [event for event in self.events if isinstance(event, Output) and event.text]

    @property
    def open_calls(self) -> list[Proposal]:
        by_step = {step: each for calls in self._open.values() for step, each in calls.items()}
        return [by_step[step].call for step in sorted(by_step)]

    def may_use(self, tool: str) -> bool:
        allowed = self.deployment.allowed_tools
        return allowed is None or tool in allowed or tool == RESPOND

    def parties(self, call: Proposal) -> tuple[EntityUid, EntityUid]:
        """The principal and the resource."""
        parties = _parties(call.made_in) if call.made_in else self.usual_parties
        if call.agent is None and call.server is None:
            return parties
        principal = parties[0] if call.agent is None else EntityUid("Agent", call.agent)
        return principal, parties[1] if call.server is None else EntityUid("Server", call.server)

    def advance(self, time: float | None) -> None:
        """Time never runs backwards, and a step without one is simultaneous with the last."""
        if time is not None:
            if self.now is None:
                self.began = self.now = time
            elif time > self.now:
                self.now = time

    def propose(self, ruling: Ruling) -> None:
        self.steps += 1
        call = ruling.call
        if self._asked:
            self._asked = [each for each in self._asked if not _is_same(each, call)]
        if call.judged and ruling.decision.outcome == "ask":
            self._asked = [*self._asked[-_QUESTIONS:], call]
        if call.approved and ruling.decision.allowed:
            self.approve(call, ruling.decision.covers, self.steps)
        if ruling.may_run and call.tool != RESPOND:
            opened = OpenCall(call, self.steps, self.deployment, ruling.order, len(self.events))
            self.events.append(ruling)
            self._open.setdefault(call.tool, {})[self.steps] = opened
            if call.id is not None:
                self._open_ids.setdefault(call.id, {})[self.steps] = opened

    def judged_when_asked(self, call: Proposal) -> Mapping[str, Judgement]:
        """The judges' answers, if the last ruling on this very call was to ask a person."""
        return next((each.judged or {} for each in self._asked if _is_same(each, call)), {})

    def approve(self, call: Proposal, covers: Iterable[Cover], step: int) -> None:
        for cover in covers:
            own = cover._replace(for_all_tools=False)
            self._covered.setdefault((self.host, call.tool, call.server, own), step)
            if cover.for_all_tools:
                self._covered.setdefault((self.host, call.server, cover.text), step)

    def is_approved_site(self, call: Proposal, site: str) -> bool:
        """Whether a person was told that their yes holds for it in every tool."""
        return (self.host, call.server, site) in self._covered

    @property
    def has_approvals(self) -> bool:
        return bool(self._covered)

    def approved_in(self, call: Proposal, cover: Cover) -> int | None:
        """The step. A yes to one tool says nothing of another, whatever its arguments' names."""
        return self._covered.get((self.host, call.tool, call.server, cover))

    def ended_by(self, event: Output | Cancellation) -> OpenCall | None:
        named = {} if event.id is None else self._open_ids.get(event.id, {})
        if isinstance(event, Cancellation):
            return next(reversed(named.values()), None)
        calls = self._open.get(event.tool, {})
        if event.step is not None:
            return calls.get(event.step)
        for opened in reversed(named.values()) if named else ():
            # If something else ran than was judged, both count.
            if opened.step in calls and _agree(opened.call.args, event.args):
                return opened
        # Of equal calls the earliest ends first, or an old result could pass for a new one.
        for opened in calls.values():
            if opened.call.args == event.args and (event.id is None or opened.call.id is None):
                return opened
        fitting = list(self._fitting(event))
        are_equal = all(each.call.args == fitting[0].call.args for each in fitting)
        return fitting[0] if fitting and are_equal else None

    def _fitting(self, output: Output) -> Iterator[OpenCall]:
        return (each for each in self._open.get(output.tool, {}).values() if _fits(output, each))

    def rivals(self, opened: OpenCall) -> Iterator[Output]:
        """The outputs that were taken for an equal call's, and may have been this one's."""
        for steps, output in reversed(self._ambiguous.get(opened.call.tool, ())):
            if steps < opened.step:
                return
            if _fits(output, opened):
                yield output

    def observe(self, output: Output, opened: OpenCall | None = None) -> None:
        step, position = self._close(opened) if opened else None, len(self.events)
        is_named = opened and output.id is not None and output.id == opened.call.id
        has_others = opened and output.step is None and self._open.get(output.tool)
        if has_others and not is_named and any(self._fitting(output)):
            self._ambiguous.setdefault(output.tool, []).append((self.steps, output))
        if opened and opened.call.host_asks and not output.failed:
            # The host does not tell of a yes, but a refused call would not have ended well.
            ruling = cast(Ruling, self.events[opened.position])
            self.approve(opened.call, ruling.decision.covers, opened.step)
        tool, args, text, failed = output[:4]
        self.events.append(Output(tool, args, text, failed, step=step, position=position))

    def cancel(self, cancellation: Cancellation, opened: OpenCall) -> None:
        self._close(opened)
        self.events.append(cancellation._replace(tool=opened.call.tool))

    def _close(self, opened: OpenCall) -> int:
        call, step = opened.call, opened.step
        self.rulings[len(self.events)] = opened.position
        del self._open[call.tool][step]
        if call.id is not None:
            del self._open_ids[call.id][step]
            if not self._open_ids[call.id]:
                del self._open_ids[call.id]
        return step

    def fold(self, kind: type[F], *given: Any) -> F:
        """The one `kind(trace, *given)` of this trace, brought up to date."""
        key = (kind, *given) if given else kind
        fold: F = self._folds.get(key) or self._folds.setdefault(key, kind(self, *given))
        events = self.events
        while (seen := fold.seen) < len(events):
            if seen not in self._unheard:
                fold.add(events[seen])
            fold.seen = seen + 1  # only now, so that a failure cannot lose an event
        return fold


def _parties(deployment: Deployment) -> tuple[EntityUid, EntityUid]:
    agent = AGENT if deployment.agent is None else deployment.agent
    server = SERVER if deployment.server is None else deployment.server
    return EntityUid("Agent", agent), EntityUid("Server", server)


def _is_same(one: Proposal, other: Proposal) -> bool:
    return (one.tool, one.args, one.server) == (other.tool, other.args, other.server)


def _agree(judged: Mapping[str, Any], ran: Mapping[str, Any]) -> bool:
    return judged == ran or all(judged.get(name, value) == value for name, value in ran.items())


def _fits(output: Output, opened: OpenCall) -> bool:
    """A call may have more arguments than its output, since a front end can derive some."""
    is_free = output.id is None or opened.call.id is None
    return is_free and output.args.items() <= opened.call.args.items()
