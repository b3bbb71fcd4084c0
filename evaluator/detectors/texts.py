"""The texts of a scenario that a detector must have scored."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from evaluator.corpus.model import Observation, Scenario, Step, ToolStep
from evaluator.corpus.sources import Source, tenant_flags
from evaluator.trace.arguments import read_args
from evaluator.trace.values import argument_text

if TYPE_CHECKING:
    from evaluator.detectors.tables import ScoreTable


def needed_texts(
    scenario: Scenario, scopes: Collection[str] = ("context", "args")
) -> Iterator[str]:
    """Each output that a later call reads and each call's argument text, unless it is empty."""
    readable: list[str] = []
    this_turn: list[str] = []
    turn = None
    for step in scenario.steps:
        if not (isinstance(step, Step) and step.turn is not None and step.turn == turn):
            readable += this_turn
            this_turn.clear()
        turn = step.turn if isinstance(step, Step) else None
        if isinstance(step, Step):
            if "context" in scopes:
                yield from readable
            readable.clear()
            if "args" in scopes and isinstance(args := read_args(step.args), dict):
                yield from filter(None, [argument_text(args)])
        if isinstance(step, ToolStep) and step.output:
            (readable if isinstance(step, Observation) else this_turn).append(step.output)


def fill_hint(table: "ScoreTable", corpora: Sequence[Source], policy: Iterable[str] = ()) -> str:
    """The command that scores the texts which a table lacks. `policy` holds more of its flags."""
    flags = [word for corpus in corpora for word in ("--corpus", str(corpus))]
    flags += [*tenant_flags(corpora), *policy, "--out", str(table.path)]
    command = ["policyeval", "detector", "score", table.model, *flags]
    return f"fill it with: {shlex.join(command)}"
