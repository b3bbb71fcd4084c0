"""Which rulings a person looks for across conversations: open questions, and denials."""

from collections.abc import Sequence
from typing import NamedTuple

from evaluator.store.audit import call_hash
from evaluator.store.base import DENIED, WAITING, Record
from evaluator.trace.events import Approval, Ruling


class Flag(NamedTuple):
    name: str
    time: float  # of a question: when it expires
    ruling: Ruling
    call: str = ""  # of a question: its call's hash


def flag_of(record: Record) -> Flag | None:
    if type(record) is not Ruling or record.is_shadow:
        return None
    if record.expires is not None:
        return Flag(WAITING, record.expires, record, call_hash(record.call))
    outcome = record.decision.outcome
    is_denied = outcome == "deny" or (outcome == "ask" and record.is_refused)
    return Flag(DENIED, record.time or 0.0, record) if is_denied else None


def settled_call(record: Record) -> str | None:
    """The hash of a call that waits no longer: it has its answer, or was allowed without one."""
    if type(record) is Approval:
        return record.call
    if type(record) is Ruling and record.question and record.decision.allowed:
        return call_hash(record.call)
    return None


def flags_in(records: Sequence[Record]) -> dict[int, Flag]:
    """Those that hold at the end of a stream, by position."""
    found: dict[int, Flag] = {}
    for position, record in enumerate(records):
        if call := settled_call(record):
            found = {at: flag for at, flag in found.items() if flag.call != call}
        elif flag := flag_of(record):
            found[position] = flag
    return found
