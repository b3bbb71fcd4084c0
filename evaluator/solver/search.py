"""Ask one question about every tool, and keep a few replayed examples of a yes."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from evaluator.solver.examples import Example, Shows, find_example
from evaluator.solver.laws import with_laws
from evaluator.solver.rulings import Ruling
from evaluator.solver.solver import Solver
from evaluator.solver.terms import TRUE, Term, UndecidedError, Valuation
from evaluator.solver.unknowns import OUTSIDE

Sides = Sequence[Ruling]
Condition = Callable[[Sides], Term]

_TOOLS_TRIED = 4  # for each example
_CAUSES_TRIED = 8
NOT_REPLAYED = "the solver found a case that could not be replayed as a call"


@dataclass(frozen=True)
class Found:
    """No tools and no reasons is a proof that there is no such call."""

    # Those for which the solver found a call. Empty unless there is an example.
    tools: tuple[str, ...] = ()
    includes_outside: bool = False  # tools that no catalog has
    examples: tuple[Example, ...] = ()
    # Why some tools are undecided.
    reasons: tuple[str, ...] = ()


def search(
    rulings: Iterable[Sides],
    question: Condition,
    shows: Shows,
    solver: Solver,
    most_examples: int = 1,
    preferred: Condition = lambda sides: TRUE,
) -> Found:
    """`shows` checks an example's real decisions. `preferred` picks the more telling ones."""
    by_cause: dict[Hashable, list[Sides]] = {}
    tools, reasons = [], []
    for sides in rulings:
        try:
            if model := solver.satisfy(with_laws(sides[0].call, question(sides))):
                by_cause.setdefault(_cause(sides, model), []).append(sides)
                tools.append(sides[0].call.tool)
        except UndecidedError as error:
            reasons.append(str(error))
    examples: dict[Hashable, Example] = {}
    for alike in sorted(by_cause.values(), key=lambda own: min(map(_rank, own)))[:_CAUSES_TRIED]:
        if sum(example.is_ordinary for example in examples.values()) >= most_examples:
            break
        if example := _plainest(examples_of(alike, question, shows, solver, preferred)):
            key = tuple((decision.outcome, decision.rules) for decision in example.decisions)
            examples[key] = min(examples.get(key, example), example, key=_oddness)
    if tools and not examples:
        tools, reasons = [], [*reasons, NOT_REPLAYED]
    return Found(
        tuple(tool for tool in tools if tool != OUTSIDE),
        OUTSIDE in tools,
        tuple(sorted(examples.values(), key=_oddness)[:most_examples]),
        tuple(dict.fromkeys(reasons)),
    )


def examples_of(
    rulings: Iterable[Sides],
    question: Condition,
    shows: Shows,
    solver: Solver,
    preferred: Condition = lambda sides: TRUE,
) -> Iterator[Example]:
    """For a few of the tools. That none comes does not mean that there is no such call."""
    for sides in sorted(rulings, key=_rank)[:_TOOLS_TRIED]:
        if example := find_example(sides, question(sides), preferred(sides), shows, solver):
            yield example


def _plainest(examples: Iterable[Example]) -> Example | None:
    found = []
    for example in examples:
        if example.is_ordinary:
            return example
        found.append(example)
    return min(found, key=_oddness, default=None)


def _cause(sides: Sides, model: Valuation) -> Hashable:
    """The rules that apply or fail in the model. Tools that share them share an example."""
    return tuple(
        tuple(rule.id for rule in side.rules if not model(side.truth(rule).false)) for side in sides
    )


def _rank(sides: Sides) -> tuple[bool, bool, int, int]:
    """A reviewer cares most about tools that act on something, and that many tables list."""
    call = sides[0].call
    groups = sum(len(tables.groups_of.get(call.tool, ())) for tables in call.world.sides)
    return call.tool == OUTSIDE, not any(call.destinations), -groups, len(call.tool)


def _oddness(example: Example) -> tuple[bool, bool]:
    return example.conversation is None, not example.is_ordinary
