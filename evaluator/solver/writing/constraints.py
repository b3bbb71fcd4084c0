"""What an example must share with a model, to satisfy a formula as the model does."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from evaluator.solver.calls import UnknownCall
from evaluator.solver.mentions import Mentions
from evaluator.solver.quantifiers import reach_of, with_witnesses
from evaluator.solver.terms import Term, Valuation, all_of, conjuncts, subterms
from evaluator.solver.unknowns import ALL_TEXT

_COMPARISONS = ("=", "member", "subset", "intersection")


class ExampleConstraints:
    """What a model needs of the unknowns that matter. The others are free to be readable."""

    def __init__(self, call: UnknownCall, formula: Term, model: Valuation) -> None:
        self.call = call
        self.model = model
        self.reach = reach_of(formula)
        formula = all_of(filter(model, conjuncts(with_witnesses(call, formula))))
        self.tests = all_of(test if model(test) else ~test for test in model.reasons(formula))
        self.used = used = Mentions(self.tests)
        self.values: Mapping[Term, Any] = {term: model(term) for term in used.variables}
        self.compares_unknowns = any(
            term.op in _COMPARISONS and all(arg.op != "const" for arg in term.args)
            for term in subterms(self.tests)
        )
        patterns = [pieces for test, pieces in used.tests[ALL_TEXT] if model(test)]
        self.is_opening_fixed = any(pieces[0] for pieces in patterns)
        self.is_ending_fixed = any(pieces[-1] for pieces in patterns)
        matched = (u for u, tests in used.tests.items() if any(model(test) for test, _ in tests))
        self._literals = {*used.texts, *(model(u) for u in matched if u.sort == "String")}
        avoided = {test for tests in used.tests.values() for test, _ in tests if not model(test)}
        others = all_of(test for test in conjuncts(self.tests) if ~test not in avoided)
        self._needed = Mentions(others).variables

    def relaxed(self) -> "ExampleConstraints":
        """Without the texts that only have to avoid something, as nearly any text does."""
        fewer = copy(self)
        fewer.values = {term: self.values[term] for term in self._needed}
        return fewer

    def __call__(self, unknown: Term) -> Any:
        """Its value, or None if any will do."""
        return self.values.get(unknown)

    def named(self, *start: object) -> dict[Term, Any]:
        """The values of the unknowns whose names start so."""
        return {t: value for t, value in self.values.items() if t.data[: len(start)] == start}

    def holding(self, *start: object) -> list[Term]:
        """Of those, the ones that must be true, or not empty."""
        return [term for term, value in self.named(*start).items() if value]

    def is_literal(self, text: str) -> bool:
        """A rule asks for this very text. Any other only has to differ from those."""
        return text in self._literals
