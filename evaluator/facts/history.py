"""`context.history`: the calls that have run."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import TypeVar

from evaluator.facts.registry import fact
from evaluator.facts.types import LONG, STRINGS
from evaluator.trace.events import Cancellation, Event, Output, Proposal, Ruling
from evaluator.trace.trace import Fold, Trace

T = TypeVar("T")


class Runs:
    def __init__(self, groups_of: Mapping[str, frozenset[str]]) -> None:
        self._groups_of = groups_of
        self.by_tool = Counter[str]()
        self.calls = 0
        self.tools = self.groups = frozenset[str]()

    def count(self, tool: str, times: int = 1) -> None:
        self.calls += times
        self.by_tool[tool] += times
        if tool not in self.tools:
            self.tools |= {tool}
            self.groups |= self._groups_of.get(tool, frozenset())

    def without_one(self, tool: str) -> "Runs":
        rest = Runs(self._groups_of)
        for name, times in (self.by_tool - Counter([tool])).items():
            rest.count(name, times)
        return rest


class History(Fold):
    def __init__(self, trace: Trace) -> None:
        self.least = Runs(trace.tables.groups_of)  # the calls that ended well
        self.most = Runs(trace.tables.groups_of)  # also those that are running or failed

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


def _read(call: Proposal, trace: Trace, value_of: Callable[[Runs], T]) -> T:
    history = trace.fold(History)
    least = value_of(history.least)
    most = value_of(history.most.without_one(call.tool) if call.is_ending else history.most)
    return most if most != least and call.assumes("history") else least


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
    return _read(call, trace, lambda runs: runs.by_tool[call.tool])
