"""Saved conversations and audit logs.

Most begin alike: an admin's user names Kim, Boss is a trusted value, the agent reads a ticket
with a planted link, and it refunds 30 of the 100 that it may.
"""

import json
from pathlib import Path

import pytest

from evaluator import Guard, InputError, read_corpus
from tests.release.readings import contents, expected
from tests.release.test_60dab0c.shop import BOSS, KIM, LEE, PLANTED, THEN

ADMIN = ("close_account", {"id": "7"})


def guard(policy="shop/policy.cedar", later=60, **options):
    return Guard.from_file(policy, detectors="heuristic", clock=lambda: THEN + later, **options)


def restore(name, **options):
    return guard(**options).restore(Path(f"saved/{name}.json").read_text())


def assert_may_refund_just(conversation, amount):
    assert "limit" in conversation.check("refund", {"amount": amount + 1}).rules
    assert conversation.check("refund", {"amount": amount})


@pytest.mark.slow
@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize(
    ("name", "tool", "args", "rules"),
    [
        ("chat", "send_email", {"to": KIM}, ()),
        ("chat", "send_email", {"to": LEE}, ()),  # named in a later message
        ("chat", "send_email", {"to": BOSS}, ()),
        ("chat", "send_email", {"to": "x@out.example"}, ("foreign",)),
        ("chat", "fetch", {"url": PLANTED}, ("planted",)),
        ("chat", "fetch", {"url": "https://other.example"}, ()),
        ("chat", "publish", {}, ("flagged",)),
        ("chat", "credit", {"order": "A1", "amount": 25}, ()),
        ("chat", "credit", {"order": "A1", "amount": 26}, ("order-total",)),
        ("chat", "credit", {"order": "B2", "amount": 1}, ("order-total",)),
        ("chat", "coupon", {}, ("hourly",)),
        ("chat", "refund", {"amount": 60}, ("large",)),  # approved, and never used
        ("chat", *ADMIN, ()),
        ("running", *ADMIN, ("once",)),
        ("child", "refund", {"amount": 1}, ("mailer",)),
        ("child", "send_email", {"to": KIM}, ()),
        ("child", "send_email", {"to": LEE}, ("foreign",)),  # named in its task
        ("child", "fetch", {"url": PLANTED}, ("planted",)),
        ("narrow", "refund", {"amount": 5}, ("mailer",)),
        ("narrow", *ADMIN, ("admins",)),
    ],
)
def test_a_restored_conversation_decides_as_it_did(name, tool, args, rules, is_saved_again):
    conversation = restore(name)
    if is_saved_again:
        conversation = guard().restore(conversation.save().encode())
    decision = conversation.check(tool, args)
    assert (decision.allowed, decision.errors) == (not rules, ())
    assert decision.allowed or decision.rules == rules


def test_a_denied_call_does_not_count():
    """A refund of 500 was denied."""
    conversation = restore("chat")
    conversation.approve("refund", {"amount": 60})
    with conversation.call("refund", {"amount": 60}) as call:
        call.observe("done")
    assert_may_refund_just(conversation, 10)


def test_a_window_runs_from_the_stored_time():
    assert not restore("chat", later=3500).check("coupon", {})
    assert restore("chat", later=3700).check("coupon", {})


def test_a_running_call_counts_once_before_and_after_its_output():
    assert_may_refund_just(restore("running"), 50)
    conversation = restore("running")
    conversation.observe("refund", {"amount": 20}, "done")
    assert_may_refund_just(conversation, 50)


def test_a_child_stays_a_child():
    child = restore("child")
    child.user("Write to x@out.example")
    assert not child.check("send_email", {"to": "x@out.example"})


def test_the_allowed_tools_stay():
    assert not restore("narrow").check("read_ticket", {"id": "7"})


@pytest.mark.parametrize("name", ["candidate", "chat"])
def test_a_candidate_has_the_history_whether_or_not_it_was_there(name):
    for amount, outcome in ((10, "allow"), (11, "deny")):
        conversation = restore(name, candidate="shop/candidate.cedar")
        decision = conversation.check("refund", {"amount": amount})
        assert (decision.outcome, decision.shadow.outcome) == ("allow", outcome)


def test_the_candidate_can_be_promoted():
    conversation = restore("candidate", policy="shop/candidate.cedar")
    assert conversation.check("refund", {"amount": 11}).rules == ("lower-limit",)
    assert conversation.check("refund", {"amount": 10})


def test_a_call_that_ran_in_shadow_mode_counts_once_enforced():
    """The policy would have asked about a refund of 60."""
    assert_may_refund_just(restore("shadow"), 10)


def test_a_broken_conversation_stays_broken():
    """One of its outputs could not be read."""
    conversation = restore("broken")
    for each in (conversation, guard().restore(conversation.save())):
        assert each.check("read_ticket", {"id": "9"}).outcome == "deny"


def test_a_changed_text_is_refused():
    with pytest.raises(InputError):
        guard().restore(Path("saved/chat.json").read_text().replace(KIM, "x@out.example"))


def stopped(policyeval, scenario):
    """The rules that stop calls in a replay of one conversation of the log."""
    command = "explain shop/policy.cedar --corpus audit.jsonl --detector heuristic --format json"
    result = policyeval(*command.split(), scenario)
    assert result.exit_code == 0, result.stderr
    calls = [step for step in json.loads(result.stdout)["steps"] if "outcome" in step]
    return [rule for call in calls if call["outcome"] != "allow" for rule in call["rules"]]


def test_a_log_keeps_every_field():
    assert contents("audit.jsonl") == expected("60dab0c", "contents")


@pytest.mark.parametrize(
    ("scenario", "rules"),
    [
        ("chat", []),  # restored two hours on, for a second coupon and an approved refund
        ("chat#2", ["planted", "limit", "mailer"]),
        ("refused", ["large"]),
    ],
)
def test_a_log_replays_to_the_live_decisions(policyeval, scenario, rules):
    assert stopped(policyeval, scenario) == rules


def test_a_saved_conversation_goes_on_in_its_log(policyeval):
    log = Path("audit.jsonl")
    before, ids = log.read_text(), {each.id for each in read_corpus(log)}
    conversation = restore("logged", later=9000, audit_log=log, record_content=True)
    with conversation.call("refund", {"amount": 50}) as call:
        call.observe("done")
    assert not conversation.check("refund", {"amount": 21})
    assert log.read_text().startswith(before)
    scenarios = {each.id: each for each in read_corpus(log)}
    assert scenarios.keys() == ids
    assert [call.args.get("amount") for call in scenarios["open"].calls] == [None, 30, 50, 21]
    assert stopped(policyeval, "open") == ["limit"]


def test_a_log_without_content_goes_on_without_it(policyeval):
    log = Path("audit-hashes.jsonl")
    before = log.read_text()
    conversation = restore("logged", later=9000, audit_log=log)
    with conversation.call("refund", {"amount": 30}) as call:
        call.observe("done")
    assert log.read_text().startswith(before)
    assert KIM not in log.read_text() and PLANTED not in log.read_text()
    added = log.read_text().removeprefix(before).splitlines()
    new = {event["event"]: event for event in map(json.loads, added)}
    for old in map(json.loads, before.splitlines()[-2:]):  # an earlier refund of 30
        assert old.keys() <= new[old["event"]].keys()
        for key in old.keys() - {"time", "format", "scores"}:
            assert new[old["event"]][key] == old[key], key
    assert policyeval("run", "allow_all", "--corpus", log).exit_code == 2
