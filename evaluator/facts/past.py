"""`context.past`: what each tracker remembers. policy/tracking.py decides what counts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from evaluator.base import limits
from evaluator.cedar.values import EntityUid, EvaluationError, Record
from evaluator.facts.registry import FAMILIES, Family, fact
from evaluator.trace.events import TOO_MANY_WAYS, Proposal
from evaluator.trace.tally import Change, Entry, Tally, Total
from evaluator.trace.trace import Trace

_CALLS_NAMED = 8

FAMILIES["past",] = Family(
    "<tracker>",
    lambda site: dict.fromkeys(site.tables.trackers, True),
    lambda _, trace, __: trace.tables.trackers,
)


def tally_of(trace: Trace, name: str) -> Tally:
    """As it stands at the trace's time."""
    tally = trace.tallies.get(name) or Tally(None)
    tally.expire(trace.now, trace.began)
    return tally


class TallyView:
    """A tracker, as one way of judging a call takes the calls of unknown fate."""

    def __init__(self, call: Proposal, trace: Trace, name: str) -> None:
        self.call, self.trace, self._name = call, trace, name
        self._tally = tally = tally_of(trace, name)
        self._own = tally.running.get(call.ending)
        # No call is in doubt, and the keys of each are known.
        self._is_plain = not (self._own or tally.doubted.whole.entries or None in tally.most.by_key)

    @property
    def _fact(self) -> str:
        return f"past.{self._name}"

    @property
    def error(self) -> str | None:
        errors = self._tally.errors
        for entry, error in reversed(errors.items()) if errors else ():
            if entry is not self._own:
                return error
        return None

    def totals(self, key: str | None = None) -> tuple[int, int]:
        """The count and the units, of one key or of all. Raises EvaluationError."""
        tally = self._tally
        if self._is_plain:
            total = tally.most.whole if key is None else tally.most.by_key.get(key)
            return (len(total.entries), total.units) if total else (0, 0)
        count, units = self._added(tally.most.of(key))
        if not tally.doubted.whole.entries:
            return count, units
        doubted = tally.doubted.of(key)
        less, less_units = self._added(doubted)
        if less and self.call.is_uneven(self._fact):
            less, less_units = self._left_out(doubted, less)
        elif less and self.call.assumes(self._fact):
            less = less_units = 0
        return count - less, units - less_units

    def kept(self, key: str) -> Record | None:
        """Of calls that overlap, any may be the latest. None if its fields are not known."""
        own, keyless = (self._tally.latest.get(each, {}) for each in (key, None))
        if len(own) > limits.WAYS:
            raise EvaluationError(TOO_MANY_WAYS)
        since = max((each.started for each in own if each.ended and each.change.is_sure), default=0)
        if any(each is not self._own and not 0 < each.ended < since for each in keyless):
            return None
        found: list[Record | None] = []
        for entry, counted in reversed(own.items()):
            if entry is not self._own and counted.kept not in found:
                found.append(counted.kept)
        return found[self.call.assumes(f"{self._fact} kept {key}", len(found))] if found else None

    def _added(self, totals: Sequence[Total]) -> tuple[int, int]:
        count = units = 0
        for total in totals:
            count, units = count + len(total.entries), units + total.units
            if self._own and (own := total.entries.get(self._own)):
                count, units = count - 1, units - own.units
        return count, units

    def _left_out(self, doubted: Sequence[Total], number: int) -> tuple[int, int]:
        """Of calls that count alike, it matters only how many have happened."""
        if number > limits.WAYS:
            raise EvaluationError(TOO_MANY_WAYS)
        entries = (each for total in doubted for each in total.entries.items())
        others = ((entry, c) for entry, c in entries if entry is not self._own)
        alike = Counter((c.units, self._kind(entry)) for entry, c in others)
        count = units = 0
        for (amount, kind), times in alike.items():
            less = times - self.call.assumes(f"{self._fact} {kind}", times + 1)
            count, units = count + less, units + less * amount
        return count, units

    def _kind(self, entry: Entry) -> str:
        """The same for calls that add the same to each key."""
        whole = self._tally.most.whole.entries[entry]
        if whole.keys is None:
            raise EvaluationError(TOO_MANY_WAYS)
        return f"{whole.units} {[(key, whole.of(key).units) for key in sorted(whole.keys)]}"


def call_name(trace: Trace, step: int, time: float | None, order: int) -> str:
    """Among all that share a tracker. Copies of a saved conversation differ in time or order."""
    place = str(step) if step else f"output {len(trace.events)}"
    return f"{place}/{trace.key or ''}/{time}/{order}"


def _notes(call: Proposal, trace: Trace, name: str) -> Iterator[str]:
    tally = tally_of(trace, name)
    every, doubted = tally.most.whole.entries, tally.doubted.whole.entries
    takes_some = any(n and d.split(" ")[0] == f"past.{name}" for d, n in call.assumed.items())
    entries = [entry for entry in every if takes_some or entry not in doubted]
    if latest := list(islice(reversed(entries), _CALLS_NAMED)):
        titles = ", ".join(
            _title(each.change, trace) + (", which may have run" if each in doubted else "")
            for each in reversed(latest)
        )
        earlier = len(entries) - len(latest)
        yield f"it counts {titles}" + (f", and {earlier:,} before them" if earlier else "")
    if tally.cleared_by:
        yield f"it was cleared by {_title(tally.cleared_by, trace)}"
    if left_out := len(every) - len(entries):
        yield f"it leaves out {left_out:,} more, which may not have run, or not since a clearing"


def _title(change: Change, trace: Trace) -> str:
    step, key, _ = change.call.split("/", 2)
    if key != (trace.key or ""):
        return f"a call of {change.tool} in another conversation"
    return f"call {step} ({change.tool})" if step.isdigit() else f"a call of {change.tool}"


@fact("past.*", lambda site, name: site.tables.trackers[name].entity_type, explain=_notes)
def past(call: Proposal, trace: Trace, name: str) -> EntityUid:
    """What a [tracker](#trackers) remembers: `count`, `sum`, `sum_after`, and tags"""
    return trace.tables.trackers[name].uid
