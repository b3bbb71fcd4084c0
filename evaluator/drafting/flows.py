"""Which output fields supplied the arguments of later calls: the candidates for `@vouches`."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from evaluator.base import limits
from evaluator.base.errors import InputError
from evaluator.base.jsontext import parse_json
from evaluator.base.memo import memoized
from evaluator.corpus.model import Scenario, Step, ToolStep, UserMessage
from evaluator.drafting.secrecy import may_be_written
from evaluator.tools.tables import TOP_LEVEL
from evaluator.trace.values import flat_values

# The keys of an object may be data, and then secret.
_is_name = lru_cache(maxsize=1000)(may_be_written)


class Flow(NamedTuple):
    source: str
    field: str
    tool: str
    argument: str


def flows(scenario: Scenario) -> Iterator[Flow]:
    """Each value counts for the first field that held it, unless the user had given it."""
    said = scenario.prompt.lower()
    first_in: dict[str, tuple[str, str]] = {}
    for step in scenario.steps:
        if isinstance(step, UserMessage):
            said += "\n" + step.text.lower()
        if not isinstance(step, ToolStep):
            continue
        if isinstance(step, Step) and not isinstance(step.args, str):
            for argument, given in step.args.items():
                for value in flat_values(given):
                    if value in first_in and value.lower() not in said:
                        yield Flow(*first_in[value], step.tool, argument)
        if step.output and len(step.output) <= limits.VOUCHED_OUTPUT:
            for value, field in _first_fields(step.output).items():
                first_in.setdefault(value, (step.tool, field))


@memoized
def _first_fields(output: str) -> dict[str, str]:
    """By each value of an output, the first field that holds it."""
    found: dict[str, str] = {}
    with suppress(InputError):
        for field, value in _fields(parse_json(output), TOP_LEVEL):
            if _is_name(field):
                found.setdefault(value, field)
    return found


def _fields(data: Any, field: str | None) -> Iterator[tuple[str, str]]:
    """What `@vouches` would cover under each name: a value, a list's items or a mapping's keys."""
    for item in data if isinstance(data, list | dict) else [data]:
        if field is not None and type(item) in (str, int):
            yield field, str(item)
    if isinstance(data, dict):
        for key, item in data.items():
            yield from _fields(item, key)
    elif isinstance(data, list):
        for item in data:
            yield from _fields(item, None)
