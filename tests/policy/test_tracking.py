from decimal import Decimal
from random import Random

import pytest

from evaluator import Guard, read_corpus
from evaluator.base import limits
from evaluator.measure.replay import replay, start
from evaluator.policy.defense import load_defense
from tests.policy.shop import on

PAID = f'@sum("input.amount") @within("24h") permit {on("pay")};'
LIMIT = f'forbid {on("pay")} when {{ context.past.paid.sum_after.greaterThan(decimal("100.0")) }};'
ORDER = f'@key("input.id") @keep("output.amount") permit {on("order")};'
LOOKED_UP = f"""forbid {on("refund")} unless {{ context.past.order.hasTag(context.input.id) &&
  context.input.amount.lessThanOrEqual(context.past.order.getTag(context.input.id).amount) }};"""
GREEN = f'permit {on("test")} when {{ context.output.text like "*passed*" }}; forbid {on("edit")};'
TESTED = f"forbid {on('deploy')} when {{ context.past.green.count == 0 }};"
HOUR = 3600
ARGUMENTS = {
    "pay": {"to": "kim", "amount": 90},
    "order": {"id": "A"},
    "refund": {"id": "A", "amount": 20},
    "read": {"path": "a"},
    "find": {"name": "b"},
}


def pay(conversation, amount, to="kim"):
    return conversation.check("pay", {"to": to, "amount": amount})


def test_a_sum_counts_allowed_calls_before_their_outputs(shop):
    conversation = shop.conversation(LIMIT, paid=PAID)
    allowed = [pay(conversation, amount).allowed for amount in (60, 60, 39.99, 0.02, 0.01)]
    assert allowed == [True, False, True, False, True]


def test_an_output_does_not_count_its_call_again(shop):
    conversation = shop.conversation(LIMIT, paid=PAID)
    with conversation.call("pay", {"to": "kim", "amount": 50}) as call:
        call.observe("paid")
    assert pay(conversation, 50)


def test_a_call_that_ran_unchecked_counts(shop):
    conversation = shop.conversation(LIMIT, paid=PAID)
    conversation.observe("pay", {"to": "kim", "amount": 100}, "paid")
    assert not pay(conversation, 1)


def test_a_negative_amount_makes_no_room(shop):
    conversation = shop.conversation(LIMIT, paid=PAID)
    assert "is negative" in pay(conversation, -500).errors[0]
    assert not pay(conversation, 101) and pay(conversation, 100)


def test_an_error_denies_only_the_calls_that_read_the_tracker(shop):
    conversation = shop.conversation(LIMIT, paid=PAID)
    conversation.observe("pay", {"to": "kim"}, "paid")
    assert "the tracker `paid` failed" in pay(conversation, 1).errors[0]
    assert conversation.check("read", {})


def test_a_window_follows_the_clock_and_the_log_replays(shop, tmp_path):
    policy, log, now = shop.policy(LIMIT, paid=PAID), tmp_path / "audit.jsonl", [0]
    guard = Guard.from_file(policy, clock=lambda: now[0], audit_log=log, record_content=True)
    conversation, allowed = guard.conversation(), []
    for now[0] in (0, 23 * HOUR, 24 * HOUR, 0):
        allowed.append(pay(conversation, 100).allowed)
    assert allowed == [True, False, True, False]
    (logged,) = read_corpus(log)
    again = replay(start(load_defense(policy), logged), logged)
    assert [each.decision.allowed for each in again] == allowed


def test_a_key_keeps_the_latest_fields_of_its_output(shop):
    conversation = shop.conversation(LOOKED_UP, order=ORDER)

    def refund(id, amount):
        return conversation.check("refund", {"id": id, "amount": amount}).allowed

    assert conversation.check("order", {"id": "A"}) and not refund("A", 1)
    conversation.observe("order", {"id": "A"}, {"amount": 20})
    conversation.observe("order", {"id": "B"}, "No such order")
    assert [refund("A", 20), refund("A", 20.01), refund("B", 0), refund("C", 0)] == [
        True,
        *[False] * 3,
    ]
    conversation.observe("order", {"id": "A"}, {"amount": 5})
    assert not refund("A", 20)


def test_a_forbid_clears_even_what_has_not_yet_answered(shop):
    conversation = shop.conversation(TESTED, green=GREEN)
    conversation.observe("test", {}, "1 failed")
    assert not conversation.check("deploy", {})
    conversation.observe("test", {}, "all passed")
    assert conversation.check("deploy", {})
    with conversation.call("test", {}) as call:
        assert conversation.check("edit", {})
        call.observe("all passed")
    assert not conversation.check("deploy", {})


