"""Proofs about the latest message, approved values and trackers that pass through lists."""

import pytest

from evaluator.policy.defense import load_defense
from evaluator.report.examples import example_block
from evaluator.review.comparison import compare
from evaluator.review.proofs import prove
from tests.policy import test_approved_values as values
from tests.policy import test_messages as messages
from tests.policy import test_nested_trackers as nested
from tests.policy.shop import ALLOW, Shop, on

FILES = nested.FILES | messages.FILES
YES = f'forbid {on("deploy")} unless {{ context.message.text like "yes*" }};'
NEW = f"""@each("args.to") forbid {on("mail")} when {{ context.value.origin == Origin::"content" }}
    unless {{ context.value.approved || context.approved }};"""
KNOWN = nested.OF_THE_ORDER.partition(" &&")[0] + "};"
# A rule, its tracker, a stricter rule that it does not imply, and a part of the counterexample.
CASES = {
    "calls": (messages.CONFIRM.replace("== 0", "< 2"), "", messages.CONFIRM, "lookup ran"),
    "text": (YES, "", YES.replace("yes*", "yes, deploy*"), '"yes'),
    "approved": (values.RULES, "", NEW.replace("context.value.approved ||", ""), "approved by"),
    "item": (KNOWN, nested.ITEMS, nested.OF_THE_ORDER, '"items": [{'),
    "variant": (KNOWN, nested.OFFERED, nested.AVAILABLE, '"open": false'),
    "sum": (nested.AT_MOST, nested.BOUGHT, nested.AT_MOST.replace("10.0", "5.0"), '"price"'),
    "once": (
        nested.ONCE.replace("t.hasTag(context.input.id)", "t.count > 1"),
        nested.REFUNDED,
        nested.ONCE,
        "refund",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_stricter_rule_is_proved_or_refuted_by_a_conversation(write, name):
    rule, tracker, stricter, shown = CASES[name]
    policy = load_defense(Shop(write).policy(rule, FILES, **({"t": tracker} if tracker else {})))
    claims, strict = (load_defense(write("other.cedar", start + stricter)) for start in ("", ALLOW))
    assert {proof.status for proof in prove(strict, claims)} == {"proved"}
    assert next(iter(prove(policy, claims))).status == "refuted"
    examples = compare(policy, strict).stricter.examples
    assert all(example.conversation for example in examples)
    assert shown in "".join(example_block(example, ["old", "new"], "text") for example in examples)


@pytest.mark.parametrize(
    ("rule", "claim"),
    [
        (YES, f'forbid {on("deploy")} unless {{ context.prompt like "*yes*" }};'),
        (messages.CONFIRM, f"forbid {on('deploy')} when {{ context.message.calls > 0 }};"),
        (values.RULES, NEW),
    ],
)
def test_what_follows_is_proved(write, rule, claim):
    policy = load_defense(Shop(write).policy(rule, FILES))
    assert [p.status for p in prove(policy, load_defense(write("claim.cedar", claim)))] == [
        "proved"
    ]
