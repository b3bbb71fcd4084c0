"""What a yes to one call covers in later ones: the values that `context.value.approved` lifts."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from evaluator.base import limits
from evaluator.cedar.answer import Answer
from evaluator.cedar.compiler import Specialised
from evaluator.cedar.entities import Entities
from evaluator.cedar.nodes import Rule
from evaluator.cedar.values import EntityUid, EvaluationError, Record
from evaluator.facts.matching import sites
from evaluator.facts.reads import Reads
from evaluator.policy.each import CallValues, EachProgram, Selectors, selectors
from evaluator.tools.paths import Leaf
from evaluator.tools.patterns import CARD_NUMBER, SECRET, Patterns, matching
from evaluator.trace.decision import Cover

APPROVED = ("value", "approved")


class Covering(NamedTuple):
    """One tool's rules that read the fact, by what they go through."""

    programs: dict[Selectors, Specialised]
    order: dict[str, int]  # by a rule's id

    @classmethod
    def of(cls, rules: Sequence[Rule], action: EntityUid, entities: Entities) -> "Covering":
        own = [rule for rule in rules if selectors(rule) and APPROVED in Reads([rule])]
        order = {rule.id: number for number, rule in enumerate(own)}
        return cls(EachProgram.of(own, action, entities).repeated, order)

    def covers(self, values: CallValues, context: Record, entities: Entities) -> Iterator[Cover]:
        """Only what the question is about: a value that merely stands in the call gains nothing."""
        context["approved"] = False
        parties = values.trace.parties(values.call)
        lifted: list[tuple[int, Leaf, Record]] = []
        for names, program in self.programs.items():
            decide = partial(program.decide_among, entities, *parties, context)
            try:
                for leaf, value in zip(values.leaves(names), values(names), strict=True):
                    context["value"] = value
                    if rules := _lifted(decide, value):
                        lifted.append((min(map(self.order.__getitem__, rules)), leaf, value))
            except EvaluationError:
                continue
        found = set[Cover]()
        for _, leaf, value in sorted(lifted, key=itemgetter(0)):
            cover = _cover(leaf, value, values.trace.tables.patterns)
            if cover and cover not in found:
                found.add(cover)
                yield cover


def _lifted(decide: Callable[[], Answer], value: Record) -> Collection[str]:
    """The rules that hold for this value, and would not if it were approved."""
    if not (fired := decide().rules) or value["approved"]:
        return ()
    value["approved"] = True
    try:
        return set(fired).difference(decide().rules)
    finally:
        value["approved"] = False


def _cover(leaf: Leaf, value: Record, patterns: Patterns) -> Cover | None:
    """None for what the question could not show: a long text, or a secret."""
    site = sites.site_of(leaf.value)
    if site and not sites.is_shared(site):
        cover = Cover(leaf.argument, site, is_site=True)
    else:
        cover = Cover(leaf.argument, value["text"])
    if len(str(cover)) > limits.COVER_LENGTH:
        return None
    found = matching(patterns, [cover.argument, cover.text])
    if not cover.is_site:  # its name may show a secret, and its spelling hide one
        found |= value["matches"]
    return cover if found.isdisjoint((SECRET, CARD_NUMBER)) else None
