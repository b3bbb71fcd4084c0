"""Changes to a policy's text that leave every other character as its owner wrote it."""

import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from evaluator.base.errors import Source
from evaluator.cedar.nodes import Rule
from evaluator.learning.rules import APPROVED, Grant, comment
from evaluator.policy.formatting import format_policy, one_line

_SCOPE = "forbid (principal, action, resource)\n"


class Amendment(NamedTuple):
    rule: Rule
    grant: Grant | None  # None switches the rule off
    reason: str = ""  # for that


def amended(text: str, amendments: Iterable[Amendment]) -> str:
    edits = sorted(map(_edit, amendments), key=lambda edit: edit[0])
    for start, end, new in reversed(edits):
        text = text[:start] + new + text[end:]
    return text


def _edit(amendment: Amendment) -> tuple[int, int, str]:
    rule, grant, reason = amendment
    if grant is None:
        return *rule.span, comment(reason) + textwrap.indent(rule.text(), "// ", bool) + "\n"
    clause = format_policy(Source("", f"{_SCOPE}when {{ true }}\n{grant.text()};"))
    clause = clause.partition("when { true }\n")[2].rstrip().removesuffix(";")
    approvals = [c for c in rule.conditions if one_line(rule.text(c)) == APPROVED]
    if approvals:
        return approvals[-1].span.start, approvals[-1].span.start, f"{clause}\n"
    return rule.span.end - 1, rule.span.end - 1, f"\n{clause}"