def test_run_says_when_calls_have_no_time(shop, write, policyeval):
    step = "{tool: pay, args: {to: kim, amount: 60}}"
    corpus = write("c.yaml", f"scenarios: [{{id: s, prompt: p, steps: [{step}, {step}]}}]")
    result = policyeval("run", shop.policy(LIMIT, paid=PAID), "--corpus", corpus)
    assert "count as simultaneous" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(25))
def test_the_running_tally_equals_a_recount(shop, seed):
    random, now, counted = Random(seed), [0], []
    tracker = f'@sum("input.amount") @key("input.to") @within("10s") permit {on("pay")}'
    tracker += f' unless {{ context.input.to == "free" }}; forbid {on("edit")};'
    # A refund is allowed exactly if its id has the count, and its amount is the sum.
    whole, tag = "context.past.t", 'context.past.t.getTag("a")'
    cases = " || ".join(
        f'(context.input.id == "{key}{n}" && {test} && {tally}.count == {n}'
        f" && {tally}.sum == context.input.amount)"
        for key, test, tally in (("", "true", whole), ("a", f'{whole}.hasTag("a")', tag))
        for n in range(12)
    )
    absent = 'context.input.id == "a0" && !context.past.t.hasTag("a")'
    policy = shop.policy(f"forbid {on('refund')} unless {{ {cases} || {absent} }};", t=tracker)
    conversation = Guard.from_file(policy, clock=lambda: now[0]).conversation()
    for _ in range(60):
        now[0] += random.choice([1, 1, 2, 3, 9])
        to, amount = random.choice(["a", "a", "b", "free"]), Decimal(random.randrange(999)) / 100
        args = {"to": to, "amount": float(amount)}
        if random.random() < 0.1:
            conversation.tool(lambda: "done", name="edit")()
            counted.clear()
        elif random.random() < 0.2:
            assert conversation.check("pay", args, id="call")
            conversation.cancel("call")
        else:
            assert random.random() < 0.3 or conversation.check("pay", args)
            conversation.observe("pay", args, "paid")
            counted += [(now[0], to, amount)] * (to != "free")
        for key in ("", "a"):
            inside = [a for time, to, a in counted if now[0] - time < 10 and key in ("", to)]
            probe = {"id": f"{key}{len(inside)}", "amount": float(sum(inside))}
            assert conversation.check("refund", probe), (counted, probe)
            assert not conversation.check("refund", probe | {"id": f"{key}{len(inside) + 1}"})


@pytest.fixture
def play(shop, tmp_path):
    """Steps such as `start pay 1`, `end pay 1` and `wait 9`. Gives whether each start is allowed.

    The audit log must replay to the same decisions.
    """

    def played(rules, steps, **trackers):
        policy, log, now = shop.policy(rules, **trackers), tmp_path / "audit.jsonl", [0]
        log.unlink(missing_ok=True)
        guard = Guard.from_file(policy, clock=lambda: now[0], audit_log=log, record_content=True)
        conversation, allowed = guard.conversation(), []
        for verb, tool, id, *said in (f"{step} -".split() for step in steps.split(", ")):
            args = ARGUMENTS.get(tool, {})
            if verb == "wait":
                now[0] += int(tool)
            elif verb == "start":
                allowed.append(conversation.check(tool, args, id=None if id == "-" else id).allowed)
            elif verb == "cancel":
                conversation.cancel(id)
            else:
                output = {"amount": int(said[0])} if tool == "order" and said[1:] else "passed"
                named = None if id == "-" else id
                conversation.observe(tool, args, output, id=named, failed=verb == "fail")
        (logged,) = read_corpus(log)
        again = replay(start(load_defense(policy), logged), logged)
        assert [each.decision.allowed for each in again] == allowed
        return allowed

    return played


def when(tool, condition):
    return f"forbid {on(tool)} when {{ {condition} }};"


def test_of_five_parallel_payments_that_may_be_declined_one_runs(play):
    paid = PAID.replace(";", ' unless { context.output.text like "*declined*" };')
    steps = ", ".join(f"start pay {n}" for n in range(5))
    assert play(LIMIT, steps, paid=paid) == [True, False, False, False, False]


def test_of_five_plain_checks_of_one_turn_one_is_no_repeat(play):
    once = f"forbid {on('deploy')} unless {{ context.history.repeats < 1 }};"
    assert play(once, ", ".join(["start deploy"] * 5)) == [True, False, False, False, False]


