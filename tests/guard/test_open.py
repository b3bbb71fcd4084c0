"""Conversations in a store. Each guard stands for a process of its own."""

import asyncio
import threading

import pytest

from evaluator import Guard, InputError
from evaluator.base import limits
from evaluator.guard.handle import ConversationHandle
from evaluator.guard.latch import Latch, UnlockError
from evaluator.guard.record.state import ConversationState
from evaluator.store.urls import open_store
from evaluator.trace.loop import propose
from tests.policy.shop import Shop, on
from tests.store.helpers import in_processes

pytestmark = pytest.mark.slow

PAID = f'@sum("input.amount") @within("24h") permit {on("pay")};'
DAILY = f'@per("principal.customer") {PAID}'
RULES = f"""
@id("limit") forbid {on("pay")}
when {{ context.past.paid.sum_after.greaterThan(decimal("1000.0")) }};
@id("foreign") forbid {on("mail")}
unless {{ [Origin::"user"].containsAll(context.destination.origins) }};
@id("large") @outcome("ask") forbid {on("refund")} unless {{ context.approved }};
@id("role") forbid {on("deploy")} unless {{ principal has role && principal.role == "admin" }};
"""
PRINCIPAL = '{"properties": {"customer": {"type": "string"}, "role": {"type": "string"}}}'
REFUND = ("refund", {"id": "A", "amount": 5})
C1, C2 = ({"attributes": {"customer": name}} for name in ("c1", "c2"))
DAY = 86_400


def payment(amount):
    return "pay", {"to": "kim", "amount": amount}


@pytest.fixture
def policy(write):
    return lambda paid=PAID, rules=RULES, **more: Shop(write).policy(
        rules, {"principal.json": PRINCIPAL}, paid=paid, **more
    )


@pytest.fixture
def guards(policy, store_url):
    def make(paid=PAID, **options):
        return [Guard.from_file(policy(paid), store=store_url, **options) for _ in range(2)]

    return make


def test_a_conversation_goes_on_in_another_process(guards):
    one, two = (guard.open("chat") for guard in guards())
    one.user("Write to kim@corp.example")
    assert two.check("mail", {"to": ["kim@corp.example"]})
    assert one.check(*payment(900), id="call_1")
    assert two.check(*payment(900)).rules == ("limit",)
    two.observe(*payment(900), "paid", id="call_1")
    assert one.check(*payment(100)) and not two.check(*payment(1))


def test_an_approval_is_spent_once_wherever_it_was_given(guards):
    one, two = (guard.open("chat") for guard in guards())
    assert two.check(*REFUND).outcome == "ask"
    one.approve(*REFUND)
    assert [each.check(*REFUND).outcome for each in (two, one, two)] == ["allow", "ask", "ask"]


def test_nobody_is_asked_about_a_call_that_was_approved_elsewhere(guards):
    one, two = (guard.open("chat") for guard in guards(approver=pytest.fail))
    one.approve(*REFUND)
    assert two.check(*REFUND)


def test_a_cancelled_call_no_longer_counts(guards):
    one, two = (guard.open("chat") for guard in guards())
    assert one.check(*payment(900), id="call_1")
    two.cancel("another")
    assert not one.check(*payment(900))
    two.cancel("call_1")
    assert one.check(*payment(900))


def test_an_id_names_only_the_latest_open_call(policy):
    conversation = Guard.from_file(policy()).conversation()
    assert conversation.check(*payment(300), id="call_0")
    conversation.observe(*payment(300), "paid", id="call_0")
    conversation.cancel("call_0")  # too late
    assert conversation.check(*payment(300), id="call_0")
    assert conversation.check(*payment(200), id="call_0")
    assert not conversation.check(*payment(201))
    conversation.cancel("call_0")
    assert not conversation.check(*payment(401)) and conversation.check(*payment(400))


def test_if_another_call_ran_than_was_checked_both_count(policy):
    conversation = Guard.from_file(policy()).conversation()
    assert conversation.check(*payment(1), id="call_0")
    conversation.observe(*payment(999), "paid", id="call_0")
    assert not conversation.check(*payment(1))


def test_a_call_that_cannot_be_logged_does_not_count(policy, log):
    conversation = Guard.from_file(policy(), audit_log=log).conversation()
    log.unlink(), log.mkdir()
    assert "audit log" in conversation.check(*payment(900), id="call_1").advice
    log.rmdir()
    assert conversation.check(*payment(900))


