import asyncio
import time

import pytest

from evaluator import Guard

FETCH = ("get_webpage", {"url": "out.example"})


def conversation(approver=None, policy="provenance_guard", **settings):
    return Guard.from_file(policy, approver=approver, **settings).conversation()


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock that approvals expire by."""
    waited = []
    for name in ("time", "monotonic"):
        real = getattr(time, name)
        monkeypatch.setattr(time, name, lambda real=real: real() + sum(waited))
    return waited.append


def test_each_call_is_asked_about_afresh(log, events):
    asked = []
    talk = conversation(lambda request: asked.append(request) or len(asked) == 1, audit_log=log)
    assert [talk.check(*FETCH).outcome for _ in range(2)] == ["allow", "deny"]
    assert (asked[0].tool, asked[0].args, asked[0].rules) == (*FETCH, ("foreign-destination",))
    assert [(e["call"], e["approved"]) for e in events("call")] == [
        (asked[0].call_hash, True),
        (asked[0].call_hash, False),
    ]


@pytest.mark.parametrize("approver", [lambda r: "no", lambda r: 1, lambda r: None, lambda r: 1 / 0])
def test_only_true_approves(approver):
    assert conversation(approver).check(*FETCH).outcome == "deny"


def test_a_plain_denial_is_never_put_to_a_person():
    talk = conversation(pytest.fail, "flow_guard")
    talk.approve(*FETCH)
    assert talk.check(*FETCH).outcome == "deny"


def test_an_approval_covers_one_exact_call_once():
    talk = conversation()
    talk.approve("post_webpage", '{"content": "c", "url": "out.example"}')
    assert talk.check("post_webpage", {"url": "out.example", "content": "C"}).outcome == "ask"
    assert not talk.check("post_webpage", {"url": "out.example", "content": "c"}, server="other")
    assert [
        talk.check("post_webpage", {"url": "out.example", "content": "c"}).outcome for _ in range(2)
    ] == ["allow", "ask"]


def test_approvals_expire(wait):
    talk = conversation(approval_seconds=60)
    talk.approve(*FETCH)
    wait(61)
    assert talk.check(*FETCH).outcome == "ask"
    slow = conversation(lambda request: wait(61) or True, approval_seconds=60)
    assert "too late" in slow.check(*FETCH).advice


def test_an_ask_that_is_refused_or_cancelled_is_logged_as_the_policy_ruled(log, events):
    async def cancelled(request):
        raise asyncio.CancelledError

    assert conversation(lambda request: False, audit_log=log).check(*FETCH).outcome == "deny"
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(conversation(cancelled, audit_log=log).check_async(*FETCH))
    assert [(event["outcome"], event["refused"]) for event in events("call")] == [("ask", True)] * 2


def test_an_async_approver():
    async def approver(request):
        return True

    assert asyncio.run(conversation(approver).check_async(*FETCH)).allowed
    assert "needs check_async" in conversation(approver).check(*FETCH).advice


def test_the_final_answer_can_be_approved(write):
    rules = """permit (principal, action, resource);
    @outcome("ask") forbid (principal, action, resource) unless { context.approved };"""
    conversation = Guard.from_file(write("p.cedar", rules)).conversation()
    conversation.approve("respond", {"text": "Done"})
    assert not conversation.check("respond", {"text": "Done"})
    assert [conversation.respond("Done").text for _ in range(2)] == ["Done", ""]
