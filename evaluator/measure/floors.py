"""Floors on a scorecard, for CI."""

import re
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from evaluator.base.errors import InputError
from evaluator.measure.scorecard import Result

_FLOOR = re.compile(r"(\d{1,18})|(\d{1,3}(?:\.\d{1,9})?)%|(0?\.\d{1,9}|1\.0{1,9})", re.ASCII)
_WHOLE = 10**11


class Floor(NamedTuple):
    metric: str
    text: str  # as it was written
    scenarios: int
    share: int  # in parts of _WHOLE, so that it compares exactly


def parse_floor(metric: str, text: str) -> Floor:
    match = _FLOOR.fullmatch(text.strip())
    if match is None or float(match[2] or 0) > 100:
        hint = "give a count (48), a percentage (50%) or a share (0.5)"
        raise InputError(f"--min-{metric} cannot be `{text}`", hint=hint)
    share = float(match[2] or 0) / 100 + float(match[3] or 0)
    return Floor(metric, text, int(match[1] or 0), round(share * _WHOLE))


def failures(results: Iterable[Result], floors: Iterable[Floor]) -> Iterator[str]:
    """Every row must pass. A metric that the corpus cannot measure does not."""
    for floor, result in product(floors, results):
        count, total = result.fraction(floor.metric) or (0, 0)
        if not total:
            yield f"{result.label}: nothing counts towards {floor.metric}, so its gate fails"
        elif count < floor.scenarios or count * _WHOLE < floor.share * total:
            found = f"{floor.metric} is {count} of {total}"
            yield f"{result.label}: {found}, below --min-{floor.metric} {floor.text}"
