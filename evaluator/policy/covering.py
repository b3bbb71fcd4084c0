"""What a yes to one call covers in later ones: the values that `context.value.approved` lifts."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from evaluator.base import limits
from evaluator.cedar.compiler import Specialised, specialise
from evaluator.cedar.entities import Entities
from evaluator.cedar.nodes import Rule
from evaluator.cedar.values import EntityUid, EvaluationError, Record
from evaluator.facts.reads import Reads
from evaluator.facts.value import each_value, text
from evaluator.policy.each import Selectors, selectors
from evaluator.tools.paths import Leaf
from evaluator.tools.patterns import matching, matching_leaf
from evaluator.trace.decision import Cover
from evaluator.trace.events import Proposal
from evaluator.trace.trace import Trace

APPROVED = ("value", "approved")


class Covering(NamedTuple):
    """One tool's rules that read the fact, each by itself."""

    rules: tuple[tuple[Selectors, Specialised], ...]

    @classmethod
    def of(cls, rules: Sequence[Rule], action: EntityUid, entities: Entities) -> "Covering":
        own = (rule for rule in rules if selectors(rule) and APPROVED in Reads([rule]))
        return cls(tuple((selectors(rule), specialise([rule], action, entities)) for rule in own))

    def covers(
        self,
        trace: Trace,
        call: Proposal,
        context: Record,
        entities: Entities,
        value_of: Callable[[Leaf], Record],
    ) -> Iterator[Cover]:
        """Only what the question is about: a value that merely stands in the call gains nothing."""

        def fires(program: Specialised, is_approved: bool) -> bool:
            context["value"]["approved"] = is_approved
            return bool(program.decide_among(entities, *trace.parties(call), context).rules)

        context["approved"], found = False, set[Cover]()
        for names, program in self.rules:
            try:
                for leaf in each_value(call, trace.tables, names):
                    context["value"] = value = value_of(leaf)
                    if not value["approved"] and fires(program, False) and not fires(program, True):
                        new = set(_cover(call, trace, leaf)) - found
                        found |= new
                        yield from new
            except EvaluationError:
                continue


def _cover(call: Proposal, trace: Trace, leaf: Leaf) -> Iterator[Cover]:
    """None for what the question could not show: a long text, or a secret."""
    from evaluator.facts.matching.sites import is_shared, site_of

    site = site_of(leaf.value)
    if site and not is_shared(site):
        cover = Cover(leaf.argument, site, is_site=True)
    else:
        cover = Cover(leaf.argument, text(call, trace, leaf))
    if len(str(cover)) <= limits.COVER_LENGTH:
        found = matching(trace.tables.patterns, [cover.argument, cover.text])
        if not cover.is_site:  # its name may show a secret, and its spelling hide one
            found |= matching_leaf(trace.tables.patterns, leaf)
        if found.isdisjoint(("secret", "card_number")):
            yield cover