@pytest.mark.parametrize(
    ("steps", "is_allowed"),
    [
        ("start edit e, start test t, end test t, end edit e", False),
        ("start edit e, start test t, end test t", False),
        ("start edit e, start test t, end edit e, end test t", False),
        ("start test t, end test t, start edit e, fail edit e", False),
        ("start test t, end test t, start edit e, cancel edit e", True),
        ("start edit e, end edit e, start test t, end test t", True),
        ("start edit e, wait 4000, start test t, end test t, end edit e", False),
    ],
)
def test_tests_count_only_if_no_edit_can_have_followed(play, steps, is_allowed):
    assert play(TESTED, f"{steps}, start deploy", green=f'@within("1m") {GREEN}')[-1] == is_allowed


@pytest.mark.parametrize(
    ("outputs", "is_allowed"),
    [
        (["1 failed", "passed"], False),
        (["passed", "1 failed"], False),
        (["passed in 2 s", "passed in 3 s"], True),
    ],
)
def test_of_two_equal_calls_without_ids_either_may_have_given_an_output(shop, outputs, is_allowed):
    conversation = shop.conversation(TESTED, green=GREEN)
    assert conversation.check("test", {})
    conversation.observe("edit", {}, "done")
    assert conversation.check("test", {})
    for output in outputs:
        conversation.observe("test", {}, output)
    assert conversation.check("deploy", {}).allowed == is_allowed
    assert conversation.check("test", {}) and conversation.observe("test", {}, "passed")
    assert conversation.check("deploy", {})


def test_of_two_equal_resets_without_ids_either_may_have_failed(play):
    steps = "start edit, start pay 1, end pay 1, start edit, fail edit, end edit, start pay 2"
    assert play(LIMIT, steps, paid=f"{PAID} forbid {on('edit')};") == [True, True, True, False]


def test_failed_calls_that_a_rule_does_not_name_are_no_cases_of_their_own(shop):
    ran = "context.history.tools.contains"
    conversation = shop.conversation(when("deploy", f'{ran}("read") && !{ran}("find")'))
    for number in range(20):
        conversation.observe(f"tool_{number}", {}, "no such tool", failed=True)
    assert conversation.check("deploy", {})


@pytest.mark.parametrize(("end", "is_allowed"), [("fail", False), ("cancel", False), ("end", True)])
def test_only_a_login_that_ended_well_counts(play, end, is_allowed):
    rule, login = when("deploy", "context.past.login.count == 0"), f"permit {on('find')};"
    steps = f"start find 1, start deploy, {end} find 1, start deploy"
    assert play(rule, steps, login=login) == [True, False, is_allowed]


def test_a_failed_payment_counts_unless_the_tracker_decides_otherwise(play):
    steps, deciding = "start pay 1, fail pay 1, start pay 2", " unless { context.output.failed };"
    assert play(LIMIT, steps, paid=PAID) == [True, False]
    assert play(LIMIT, steps, paid=PAID.replace(";", deciding)) == [True, True]


def test_a_payment_beside_a_reset_may_have_come_after_it(play):
    paid, reset = f"{PAID} forbid {on('edit')};", "start edit e, end edit e"
    steps = f"start edit e, start pay 1, end pay 1, end edit e, start pay 2, {reset}, start pay 3"
    assert play(LIMIT, steps, paid=paid) == [True, True, False, True, True]


@pytest.mark.parametrize(
    "condition",
    [
        "context.past.seen.count == 1",
        "context.past.seen.count > 0 && context.past.seen.count < 2",
        'context.past.seen.hasTag("a") && !context.past.seen.hasTag("b")',
        'context.history.tools.contains("read") && !context.history.tools.contains("find")',
        "context.history.calls == 1",
    ],
)
def test_one_of_two_running_calls_may_have_happened(play, condition):
    seen = f'@key("text") permit {on("read")}; @key("text") permit {on("find")};'
    steps = "start read 1, start find 2, start deploy, end read 1, end find 2, start deploy"
    assert play(when("deploy", condition), steps, seen=seen)[2:] == [False, True]


def test_a_tracker_that_reads_history_counts_what_may_hold_in_between(play):
    odd = f"permit {on('test')} when {{ context.history.calls == 1 }};"
    steps = "start read 1, start find 2, start test 3, end test 3, start deploy"
    assert not play(when("deploy", "context.past.odd.count > 0"), steps, odd=odd)[-1]


def test_only_a_rule_that_needs_the_cases_in_between_has_a_limit_on_them(shop, monkeypatch):
    monkeypatch.setattr(limits, "WAYS", 4)
    rules = when("deploy", "context.history.calls == 9") + LIMIT
    conversation = shop.conversation(rules + when("pay", "context.history.calls > 9"), paid=PAID)
    assert all(pay(conversation, amount) for amount in range(1, 8))
    assert "too many calls that are running" in conversation.check("deploy", {}).errors[0]


