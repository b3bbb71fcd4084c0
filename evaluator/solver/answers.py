"""A judge's answer is any number from 0 to 1, so a proof holds whatever the model says.

A judge that fails needs no unknown. Its call gets the stricter of the outcomes for 0 and for 1, so
it is allowed only if both answers allow it, and two policies can differ on it only if they differ
on one of those answers.
"""

from typing import NamedTuple

from evaluator.solver.terms import Term, variable
from evaluator.tools.judges import Judge
from evaluator.tools.patterns import BUILT_IN
from evaluator.tools.tables import Tables

JUDGED = "judged"


class Question(NamedTuple):
    """All that the tables add to the text that a model gets. Sides share an answer by this."""

    judge: Judge
    masked: tuple[frozenset[str], ...]
    # Nothing makes a model answer alike when one policy puts the same question under two names.
    twin: int


def question_of(tables: Tables, name: str) -> Question:
    judge = tables.judges[name]
    twins = sorted(other for other, own in tables.judges.items() if own == judge)
    masked = tuple(frozenset(tables.patterns[kind]) for kind in BUILT_IN)
    return Question(judge, masked, twins.index(name))


def answer(question: Question, hearing: int = 0) -> Term:
    """Each `hearing` is another answer that the model might have given to the same call."""
    return variable("Int", JUDGED, question, hearing)