def test_options_that_are_given_apply_from_then_on(guards):
    one, two = guards()
    first = one.open("chat", attributes={"role": "admin"}, allowed_tools=["deploy"])
    assert two.open("chat").check("deploy", {})
    assert not two.open("chat", attributes={"role": "guest"}).check("read", {})
    assert first.check("deploy", {}).rules == ("role",)


def test_a_new_conversation_takes_over_its_id_and_leaves_the_old_one_whole(guards):
    one, two = guards()
    old = one.open("chat")
    assert old.check(*payment(900))
    assert two.conversation(id="chat").check(*payment(600))
    assert not one.open("chat").check(*payment(401)) and one.open("chat").check(*payment(400))
    assert not old.check(*payment(101)) and old.check(*payment(100))


def test_tenants_share_nothing(policy, store_url):
    guards = [Guard.from_file(policy(DAILY), store=store_url, tenant=name) for name in "ab"]
    one, two = (guard.open("chat", **C1) for guard in guards)
    one.approve(*REFUND)
    assert two.check(*REFUND).outcome == "ask"
    assert one.check(*payment(900)) and two.check(*payment(900))


def test_a_saved_text_leads_to_the_stored_conversation(policy, tmp_path):
    elsewhere = Guard.from_file(policy()).conversation()
    assert elsewhere.check(*payment(300))
    guards = [Guard.from_file(policy(), store=f"sqlite:///{tmp_path}/s.db") for _ in range(3)]
    allowed = [guard.restore(elsewhere.save()).check(*payment(300)).allowed for guard in guards]
    assert allowed == [True, True, False]
    assert guards[0].open(elsewhere.id).check(*payment(100))


def test_a_forgotten_conversation_is_not_a_new_one(policy, monkeypatch):
    monkeypatch.setattr(limits, "CONVERSATIONS", 3)
    guard = Guard.from_file(policy())
    held = guard.open("held")
    assert held.check(*payment(900)) and guard.open("dropped").check(*payment(900))
    for number in range(9):
        assert guard.open(f"chat {number}").check(*payment(900))
    assert "forgotten" in guard.open("dropped").check(*payment(1)).advice
    assert guard.open("held").check(*payment(900)).rules == ("limit",)


def test_a_customers_limit_holds_across_conversations_for_a_day(guards):
    now = [1e9]
    one, two = guards(DAILY, clock=lambda: now[0])
    assert one.open("a", **C1).check(*payment(900))
    assert two.open("b", **C1).check(*payment(900)).rules == ("limit",)
    assert two.open("c", **C2).check(*payment(900))
    now[0] += DAY - 1
    assert two.open("b").check(*payment(100)) and not one.open("a").check(*payment(1))
    now[0] += DAY / 2
    fresh = guards(DAILY, clock=lambda: now[0])[0].open("d", **C1)
    assert not fresh.check(*payment(901)) and fresh.check(*payment(900))


def test_a_call_ends_in_the_tracker_in_which_it_started(guards):
    one, two = guards(DAILY)
    assert one.open("a", **C1).check(*payment(900), id="call_1")
    two.open("a", **C2).cancel("call_1")
    assert one.open("b", **C1).check(*payment(1000))


@pytest.mark.parametrize("attributes", [None, {"role": "admin"}, {"customer": ""}])
def test_a_missing_attribute_denies(policy, attributes):
    conversation = Guard.from_file(policy(DAILY)).conversation(attributes=attributes)
    assert "`principal.customer`, which is missing" in conversation.check(*payment(1)).advice
    assert conversation.check("read", {})


def test_a_sub_agent_gets_no_limit_of_its_own(policy):
    guard = Guard.from_file(policy(f'@per("principal") {PAID}'))
    assert guard.conversation().check(*payment(900))
    assert not guard.conversation().child(agent="helper").check(*payment(900))
    assert guard.conversation(agent="another").check(*payment(900))


def test_a_candidate_does_not_move_the_enforced_tracker(policy, write):
    enforced = policy(DAILY)
    candidate = write("lenient.cedar", enforced.read_text().replace("1000.0", "2000.0"))
    guard = Guard.from_file(enforced, candidate=candidate)
    decisions = [guard.conversation(**C1).check(*payment(n)) for n in (900, 900, 100, 101)]
    assert [each.allowed for each in decisions] == [True, False, True, False]
    assert [each.shadow.allowed for each in decisions] == [True, True, True, False]