@pytest.mark.parametrize(
    ("steps", "is_allowed"),
    [
        ("end order 1 50, start order 2", False),
        ("end order 1 50, start order 2, fail order 2", False),
        ("end order 1 50, start order 2, cancel order 2", True),
        ("fail order 1, start order 2, end order 2 50", True),
        ("start order 2, end order 2 5, end order 1 50", False),
        ("start order 2, end order 2 60, end order 1 50", True),
        ("end order 1 5, start order 2, end order 2 50", True),
    ],
)
def test_any_look_up_that_may_be_the_latest_must_cover_a_refund(play, steps, is_allowed):
    assert play(LOOKED_UP, f"start order 1, {steps}, start refund", order=ORDER)[-1] == is_allowed


@pytest.mark.parametrize(
    ("steps", "is_allowed"),
    [
        ("start pay 1, wait 20", False),
        ("start pay 1, wait 20, end pay 1, wait 9", False),
        ("start pay 1, wait 20, end pay 1, wait 10", True),
        ("start pay 1, wait 3600", True),
        ("start pay 1, wait 3600, end pay 1", False),
        ("start pay, wait 10", True),
    ],
)
@pytest.mark.parametrize("per", ["", '@per("principal")'])
def test_a_call_counts_while_it_runs_and_for_a_window_after(play, steps, is_allowed, per):
    paid = per + PAID.replace("24h", "10s")
    assert play(LIMIT, f"{steps}, start pay 2", paid=paid)[-1] == is_allowed


def test_a_sum_of_outputs_is_unknown_while_one_is_missing(play):
    rule = when("deploy", 'context.past.spent.sum.greaterThan(decimal("100.0"))')
    spent = f'@sum("output.amount") permit {on("order")}'
    steps = "start order 1, start deploy, end order 1 5, start deploy, fail order 2, start deploy"
    assert play(rule, steps, spent=f"{spent};")[1:] == [False, True, False]
    deciding = f"{spent} unless {{ context.output.failed }};"
    assert play(rule, steps, spent=deciding)[1:] == [False, True, True]


def test_a_call_that_may_come_to_count_does_so_while_it_runs(play):
    later = ' when { context.history.tools.contains("read") && context.output.text != "" };'
    assert play(LIMIT, "start pay 1, start pay 2", paid=PAID.replace(";", later)) == [True, False]


def test_an_ending_call_is_no_earlier_call_to_itself(play):
    first = 'context.past.green.count == 0 && context.output.text == "passed"'
    green = f"permit {on('test')} when {{ {first} }};"
    assert play(TESTED, "start test 1, end test 1, start deploy", green=green) == [True, True]


@pytest.mark.parametrize(
    ("tracker", "error"),
    [
        (PAID.replace("amount", "amont"), "did you mean `amount`"),
        (PAID.replace("input.", ""), "write `input.amount`"),
        (PAID.replace("amount", "to"), "is not a number"),
        (PAID.replace("24h", "a day"), "takes a length of time"),
        (PAID.replace("within", "witin"), "did you mean `@within`"),
        (f'@keep("input.to") permit {on("pay")};', "needs a `@key`"),
        (f'@key("output.id") permit {on("pay")};', "`outputSchema`"),
        (f'{PAID} forbid {on("edit")} when {{ context.output.text == "" }};', "cleared before"),
    ],
)
def test_a_mistake_in_a_tracker_is_an_error_at_load(shop, tracker, error):
    found = shop.error("", paid=tracker)
    assert found.startswith("paid.cedar:1: ") and error in found


@pytest.mark.parametrize(
    ("fact", "error"),
    [
        ("context.past.payd.count > 0", "did you mean `paid`"),
        ("context.past.paid.cont > 0", "did you mean `count`"),
        ("context.past.paid > 0", "read its `count`"),
        ('context.output.text == ""', "only a tracker"),
    ],
)
def test_a_mistake_in_reading_one_is_too(shop, fact, error):
    assert error in shop.error(f"forbid {on('pay')} when {{ {fact} }};", paid=PAID)


@pytest.mark.parametrize(
    ("condition", "is_read"),
    [
        ('context.value.scores.injection == decimal("1.0")', True),
        ('context.value.host == "a"', False),
    ],
)
def test_a_values_score_depends_on_history(shop, condition, is_read):
    policy = shop.policy('@each("args") ' + when("mail", condition))
    assert load_defense(policy).reads_history == is_read
