"""`context.output`: what a call returned. Only a tracker can read it."""

from collections.abc import Mapping
from typing import Any, NoReturn

from evaluator.cedar.values import EvaluationError
from evaluator.facts.input import convert
from evaluator.facts.registry import TypeScope, fact
from evaluator.facts.types import BOOL, STRING, STRINGS, Declared, Type, type_of_shape
from evaluator.tools.catalog import Tool
from evaluator.tools.patterns import matching
from evaluator.trace.events import Output, Proposal
from evaluator.trace.trace import Trace

PENDING = "it needs the output of a call that is running or has failed"
_OWN = {"text": Declared(STRING), "matches": Declared(STRINGS)}


class PendingOutput(dict[str, Any]):
    """In the place of an output that has yet to come. Any use of it raises PENDING."""

    def _refuse(self, *_: object) -> NoReturn:
        raise EvaluationError(PENDING)

    __contains__ = __missing__ = items = _refuse


def has_own_failed(tool: Tool | None) -> bool:
    """A field of that name, such as a count of failed tests, keeps its meaning."""
    return bool(tool and tool.output and "failed" in tool.output.fields)


def _type(site: TypeScope) -> Type:
    fields = type_of_shape(site.tool.output) if site.tool.output else {}
    assert isinstance(fields, Mapping)
    flag = {} if has_own_failed(site.tool) else {"failed": Declared(BOOL)}
    return {**fields, **_OWN, **flag}


@fact("output", _type)
def output(call: Proposal, trace: Trace, given: Output) -> dict[str, Any]:
    """In a tracker: the output's `text`, `matches`, `failed`, and its `outputSchema`'s fields"""
    from evaluator.facts.matching.structure import parse_output

    tool, text = trace.tables.actions.get(call.tool), given.text
    found: dict[str, Any] = {} if has_own_failed(tool) else {"failed": given.failed}
    if tool and tool.output and isinstance(data := parse_output(text), dict):
        for name, field in tool.output.fields.items():
            try:
                if field.shape and data.get(name) is not None:
                    found[name] = convert(data[name], field.shape, name, is_open=True)
            except EvaluationError:
                continue  # as if it were absent, so that only the rules which read it fail
    return found | {"text": text, "matches": matching(trace.tables.patterns, [text])}
