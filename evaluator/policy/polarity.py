"""Whether more calls in `history` or in a tracker can only bring a rule about, or only avert it.

If so, it is enough to judge a call with all the calls of unknown fate and with none. If not, as for
`count == 1`, the fact is *uneven*, and the cases in between are judged too.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from evaluator.cedar import nodes
from evaluator.cedar.nodes import Expr, Rule
from evaluator.cedar.tree import children, context_path, context_paths
from evaluator.tools.trackers import Tracker
from evaluator.trace.events import EVERY_FACT

RISES, FALLS, EITHER = 1, -1, 0

Trackers = Mapping[str, Tracker]
Polarities = Iterator[tuple[str, int]]

# How an operation's value moves as each of its operands grows.
_OPERANDS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("<", "<=", "lessThan", "lessThanOrEqual"), (FALLS, RISES)),
    **dict.fromkeys((">", ">=", "greaterThan", "greaterThanOrEqual"), (RISES, FALLS)),
    **dict.fromkeys(("-", "containsAll"), (RISES, FALLS)),
    **dict.fromkeys(("+", "containsAny"), (RISES, RISES)),
    **dict.fromkeys(("contains", "hasTag", "getTag"), (RISES, EITHER)),
    "isEmpty": (FALLS,),
}
_TOTALS = ("count", "sum", "sum_after")


def polarities(rules: Iterable[Rule], trackers: Trackers) -> dict[str, int]:
    """By fact, `history`, `message` or `past.NAME`: how it bears on whether any rule holds."""
    found: dict[str, int] = {}
    for condition in (condition for rule in rules for condition in rule.conditions):
        sign = RISES if condition.kind == "when" else FALLS
        for fact, own in _polarities(condition.body, sign, trackers):
            found[fact] = own if found.get(fact, own) == own else EITHER
    return found


def uneven_in_policy(rules: Sequence[Rule], trackers: Trackers) -> frozenset[str]:
    """One `forbid` is enough to deny, while it takes all the permits together."""
    permits = [rule for rule in rules if rule.effect == "permit"]
    groups = [permits, *([rule] for rule in rules if rule.effect == "forbid")]
    found = (each for group in groups for each in polarities(group, trackers).items())
    return _with_names({fact for fact, sign in found if sign == EITHER}, rules)


def uneven_in_tracker(rules: Sequence[Rule], trackers: Trackers) -> frozenset[str]:
    """Of two rules that read one fact, the later may decide only in between."""
    found = [each for rule in rules for each in polarities([rule], trackers).items()]
    facts = [fact for fact, _ in found]
    uneven = {fact for fact, sign in found if sign == EITHER or facts.count(fact) > 1}
    return _with_names(uneven, rules)


def _with_names(uneven: set[str], rules: Sequence[Rule]) -> frozenset[str]:
    """Only a tool or group that the rules can tell from the others is a case of its own."""
    bodies = (each.body for rule in rules for each in rule.conditions if "history" in uneven)
    return frozenset(uneven).union(f"history {name}" for body in bodies for name in _sought(body))


def _sought(expr: Expr) -> Iterator[str]:
    """The names that are looked for in `history`. `*` stands for any."""
    match expr, context_path(expr):
        case nodes.Method(target, "contains", (nodes.Constant(str(name)),)), _ if _is_ran(target):
            yield name
        case nodes.Method(target, "containsAny" | "containsAll", (nodes.SetOf() as names,)), _ if (
            _is_ran(target) and names.texts
        ):
            yield from names.texts
        case _, ("history",) | ("history", "tools" | "groups"):
            yield "*"
        case _, None:
            for part in children(expr):
                yield from _sought(part)


def _is_ran(expr: Expr) -> bool:
    return context_path(expr) in (("history", "tools"), ("history", "groups"))


def _polarities(expr: Expr, sign: int, trackers: Trackers) -> Polarities:
    match expr, context_path(expr):
        case _, ("history", *_):
            yield "history", sign
        case _, ("message",) | ("message", "calls"):
            yield "message", sign
        case _, ("past", name, *rest):
            yield f"past.{name}", sign
            if rest == ["sum_after"] and _reads_the_past(trackers[name]):
                yield EVERY_FACT, EITHER
        case (_, () | ("past",)) | (nodes.Attribute(_, "sum_after"), None):
            yield EVERY_FACT, EITHER
        case nodes.Entity(kind), _ if any(kind == each.entity_type for each in trackers.values()):
            yield EVERY_FACT, EITHER
        case nodes.Attribute(nodes.Method(target, "getTag", (key,)), name), _ if (
            name not in _TOTALS and context_path(target)
        ):
            yield from _polarities(key, EITHER, trackers)  # each kept value is judged anyway
        case _, None:
            for operand, own in _operands(expr):
                yield from _polarities(operand, sign * own, trackers)


def _operands(expr: Expr) -> Iterable[tuple[Expr, int]]:
    parts = children(expr)
    match expr:
        case nodes.SetOf() if expr.texts:
            return ()
        case nodes.Has(target) if context_path(target) is not None:
            return ()
        case nodes.Logical() | nodes.Attribute(_, "count" | "sum"):
            return ((part, RISES) for part in parts)
        case nodes.Unary(_, operand):
            return [(operand, FALLS)]
        case nodes.If():
            return zip(parts, (EITHER, RISES, RISES), strict=True)
        case nodes.Binary("==" | "!=" as op, left, nodes.Constant(0)) if _is_a_count(left):
            return [(left, FALLS if op == "==" else RISES)]
        case nodes.Binary(name) | nodes.Method(_, name) if name in _OPERANDS:
            return zip(parts, _OPERANDS[name], strict=True)
    return ((part, EITHER) for part in parts)


def _is_a_count(expr: Expr) -> bool:
    """It cannot lie below 0."""
    return (context_path(expr) or ("",))[0] in ("history", "message", "past")


def _reads_the_past(tracker: Tracker) -> bool:
    amounts = (each.amount or () for each in tracker.counting.values())
    paths = (*context_paths(tracker.rules), *amounts)
    return any(path[:1] in ((), ("history",), ("message",), ("past",)) for path in paths)
