"""A call's part in a shared tracker, as JSON data."""

from collections.abc import Mapping
from typing import Any

from evaluator.cedar.values import Decimal, EntityUid, EvaluationError, make_set, set_items
from evaluator.trace.tally import Contribution, Part


def encode_counted(counted: Contribution) -> dict[str, Any]:
    keys = None if counted.keys is None else sorted(counted.keys)
    kept = counted.kept and {name: _encode_value(value) for name, value in counted.kept.items()}
    found = {"units": counted.units, "keys": keys, "kept": kept, "error": counted.error}
    return found if counted.parts is None else found | _encode_parts(counted.parts)


def _encode_parts(parts: Mapping[str, Part]) -> dict[str, Any]:
    """A field from above is the same object for many keys, and is stored once."""
    values = {id(value): value for part in parts.values() for value in (part.kept or {}).values()}
    places = {identity: place for place, identity in enumerate(values)}
    own = {
        key: [units, kept and {name: places[id(value)] for name, value in kept.items()}]
        for key, (units, kept) in parts.items()
    }
    return {"parts": own, "values": list(map(_encode_value, values.values()))}


def _decode_parts(data: dict[str, Any]) -> dict[str, Part]:
    values = list(map(_decode_value, data["values"]))
    return {
        key: Part(units, kept and {name: values[place] for name, place in kept.items()})
        for key, (units, kept) in data["parts"].items()
    }


def decode_counted(data: dict[str, Any]) -> Contribution:
    keys = None if data["keys"] is None else frozenset(data["keys"])
    kept = data["kept"] and {name: _decode_value(value) for name, value in data["kept"].items()}
    parts = _decode_parts(data) if "parts" in data else None
    return Contribution(data["units"], keys, kept, data["error"], parts)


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
