"""Which answers of a judge some rules can tell apart."""

from collections.abc import Collection, Iterator, Sequence

from evaluator.cedar import nodes
from evaluator.cedar.extensions import SIGNATURES
from evaluator.cedar.nodes import Rule
from evaluator.cedar.tree import context_path, context_uses, walk
from evaluator.cedar.values import EvaluationError
from evaluator.facts.reads import Reads
from evaluator.trace.events import JudgeProbes

_ONE = 10_000
# Where `answer.method(c)` changes: at c, or just above it. The other way round they change places.
_STEPS = {"lessThan": 0, "greaterThanOrEqual": 0, "greaterThan": 1, "lessThanOrEqual": 1}


def probes_of(
    rules: Sequence[Rule], judges: Collection[str], asking: Collection[str]
) -> JudgeProbes:
    reads = Reads(rules)
    cuts = {name: {0} for name in judges if ("judged", name) in reads}
    compared = set()
    for answer, name, units in _comparisons(rules):
        compared.add(id(answer))
        cuts[name].update(each for each in units if 0 < each <= _ONE)
    uses = (expr for _, expr, path in context_uses(rules) if path[:1] in ((), ("judged",)))
    denying = (rule for rule in rules if rule.effect == "forbid" and rule.id not in asking)
    return JudgeProbes(
        {name: [units / _ONE for units in sorted(own)] for name, own in cuts.items()},
        all(id(expr) in compared or isinstance(expr, nodes.Has) for expr in uses),
        frozenset(rule.id for rule in denying if ("judged",) not in Reads([rule])),
    )


def _comparisons(rules: Sequence[Rule]) -> Iterator[tuple[nodes.Expr, str, list[int]]]:
    """Each answer that is compared with a constant, and the values at which the result changes."""
    for expr in (e for rule in rules for each in rule.conditions for e in walk(each.body)):
        match expr:
            case nodes.Method(left, method, (right,)) if method in _STEPS:
                sides = [(left, right, [_STEPS[method]]), (right, left, [1 - _STEPS[method]])]
            case nodes.Binary("==" | "!=", left, right):
                sides = [(left, right, [0, 1]), (right, left, [0, 1])]
            case _:
                continue
        for answer, other, steps in sides:
            match context_path(answer), _units(other):
                case ("judged", str(name)), int(units):
                    yield answer, name, [units + step for step in steps]


def _units(expr: nodes.Expr) -> int | None:
    match expr:
        case nodes.ExtensionCall("decimal", (nodes.Constant(str(text)),)):
            try:
                return int(SIGNATURES["decimal"].apply(text).units)
            except EvaluationError:
                return None
    return None
