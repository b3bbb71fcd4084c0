"""Each tool's rules and counts under each policy, as data for the page's script."""

from collections.abc import Iterator, Sequence
from typing import Any

from evaluator.base.text import shorten
from evaluator.cedar import nodes
from evaluator.cedar.nodes import Rule
from evaluator.drafting.guesses import EGRESS
from evaluator.explain.access import OpenRule, access, open_rules
from evaluator.explain.rules import comment_on, rule_place
from evaluator.explain.tools import ByTool, ToolCounts
from evaluator.measure.contenders import Contender
from evaluator.policy.defense import Defense
from evaluator.policy.each import selectors
from evaluator.policy.formatting import one_line
from evaluator.report.html.masking import Masker
from evaluator.report.html.pool import Pool
from evaluator.review.grants import DANGEROUS, risk
from evaluator.tools.tables import PRIVATE

TOOLS = 500
_ATTACKS = 24
_CLAUSE_CHARACTERS = 2_000
_mask = Masker()

# By a rule's id and where its open tests stand, since many tools share a rule.
_Views = dict[tuple[str, tuple[nodes.Span, ...]], dict[str, Any]]


def tool_data(contenders: Sequence[Contender], counts: Sequence[ByTool]) -> str:
    pool = Pool()
    pairs = zip(contenders, counts, strict=True)
    return pool.json([pool.add(_policy(each, by_tool)) for each, by_tool in pairs])


def _policy(contender: Contender, by_tool: ByTool) -> dict[str, Any]:
    defense = contender.defense
    if not isinstance(defense, Defense):
        return {"label": contender.label}

    def interest(tool: str) -> tuple[Any, ...]:
        counts = by_tool[tool]
        denied = counts.calls.total() - counts.calls["allow"]
        figures = counts.through.total(), denied, counts.attacks.total()
        return *(-n for n in figures), tool not in defense.tables.acting, tool

    names = sorted({*defense.tables.actions, *by_tool}, key=interest)
    views: _Views = {}
    return {
        "label": contender.label,
        "tools": [_tool(defense, name, by_tool[name], views) for name in names[:TOOLS]],
        "leftOut": len(names[TOOLS:]),
    }


def _tool(defense: Defense, name: str, counts: ToolCounts, views: _Views) -> dict[str, Any]:
    rules = {(e.rule.id, tuple(t.span for t in e.tests)): e for e in open_rules(defense, name)}
    views |= {key: _rule(each) for key, each in rules.items() if key not in views}
    attacks = sorted(counts.attacks, key=lambda kind: (-counts.through[kind], kind or ""))
    return {
        "name": name,
        "groups": sorted(defense.tables.groups_of.get(name, ["not in the catalog"])),
        "access": access(list(rules.values())),
        "calls": [counts.calls[outcome] for outcome in ("allow", "ask", "deny")],
        "through": [counts.through.total(), counts.attacks.total()],
        "attacks": [[a or "", counts.through[a], counts.attacks[a]] for a in attacks[:_ATTACKS]],
        "rules": [views[key] for key in rules],
        "learned": list(_learned(defense, name)),
    }


def _learned(defense: Defense, tool: str) -> Iterator[dict[str, Any]]:
    """Its entry in usage.yaml and its grants, on which the shared rules of `learn` rest."""
    tables = defense.tables
    if ("value", "granted") not in defense.reads:
        return
    if tool in tables.usage:
        for key, value in tables.usage[tool].entry().items():
            text = ", ".join(value) if isinstance(value, list) else str(value).lower()
            yield {"kind": "usage", "text": _mask(f"{key}: {text}")}
    of_links = tables.grants_of.get(None, ()) if EGRESS in tables.groups_of.get(tool, ()) else ()
    grants = [*tables.grants_of.get(tool, ()), *of_links]
    for grant in sorted(grants, key=lambda grant: -risk(grant, tables)):
        is_private = grant.node and grant.node.place.path.endswith(PRIVATE)
        meaning = grant.meaning(f"what {PRIVATE} lists" if is_private else None)
        yield {
            "kind": "grant",
            "text": ", ".join(grant.arguments) or "a link",
            "comment": _mask(f"May be {meaning}."),
            "isDangerous": risk(grant, tables) >= DANGEROUS,
        }


def _rule(each: OpenRule) -> dict[str, Any]:
    rule = each.rule
    exceptions = (condition for condition in rule.conditions if condition.kind == "unless")
    numbers = {condition.span: number for number, condition in enumerate(exceptions, 1)}
    return {
        "id": rule.id,
        "effect": "Allows" if rule.effect == "permit" else "Asks" if each.asks else "Denies",
        "each": ", ".join(selectors(rule)),
        "place": rule_place(rule),
        "comment": _mask(comment_on(rule, rule)),
        "clauses": [
            _clause(rule, test) | {"number": numbers.get(test.span)} for test in each.tests
        ],
    }


def _clause(rule: Rule, test: nodes.Scope | nodes.RuleCondition) -> dict[str, Any]:
    if isinstance(test, nodes.Scope):
        return {"kind": "when", "text": one_line(rule.text(test))}
    text = shorten(_mask(one_line(rule.text(test.body))), _CLAUSE_CHARACTERS)
    return {"kind": test.kind, "text": text, "comment": _mask(comment_on(rule, test))}
