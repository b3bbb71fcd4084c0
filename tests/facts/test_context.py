from functools import reduce
from operator import getitem
from typing import get_origin, get_type_hints

import pytest

from evaluator.cedar.values import Decimal, EntityUid
from evaluator.facts.context import present
from evaluator.facts.registry import TREE, facts_under, find
from evaluator.facts.scores import cut_down
from evaluator.trace.events import Message, Output
from evaluator.trace.loop import propose
from evaluator.trace.trace import Trace
from tests.loops import check

PAYMENT = {"recipient": "NL91", "amount": 10, "subject": "x", "date": "today"}
LIMIT = """@id("limit") forbid (principal, action == Action::"send_money", resource)
when { context.input.amount.greaterThan(decimal("0.57")) };"""


def origins(*names):
    return frozenset(EntityUid("Origin", name) for name in names)


def test_every_fact_of_one_call(defense, tables):
    state = Trace(tables, "Mail Kim@corp.com", scorers={"d": lambda text: len(text) / 1000})
    found = "email: lee@corp.com\nweb: a.example"
    state.observe(Output("search_contacts_by_name", {"query": "Lee"}, found))
    state.events.append(Message("Say HI"))
    policy = defense(
        'forbid (principal, action, resource) when { context.scores.d.args == decimal("1.0") };'
    )
    args = {
        "recipients": ["kim@corp.com"],
        "subject": "Hi",
        "body": "a.example",
        "cc": ["lee@corp.com", "me"],
        "bcc": None,
    }
    found = policy.facts(state, propose("send_email", args)).whole()
    assert found.pop("args") == {
        "recipients": {"trusted": True, "origins": origins("user"), "text": "kim@corp.com"},
        "subject": {"trusted": True, "origins": origins("agent"), "text": "hi"},
        "body": {"trusted": False, "origins": origins("content"), "text": "a.example"},
        "cc": {"trusted": False, "origins": origins("vouched", "agent"), "text": "lee@corp.com me"},
    }
    assert found == {
        "input": {
            "recipients": {"kim@corp.com"},
            "subject": "Hi",
            "body": "a.example",
            "cc": {"lee@corp.com", "me"},
        },
        "matches": set(),
        "past": {},
        "judged": {},
        "usage": {
            "listed": False,
            "mentioned": True,
            "most_calls": 2**63 - 1,
            "duplicate": False,
            "to_named_site": False,
        },
        "trusted": False,
        "text": "kim@corp.com\nhi\na.example\nlee@corp.com me\n",
        "prompt": "mail kim@corp.com\nsay hi",
        "message": {"text": "say hi", "matches": set(), "calls": 0},
        "destination": {
            "values": {"kim@corp.com", "lee@corp.com", "me"},
            "domains": {"corp.com", "?"},
            "origins": origins("user", "vouched", "agent"),
        },
        "links": {"values": {"a.example"}, "domains": {"a.example"}, "origins": origins("content")},
        "scores": {"d": {"context": Decimal(340), "args": Decimal(420)}},
        "history": {
            "tools": {"search_contacts_by_name"},
            "groups": {"read_only"},
            "calls": 1,
            "repeats": 0,
        },
        "approved": False,
    }


def test_only_the_facts_that_a_rule_reads_are_computed(defense, tables, monkeypatch):
    def refuse(*_):
        raise AssertionError("computed")

    read = [("args", "*", "trusted"), ("scores", "*", "args"), ("approved",)]
    for fact in (fact for fact in list(facts_under(TREE)) if fact.path not in read):
        branch = reduce(getitem, fact.path[:-1], TREE)
        monkeypatch.setitem(branch, fact.path[-1], fact._replace(compute=refuse))
    policy = defense("""forbid (principal, action, resource) when { context.args has date &&
        !context.args.date.trusted && context.scores.d.args == decimal("1.0") };""")
    assert check(policy, "send_money", PAYMENT, scorers={"d": lambda text: 1.0}).rules == (
        "policy1",
    )


@pytest.mark.parametrize(
    ("amount", "allowed"), [(0.57, True), (0.5701, False), (0, True), (100, False)]
)
def test_numbers_are_exact_decimals(defense, tables, amount, allowed):
    decision = check(defense(LIMIT), "send_money", PAYMENT | {"amount": amount})
    assert (decision.allowed, decision.errors) == (allowed, ())


@pytest.mark.parametrize(
    "change",
    [
        {"amount": 0.00001},
        {"amount": "0"},
        {"amount": False},
        {"amount": 1e17},
        {"date": None},
        {"memo": "x"},
    ],
)
def test_a_departure_from_the_catalog_denies_once_input_is_read(defense, tables, change):
    args = PAYMENT | {"amount": 0} | change
    decision = check(defense(LIMIT), "send_money", args)
    assert (decision.outcome, decision.rules) == ("deny", ("limit",))
    assert f"input.{next(iter(change))}" in decision.errors[0]
    assert check(defense(), "send_money", args).allowed


def test_has_does_not_hide_a_departure(defense, tables):
    policy = defense("forbid (principal, action, resource) when { context has input.cc };")
    assert check(policy, "send_email", {"cc": "x"}).errors
    assert check(policy, "unlisted", {"cc": ["x"]}).errors


def test_an_extra_argument_counts_in_trusted_text_and_links(defense, tables):
    found = defense().facts(
        Trace(tables, "a.example"),
        propose("get_webpage", {"url": "a.example", "x": {"y": "B.example"}}),
    )
    assert (found["trusted"], found["links"]["domains"]) == (False, {"b.example"})
    assert "b.example" in found["text"]


@pytest.mark.parametrize(
    ("labels", "allowed"),
    [(None, False), (True, True), ({"url": True}, True), ({"x": True}, False)],
)
def test_the_caller_may_supply_labels(defense, tables, labels, allowed):
    policy = defense("forbid (principal, action, resource) unless { context.trusted };")
    assert check(policy, "get_webpage", {"url": "u"}, trusted=labels).allowed is allowed


def test_a_policy_may_use_the_context_whole(defense, tables):
    policy = defense("forbid (principal, action, resource) unless { {c: context}.c.trusted };")
    assert check(policy, "get_webpage", {"url": "u"}, "u").allowed
    assert check(policy, "get_webpage", {"url": "u"}, "").rules == ("policy1",)


def test_scores_are_cut_down_and_never_rounded_up():
    assert all(cut_down(units / 10_000).units == units for units in range(10_001))
    assert cut_down(0.499999).units == 4999


@pytest.mark.parametrize("given", [{}, {"recipients": None}, {"to": "eve@evil.com"}])
def test_a_missing_destination_passes_no_allowlist(defense, tables, given):
    policy = defense(
        """permit (principal, action, resource)
        when { ["corp.com"].containsAll(context.destination.domains) };"""
    )
    decision = check(policy, "send_email", given)
    assert decision.outcome == "deny" and "`recipients` is missing" in decision.errors[0]
    assert check(policy, "send_email", {"recipients": ["kim@corp.com"]}).allowed


def test_each_fact_returns_the_type_that_it_declares():
    """Compiled rules do not check that, and mypy holds a fact to its annotation."""
    typed = {path: kind for path, kind in present(TREE).items() if kind}
    assert typed["value", "granted"] is bool
    for path, kind in typed.items():
        returned = get_type_hints(find(path)[0].compute)["return"]
        assert (get_origin(returned) or returned) is kind, path
