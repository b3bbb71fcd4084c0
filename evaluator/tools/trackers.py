"""`tables/trackers/NAME.cedar`, as written: which calls count, and what is kept of them."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple, TypeVar

from evaluator.base.errors import InputError, Place, Source
from evaluator.cedar import nodes
from evaluator.cedar.extensions import parse_duration
from evaluator.cedar.nodes import Rule
from evaluator.cedar.parser import parse_rules
from evaluator.cedar.values import EntityUid, EvaluationError
from evaluator.tools.annotations import OF_TRACKERS, check_annotation_names, listed_names
from evaluator.tools.paths import Path

T = TypeVar("T")

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Counting(NamedTuple):
    """What one `permit` takes from a call. Each path starts at `context`."""

    amount: Path | None
    key: Path | None
    kept: dict[str, Path]


@dataclass(frozen=True)
class Tracker:
    """One file of `trackers/`."""

    name: str
    source: Source
    rules: tuple[Rule, ...]
    counting: dict[str, Counting]  # by the permit's id. All have the same parts.
    milliseconds: int | None  # of `@within`
    per: str | None = None  # `principal` or `principal.NAME`, if conversations share it

    @property
    def attribute(self) -> str | None:
        """The one that `@per` names."""
        return (self.per or "").partition(".")[2] or None

    @cached_property
    def entity_type(self) -> str:
        return f"Past_{self.name}"

    @cached_property
    def uid(self) -> EntityUid:
        return EntityUid(self.entity_type, self.name)

    @cached_property
    def parts(self) -> Counting:
        return next(iter(self.counting.values()))


def rules_with_paths(tracker: Tracker) -> list[Rule]:
    """Its rules, each with a condition more for what its annotations read. Not for evaluating."""

    def reading(rule: Rule) -> Rule:
        amount, key, kept = tracker.counting.get(rule.id, Counting(None, None, {}))
        start: nodes.Expr = nodes.Variable("context")
        paths = filter(None, [amount, key, *kept.values()])
        extra = (nodes.RuleCondition("when", reduce(nodes.Attribute, p, start)) for p in paths)
        return replace(rule, conditions=(*rule.conditions, *extra))

    return list(map(reading, tracker.rules))


def read_tracker(name: str, source: Source) -> Tracker:
    if not _NAME.fullmatch(name):
        hint = "rules read it as `context.past.NAME`, so use letters, digits and `_`"
        raise InputError(f"`{name}` cannot be a tracker's name", Place(source.path), hint)
    rules = parse_rules(source)
    counting: dict[str, Counting] = {}
    for rule in rules:
        check_annotation_names(rule, OF_TRACKERS, is_released=False)
        if rule.effect == "permit":
            counting[rule.id] = _counting(rule, next(iter(counting.values()), None))
        elif wrong := next(filter(None, map(rule.annotation, OF_TRACKERS)), None):
            hint = "a `forbid` clears the whole tracker"
            raise InputError(f"`@{wrong.name}` belongs on a `permit`", rule.place(wrong), hint)
    if not counting:
        hint = "a `permit` says which calls count"
        raise InputError("this tracker counts nothing", Place(source.path), hint)
    window, per = _only(rules, "within", _window), _only(rules, "per", _per)
    return Tracker(name, source, rules, counting, window, per)


def _counting(rule: Rule, first: Counting | None) -> Counting:
    def paths(name: str, most: int | None = None) -> list[Path]:
        names = listed_names(rule, name)
        if names[most or len(names) :]:
            raise InputError(f"`@{name}` takes one name", rule.place(rule.annotation(name)))
        return [tuple(each.removeprefix("context.").split(".")) for each in names]

    amount, key = (next(iter(paths(name, 1)), None) for name in ("sum", "key"))
    found = Counting(amount, key, {path[-1]: path for path in paths("keep")})
    at_keep = rule.place(rule.annotation("keep"))
    if found.kept and not key:
        raise InputError("`@keep` needs a `@key` to keep the fields under", at_keep)
    if len(found.kept) < len(paths("keep")) or found.kept.keys() & {"count", "sum"}:
        message = "each kept field needs a last name of its own, other than `count` and `sum`"
        raise InputError(message, at_keep)
    if first and _outline(found) != _outline(first):
        message = "the permits of a tracker must all have `@sum`, `@key` and `@keep` alike"
        raise InputError(message, rule.place(), "the paths may differ, but not the kept names")
    return found


def _outline(counting: Counting) -> object:
    return counting.amount is None, counting.key is None, counting.kept.keys()


def _only(rules: tuple[Rule, ...], name: str, read: Callable[[str, Place], T]) -> T | None:
    """The value of an annotation that holds for the whole tracker."""
    found = None
    for rule in rules:
        if annotation := rule.annotation(name):
            value = read(annotation.value, rule.place(annotation))
            if found not in (None, value):
                raise InputError(f"a tracker has one `@{name}`", rule.place(annotation))
            found = value
    return found


def _per(text: str, place: Place) -> str:
    if not re.fullmatch(r"principal(\.[^.,]+)?", text.strip()):
        hint = 'write "principal.customer", say, or "principal" for the agent as a whole'
        raise InputError("`@per` takes one attribute of the principal", place, hint)
    return text.strip()


def _window(text: str, place: Place) -> int:
    with suppress(EvaluationError):
        if (length := parse_duration(text).milliseconds) > 0:
            return length
    hint = 'write a duration such as "90s", "10m", "24h" or "7d"'
    raise InputError("`@within` takes a length of time", place, hint)
