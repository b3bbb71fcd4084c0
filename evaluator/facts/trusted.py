"""`context.trusted`: the coarse label of the published flow-guard."""

from collections.abc import Iterator

from evaluator.facts.notes import shown
from evaluator.facts.registry import fact
from evaluator.facts.text import UserText
from evaluator.facts.types import BOOL
from evaluator.trace.events import Proposal
from evaluator.trace.trace import Trace
from evaluator.trace.values import is_trusted, items


def is_argument_trusted(call: Proposal, trace: Trace, name: str) -> bool:
    """The argument is [trusted](#origins)"""
    given = call.trusted
    label = given if given is None or isinstance(given, bool) else given.get(name)
    if label is not None and call.args.get(name) is not None:
        return label
    said = trace.fold(UserText)
    return is_trusted(call.args.get(name), said.prompt, said.values)


def label_notes(call: Proposal, trace: Trace, *names: str) -> Iterator[str]:
    given, said = call.trusted, trace.fold(UserText)
    if isinstance(given, bool):
        yield f"the step itself is labelled {'trusted' if given else 'untrusted'}"
        return
    for name in names or call.args:
        if given and name in given:
            yield f"the step labels {name} {'trusted' if given[name] else 'untrusted'}"
            continue
        for value in items(call.args.get(name)):
            if not is_trusted(value, said.prompt, said.values):
                yield f"{name}: {shown(value)} is not in the user's messages"


@fact("trusted", BOOL, explain=label_notes)
def trusted(call: Proposal, trace: Trace) -> bool:
    """Every argument is trusted"""
    if isinstance(call.trusted, bool):
        return call.trusted
    return all(is_argument_trusted(call, trace, name) for name in call.args)
