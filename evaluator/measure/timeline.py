"""The conversations of a store or an audit log, replayed together in the order of their calls.

A tracker with `@per` makes a decision depend on other conversations. They wait on disk, and only
those that overlap in time are in memory at once.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import heappop, heappush
from math import inf
from typing import Generic, Self, TypeVar

from evaluator.base.spill import Spool
from evaluator.corpus.model import Event, Observation, Scenario, Step
from evaluator.measure.contenders import Contender
from evaluator.measure.replay import Replayed, SharedTallies, event_of, proposal_of
from evaluator.trace.events import Cancellation, Ruling
from evaluator.trace.loop import Loop

T = TypeVar("T")
# Given each call while the loop's trace holds what that call could see.
Watcher = Callable[[Scenario, Loop, Replayed], T]
Moment = tuple[float, int]  # a time, and the order within it

_AT_ONCE: Moment = (-inf, 0)


def needs_timeline(scenario: Scenario, *contenders: Contender) -> bool:
    return scenario.tenant is not None and any(each.has_shared_trackers for each in contenders)


class Timeline:
    def __init__(self, scenarios: Iterable[Scenario] = ()) -> None:
        self._scenarios = Spool[Scenario]()
        self.extend(scenarios)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._scenarios.close()

    def extend(self, scenarios: Iterable[Scenario]) -> None:
        for each in scenarios:
            self._scenarios.add(each, _beginning(each))

    def decisions(
        self, contenders: Sequence[Contender]
    ) -> Iterator[tuple[Scenario, list[list[Replayed]]]]:
        """Each scenario, with its calls under each contender."""
        replays = [self.replay(each.start, lambda _, __, call: call) for each in contenders]
        for ended in zip(*replays, strict=True):
            yield ended[0][0], [calls for _, calls in ended]

    def replay(
        self, start: Callable[..., Loop], watch: Watcher[T]
    ) -> Iterator[tuple[Scenario, list[T]]]:
        """Each scenario as it ends, with what `watch` made of each call.

        That order is the same under every policy. `start` is as `Contender.start`.
        """
        tallies = defaultdict[str | None, SharedTallies](dict)
        going: list[tuple[Moment, int, _Player[T]]] = []

        def play_until(end: Moment) -> Iterator[tuple[Scenario, list[T]]]:
            while going and going[0][0] <= end:
                _, number, player = heappop(going)
                if (moment := player.advance()) is None:
                    yield player.scenario, player.seen
                else:
                    heappush(going, (moment, number, player))

        for number, scenario in enumerate(self._scenarios):
            yield from play_until(beginning := _beginning(scenario))
            loop = start(scenario, tallies=tallies[scenario.tenant], key=str(number))
            heappush(going, (beginning, number, _Player(scenario, loop, watch)))
        yield from play_until((inf, 0))


class _Player(Generic[T]):
    def __init__(self, scenario: Scenario, loop: Loop, watch: Watcher[T]) -> None:
        self.scenario = scenario
        self.seen: list[T] = []
        self._loop = loop
        self._watch = watch
        self._left = list(reversed(scenario.steps))
        self._stopped: list[Step] = []  # these ran when they were recorded, and now would not

    def advance(self) -> Moment | None:
        """Play one step, and say when the next is due."""
        if self._left:
            self._play(self._left.pop())
        return _moment(self._left[-1]) if self._left else None

    def _play(self, step: Event) -> None:
        loop = self._loop
        if isinstance(step, Step):
            replayed = Replayed(step, *loop.strictest(proposal_of(step)))
            self.seen.append(self._watch(self.scenario, loop, replayed))
            loop.apply(ruling := Ruling(replayed.call, replayed.decision))
            if step.reserved and not ruling.may_run:
                self._stopped.append(step)
        elif isinstance(step, Observation | Cancellation) and self._ends_stopped_call(step):
            # The agent did read it, but other conversations must not pay for a denied call.
            Loop.apply(loop, event_of(step))
        else:
            loop.apply(event_of(step))

    def _ends_stopped_call(self, end: Observation | Cancellation) -> bool:
        if not self._stopped or self._loop.trace.ended_by(event_of(end)):
            return False
        for call in reversed(self._stopped):
            is_named = end.id is not None and end.id == call.id
            if is_named or (isinstance(end, Observation) and end.tool == call.tool):
                self._stopped.remove(call)
                return True
        return False


def _moment(step: Event) -> Moment:
    if isinstance(step, Step | Observation | Cancellation) and step.time is not None:
        return step.time, step.order
    return _AT_ONCE


def _beginning(scenario: Scenario) -> Moment:
    return next((moment for moment in map(_moment, scenario.steps) if moment != _AT_ONCE), _AT_ONCE)
