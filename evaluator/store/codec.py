"""The one encoding of events, as JSON data. Fields at their defaults are left out."""

import json
from collections.abc import Callable
from dataclasses import fields
from typing import Any, NamedTuple

from evaluator.cedar.values import Decimal, EntityUid, EvaluationError, make_set, set_items
from evaluator.store.base import Record
from evaluator.trace import events
from evaluator.trace.arguments import Malformed
from evaluator.trace.decision import Decision
from evaluator.trace.events import Deployment, Proposal
from evaluator.trace.tally import Change, Counted

Json = dict[str, Any]

_KINDS: dict[str, Any] = {
    "start": events.Start,
    "scope": events.ScopeChange,
    "user": events.Message,
    "call": events.Ruling,
    "output": events.Output,
    "cancel": events.Cancellation,
    "approval": events.Approval,
    "note": events.Note,
    "loss": events.Loss,
    "change": Change,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_OF_ONE_EVALUATION = ("assumed", "uneven", "ending", "doubts", "shared")
_CALL_DEFAULTS = {f.name: f.default for f in fields(Proposal) if f.name not in _OF_ONE_EVALUATION}
_TEXT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def encode(record: Record) -> Json:
    found: Json = {"event": _NAMES[type(record)]}
    defaults, parts = record._field_defaults, _PARTS.get(type(record), {})
    for name, value in zip(record._fields, record, strict=True):
        if name not in defaults or not _is_same(value, defaults[name]):
            found[name] = parts[name].encode(value) if name in parts else value
    return found


def decode(data: Json) -> Record:
    """Raises LookupError, TypeError, ValueError or AttributeError on anything else."""
    kind = _KINDS[data["event"]]
    parts = _PARTS.get(kind, {})
    given = {n: parts[n].decode(v) if n in parts else v for n, v in data.items() if n != "event"}
    record: Record = kind(**given)
    return record


def to_bytes(record: Record) -> bytes:
    """JSON can carry a lone surrogate, and it must come back as it was."""
    return _TEXT(encode(record)).encode("utf-8", "surrogatepass")


def from_bytes(body: bytes) -> Record:
    return decode(json.loads(body.decode("utf-8", "surrogatepass")))


def _is_same(value: Any, default: Any) -> bool:
    return type(value) is type(default) and value == default


def _encode_call(call: Proposal) -> Json:
    found = {n: v for n, d in _CALL_DEFAULTS.items() if not _is_same(v := getattr(call, n), d)}
    return found | {"fault": call.fault.reason} if call.fault else found


def _decode_call(data: Json) -> Proposal:
    return Proposal(**data | {"fault": Malformed(data["fault"])} if "fault" in data else data)


def _encode_decision(decision: Decision) -> Json:
    return {n: v for n in ("outcome", "rules", "advice", "errors") if (v := getattr(decision, n))}


def with_tuples(data: Json) -> Json:
    return {n: tuple(v) if isinstance(v, list) else v for n, v in data.items()}


def _encode_counted(counted: Counted) -> Json:
    keys = None if counted.keys is None else sorted(counted.keys)
    kept = counted.kept and {name: _encode_value(value) for name, value in counted.kept.items()}
    return counted._asdict() | {"keys": keys, "kept": kept}


def _decode_counted(data: Json) -> Counted:
    keys = None if data["keys"] is None else frozenset(data["keys"])
    kept = data["kept"] and {name: _decode_value(value) for name, value in data["kept"].items()}
    return Counted(data["units"], keys, kept, data["error"])


def _encode_value(value: Any) -> Any:
    """What a tracker keeps: a Cedar value, or why there is none."""
    match value:
        case Decimal():
            return {"decimal": value.units}
        case EntityUid():
            return {"entity": list(value)}
        case EvaluationError():
            return {"error": value.message}
        case frozenset():
            return [_encode_value(item) for item in set_items(value)]
        case dict():
            return {"record": {name: _encode_value(item) for name, item in value.items()}}
    return value


def _decode_value(data: Any) -> Any:
    match data:
        case {"decimal": units}:
            return Decimal(units)
        case {"entity": uid}:
            return EntityUid(*uid)
        case {"error": message}:
            return EvaluationError(message)
        case list():
            return make_set(map(_decode_value, data))
        case {"record": record}:
            return {name: _decode_value(item) for name, item in record.items()}
    return data


class _Part(NamedTuple):
    encode: Callable[[Any], Json]
    decode: Callable[[Json], Any]


_DEPLOYMENT = {"deployment": _Part(Deployment._asdict, lambda d: Deployment(**with_tuples(d)))}
_DECISION = _Part(_encode_decision, lambda data: Decision(**with_tuples(data)))
_PARTS: dict[type, dict[str, _Part]] = {
    events.Start: _DEPLOYMENT,
    events.ScopeChange: _DEPLOYMENT,
    events.Ruling: {
        "call": _Part(_encode_call, _decode_call),
        "decision": _DECISION,
        "candidate": _DECISION,
    },
    Change: {"counted": _Part(_encode_counted, _decode_counted)},
}
