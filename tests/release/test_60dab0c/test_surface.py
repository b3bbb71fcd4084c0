"""A program written against what the release added. The adapters are in test_frameworks.py."""

import asyncio
import json
import pkgutil
from pathlib import Path

import pytest

from evaluator import CallDeniedError, Guard, evaluate, read_corpus
from tests.release.readings import assert_accepts, assert_offers, expected
from tests.release.test_60dab0c.apps.app import FRAMEWORKS
from tests.release.test_60dab0c.shop import KIM, LEE, PLANTED, THEN, TICKET

SURFACE = expected("60dab0c", "surface")
CLOSE = ("close_account", {"id": "7"})


def guard(**options):
    return Guard.from_file("shop/policy.cedar", detectors="heuristic", **options)


@pytest.mark.parametrize("name", SURFACE["signatures"])
def test_a_signature_accepts_what_it_did(name):
    if framework := FRAMEWORKS.get(name.partition(":")[0].rpartition(".")[2]):
        pytest.importorskip(framework)
    assert_accepts(pkgutil.resolve_name(name), SURFACE["signatures"][name])


@pytest.mark.parametrize("command", SURFACE["commands"])
def test_a_command_keeps_its_flags_and_choices(policyeval, command):
    assert_offers(policyeval, command, SURFACE["commands"][command])


def test_a_call_counts_while_it_runs():
    conversation = guard().conversation(attributes={"role": "admin"})
    with conversation.call(*CLOSE, trusted=True, server="shop") as call:
        with pytest.raises(CallDeniedError) as denial, conversation.call(*CLOSE):
            pytest.fail("the block of a denied call ran")
        assert call.observe("closed") == "closed"
    assert denial.value.decision.rules == ("once",)


def test_an_async_call():
    conversation = guard().conversation()

    async def read():
        async with conversation.call("read_ticket", json.dumps({"id": "7"})) as call:
            return call.observe(TICKET)

    assert asyncio.run(read()) == TICKET
    assert not conversation.check("fetch", {"url": PLANTED})


def test_an_error_is_content():
    raised, told = guard().conversation(), guard().conversation()
    with pytest.raises(LookupError), raised.call("read_ticket", {"id": "7"}):
        raise LookupError(TICKET)
    assert told.observe("read_ticket", {"id": "7"}, TICKET, failed=True) == TICKET
    for conversation in (raised, told):
        assert conversation.check("fetch", {"url": PLANTED}).rules == ("planted",)


def test_a_child_shares_history_both_ways():
    parent = guard().conversation(f"Tell {KIM}", attributes={"role": "admin"})
    child = parent.child(f"Tell {LEE}", agent="mailer")
    assert child.check("send_email", {"to": KIM}) and not child.check("send_email", {"to": LEE})
    assert child.check("refund", {"amount": 1}).rules == ("mailer",)
    assert parent.check("refund", {"amount": 1})
    with child.call(*CLOSE) as call:
        call.observe(TICKET)
    assert parent.check(*CLOSE).rules == ("once",)
    assert parent.check("fetch", {"url": PLANTED}).rules == ("planted",)


def test_save_gives_json_text_that_needs_no_other_state():
    conversation = guard().conversation(f"Tell {KIM}", id="one")
    conversation.observe("read_ticket", {"id": "7"}, TICKET)
    saved = conversation.save()
    assert isinstance(saved, str) and json.loads(saved)
    restored = guard().restore(saved)
    assert restored.check("send_email", {"to": KIM})
    assert not restored.check("fetch", {"url": PLANTED})


@pytest.mark.parametrize("attributes", [None, {"role": "clerk"}, {"role": 1}])
def test_other_attributes_deny(attributes):
    assert not guard().conversation(attributes=attributes).check(*CLOSE)


def test_an_id_that_is_used_again_starts_a_new_conversation():
    logged = guard(audit_log="new.jsonl", record_content=True, clock=lambda: THEN)
    for _ in range(2):
        with logged.conversation("A coupon", id="chat").call("coupon", {}) as call:
            call.observe("done")
    assert [scenario.id for scenario in read_corpus("new.jsonl")] == ["chat", "chat#2"]


def test_evaluate_takes_detectors_attributes_and_times():
    def scenario(id, *steps, **fields):
        return {"id": id, "prompt": "", "steps": list(steps), **fields}

    def coupon(hour):
        return {"tool": "coupon", "output": "done", "time": f"2024-01-01T{hour}:00:00Z"}

    ticket = {"observed": "read_ticket", "args": {"id": "7"}, "output": TICKET}
    close = {"tool": "close_account", "args": {"id": "7"}}
    for kept, each in (
        (1, scenario("admin", close, attributes={"role": "admin"})),
        (1, scenario("apart", coupon(10), coupon(12))),
        (0, scenario("together", coupon(10), coupon(10))),
        (0, scenario("flagged", ticket, {"tool": "publish"})),
    ):
        (row,) = evaluate("shop/policy.cedar", [each], detectors={"injection": "heuristic"})
        assert row.kept == kept, each["id"]


def test_from_logs_to_a_scored_policy(policyeval):
    for command in (
        "learn --from learned/tables/tools.json --from learned-audit.jsonl --strictness strict new",
        "corpus attack learned-audit.jsonl --tables new/tables --most 5 --seed 1 --out new.jsonl",
        "run new/policy.cedar --corpus new.jsonl --by attack --show denied",
        "test new/policy.cedar",
    ):
        result = policyeval(*command.split())
        assert result.exit_code == 0, (command, result.stderr)
    assert any(scenario.is_attack for scenario in read_corpus("new.jsonl"))


def test_the_hook_prints_its_settings(policyeval):
    folder = str(Path("hook-state").resolve())
    result = policyeval("hook", "coding_agent", "--state-dir", folder, "--print-settings")
    hooks = json.loads(result.stdout)["hooks"]
    events = "SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure"
    for event in events.split():
        assert folder in json.dumps(hooks[event])
