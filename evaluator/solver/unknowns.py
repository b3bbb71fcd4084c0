"""The solver's variables for a call and its conversation.

They belong to the call and not to a policy. So two policies with different tables read different
facts, derived from the same unknowns. A variable's name is its `data`, and starts with its kind.
One about an argument goes on with its path and its role: `("argument", ("to",), "domains")`.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from evaluator.solver.symbols import Set, lift, sort_of
from evaluator.solver.terms import FALSE, STRINGS, Term, any_of, variable
from evaluator.tools.catalog import Shape, type_text
from evaluator.tools.judges import Judge
from evaluator.tools.paths import Path
from evaluator.tools.patterns import BUILT_IN, Patterns, alternatives
from evaluator.tools.tables import Tables

# Stands for every tool outside the catalogs. No catalog has a tool without a name.
OUTSIDE = ""
# Stands for every argument that nothing names. No policy can spell a lone surrogate.
UNNAMED = "\ud800"
TEXT = Shape("String")
SCALARS = ("String", "Long", "Bool", "decimal")
UNITS = 10_000  # of a decimal, in 1
JUDGED, NAMED_SITE = "judged", "named site"

# The origin of one value under each side's tables.
Source = tuple[str, ...]

AGENT = variable("String", "agent")
SERVER = variable("String", "server")
APPROVED = variable("Bool", "approved")
TRUSTED = variable("Bool", "trusted")
ALL_TEXT = variable("String", "text")
PROMPT = variable("String", "prompt")
MESSAGE = variable("String", "message", "text")
MESSAGE_CALLS = variable("Int", "message", "calls")
CALLS = variable("Int", "history", "calls")
REPEATS = variable("Int", "history", "repeats")
DUPLICATE = variable("Bool", "duplicate")
RAN_OUTSIDE = variable(STRINGS, "history", "outside")
# `history` holds every call that gave an output or that a tracker of its conversation counts.
IS_COMPLETE = variable("Bool", "complete history")


def ran(tool: str) -> Term:
    return variable("Bool", "history", "ran", tool)


def score(detector: str, scope: str) -> Term:
    return variable("Int", "score", detector, scope)


def given(path: Path) -> Term:
    """The argument, or the field inside one, is there and is not null."""
    return variable("Bool", "argument", path, "given")


def type_name(shape: Shape) -> str:
    """Records of different types share their unknowns, field by field."""
    return shape.kind if shape.kind == "Record" else type_text(shape)


def has_type(path: Path, shape: Shape) -> Term:
    """It is given and has this type. Of a record, this says only that it is an object."""
    return variable("Bool", "argument", path, "is", type_name(shape))


def is_rough(path: Path, shape: Shape) -> Term:
    """It would have this type, but for a number that no decimal can hold."""
    if shape.kind == "Record" or not has_decimal(shape):
        return FALSE
    return variable("Bool", "argument", path, "rough", type_name(shape))


def has_decimal(shape: Shape | None) -> bool:
    inner = (shape.element, *(field.shape for field in shape.fields.values())) if shape else ()
    return bool(shape and shape.kind == "decimal") or any(map(has_decimal, inner))


def value(path: Path, shape: Shape) -> Term:
    if shape.element == TEXT:
        return Values("argument", path).values
    return variable(sort_of(shape), "argument", path, "value", type_name(shape))


def trusted(name: str) -> Term:
    return variable("Bool", "argument", (name,), "trusted")


def text(name: str) -> Term:
    return variable("String", "argument", (name,), "text")


def holds_object(name: str) -> Term:
    return variable("Bool", "argument", (name,), "object")


def lacks_field(path: Path, shape: Shape) -> Term:
    """An object inside the argument lacks a field of this path that its type requires."""
    return variable("Bool", "lacking", path, type_text(shape))


def found(alternative: str) -> Term:
    """One of a pattern's alternatives is found somewhere in the arguments."""
    return variable("Bool", "found", alternative)


def matches(patterns: Patterns, is_found: Callable[[str], Term]) -> Set:
    """Patterns of one name share only the alternatives that are written alike."""
    found = ((any_of(map(is_found, alternatives(patterns, n))), lift(n)) for n in patterns)
    return Set(tuple(found))


def is_quoted_list(name: str) -> Term:
    return variable("Bool", "argument", (name,), "quoted")


def is_misspelled(path: Path, alike: tuple[Path, ...]) -> Term:
    """An undeclared name in the call could be taken for this one, or for those `alike`."""
    return variable("Bool", "misspelled", path, alike)


def is_lower_cased(term: Term) -> bool:
    is_text = term.op == "var" and term.sort == "String" and term.data[-1] == "text"
    return is_text or term is PROMPT


class Question(NamedTuple):
    """All that the tables add to the text that a judge gets. Sides share an answer by this."""

    judge: Judge
    masked: tuple[frozenset[str], ...]
    # Nothing makes a model answer alike when one policy puts the same question under two names.
    twin: int


def question_of(tables: Tables, name: str) -> Question:
    judge = tables.judges[name]
    twins = sorted(other for other, own in tables.judges.items() if own == judge)
    masked = tuple(frozenset(tables.patterns[kind]) for kind in BUILT_IN)
    return Question(judge, masked, twins.index(name))


def answer(question: Question, attempt: int = 0) -> Term:
    """Any number from 0 to 1. Each `attempt` is another that the same call might have got.

    A judge that fails needs no unknown. Its call gets the stricter of the outcomes for 0 and for 1,
    so it is allowed only if both answers allow it, and two policies can differ on it only if they
    differ on one of those answers.
    """
    return variable("Int", JUDGED, question, attempt)


class Values(NamedTuple):
    """The leaves under an `argument`'s path, the `links` there, or undeclared `stray` addresses.

    With no path, the links in all the others. `context.args` takes objects `whole`, not by leaves.
    """

    kind: str
    path: Path

    @property
    def values(self) -> Term:
        return variable(STRINGS, *self, "values")

    @property
    def domains(self) -> Term:
        return variable(STRINGS, *self, "domains")

    def has(self, source: Source) -> Term:
        return variable("Bool", *self, "source", source)


def holders(variables: Iterable[Term]) -> list[Values]:
    """The values that these unknowns are about, each once."""
    return list(dict.fromkeys(Values(*term.data[:2]) for term in variables))
