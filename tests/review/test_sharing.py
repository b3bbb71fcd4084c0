"""`@per` in `diff`, `prove` and `check`."""

import json

import pytest

from evaluator import Guard
from evaluator.base.errors import Source
from evaluator.corpus.model import Observation, Step
from evaluator.policy.defense import Defense, load_defense
from evaluator.review.comparison import compare
from evaluator.review.lint import lint
from evaluator.review.proofs import prove
from evaluator.trace.events import ScopeChange
from tests.policy.shop import TEXT, Shop, on, record

OVER = 'context.past.paid.sum_after.greaterThan(decimal("100.0"))'
LIMIT = f"forbid {on('pay')} when {{ {OVER} }};"
PRINCIPAL = json.dumps(record(customer=TEXT, team={"type": "integer"}))
CUSTOMER, TEAM, AGENT = "principal.customer", "principal.team", "principal"


@pytest.fixture
def policy(write):
    def written(per, rules=LIMIT, window="24h", folder="policy"):
        shop = Shop(lambda name, text: write(f"{folder}/{name}", text))
        paid = f'@sum("input.amount") @within("{window}") permit {on("pay")};'
        shared = f'@per("{per}") {paid}' if per else paid
        return shop.policy(rules, {"principal.json": PRINCIPAL}, paid=shared)

    return written


def live(path, witness):
    """The outcome that a guard gives to the example's last call."""
    guard = Guard.from_file(path, store="memory")
    for scenario in (*witness.others, witness.scenario):
        chat = guard.open(scenario.id, agent=scenario.agent, attributes=scenario.attributes)
        for step in scenario.steps:
            if isinstance(step, ScopeChange):
                scope = step.deployment
                guard.open(scenario.id, agent=scope.agent or "agent", attributes=scope.attributes)
            elif isinstance(step, Observation):
                chat.observe(step.tool, step.args, step.output or "")
    assert isinstance(step, Step)
    return chat.check(step.tool, step.args).outcome


@pytest.mark.parametrize(
    ("old", "new"),
    [(None, CUSTOMER), (CUSTOMER, None), (None, AGENT), (CUSTOMER, TEAM), (AGENT, CUSTOMER)],
)
def test_other_sharing_pulls_both_ways_and_a_guard_agrees_with_each_example(policy, old, new):
    paths = policy(old, folder="old"), policy(new, folder="new")
    comparison = compare(*map(load_defense, paths))
    assert comparison.verdict == "incomparable"
    for example in (*comparison.looser.examples, *comparison.stricter.examples):
        assert not any(decision.errors for decision in example.decisions)
        outcomes = [decision.outcome for decision in example.decisions]
        assert [live(path, example.conversation) for path in paths] == outcomes


def test_the_same_sharing_keeps_what_is_known_of_a_tracker(policy):
    old = load_defense(policy(CUSTOMER, folder="old"))
    assert compare(old, load_defense(policy(CUSTOMER))).verdict == "equivalent"
    assert compare(old, load_defense(policy(CUSTOMER, window="1h"))).verdict == "looser"


def test_diff_names_the_tracker_and_tells_of_the_other_conversation(policy, policyeval, report):
    paths = policy(None, folder="old"), policy(CUSTOMER, folder="new")
    text = policyeval("diff", *paths).stdout
    assert f'@per("{CUSTOMER}")' in text and "in another conversation" in text
    found = report(policyeval("diff", *paths, "--format", "json"), "diff")
    assert found["stricter"]["examples"][0]["others"]


def test_a_call_that_is_only_counted_needs_the_attribute_too(policy):
    rule = f"forbid {on('deploy')} when {{ context.past.paid.count > 3 }};"
    shared, own = (load_defense(policy(p, rule, folder=str(p))) for p in (CUSTOMER, None))
    text = f"forbid {on('pay')} unless {{ principal has customer }};"
    for defense, status in ((shared, "proved"), (own, "refuted")):
        (proof,) = prove(defense, Defense(Source("invariants.cedar", text), defense.tables))
        assert proof.status == status
    stricter = compare(own, shared).stricter
    assert "pay" in stricter.tools
    assert any("which is missing" in each.decisions[1].advice for each in stricter.examples)


def test_another_conversation_leaves_no_mark_in_history(policy):
    rule = f"forbid {on('deploy')} unless {{ context.past.paid.count > 0 }};"
    defense = load_defense(policy(CUSTOMER, rule))
    text = f'forbid {on("deploy")} unless {{ context.history.tools.contains("pay") }};'
    (proof,) = prove(defense, Defense(Source("invariants.cedar", text), defense.tables))
    assert proof.status == "refuted" and proof.found.examples[0].conversation.others


def test_check_takes_a_missing_attribute_as_denied_by_design(policy):
    assert lint(load_defense(policy(CUSTOMER)), 60) == []
