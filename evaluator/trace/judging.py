"""Put a question to a judge only when the outcome depends on its answer."""

from collections.abc import Callable, Mapping
from itertools import product
from math import prod
from typing import TypeGuard

from evaluator.base import limits
from evaluator.base.text import sha256
from evaluator.trace.decision import LENIENCE, Decision
from evaluator.trace.events import WAS_READ, Judgement, JudgeProbes, Proposal
from evaluator.trace.trace import Trace

_EXTREMES = (0.0, 1.0)

Ruled = tuple[Proposal, Decision]


def _is_answer(value: object) -> TypeGuard[float]:
    """A bool is none: a function that returns one has mistaken what is wanted."""
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1


def consult(
    trace: Trace, call: Proposal, probes: JudgeProbes, rule: Callable[[Proposal], Ruled]
) -> Ruled:
    """The decision, and a view of the call whose `judged` holds the answers that led to it."""
    trial = _Trial(trace, call, probes, rule)
    while name := trial.next_judge():
        trial.answers[name] = _earlier(trace, call, name) or _ask(trace, call, name)
    return trial.result()


def _earlier(trace: Trace, call: Proposal, name: str) -> Judgement | None:
    """A person's yes is to the call as it was judged then, whatever has been said since."""
    found = trace.judged_when_asked(call).get(name) if call.approved else None
    is_same = found and found.text and found.question == trace.tables.judges[name].question
    return found if is_same else None


def _ask(trace: Trace, call: Proposal, name: str) -> Judgement:
    from evaluator.trace.question import TooLongError, question_text

    question = trace.tables.judges[name].question
    try:
        text = question_text(trace, call, name)
    except TooLongError as error:
        return Judgement(0.0, sha256(""), question, str(error))
    value = trace.judge(name, text) if trace.judge else None
    if _is_answer(value):
        return Judgement(float(value), sha256(text), question)
    return Judgement(0.0, sha256(text), question, "it gave no answer")


class _Trial:
    """One call, decided under each answer that the judges could still give."""

    def __init__(
        self, trace: Trace, call: Proposal, probes: JudgeProbes, rule: Callable[[Proposal], Ruled]
    ) -> None:
        self._call, self._probes, self._rule = call, probes, rule
        self._unread = dict.fromkeys(trace.tables.judges, Judgement(0.0))
        self._decided: dict[frozenset[tuple[str, float]], Ruled] = {}
        self._is_read = False
        self.answers: dict[str, Judgement] = {}

    def next_judge(self) -> str | None:
        """One whose answer can change the outcome."""
        waiting = self._waiting()
        first = self._given(dict.fromkeys(waiting, 0.0))[1]
        is_firm = first.outcome == "deny" and not self._probes.firm.isdisjoint(first.rules)
        if not waiting or not self._is_read or is_firm:
            return None
        if not self._probes.is_complete or not (cases := self._cases()):
            return waiting[0]
        outcomes = [(case, self._given(case)[1].outcome) for case in cases]
        for name in waiting:
            if any(self._given(case | {name: 0.0})[1].outcome != own for case, own in outcomes):
                return name
        return None

    def result(self) -> Ruled:
        """Of the cases that are left the one with fewest rules, so no unasked judge is blamed."""
        cases = (self._is_read and self._cases()) or [dict.fromkeys(self._waiting(), 0.0)]
        way, decision = min(map(self._given, cases), key=_order)
        assert way.judged is not None
        taken = {n: each._replace(value=way.judged[n].value) for n, each in self.answers.items()}
        way.judged = {**way.judged, **taken}
        return way, decision

    def _waiting(self) -> list[str]:
        return [name for name in self._probes.values if name not in self.answers]

    def _cases(self) -> list[dict[str, float]]:
        """None if there are too many to try."""
        ranges = {name: self._probes.values[name] for name in self._waiting()}
        if prod(map(len, ranges.values())) > limits.JUDGE_CASES:
            return []
        return [dict(zip(ranges, values, strict=True)) for values in product(*ranges.values())]

    def _given(self, case: Mapping[str, float]) -> Ruled:
        """With the answers so far. A judge that failed counts as 0 or 1, the stricter."""
        known = {n: _EXTREMES if a.failure else (a.value,) for n, a in self.answers.items()}
        ways = (dict(zip(known, values, strict=True)) for values in product(*known.values()))
        return min((self._decide({**case, **way}) for way in ways), key=_strictness)

    def _decide(self, values: Mapping[str, float]) -> Ruled:
        key = frozenset(values.items())
        if key not in self._decided:
            way = self._call.copy()
            way.shared = self._call.shared
            way.judged = self._unread | {name: Judgement(v) for name, v in values.items()}
            found = self._decided[key] = self._rule(way)
            self._is_read |= found[0].shared.pop(WAS_READ, False)
        return self._decided[key]


def _strictness(ruled: Ruled) -> int:
    return LENIENCE[ruled[1].outcome]


def _order(ruled: Ruled) -> tuple[int, int]:
    return _strictness(ruled), len(ruled[1].rules)
