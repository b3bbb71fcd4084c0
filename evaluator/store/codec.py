"""The one encoding of events, as JSON data. Fields at their defaults are left out."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, fields
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from evaluator.store.base import Record
from evaluator.trace import events
from evaluator.trace.arguments import Malformed
from evaluator.trace.decision import Cover, Decision
from evaluator.trace.events import Deployment, Judgement, Proposal

Json = dict[str, Any]

_KINDS: dict[str, Any] = {
    "start": events.Start,
    "scope": events.ScopeChange,
    "user": events.Message,
    "reply": events.Reply,
    "call": events.Ruling,
    "output": events.Output,
    "cancel": events.Cancellation,
    "approval": events.Approval,
    "note": events.Note,
    "loss": events.Loss,
}
_CHANGE = "change"
_NAMES = {kind: name for name, kind in _KINDS.items()}
_OF_ONE_EVALUATION = ("told", "assumed", "uneven", "ending", "made_in", "doubts", "shared")
_CALL_DEFAULTS = {f.name: f.default for f in fields(Proposal) if f.name not in _OF_ONE_EVALUATION}
_call_values = attrgetter(*_CALL_DEFAULTS)
_TEXT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def encode(record: Record) -> Json:
    found: Json = {"event": _NAMES.get(type(record), _CHANGE)}
    found |= _changed(zip(record._fields, record, strict=True), record._field_defaults)
    for name, part in _kind(found["event"])[1].items():
        if name in found:
            found[name] = part.encode(found[name])
    return found


def decode(data: Json) -> Record:
    """Raises LookupError, TypeError, ValueError or AttributeError on anything else."""
    kind, parts = _kind(data["event"])
    given = {n: parts[n].decode(v) if n in parts else v for n, v in data.items() if n != "event"}
    record: Record = kind(**given)
    return record


def to_bytes(record: Record) -> bytes:
    """JSON can carry a lone surrogate, and it must come back as it was."""
    return _TEXT(encode(record)).encode("utf-8", "surrogatepass")


def from_bytes(body: bytes) -> Record:
    return decode(json.loads(body.decode("utf-8", "surrogatepass")))


def _changed(values: Iterable[tuple[str, Any]], defaults: Mapping[str, Any]) -> Json:
    """Those that are not at their defaults. To Python, `False` equals 0."""
    found = {}
    for name, value in values:
        default = defaults.get(name, MISSING)
        if value is not default and (type(value) is not type(default) or value != default):
            found[name] = value
    return found


def _encode_call(call: Proposal) -> Json:
    found = _changed(zip(_CALL_DEFAULTS, _call_values(call), strict=True), _CALL_DEFAULTS)
    if call.judged is not None:
        found["judged"] = _encode_judged(call.judged)
    return found | {"fault": call.fault.reason} if call.fault else found


def _decode_call(data: Json) -> Proposal:
    if "judged" in data:
        data = data | {"judged": _decode_judged(data["judged"])}
    return Proposal(**data | {"fault": Malformed(data["fault"])} if "fault" in data else data)


def _encode_judged(judged: Mapping[str, Judgement]) -> Json:
    return {name: each._asdict() for name, each in judged.items()}


def _decode_judged(data: Json) -> dict[str, Judgement]:
    return {name: Judgement(**each) for name, each in data.items()}


def _encode_decision(decision: Decision) -> Json:
    return {
        n: v
        for n in ("outcome", "rules", "advice", "errors", "covers")
        if (v := getattr(decision, n))
    }


def _decode_decision(data: Json) -> Decision:
    covers = [Cover(*each) for each in data.get("covers", ())]
    return Decision(**with_tuples(data | {"covers": covers}))


def with_tuples(data: Json) -> Json:
    return {n: tuple(v) if isinstance(v, list) else v for n, v in data.items()}


class _Part(NamedTuple):
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


_DEPLOYMENT = {"deployment": _Part(Deployment._asdict, lambda d: Deployment(**with_tuples(d)))}
_DECISION = _Part(_encode_decision, _decode_decision)
_PARTS: dict[type, dict[str, _Part]] = {
    events.Start: _DEPLOYMENT,
    events.ScopeChange: _DEPLOYMENT,
    events.Ruling: {
        "call": _Part(_encode_call, _decode_call),
        "decision": _DECISION,
        "candidate": _DECISION,
        "candidate_judged": _Part(_encode_judged, _decode_judged),
        "asked": _Part(list, tuple),
    },
}


@cache
def _kind(name: str) -> tuple[Any, dict[str, _Part]]:
    if name != _CHANGE:
        return _KINDS[name], _PARTS.get(_KINDS[name], {})
    # Only now, since the hook starts a process for each output and seldom needs these.
    from evaluator.store.contributions import decode_counted, encode_counted
    from evaluator.trace.tally import Change

    return Change, {"counted": _Part(encode_counted, decode_counted)}