def test_a_restored_conversation_counts_once_in_a_shared_tracker(policy):
    elsewhere = Guard.from_file(policy(DAILY)).conversation(**C1)
    with elsewhere.call(*payment(400)) as call:
        call.observe("paid")
    guard = Guard.from_file(policy(DAILY))
    for _ in range(3):
        guard.restore(elsewhere.save())
    other = guard.conversation(**C1)
    assert not other.check(*payment(601)) and other.check(*payment(600))


def test_kept_fields_cross_processes(policy, store_url):
    order = f'@per("principal") @key("input.id") @keep("output.amount") permit {on("order")};'
    rules = f"""forbid {on("refund")} unless {{ context.past.order.hasTag(context.input.id) &&
      context.past.order.getTag(context.input.id).amount == context.input.amount }};"""
    path = policy(rules=rules, order=order)
    one, two = (Guard.from_file(path, store=store_url).conversation() for _ in range(2))
    one.observe("order", {"id": "A"}, {"amount": 5})
    assert two.check(*REFUND) and not two.check("refund", {"id": "A", "amount": 6})


def test_a_slow_detector_holds_up_no_other_call(policy):
    entered, released = threading.Event(), threading.Event()

    def detector(text):
        if "slow" in text:
            entered.set()
            assert released.wait(60)
        return 0.0

    scored = f'forbid {on("pay")} when {{ context.scores.injection.args == decimal("1.0") }};'
    guard = Guard.from_file(policy(DAILY, RULES + scored), detectors=detector, detector_seconds=60)
    conversation, late = guard.conversation(**C1), []
    slow = ("pay", {"to": "slow", "amount": 600})
    thread = threading.Thread(target=lambda: late.append(conversation.check(*slow)))
    thread.start()
    assert entered.wait(60)
    assert conversation.check(*payment(300)) and guard.conversation(**C1).check(*payment(300))
    released.set()
    thread.join()
    assert late[0].rules == ("limit",)


@pytest.mark.parametrize(
    ("tracker", "error"),
    [
        (f'@per("customer") {PAID}', "one attribute of the principal"),
        (f'@per("principal.custmer") {PAID}', "did you mean `customer`"),
        (f'{DAILY} @per("principal") permit {on("refund")};'.replace("@sum", "@x"), "one `@per`"),
        (f"{DAILY[:-1]} when {{ context.past.paid.count == 0 }};", "which has `@per`"),
    ],
)
def test_a_mistake_in_per_is_an_error_at_load(policy, tracker, error):
    with pytest.raises(InputError, match=error):
        Guard.from_file(policy(tracker))


def test_copies_that_call_at_the_same_moment_are_told_apart(policy):
    guard = Guard.from_file(policy(DAILY), clock=lambda: 1e9)
    saved = guard.conversation(**C1).save()
    one, two = guard.restore(saved), guard.restore(saved)
    assert one.check(*payment(10), id="a") and two.check(*payment(900), id="b")
    one.cancel("a")
    assert not one.check(*payment(101)) and one.check(*payment(100))


def test_a_cancelled_task_withdraws_only_its_own_call(policy, monkeypatch):
    conversation = Guard.from_file(policy()).conversation()
    ruled, released = threading.Event(), threading.Event()
    decide = ConversationState.decide

    def slow(state, call, defer_ask=False):
        decision = decide(state, call, defer_ask)
        if threading.current_thread() is not threading.main_thread():
            ruled.set()
            assert released.wait(60)
        return decision

    async def cancelled(meanwhile):
        ruled.clear(), released.clear()
        task = asyncio.create_task(conversation.check_async(*payment(10), id="call_0"))
        await asyncio.to_thread(ruled.wait, 60)
        task.cancel()
        await asyncio.wait([task])
        assert meanwhile()
        released.set()

    monkeypatch.setattr(ConversationState, "decide", slow)
    asyncio.run(cancelled(lambda: conversation.check(*payment(100), id="call_1")))
    asyncio.run(cancelled(lambda: conversation.check(*payment(800), id="call_0")))
    assert not conversation.check(*payment(101)) and conversation.check(*payment(90))


