"""Rules on calls with a policy's rules and tables, and fails closed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from evaluator.base import limits
from evaluator.cedar.answer import Answer
from evaluator.cedar.entities import Entities, EntityData
from evaluator.cedar.nodes import Rule
from evaluator.cedar.values import EntityUid, EvaluationError, Record
from evaluator.facts.context import FactBuilders, Facts
from evaluator.facts.reads import Reads, everything
from evaluator.facts.registry import ANY, find
from evaluator.policy.each import CallValues, Each, EachProgram, Selectors
from evaluator.policy.entities import LiveEntities, principal_data
from evaluator.policy.sharing import share_of
from evaluator.policy.tool_rules import ToolRules
from evaluator.tools.paths import Leaf
from evaluator.tools.tables import Tables
from evaluator.tools.trackers import Tracker, rules_with_paths
from evaluator.trace.decision import Cover, Decision, Outcome, allowed_by, failure
from evaluator.trace.events import Deployment, Judgement, JudgeProbes, Proposal
from evaluator.trace.loop import CallEvent, SharedTally, TrackerChange, each_way
from evaluator.trace.trace import OpenCall, Trace

if TYPE_CHECKING:
    from evaluator.policy.tracking import TrackerEvaluator

_NOT_PERMITTED = "No rule permits this call."
_MOST_DECISIONS = 1024  # that are kept to be given again


class PolicyDecider:
    """Its rules are compiled for each tool on first use. `Defense` loads and checks them."""

    def __init__(self, name: str, rules: Sequence[Rule], tables: Tables) -> None:
        self.name = name
        self.tables = tables
        self.rules = rules
        self.trackers = _trackers_read(self.rules, tables)
        # Of its rules and of those trackers.
        self.reads = Reads([*self.rules, *chain(*map(rules_with_paths, self.trackers))])
        self.detectors = self.reads.detectors
        judges = tables.judges if self.reads.has_judges else ()
        self.judges = tuple(name for name in judges if ("judged", name) in self.reads)
        self.has_shared_trackers = any(tracker.per for tracker in self.trackers)
        self.ask_rules = frozenset(
            rule.id for rule in self.rules if _annotated(rule, "outcome") == "ask"
        )
        self._advice = {
            rule.id: _annotated(rule, "advice") or f"The rule `{rule.id}` forbids this call."
            for rule in self.rules
        }
        self._by_tool: dict[str, ToolRules] = {}
        self._decisions: dict[tuple[Outcome, tuple[str, ...]], Decision] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code cannot be pickled, and a worker soon makes its own."""
        kept = {k: v for k, v in vars(self).items() if k not in ("_preparations", "trackings")}
        return kept | {"_by_tool": {}}

    def program(self, tool: str) -> EachProgram:
        """The rules that can apply to a tool, compiled."""
        return self._for(tool).program

    def reads_fields(self, tool: str) -> bool:
        """Whether the structure of this tool's output can matter."""
        is_read = (("value", name) in self.reads for name in ("sources", "from_field", "granted"))
        return tool in self.tables.vouches or any(is_read) or ("output",) in self.reads

    def prepare(self, trace: Trace) -> None:
        """Index and score now the outputs that a later check may ask about."""
        for prepare, names in self._preparations:
            prepare(trace, *names)

    @cached_property
    def _preparations(self) -> set[tuple[Callable[..., object], tuple[str, ...]]]:
        found = (find(path) for _, path in self.reads.facts())
        return {
            (fact.prepare, names)
            for fact, names in filter(None, found)
            if fact.prepare and ANY not in names
        }

    def decide(self, trace: Trace, call: Proposal) -> Decision:
        """Rule on a call, or on the final answer if its tool is `respond`."""
        rules = self._for(call.tool)
        if fault := rules.fault(call):
            return failure(fault)
        call.uneven = rules.uneven
        try:
            if self.has_shared_trackers:
                self.require_shares(trace.deployment, call.tool)
            context = rules.context(trace, call)
        except EvaluationError as error:
            return failure(error.message)
        values = CallValues(trace, call, rules.value) if rules.program.repeated else _no_values
        (principal, resource), entities = trace.parties(call), self.entities(trace, call)
        decision = self.evaluate(call.tool, context, principal, resource, entities, values)
        if (call.approved or decision.outcome == "ask") and rules.cover_finder:
            call.shared[self] = values  # for `covers`, which comes next
        return decision

    def probes(self, tool: str) -> JudgeProbes:
        return self._for(tool).probes

    def covers(self, trace: Trace, call: Proposal) -> tuple[Cover, ...]:
        """For either answer of a judge, who is not asked again once a person has approved."""
        rules = self._for(call.tool)
        if call.covers_nothing or (finder := rules.cover_finder) is None:
            return ()
        values = call.shared.pop(self, None)
        if not (isinstance(values, CallValues) and values.trace is trace):
            values = CallValues(trace, call, rules.value)

        def collect(way: Proposal) -> list[Cover]:
            return finder.covers(values, rules.context(trace, way), self.entities(trace, way))

        found: list[Cover] = []
        for answer in (0.0, 1.0) if rules.probes.values else (0.0,):
            own = call.copy()
            own.uneven, own.shared = rules.uneven, call.shared
            own.judged = dict.fromkeys(self.judges, Judgement(answer))
            with suppress(EvaluationError):
                found += [cover for _, covers in each_way(own, collect) for cover in covers]
        return tuple(dict.fromkeys(found))[: limits.COVERS]

    def shared_trackers(self, tool: str) -> tuple[Tracker, ...]:
        """Those with `@per` that a call of this tool can read or move."""
        return self._for(tool).shared_trackers

    def require_shares(self, deployment: Deployment, tool: str) -> None:
        """Raises EvaluationError if the attribute of one is missing."""
        for tracker in self.shared_trackers(tool):
            share_of(tracker, self.tables, deployment)

    def shares(self, deployment: Deployment, tool: str) -> list[SharedTally]:
        """Without those whose attribute is missing, for which `decide` denies."""
        found = []
        for tracker in self.shared_trackers(tool):
            with suppress(EvaluationError):
                found.append(share_of(tracker, self.tables, deployment))
        return found

    def moves(
        self, trace: Trace, event: CallEvent, opened: OpenCall | None, is_shared: bool
    ) -> Sequence[TrackerChange]:
        """Each tracker sees the others as they were before this event."""
        if not self.trackers:
            return ()
        moves = []
        for each in self.trackings.values():
            tracker = each.tracker
            if bool(tracker.per and trace.key is not None) == is_shared:
                for change in each.changes(trace, event, opened):
                    moves.append(TrackerChange(tracker.name, tracker.milliseconds, change))
        return moves

    @cached_property
    def trackings(self) -> "dict[str, TrackerEvaluator]":
        if not self.trackers:
            return {}
        from evaluator.policy.tracking import TrackerEvaluator

        return {
            tracker.entity_type: TrackerEvaluator(
                tracker, self.tables, self.detectors, self.entities
            )
            for tracker in self.trackers
        }

    def entities(self, trace: Trace, call: Proposal) -> Entities:
        """With the principal's attributes and the trackers' tallies."""
        if not (self.trackers or self.tables.principal):
            return self.tables.entities
        return LiveEntities(self.tables.entities, partial(self._entity, trace, call))

    def _entity(self, trace: Trace, call: Proposal, uid: EntityUid) -> EntityData | None:
        if tracking := self.trackings.get(uid.type):
            return tracking.entity(trace, call)
        if self.tables.principal and uid == trace.parties(call)[0]:
            attributes = (call.made_in or trace.deployment).attributes
            return principal_data(self.tables.principal, attributes or {})
        return None

    def each(self, trace: Trace, call: Proposal) -> Each:
        return CallValues(trace, call, self._for(call.tool).value)

    def value(self, trace: Trace, call: Proposal, leaf: Leaf) -> Record:
        return self._for(call.tool).value(trace, call, leaf)

    def context(self, trace: Trace, call: Proposal) -> Record:
        """The facts that the rules for this tool read. Raises EvaluationError."""
        return self._for(call.tool).context(trace, call)

    def facts(self, trace: Trace, call: Proposal) -> Facts:
        """Every fact about a call, read by a rule or not."""
        return Facts(FactBuilders(everything(), self.detectors), call, trace)

    def evaluate(
        self,
        tool: str,
        context: Record,
        principal: EntityUid,
        resource: EntityUid,
        entities: Entities,
        each: Each,
    ) -> Decision:
        """The decision on given facts."""
        rules = self._for(tool)
        answer = rules.program.decide(entities, principal, resource, context, each)
        if answer.errors:
            return self._failed(answer)
        if answer.allowed:
            return allowed_by(answer.rules)
        if answer.rules and self.ask_rules.issuperset(answer.rules) and not context["approved"]:
            context["approved"] = True
            try:
                approved = rules.if_approved.decide(entities, principal, resource, context, each)
            finally:
                context["approved"] = False
            if approved.allowed and not approved.errors:
                return self._stopped("ask", answer.rules)
        return self._stopped("deny", answer.rules)

    def _stopped(self, outcome: Outcome, rules: tuple[str, ...]) -> Decision:
        if (decision := self._decisions.get((outcome, rules))) is None:
            decision = Decision(outcome, rules, self._advise(rules))
            if len(self._decisions) < _MOST_DECISIONS:
                self._decisions[outcome, rules] = decision
        return decision

    def _failed(self, answer: Answer) -> Decision:
        forbids = () if answer.allowed else answer.rules
        errors = tuple(f"rule `{error.rule}`: {error.message}" for error in answer.errors)
        advice = self._advise(forbids) if forbids else failure(answer.errors[0].message).advice
        return Decision(
            "deny", (*forbids, *(error.rule for error in answer.errors)), advice, errors
        )

    def _advise(self, rules: Sequence[str]) -> str:
        return " ".join(dict.fromkeys(map(self._advice.__getitem__, rules))) or _NOT_PERMITTED

    def _for(self, tool: str) -> ToolRules:
        if tool not in self._by_tool:
            # Tools outside the catalog share an entry, or an attacker's names could fill the cache.
            # No rule can name one, and no catalog has a tool without a name.
            tool = tool if tool in self.tables.actions else ""
            if tool not in self._by_tool:
                self._by_tool[tool] = ToolRules(self, tool)
        return self._by_tool[tool]


def _no_values(names: Selectors) -> list[Record]:
    return []


def _trackers_read(rules: Sequence[Rule], tables: Tables) -> list[Tracker]:
    """By these rules, or by a tracker that they read."""
    found: dict[str, Tracker] = {}
    pending = [rules] if tables.trackers else []
    while pending:
        reads = Reads(pending.pop())
        for name, tracker in tables.trackers.items():
            if ("past", name) in reads and name not in found:
                found[name] = tracker
                pending.append(tracker.rules)
    return list(found.values())


def _annotated(rule: Rule, name: str) -> str:
    annotation = rule.annotation(name)
    return annotation.value if annotation else ""
