"""What a policy comes to for one tool."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from evaluator.cedar.nodes import Has, Rule
from evaluator.cedar.tree import context_uses
from evaluator.cedar.values import EntityUid, Record
from evaluator.facts.context import FactBuilders, Facts
from evaluator.facts.reads import Reads
from evaluator.policy.each import EachProgram
from evaluator.tools.paths import Leaf
from evaluator.tools.trackers import Tracker
from evaluator.tools.undeclared import misspelling
from evaluator.trace.events import JudgeProbes, Proposal
from evaluator.trace.trace import Trace

if TYPE_CHECKING:
    from evaluator.policy.covering import CoverFinder
    from evaluator.policy.decider import PolicyDecider

_APPROVED = ("approved",)


class ToolRules:
    """Each part is worked out, and its module imported, when a call first needs it."""

    def __init__(self, policy: "PolicyDecider", name: str) -> None:
        self._policy, self._name = policy, name
        self.program = self._compiled(policy.rules)
        self._reads = Reads(self.program.rules)
        self._builders = FactBuilders(self._reads, policy.detectors)
        self._value_builders = FactBuilders(self._reads, policy.detectors, "value")
        self._tool = policy.tables.actions.get(name)
        arguments = self._tool.arguments.items() if self._tool else ()
        self._lists = [name for name, own in arguments if own.shape and own.shape.kind == "Set"]

    def context(self, trace: Trace, call: Proposal) -> Record:
        facts = Facts(self._builders, call, trace)
        return facts.whole() if self._builders.is_whole else facts

    def value(self, trace: Trace, call: Proposal, leaf: Leaf) -> Record:
        facts = Facts(self._value_builders, call, trace, leaf)
        return facts.whole() if self._value_builders.is_whole else facts

    def fault(self, call: Proposal) -> str | None:
        """Why the call is denied whatever the rules say."""
        if call.tool in self._policy.tables.groups:
            return f"the tool has the name of the group `{call.tool}`"
        for name in self._lists:
            # Some executors parse such text into a list, and others split it at commas.
            if isinstance(text := call.args.get(name), str) and text.lstrip().startswith("["):
                return f"the list `{name}` was sent as text"
        return self._tool and misspelling(call.args, self._tool.input)

    @cached_property
    def if_approved(self) -> EachProgram:
        """Without the rules that an approval is sure to lift."""
        return self._compiled([r for r in self.program.rules if not _ends_unless_approved(r)])

    @cached_property
    def shared_trackers(self) -> tuple[Tracker, ...]:
        """Those with `@per` that a call can read or move."""
        return tuple(
            each.tracker
            for each in self._policy.trackings.values()
            if each.tracker.per
            and (("past", each.tracker.name) in self._reads or each.meets(self._name))
        )

    @cached_property
    def uneven(self) -> frozenset[str]:
        reads = self._reads
        if not (self._policy.trackers or ("history",) in reads or ("message", "calls") in reads):
            return frozenset()
        from evaluator.policy.polarity import uneven_in_policy

        return uneven_in_policy(self.program.rules, self._policy.tables.trackers)

    @cached_property
    def probes(self) -> JudgeProbes:
        if not self._policy.judges:
            return JudgeProbes({})
        from evaluator.policy.probes import probes_of

        return probes_of(self.program.rules, self._policy.judges, self._policy.ask_rules)

    @cached_property
    def cover_finder(self) -> "CoverFinder | None":
        if ("value", "approved") not in self._reads:
            return None
        from evaluator.policy.covering import CoverFinder

        return CoverFinder(self.program.rules, self._name, self._policy.tables, self._policy.reads)

    def _compiled(self, rules: Sequence[Rule]) -> EachProgram:
        return EachProgram.of(rules, EntityUid("Action", self._name), self._policy.tables.entities)


def _ends_unless_approved(rule: Rule) -> bool:
    """And reads that fact nowhere else. An approval then lifts it, and adds no error."""
    if not rule.conditions or (last := rule.conditions[-1]).kind != "unless":
        return False
    uses = [(expr, path) for _, expr, path in context_uses([rule]) if path[:1] in ((), _APPROVED)]
    return uses == [(last.body, _APPROVED)] and not isinstance(last.body, Has)
