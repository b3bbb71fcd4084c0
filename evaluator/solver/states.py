"""What the trackers remember. It is unknown, so a proof about one call covers every sequence.

Two trackers share their unknowns only if they would count every conversation alike.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Any, NamedTuple

from evaluator.cedar import nodes
from evaluator.cedar.compiler import applicable
from evaluator.cedar.entities import ancestors
from evaluator.cedar.nodes import Rule
from evaluator.cedar.tree import children, context_path, walk
from evaluator.cedar.values import EntityUid
from evaluator.facts.output import has_own_failed
from evaluator.facts.reads import Reads
from evaluator.policy.tracking import OutputUse, output_use
from evaluator.solver import terms
from evaluator.solver.mentions import Mentions
from evaluator.solver.terms import FALSE, Sort, Term, all_of, at_most, equal
from evaluator.tools.tables import Tables
from evaluator.tools.trackers import Tracker, rules_with_paths

PAST = "past"

# The facts that no table bears on, and those that only the tool's own entries do.
_PLAIN = {"trusted", "text", "prompt", "scores", "approved", "past"}
_PLAIN_PARTS = {"trusted", "text", "values", "domains", "tools", "calls", "repeats"}
_ALWAYS_THERE = {
    *((name,) for name in ("trusted", "text", "prompt", "approved", "matches")),
    *(("output", name) for name in ("text", "matches")),
    *(("message", name) for name in ("text", "matches")),
}


def rules_for(rules: Sequence[Rule], tables: Tables, tool: str) -> tuple[Rule, ...]:
    action = EntityUid("Action", tool if tool in tables.actions else "")
    return applicable(rules, action, ancestors(tables.entities, action))


@dataclass(frozen=True)
class State:
    """One tracker's, named after the first side that has such a tracker."""

    side: int
    name: str

    def unknown(self, sort: Sort, key: Term | None, *role: Any) -> Term:
        return terms.function(sort, () if key is None else (key,), PAST, self, *role)

    def count(self, key: Term | None = None) -> Term:
        return self.unknown("Int", key, "count")

    def sum(self, key: Term | None = None) -> Term:
        return self.unknown("Int", key, "sum")

    def is_spoiled(self, key: Term) -> Term:
        """A field that it should have kept was missing."""
        return self.unknown("Bool", key, "spoiled")


class _Handling(NamedTuple):
    """Of one tool's calls."""

    rules: list[tuple[Any, ...]]  # each as its effect, scope and what it takes
    conditions: list[tuple[nodes.RuleCondition, ...]]
    output: OutputUse
    entries: tuple[Any, ...]  # in the tables

    def only(self, effect: str) -> bool:
        return all(rule[0] == effect for rule in self.rules)

    def is_narrower(self, other: "_Handling") -> bool:
        """Its one permit has the other's conditions and more."""
        is_alike = (self.rules, self.output) == (other.rules, other.output)
        agree = all(
            not theirs or ours == theirs
            for ours, theirs in zip(self.entries, other.entries, strict=True)
        )
        is_one = len(self.rules) == 1 and self.only("permit")
        return is_alike and agree and is_one and set(self.conditions[0]) >= set(other.conditions[0])


class _Behaviour(NamedTuple):
    by_tool: dict[str, _Handling]
    window: float
    tables: list[Any]


