"""`context.history`: the calls that have run."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, TypeVar

from evaluator.facts.registry import fact
from evaluator.facts.types import LONG, STRINGS
from evaluator.trace.events import Cancellation, Event, Output, Proposal, Ruling
from evaluator.trace.trace import Fold, Trace

T = TypeVar("T")


class CallCounts:
    def __init__(self, groups_of: Mapping[str, frozenset[str]]) -> None:
        self.groups_of = groups_of
        self.by_tool: dict[str, int] = {}
        self.calls = 0
        self.tools: frozenset[str] = frozenset()
        self.groups: frozenset[str] = frozenset()

    def count(self, tool: str, times: int = 1) -> None:
        self.calls += times
        self.by_tool[tool] = self.by_tool.get(tool, 0) + times
        if tool not in self.tools:
            self.tools |= {tool}
            self.groups |= self.groups_of.get(tool, frozenset())

    def times(self, tool: str) -> int:
        return self.by_tool.get(tool, 0)

    def without_one(self, tool: str) -> "CallCounts":
        rest = CallCounts(self.groups_of)
        for name, times in self.by_tool.items():
            if left := times - (name == tool):
                rest.count(name, left)
        return rest


class History(Fold):
    def __init__(self, trace: Trace) -> None:
        self.least = CallCounts(trace.tables.groups_of)  # the calls that ended well
        self.most = CallCounts(trace.tables.groups_of)  # also those that are running or failed

    def add(self, event: Event) -> None:
        if type(event) is Ruling:
            self.most.count(event.call.tool)
        elif type(event) is Output:
            if event.step is None:
                self.most.count(event.tool)
            if not event.failed:
                self.least.count(event.tool)
        elif type(event) is Cancellation:
            self.most = self.most.without_one(event.tool)


class AssumedCounts(NamedTuple):
    """A case between the least and the most. Only what a rule reads is settled."""

    call: Proposal
    least: CallCounts
    most: CallCounts

    @property
    def tools(self) -> frozenset[str]:
        return frozenset(filter(self._has_run, sorted(self.most.tools)))

    @property
    def groups(self) -> frozenset[str]:
        return frozenset[str]().union(*(self.most.groups_of.get(tool, ()) for tool in self.tools))

    @property
    def calls(self) -> int:
        own = self.call.tool
        return self.times(own) + self._times("history others", self.tools - {own})

    def times(self, tool: str) -> int:
        return self._times(f"history times {tool}", [tool] if self._has_run(tool) else [])

    def _has_run(self, tool: str) -> bool:
        if tool in self.least.tools or tool not in self.most.tools:
            return tool in self.least.tools
        return not self._is_sought(tool) or bool(self.call.assumes(f"history ran {tool}"))

    def _is_sought(self, tool: str) -> bool:
        """If not, no rule can see whether it is among `tools`, and only its calls matter."""
        names = ("*", tool, *self.most.groups_of.get(tool, ()))
        return any(self.call.is_uneven(f"history {name}") for name in names)

    def _times(self, doubt: str, tools: Collection[str]) -> int:
        low = sum(max(self.least.times(tool), self._is_sought(tool)) for tool in tools)
        return low + self.call.assumes(doubt, sum(map(self.most.times, tools)) - low + 1)


def _read(call: Proposal, trace: Trace, value_of: Callable[[CallCounts | AssumedCounts], T]) -> T:
    history = trace.fold(History)
    if history.least.calls == history.most.calls and not call.ending:  # none is in doubt
        return value_of(history.least)
    most = history.most.without_one(call.tool) if call.ending else history.most
    if (least := value_of(history.least)) == value_of(most):
        return least
    if call.is_uneven("history"):
        return value_of(AssumedCounts(call, history.least, most))
    return value_of(most) if call.assumes("history") else least


@fact("history.tools", STRINGS)
def tools(call: Proposal, trace: Trace) -> frozenset[str]:
    """The names of the tools that have run"""
    return _read(call, trace, lambda runs: runs.tools)


@fact("history.groups", STRINGS)
def groups(call: Proposal, trace: Trace) -> frozenset[str]:
    """The names of their groups"""
    return _read(call, trace, lambda runs: runs.groups)


@fact("history.calls", LONG)
def calls(call: Proposal, trace: Trace) -> int:
    """The number of calls that have run"""
    return _read(call, trace, lambda runs: runs.calls)


@fact("history.repeats", LONG)
def repeats(call: Proposal, trace: Trace) -> int:
    """The number of calls of this tool that have run"""
    return _read(call, trace, lambda runs: runs.times(call.tool))
