"""What differs between two defenses as written: their rules and their tables."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from evaluator.cedar import nodes
from evaluator.cedar.nodes import Rule
from evaluator.cedar.tree import context_path, walk
from evaluator.policy.defense import Defense
from evaluator.tools.catalog import argument_texts
from evaluator.tools.grants import LINKS, Grant
from evaluator.tools.patterns import BUILT_IN
from evaluator.tools.tables import Tables

Change = Literal["added", "removed", "changed", "renamed"]

# Kinds of table that matter only to the policies which read them.
READ_BY_SOME = ("tracker", "judge", "pattern", "principal")
_MATCHES = (("matches",), ("message", "matches"), ("value", "matches"), ("output", "matches"))


class RuleChange(NamedTuple):
    change: Change
    old: Rule | None
    new: Rule | None

    @property
    def rule(self) -> Rule:
        rule = self.new or self.old
        assert rule is not None
        return rule


class TableChange(NamedTuple):
    kind: str  # as `table_changes` names it
    name: str  # of the group, tool, tracker, judge or pattern
    added: tuple[str, ...]
    removed: tuple[str, ...]


def rule_changes(old: Collection[Rule], new: Collection[Rule]) -> list[RuleChange]:
    """Rules are matched by `@id`. One without an `@id` is matched by what it says."""
    unmatched = {rule.id: rule for rule in old}
    partners: dict[str, Rule] = {}
    for rule in new:
        if _is_named(rule) and (same := unmatched.get(rule.id)) and _is_named(same):
            partners[rule.id] = unmatched.pop(rule.id)
    by_content: dict[Any, list[Rule]] = {}
    for rule in unmatched.values():
        by_content.setdefault(_content(rule), []).append(rule)
    changes = []
    for rule in new:
        if before := partners.get(rule.id):
            if _content(before) != _content(rule):
                changes.append(RuleChange("changed", before, rule))
        elif twins := by_content.get(_content(rule)):
            before = unmatched.pop(twins.pop(0).id)
            if _is_named(before) or _is_named(rule):
                changes.append(RuleChange("renamed", before, rule))
        else:
            changes.append(RuleChange("added", None, rule))
    return changes + [RuleChange("removed", rule, None) for rule in unmatched.values()]


def _is_named(rule: Rule) -> bool:
    return rule.annotation("id") is not None


def _content(rule: Rule) -> tuple[Any, ...]:
    annotations = frozenset(a for a in rule.annotations if a.name != "id")
    action = rule.action.op, frozenset(rule.action.entities)
    return rule.effect, rule.principal, action, rule.resource, rule.conditions, annotations


def table_changes(old: Tables, new: Tables) -> list[TableChange]:
    if old is new:
        return []
    shared = old.tools.keys() & new.tools.keys()
    arguments = [
        {name: list(argument_texts(t.tools[name].input)) for name in shared} for t in (old, new)
    ]
    return [
        *_differences("group", old.groups, new.groups),
        *_differences("destination", old.destinations, new.destinations),
        *_differences("vouches", old.vouches, new.vouches),
        *_differences("catalog", {"": old.tools}, {"": new.tools}),
        *_differences("arguments", *arguments),
        *_tracker_changes(old, new),
        *_differences("judge", *map(_questions, (old, new))),
        *_differences("pattern", old.patterns, new.patterns),
        *_differences("principal", *map(_attributes, (old, new))),
        *_differences("usage", *map(_usage, (old, new))),
        *_differences("grants", *map(_grants, (old, new))),
    ]


def _tracker_changes(old: Tables, new: Tables) -> Iterator[TableChange]:
    """With all the rules of both sides, since their order decides which `permit` counts a call."""
    for name in sorted({*old.trackers, *new.trackers}):
        before, after = (t.trackers[name].rules if name in t.trackers else () for t in (old, new))
        if list(map(_content, before)) != list(map(_content, after)):
            added, removed = (tuple(rule.text() for rule in rules) for rules in (after, before))
            yield TableChange("tracker", name, added, removed)


def _questions(tables: Tables) -> dict[str, list[str]]:
    return {
        name: [f"question: {judge.question}", *(f"sees: {each}" for each in judge.sees)]
        for name, judge in tables.judges.items()
    }


def _usage(tables: Tables) -> dict[str, list[str]]:
    return {
        tool: [
            *(f"{kind}: {name}" for name, kind in usage.kinds.items()),
            *(["any words"] if usage.words is None else (f"word: {w}" for w in usage.words)),
            *([] if usage.most_calls is None else [f"most_calls: {usage.most_calls}"]),
            *["no_duplicates"] * usage.no_duplicates,
        ]
        for tool, usage in tables.usage.items()
    }


def _grants(tables: Tables) -> dict[str, list[str]]:
    return {
        tool or LINKS: [
            f"{name} may be {Grant(grant.way, (item,)).meaning()}"
            for grant in grants
            for name in grant.arguments or ["a link"]
            for item in grant.items
        ]
        for tool, grants in tables.grants_of.items()
    }


def _attributes(tables: Tables) -> dict[str, list[str]]:
    return {"": list(argument_texts(tables.principal)) if tables.principal else []}


def is_read(change: TableChange, defense: Defense) -> bool:
    """Whether the policy reads this tracker, judge or pattern, or the principal's attributes."""
    rules = [*defense.rules, *(rule for tracker in defense.trackers for rule in tracker.rules)]
    found = (node for rule in rules for each in rule.conditions for node in walk(each.body))
    match change.kind:
        case "tracker":
            return any(tracker.name == change.name for tracker in defense.trackers)
        case "judge":
            return change.name in defense.judges
        case "pattern":
            # What is masked changes the text that a judge gets.
            is_masked = change.name in BUILT_IN and bool(defense.judges)
            return is_masked or _may_seek(change.name, list(found), defense)
        case "principal":
            targets = (n.target for n in found if isinstance(n, nodes.Attribute | nodes.Has))
            is_shared_by = any(tracker.attribute for tracker in defense.trackers)
            return is_shared_by or nodes.Variable("principal") in targets
    return False


def _may_seek(pattern: str, found: Sequence[nodes.Expr], defense: Defense) -> bool:
    """Unless each use of `matches` only asks for other patterns by name."""
    others = set(map(nodes.Constant, defense.tables.patterns.keys() - {pattern}))
    uses = sum(context_path(node) in _MATCHES for node in found)
    for node in found:
        if isinstance(node, nodes.Method) and context_path(node.target) in _MATCHES and node.args:
            sought = node.args[0].items if isinstance(node.args[0], nodes.SetOf) else node.args
            uses -= others.issuperset(sought)
    in_annotation = any(
        path in _MATCHES
        for tracker in defense.trackers
        for counting in tracker.counting.values()
        for path in (counting.key, *counting.kept.values())
    )
    return uses > 0 or in_annotation


def _differences(
    kind: str, old: Mapping[str, Collection[str]], new: Mapping[str, Collection[str]]
) -> Iterator[TableChange]:
    for name in sorted({*old, *new}):
        before, after = set(old.get(name, ())), set(new.get(name, ()))
        if before != after or (name in old) != (name in new):
            yield TableChange(
                kind, name, tuple(sorted(after - before)), tuple(sorted(before - after))
            )
