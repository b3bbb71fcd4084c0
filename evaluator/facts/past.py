"""`context.past`: what each tracker remembers. policy/tracking.py decides what counts."""

from collections.abc import Iterator
from itertools import islice

from evaluator.cedar.values import EntityUid
from evaluator.facts.registry import FAMILIES, Family, fact
from evaluator.trace.events import Proposal
from evaluator.trace.tally import Bound, Change
from evaluator.trace.trace import Trace

_CALLS_NAMED = 8

FAMILIES["past",] = Family(
    "<tracker>",
    lambda site: dict.fromkeys(site.tables.trackers, True),
    lambda _, trace, __: trace.tables.trackers,
)


def counted_calls(call: Proposal, trace: Trace, name: str) -> Bound:
    """The calls that count, as this view of the call takes those of unknown fate."""
    if (tally := trace.tallies.get(name)) is None:
        return Bound()
    tally.expire(trace.now, trace.began)
    return tally.most if tally.is_in_doubt and call.assumes(f"past.{name}") else tally.least


def call_name(trace: Trace, step: int, time: float | None) -> str:
    """Among all that share a tracker. Copies of a saved conversation differ in their times."""
    place = str(step) if step else f"output {len(trace.events)}"
    return f"{place}/{trace.key or ''}/{time}"


def _notes(call: Proposal, trace: Trace, name: str) -> Iterator[str]:
    if (tally := trace.tallies.get(name)) is None:
        return
    entries, sure = counted_calls(call, trace, name).entries, tally.least.entries
    if latest := list(islice(reversed(entries.values()), _CALLS_NAMED)):
        titles = ", ".join(
            _title(each.change, trace) + ("" if each.number in sure else ", which may have run")
            for each in reversed(latest)
        )
        earlier = len(entries) - len(latest)
        yield f"it counts {titles}" + (f", and {earlier:,} before them" if earlier else "")
    if tally.cleared_by:
        yield f"it was cleared by {_title(tally.cleared_by, trace)}"
    if doubted := len(tally.most.entries) - len(entries):
        yield f"it leaves out {doubted:,} more, which may not have run, or not since a clearing"


def _title(change: Change, trace: Trace) -> str:
    step, key, _ = change.call.split("/", 2)
    if key != (trace.key or ""):
        return f"a call of {change.tool} in another conversation"
    return f"call {step} ({change.tool})" if step.isdigit() else f"a call of {change.tool}"


@fact("past.*", lambda site, name: site.tables.trackers[name].entity_type, explain=_notes)
def past(call: Proposal, trace: Trace, name: str) -> EntityUid:
    """What a [tracker](tables.md#trackers) remembers: `count`, `sum`, `sum_after`, and tags"""
    return EntityUid(trace.tables.trackers[name].entity_type, name)
