from evaluator.base.errors import Source
from evaluator.cedar.parser import parse_rules
from evaluator.review.changes import rule_changes, table_changes
from tests.solver.generate import tables

PERMIT = "permit (principal, action, resource);"
FORBID = 'forbid (principal, action in [Action::"a", Action::"b"], resource) when { 1 < 2 };'


def changes(old, new):
    found = rule_changes(*(parse_rules(Source("p", text)) for text in (old, new)))
    return [(change.change, change.rule.id) for change in found]


def test_formatting_and_order_are_no_change():
    reordered = '// why\nforbid(principal,action in[Action::"b",Action::"a"],resource)when{(1<2)};'
    assert changes(f"{PERMIT} {FORBID}", f"{reordered} {PERMIT}") == []
    assert changes(f'@id("f") @advice("x") {FORBID}', f'@advice("x") @id("f") {reordered}') == []


def test_rules_are_matched_by_id():
    old = f'@id("a") {PERMIT} @id("b") {FORBID} @id("c") @advice("x") {PERMIT}'
    new = f'@id("d") @advice("y") {FORBID} @id("a") @advice("z") {PERMIT} @id("e") {FORBID}'
    assert changes(old, new) == [
        ("added", "d"),
        ("changed", "a"),
        ("renamed", "e"),
        ("removed", "c"),
    ]


def test_a_duplicate_without_an_id_counts():
    assert changes(f"{PERMIT} {PERMIT}", PERMIT) == [("removed", "policy1")]


def test_table_changes():
    assert table_changes(tables(), tables.__wrapped__()) == []
    assert table_changes(tables(), tables("no bcc")) == [("destination", "mail", (), ("bcc",))]
    assert table_changes(tables(), tables("n is a number")) == [
        ("arguments", "pay", ("n?: decimal",), ("n?: Long",))
    ]
    changes = table_changes(tables("no find"), tables())
    assert [change for change in changes if change.kind != "tracker"] == [
        ("group", "reading", ("find",), ()),
        ("vouches", "find", ("*",), ()),
        ("catalog", "", ("find",), ()),
    ]
