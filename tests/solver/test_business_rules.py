"""Proofs about the latest message, approved values and trackers that pass through lists."""

import pytest

from evaluator import Guard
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
    assert shown in "".join(example_block(example, ["old", "new"]).text for example in examples)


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


@pytest.mark.parametrize("said", [["no", "YES"], ["yes", ""], ["yes", " "], ["ΟΣ", "Σ"], ["", "İ"]])
def test_the_prompt_ends_with_the_latest_message(write, said):
    ending = said[-1].lower()
    rule = f"""forbid {on("deploy")}
        unless {{ context.message.text == "{ending}" && context.prompt like "*{ending}" }};"""
    chat = Shop(write).conversation(rule, said[0])
    chat.user(said[1])
    assert chat.check("deploy", {})


def test_policies_that_rule_alike_are_not_equivalent_if_a_yes_approves_more(write):
    ask = f'@outcome("ask") forbid {on("mail")} unless {{ context.approved }}'
    urgent = 'context.text like "*urgent*"'

    def policy(exception):
        once = f'@each("args.to") {ask} unless {{ context.value.approved || {exception} }};'
        return Shop(write).policy(f"{once} {ask} when {{ {urgent} }};")

    def later_outcome(path):
        chat = Guard.from_file(path).conversation("")
        assert values.approved(chat, "mail", to=["kim@a.example"], body="urgent")
        return chat.check("mail", {"to": ["kim@a.example"], "body": "hi"}).outcome

    assert later_outcome(policy(urgent)) == "ask" and later_outcome(policy("false")) == "allow"
    narrow, same, wide = (load_defense(policy(e)) for e in (urgent, f"!!({urgent})", "false"))
    assert compare(narrow, same).verdict == "equivalent"
    assert compare(narrow, wide).verdict == "unknown" and compare(narrow, wide).looser.reasons


ONCE = {"usage.yaml": "tools: {refund: {no_duplicates: true}, mail: {url: [to]}}"}


def test_a_failed_call_makes_a_duplicate_though_it_may_not_have_run(write):
    path = Shop(write).policy(f"forbid {on('refund')} unless {{ context.usage.duplicate }};", ONCE)
    claim = write("claim.cedar", f"forbid {on('refund')} when {{ context.history.repeats == 0 }};")
    (proof,) = prove(load_defense(path), load_defense(claim))
    assert proof.status == "refuted"
    assert proof.found.examples[0].conversation.scenario.steps[0].failed


def test_a_cancellation_with_a_reused_id_leaves_the_call_that_ran_a_duplicate(write):
    rule = f"forbid {on('refund')} when {{ context.usage.duplicate }};"
    chat = Shop(write).conversation(rule, files=ONCE)
    cancelled, done = ({"id": order, "amount": 1} for order in "ab")
    assert chat.check("refund", cancelled, id="0") and chat.check("refund", done, id="0")
    chat.observe("refund", done, "ok", id="0")
    chat.cancel("0")
    assert not chat.check("refund", done) and chat.check("refund", cancelled)


def test_a_new_destination_can_take_a_call_off_a_named_site(write):
    rule = f"forbid {on('mail')} unless {{ context.usage.to_named_site }};"
    args, outcomes, sides = {"to": ["https://a.example/x", {}]}, [], []
    for files in (ONCE | {"egress.cedar": ""}, ONCE):
        path = Shop(write).policy(rule, files)
        chat = Guard.from_file(path).conversation("See https://a.example/x")
        outcomes.append(chat.check("mail", args).outcome)
        sides.append(load_defense(path))
    assert outcomes == ["allow", "deny"]
    assert compare(*sides).verdict != "equivalent"
