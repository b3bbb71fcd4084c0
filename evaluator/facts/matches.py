"""`context.matches`."""

from collections.abc import Iterator, Mapping
from typing import Any

from evaluator.facts.registry import fact
from evaluator.facts.types import STRINGS
from evaluator.tools.paths import leaves_of
from evaluator.tools.patterns import Patterns, matching, matching_leaf
from evaluator.trace.events import Proposal
from evaluator.trace.trace import Trace


def _found_in(patterns: Patterns, args: Mapping[str, Any]) -> frozenset[str]:
    in_values = (matching_leaf(patterns, leaf) for leaf in leaves_of(dict(args)))
    return matching(patterns, args).union(*in_values)


def _notes(call: Proposal, trace: Trace) -> Iterator[str]:
    for name, value in call.args.items():
        if found := _found_in(trace.tables.patterns, {name: value}):
            yield f"{name} holds {', '.join(sorted(found))}"


@fact("matches", STRINGS, explain=_notes)
def matches(call: Proposal, trace: Trace) -> frozenset[str]:
    """The names of the [patterns](#patterns) that are found in any argument"""
    return _found_in(trace.tables.patterns, call.args)
