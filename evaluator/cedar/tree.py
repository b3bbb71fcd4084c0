"""Walk and rewrite the syntax tree."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

from evaluator.cedar import nodes
from evaluator.cedar.nodes import Expr, Node, Rule


def children(expr: Expr) -> tuple[Expr, ...]:
    """The expressions directly inside this one, in source order."""
    match expr:
        case nodes.Attribute() | nodes.Has() | nodes.Like():
            return (expr.target,)
        case nodes.Logical():
            return expr.operands
        case nodes.Binary():
            return (expr.left, expr.right)
        case nodes.Method():
            return (expr.target, *expr.args)
        case nodes.Unary():
            return (expr.operand,)
        case nodes.If():
            return (expr.test, expr.then, expr.otherwise)
        case nodes.Is():
            return (expr.target, expr.within) if expr.within else (expr.target,)
        case nodes.Call():
            return expr.args
        case nodes.SetOf():
            return expr.items
        case nodes.RecordOf():
            return tuple(value for _, value in expr.fields)
    return ()


def walk(expr: Expr) -> Iterator[Expr]:
    """The expression and all inside it, parents first, in source order."""
    pending = [expr]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(children(node))


def replace(rule: Rule, old: Node, new: Node) -> Rule:
    """The rule with the very node `old` replaced. Spans and the source stay as they were."""

    def rewritten(part: Any) -> Any:
        if part is old:
            return new
        if type(part) is tuple:
            items = tuple([rewritten(item) for item in part])
            return items if any(a is not b for a, b in zip(items, part, strict=True)) else part
        if not isinstance(part, Node):
            return part
        for name, value in vars(part).items():
            if (changed := rewritten(value)) is not value:
                return dataclasses.replace(part, **{name: changed})
        return part

    result: Rule = rewritten(rule)
    return result


def context_path(expr: Expr) -> tuple[str, ...] | None:
    """`("a", "b")` for `context.a.b`; None for anything but `context` and its attributes."""
    names = []
    while isinstance(expr, nodes.Attribute):
        names.append(expr.name)
        expr = expr.target
    is_context = isinstance(expr, nodes.Variable) and expr.name == "context"
    return tuple(reversed(names)) if is_context else None


def context_paths(rules: Iterable[Rule]) -> frozenset[tuple[str, ...]]:
    """The paths under `context` that the rules read or test with `has`, each as far as written.

    `context.a.b` gives `("a", "b")` and not `("a",)`. Bare `context` gives `()`.
    """
    paths = set()
    pending = [condition.body for rule in rules for condition in rule.conditions]
    while pending:
        expr = pending.pop()
        target, tested = (expr.target, expr.path) if isinstance(expr, nodes.Has) else (expr, ())
        if (path := context_path(target)) is None:
            pending += children(expr)
        else:
            paths.add(path + tested)
    return frozenset(paths)
