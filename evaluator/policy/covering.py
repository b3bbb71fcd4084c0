"""What a yes to one call covers in later ones: the values that `context.value.approved` lifts."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from operator import itemgetter

from evaluator.base import limits
from evaluator.cedar.answer import Answer
from evaluator.cedar.entities import Entities
from evaluator.cedar.nodes import Rule
from evaluator.cedar.values import EntityUid, EvaluationError, Record
from evaluator.facts.matching import sites
from evaluator.facts.reads import Reads
from evaluator.policy.each import CallValues, EachProgram, selectors
from evaluator.tools.paths import Leaf
from evaluator.tools.patterns import CARD_NUMBER, SECRET, matching
from evaluator.tools.tables import Tables
from evaluator.tools.usage import URL
from evaluator.trace.decision import Cover

APPROVED = ("value", "approved")


class CoverFinder:
    """For one tool, whose rules these are."""

    def __init__(self, rules: Sequence[Rule], tool: str, tables: Tables, reads: Reads) -> None:
        """`reads` are those of the whole policy."""
        own = [rule for rule in rules if selectors(rule) and APPROVED in Reads([rule])]
        self._order = {rule.id: number for number, rule in enumerate(own)}
        self._programs = EachProgram.of(own, EntityUid("Action", tool), tables.entities).repeated
        self._patterns = tables.patterns
        self._declared = tables.actions[tool].arguments if tool in tables.actions else {}
        # A site counts beyond this tool only for a policy that reads that.
        self._usage = tables.usage.get(tool) if ("usage", "to_named_site") in reads else None

    def covers(self, values: CallValues, context: Record, entities: Entities) -> list[Cover]:
        """Only what the question is about: a value that merely stands in the call gains nothing."""
        context["approved"] = False
        parties = values.trace.parties(values.call)
        lifted: list[tuple[int, Leaf, Record]] = []
        for names, program in self._programs.items():
            decide = partial(program.decide, entities, *parties, context)
            try:
                for leaf, value in zip(values.leaves(names), values(names), strict=True):
                    context["value"] = value
                    if (fired := decide().rules) and (rules := _lifted(fired, decide, value)):
                        lifted.append((min(map(self._order.__getitem__, rules)), leaf, value))
            except EvaluationError:
                continue
        found: dict[Cover, None] = {}
        for _, leaf, value in sorted(lifted, key=itemgetter(0)):
            cover = _cover(leaf, value)
            if self._can_show(cover, leaf, value):
                found[cover] = None
            if len(found) == limits.COVERS:
                break
        return [self._widened(cover) for cover in found]

    def _can_show(self, cover: Cover, leaf: Leaf, value: Record) -> bool:
        """A question shows no long text, and no secret."""
        if len(str(cover)) > limits.COVER_LENGTH:
            return False
        # A value's name may show a secret, and its spelling hide one.
        found, texts = frozenset[str]() if cover.is_site else value["matches"], []
        if cover.is_site or cover.text != leaf.value:
            texts.append(cover.text)
        if cover.argument not in self._declared:
            texts.append(cover.argument)
        return (found | matching(self._patterns, texts)).isdisjoint((SECRET, CARD_NUMBER))

    def _widened(self, cover: Cover) -> Cover:
        is_url = cover.is_site and self._usage and self._usage.kind_of(cover.argument) == URL
        return cover._replace(for_all_tools=True) if is_url else cover


def _lifted(fired: Sequence[str], decide: Callable[[], Answer], value: Record) -> Collection[str]:
    """Of the rules that hold for this value, those that would not if it were approved."""
    if value["approved"]:
        return ()
    value["approved"] = True
    try:
        return set(fired).difference(decide().rules)
    finally:
        value["approved"] = False


def _cover(leaf: Leaf, value: Record) -> Cover:
    site = sites.site_of(leaf.value)
    if site and not sites.is_shared(site):
        return Cover(leaf.argument, site, is_site=True)
    return Cover(leaf.argument, value["text"])