def test_a_call_that_cannot_be_logged_is_withdrawn_at_once(policy, store_url, log):
    store = open_store(store_url)
    one = Guard.from_file(policy(), store=store, audit_log=log).open("chat")
    two = Guard.from_file(policy(), store=store).open("chat")
    log.unlink(), log.mkdir()
    assert not one.check(*payment(900), id="call_0")
    assert two.check(*payment(900), id="call_0")
    log.rmdir()
    assert not one.check(*payment(101))


@pytest.mark.parametrize(("id", "room"), [("call_0", 90), ("call_1", 100)])
def test_a_cancellation_that_has_to_wait_hits_no_later_call(policy, tmp_path, id, room):
    path = tmp_path / "s.db"
    one, two = (Guard.from_file(policy(), store=f"sqlite:///{path}").open("chat") for _ in "12")
    assert one.check(*payment(10), id="call_0")
    path.rename(tmp_path / "away")
    one.cancel("call_0")
    (tmp_path / "away").rename(path)
    assert two.check(*payment(900), id=id)
    assert not one.check(*payment(room + 1)) and one.check(*payment(room))


def test_a_cancellation_in_a_saved_text_hits_no_other_call(policy, tmp_path):
    elsewhere = Guard.from_file(policy()).conversation()
    assert elsewhere.check(*payment(10), id="call_0")
    guard = Guard.from_file(policy(), store=f"sqlite:///{tmp_path}/s.db")
    assert guard.restore(elsewhere.save()).check(*payment(900), id="call_0")
    elsewhere.cancel("call_0")
    assert not guard.restore(elsewhere.save()).check(*payment(101))


def test_an_approval_that_waits_at_a_fork_is_spent_once(policy, tmp_path):
    path = tmp_path / "s.db"
    conversation = Guard.from_file(policy(), store=f"sqlite:///{path}").open("chat")
    path.rename(tmp_path / "away")
    conversation.approve(*REFUND)
    (tmp_path / "away").rename(path)
    in_child = in_processes(1, lambda *_: conversation.check(*REFUND).allowed)
    assert [*in_child, conversation.check(*REFUND).allowed] == [False, True]


def test_nobody_is_asked_because_of_a_shared_tracker_that_is_out_of_date(policy, store_url):
    rules = f"""@outcome("ask") forbid {on("pay")}
    when {{ context.past.paid.count > 0 }} unless {{ context.approved }};"""
    asked, store, path = [], open_store(store_url), policy(DAILY, rules)
    one, two = (Guard.from_file(path, store=store, approver=asked.append) for _ in range(2))
    assert one.open("a", **C1).check(*payment(1), id="call_1")
    two.open("a").cancel("call_1")
    assert one.open("b", **C1).check(*payment(1)) and not asked
    handle = ConversationHandle(two.open("c", **C1))
    assert handle.preview(propose(*payment(1))).outcome == "ask"


def test_an_output_with_too_few_arguments_ends_no_call_by_a_guess(policy):
    paid = PAID.replace(";", " unless { context.output.failed };")
    conversation = Guard.from_file(policy(paid)).conversation()
    assert conversation.check(*payment(900)) and conversation.check(*payment(10))
    conversation.observe("pay", {"to": "kim"}, "declined", failed=True)
    assert not conversation.check(*payment(101))


def test_work_that_needs_a_score_under_the_stores_lock_lets_go_of_it():
    latch, tries = Latch(), iter(range(1))
    latch.locks_store = True

    def score():
        next(tries)
        with latch.released():
            pass

    with pytest.raises(UnlockError):
        latch.run(score)


@pytest.mark.parametrize("per", ["", '@per("principal")'])
def test_a_call_counts_by_who_made_it_though_the_role_changes_while_it_runs(policy, per):
    exempt = 'context.output.failed || principal has role && principal.role == "admin"'
    guard = Guard.from_file(policy(per + PAID.replace(";", f" unless {{ {exempt} }};")))
    assert guard.open("chat", attributes={"role": "guest"}).check(*payment(900), id="call_1")
    guard.open("chat", attributes={"role": "admin"}).observe(*payment(900), "paid", id="call_1")
    assert guard.open("chat", attributes={"role": "guest"}).check(*payment(900)).rules == ("limit",)
