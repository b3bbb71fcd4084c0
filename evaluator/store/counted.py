"""A call's part in a shared tracker, as JSON data."""

from typing import Any

from evaluator.cedar.values import Decimal, EntityUid, EvaluationError, make_set, set_items
from evaluator.trace.tally import Counted


def encode_counted(counted: Counted) -> dict[str, Any]:
    keys = None if counted.keys is None else sorted(counted.keys)
    kept = counted.kept and {name: _encode_value(value) for name, value in counted.kept.items()}
    return counted._asdict() | {"keys": keys, "kept": kept}


def decode_counted(data: dict[str, Any]) -> Counted:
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
