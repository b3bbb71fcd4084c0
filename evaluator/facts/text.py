"""`context.text` and `context.prompt`."""

from evaluator.facts.registry import fact
from evaluator.facts.types import STRING
from evaluator.trace.events import Event, Message, Proposal
from evaluator.trace.trace import Fold, Trace
from evaluator.trace.values import argument_text


class UserText(Fold):
    """What the user and the deployer gave, in lower case."""

    def __init__(self, trace: Trace) -> None:
        self.prompt = ""
        self.values = frozenset(map(str.lower, trace.deployment.trusted_values))

    def add(self, event: Event) -> None:
        if type(event) is Message:
            self.prompt += ("\n" if self.prompt else "") + event.text.lower()


@fact("text", STRING, is_lower_cased=True)
def text(call: Proposal, trace: Trace) -> str:
    """All arguments' text, one argument a line"""
    return argument_text(call.args).lower()


@fact("prompt", STRING, is_lower_cased=True)
def prompt(call: Proposal, trace: Trace) -> str:
    """The user's messages so far"""
    return trace.fold(UserText).prompt
