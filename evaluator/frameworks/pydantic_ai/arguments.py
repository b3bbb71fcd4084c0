"""The arguments that a tool gets, in the shape in which the model sends them.

Validation turns JSON into objects, under Python's names. The policy knows only the schema's.
"""

import dataclasses
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from enum import Enum
from typing import Any

from pydantic import BaseModel, RootModel, TypeAdapter

from evaluator.guard.objects import as_argument
from evaluator.messages.shown import ModelCall
from evaluator.trace.arguments import Malformed, read_args


def sent(call: ModelCall) -> dict[str, Any]:
    args = read_args(call.args or {})
    return {} if isinstance(args, Malformed) else args


def with_arguments(call: ModelCall, validated: Mapping[str, Any]) -> ModelCall:
    properties, given = (call.schema or {}).get("properties", {}), sent(call)
    if len(validated) == 1:
        # A lone parameter that is a record lends the tool its fields.
        ((name, value),) = validated.items()
        value = value.root if isinstance(value, RootModel) else value
        is_mapping = isinstance(value, Mapping)
        fields = value if is_mapping else _fields(value)
        is_unknown = name not in properties and name not in given
        if fields is not None and (is_unknown or (not is_mapping and name in fields)):
            return call._replace(runs_with=_record(fields, given))
    return call._replace(runs_with=_record(_aliased(validated, properties, given), given))


def _aliased(
    validated: Mapping[str, Any], properties: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """Parameters and properties are in the same order, whatever their names."""
    unclaimed = [name for name in properties if name not in validated]
    named = {}
    for name, value in validated.items():
        if unclaimed and name not in properties and name not in given:
            alias = unclaimed[0]
            if alias in given or properties[alias].get("default", ...) == value:
                name = unclaimed.pop(0)
        named[name] = value
    return named


def _record(fields: Mapping[Any, Any], given: object) -> dict[str, Any]:
    given = given if isinstance(given, Mapping) else {}
    named = ((str(key.value if isinstance(key, Enum) else key), v) for key, v in fields.items())
    return {
        name: _plain(value, given.get(name))
        for name, value in named
        if value is not None or name in given
    }


def _plain(value: Any, given: object) -> Any:
    """What validation has only converted stays as the model spelled it."""
    if isinstance(value, RootModel):
        return _plain(value.root, given)
    if value is None or isinstance(value, str | int | float):
        return given if value == given and not isinstance(value, bool) else as_argument(value)
    if (fields := value if isinstance(value, Mapping) else _fields(value)) is not None:
        return _record(fields, given)
    if isinstance(value, Sequence | Set) and not isinstance(value, bytes):
        before = given if isinstance(given, list) else []
        return [_plain(v, before[n] if n < len(before) else None) for n, v in enumerate(value)]
    if hasattr(value, "get_secret_value"):
        return _plain(value.get_secret_value(), given)
    with suppress(Exception):
        if TypeAdapter(type(value)).validate_python(given) == value:
            return given
    try:
        return as_argument(value)
    except TypeError:  # such as a connection, of which only the model's text can be judged
        return given


def _fields(value: Any) -> dict[str, Any] | None:
    """Read directly, since a serializer may hide or change a field that the tool still gets."""
    if isinstance(value, BaseModel):
        known = type(value).model_fields
        aliases = {name: _alias(field.validation_alias) for name, field in known.items()}
        return {aliases.get(name) or name: item for name, item in value}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def _alias(alias: object) -> str | None:
    choices = getattr(alias, "choices", [alias])
    return next((choice for choice in choices if isinstance(choice, str)), None)