class States:
    def __init__(self, sides: Sequence[Tables], tools: Sequence[str], alike: list[int]) -> None:
        self._sides = sides
        self._tools = [tool for tool in (*tools, "") if tool != "respond"]
        own = {
            State(side, name): self._behaviour(tracker, tables, alike[side])
            for side, tables in enumerate(sides)
            for name, tracker in tables.trackers.items()
        }
        self._behaviours = {
            state: found._replace(tables=[found.tables, [own[s] for s in self._read_by(state)]])
            for state, found in own.items()
        }
        self._fallible = {s for s in own if _can_fail(self.tracker(s), sides[s.side])}
        first = list(self._behaviours.values()).index
        self.shared = {state: list(own)[first(found)] for state, found in self._behaviours.items()}

    def tracker(self, state: State) -> Tracker:
        return self._sides[state.side].trackers[state.name]

    def counted_tools(self, state: State) -> dict[str, tuple[Rule, ...]]:
        rules, tables = rules_with_paths(self.tracker(state)), self._sides[state.side]
        found = {tool: rules_for(rules, tables, tool) for tool in self._tools}
        return {t: met for t, met in found.items() if any(rule.effect == "permit" for rule in met)}

    def decides_failure(self, state: State) -> bool:
        """It may count a call that failed and had no effect."""
        return any(each.output.decides_failure for each in self._behaviours[state].by_tool.values())

    def has_failed(self, state: State) -> Term:
        return state.unknown("Bool", None, "failed") if state in self._fallible else FALSE

    def laws(self, used: Mentions) -> Iterator[Term]:
        keys: dict[State, dict[Term | None, None]] = {}
        for term in used.named(PAST):
            keys.setdefault(term.data[1], {None: None})[term.args[0] if term.args else None] = None
        for state, own in keys.items():
            for key in own:
                count, total = state.count(key), state.sum(key)
                yield at_most(0, count) & at_most(count, state.count())
                yield at_most(0, total) & at_most(total, state.sum())
                yield at_most(count, 0).implies(at_most(total, 0))
            yield at_most(state.count(), 2**62 if self.counted_tools(state) else 0)
            for one, other in combinations(filter(None, own), 2):
                facts = [t for t in used.named(PAST, state) if t.args == (one,)]
                facts += [state.count(one), state.sum(one)]
                same = (
                    equal(fact, terms.function(fact.sort, (other,), *fact.data)) for fact in facts
                )
                yield equal(one, other).implies(all_of(same))
        for less, more in permutations(keys, 2):
            if self._counts_less(self._behaviours[less], self._behaviours[more]):
                laws = [at_most(less.count(key), more.count(key)) for key in keys[less]]
                laws += [at_most(less.sum(key), more.sum(key)) for key in keys[less]]
                yield self.has_failed(more) | self.has_failed(less) | all_of(laws)
                if self._fails_only_with(less, more):
                    yield self.has_failed(less).implies(self.has_failed(more))

    @staticmethod
    def _counts_less(less: _Behaviour, more: _Behaviour) -> bool:
        """Its window is no longer, and they differ only in calls that it skips or clears on."""
        for tool in less.by_tool.keys() | more.by_tool.keys():
            own, other = less.by_tool.get(tool), more.by_tool.get(tool)
            skips = other and (own.is_narrower(other) if own else other.only("permit"))
            if not (own == other or skips or (own and not other and own.only("forbid"))):
                return False
        return less.tables == more.tables and less.window <= more.window

    def _fails_only_with(self, less: State, more: State) -> bool:
        own, other = self._behaviours[less].by_tool, self._behaviours[more].by_tool
        return all(
            other.get(tool) == each or not any(each.conditions) for tool, each in own.items()
        )

    def _read_by(self, state: State) -> list[State]:
        found: dict[State, None] = {}
        pending = [state]
        while pending:
            reads = Reads(rules_with_paths(self.tracker(pending.pop())))
            named = [State(state.side, name) for name in reads.named_under((PAST,))]
            pending += [other for other in named if other not in found]
            found |= dict.fromkeys(named)
        return list(found)

    def _behaviour(self, tracker: Tracker, tables: Tables, alike: int) -> _Behaviour:
        rules = rules_with_paths(tracker)
        reads = Reads(rules)
        by_tool = {}
        for name in self._tools:
            if met := rules_for(rules, tables, name):
                tool = tables.actions.get(name)
                has_targets = ("destination",) in reads or ("links",) in reads
                is_typed = has_targets or ("input",) in reads or ("args",) in reads
                said = [
                    (r.effect, r.principal, r.resource, tracker.counting.get(r.id)) for r in met
                ]
                entries = (
                    tool and is_typed and tool.input,
                    tool and ("output",) in reads and tool.output,
                    has_targets and set(tables.destination_paths.get(name, ())),
                )
                conditions = [rule.conditions for rule in met]
                by_tool[name] = _Handling(said, conditions, output_use(met, tool), entries)
        shared = [_tables_behind(fact.path, tables, alike) for fact, _ in reads.facts()]
        shared += [("output", "matches") in reads and tables.patterns, _sharing(tracker, tables)]
        for part in (p for rule in rules for c in rule.conditions for p in walk(c.body)):
            match part:
                case nodes.Variable("principal") | nodes.Entity("Agent"):
                    shared.append((part, tables.principal))
                case nodes.Variable("action") | nodes.Entity("Action"):
                    shared.append((part, tables.groups_of))
                case nodes.Entity(kind) if kind not in ("Server", "Origin"):
                    shared.append(object())  # a tracker by its type, which may not be running
        return _Behaviour(by_tool, tracker.milliseconds or math.inf, list(filter(None, shared)))


def _sharing(tracker: Tracker, tables: Tables) -> Any:
    """A shared tracker gains the calls of others, and loses its own when the attribute changes."""
    fields = tables.principal.fields if tables.principal else {}
    return tracker.per and (tracker.per, tracker.attribute and fields[tracker.attribute].shape)


def _can_fail(tracker: Tracker, tables: Tables) -> bool:
    is_ours = not any(map(has_own_failed, tables.tools.values()))
    always_there = _ALWAYS_THERE | ({("output", "failed")} if is_ours else set())
    pending = [condition.body for rule in tracker.rules for condition in rule.conditions]
    while pending:
        match expr := pending.pop():
            case nodes.Logical() | nodes.Like() | nodes.SetOf() | nodes.Constant():
                pending += children(expr)
            case nodes.Unary("!") | nodes.Binary("==" | "!="):
                pending += children(expr)
            case nodes.Method(_, "contains" | "containsAny" | "containsAll" | "isEmpty"):
                pending += children(expr)
            case _ if context_path(expr) not in always_there:
                return True
    return bool(tracker.parts.amount or tracker.parts.key)


def _tables_behind(path: tuple[str, ...], tables: Tables, alike: int) -> Any:
    """What of the tables a fact depends on, beyond the tool's own entries."""
    match path:
        case ("matches",) | ("message", "matches"):
            return path, tables.patterns
        case ("history", "groups"):
            return path, tables.groups
        case (*_, "origins"):
            return path, tables.vouches
        case ("input" | "output",):
            return None
    return None if path[0] in _PLAIN or path[-1] in _PLAIN_PARTS else (path, alike)
