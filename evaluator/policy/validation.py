"""Type-check a defense with Cedar's own validator, and find the place of what it refuses."""

import re
from collections.abc import Iterator, Sequence

from evaluator.base.errors import InputError, Place
from evaluator.cedar import nodes
from evaluator.cedar.nodes import Rule
from evaluator.cedar.tree import children
from evaluator.tools.tables import Tables

_NO_ACTION = "unable to find an applicable action"
_PREFIX = re.compile(r"for policy `\w+`[,:] ")
_HINTS = {
    "on entity type `Agent`": "test it first with `principal has NAME`, or make it `required`",
    "saw Past_": "a tracker is no number: read its `count` or `sum`",
    "optional attribute": "test it first, as in `context.input has cc && …`",
    "in context for Action": "narrow the rule's `action`, or test for the attribute with `has`",
    "parse as a decimal": 'write one to four digits after the point, as in decimal("0.5")',
    "decimal": 'compare decimals with methods, as in `x.greaterThan(decimal("100.0"))`',
    "Origin": 'an origin is written Origin::"user"',
    "tag": "test it first, as in `context.past.NAME.hasTag(key) && …`",
    "empty set": "use `.isEmpty()`",
    _NO_ACTION: 'a call is (Agent::"…", Action::"tool", Server::"…"); for a group use `action in`',
}


def validate(rules: Sequence[Rule], tables: Tables, schema: str) -> None:
    """All rules of one file. They have passed our parser, which keeps out what crashes cedarpy."""
    if not rules:
        return
    for position, message in _errors(rules[0].source.text, schema):
        if position is None:
            raise InputError(message, Place(rules[0].source.path))
        rule = rules[position]
        if _NO_ACTION in message and _is_over_empty_groups(rule, tables):
            continue
        hint = next((hint for sign, hint in _HINTS.items() if sign in message), None)
        if _NO_ACTION in message:
            raise InputError("no call can match this rule's scope", rule.place(rule.action), hint)
        raise InputError(message, rule.place(_culprit(rule, message, schema)), hint)


def _errors(text: str, schema: str) -> list[tuple[int | None, str]]:
    """Each error with its rule's position, in a fixed order."""
    import cedarpy  # slow, and the hook, which keeps its loaded policy, validates nothing

    errors = []
    for error in cedarpy.validate_policies(text, schema).errors:
        number = error.policy_id.removeprefix("policy")
        errors.append((int(number) if number.isdigit() else None, _PREFIX.sub("", error.error, 1)))
    return sorted(errors, key=lambda error: (error[0] or 0, error[1]))


def _is_over_empty_groups(rule: Rule, tables: Tables) -> bool:
    named = [entity.id for entity in rule.action.entities if isinstance(entity, nodes.Entity)]
    return rule.action.op == "in" and all(tables.groups.get(name) == frozenset() for name in named)


def _culprit(rule: Rule, message: str, schema: str) -> nodes.SyntaxNode:
    """The innermost expression that gives the same error when it is validated alone."""
    if not rule.conditions:
        return rule
    head = rule.source.text[rule.span.start : rule.conditions[0].span.start]
    culprit: nodes.SyntaxNode = rule.conditions[0]
    suspects: Sequence[nodes.Expr] = [condition.body for condition in rule.conditions]
    while guilty := next(_failing(rule, head, suspects, message, schema), None):
        culprit, suspects = guilty, children(guilty)
    return culprit


def _failing(
    rule: Rule, head: str, suspects: Sequence[nodes.Expr], message: str, schema: str
) -> Iterator[nodes.Expr]:
    # Inside a record, an expression of any type makes a valid condition.
    text = "".join(f"{head}\nwhen {{ {{v: {rule.text(expr)}\n}} has v }};\n" for expr in suspects)
    for position, found in _errors(text, schema) if suspects else ():
        if position is not None and found == message:
            yield suspects[position]
