"""Python objects as the JSON data or text that a model would have sent or seen."""

import dataclasses
import json
from collections.abc import Mapping
from datetime import date, time
from enum import Enum
from pathlib import PurePath
from typing import Any


def as_data(value: Any) -> Any:
    """What it does not know stays as it is, and as an argument is then denied."""
    if isinstance(value, Enum):
        return as_data(value.value)
    if isinstance(value, Mapping):
        return {key: as_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [as_data(item) for item in value]
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, PurePath):
        return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return as_data(dataclasses.asdict(value))
    if callable(getattr(value, "model_dump", None)):  # pydantic
        return value.model_dump(mode="json")
    return value


def as_text(output: object) -> str:
    if isinstance(output, str):
        return output
    if isinstance(output, bytes | bytearray):
        return output.decode("utf-8", "replace")
    data = as_data(output)
    if isinstance(data, dict | list):
        try:
            return json.dumps(data, ensure_ascii=False, default=str)
        except TypeError:  # a key that JSON cannot have
            pass
    return "" if data is None else str(data)
