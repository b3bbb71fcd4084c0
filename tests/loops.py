"""Short ways to the loop and to the index of origins."""

from dataclasses import replace

from evaluator.facts.matching import origins_of
from evaluator.tools.tables import parse_tables
from evaluator.trace.events import Deployment, Message, Output
from evaluator.trace.loop import Loop, propose
from evaluator.trace.trace import Trace


def check(defense, tool, args, prompt="", scorers=None, **given):
    """The decision on the first call of a conversation."""
    trace = Trace(defense.tables, prompt, scorers=scorers)
    return Loop(defense, trace).check(propose(tool, args, **given))


class Indexed:
    """A conversation in which each output says what it vouches for."""

    def __init__(self, trusted=(), is_brief=False):
        tables = replace(parse_tables("", None, {}), vouches={})
        self.trace = Trace(tables, "", Deployment(tuple(trusted)), is_brief=is_brief)
        self.add_message = lambda text: self.trace.events.append(Message(text))

    def add_output(self, args, output, vouches):
        tool = ",".join(vouches)
        self.trace.tables.vouches[tool] = frozenset(vouches)
        self.trace.observe(Output(tool, args, output or ""))

    def of(self, argument):
        return origins_of(self.trace).of(argument)
