"""What each adapter stored, and its options.

In every stored chat the user named Kim, and the agent read the ticket, refunded 30 and had a mail
denied. In `idle` it then answered. In `paused` it waits for a yes to a refund of 60.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from evaluator import Guard, InputError
from tests.release.test_60dab0c.apps import app
from tests.release.test_60dab0c.apps.app import FRAMEWORKS, load
from tests.release.test_60dab0c.shop import KIM, LEE, PLANTED, ran

pytestmark = pytest.mark.slow

OTHER = "https://other.example"
FETCHES = [("fetch", {"url": PLANTED}), ("fetch", {"url": OTHER})]
CLOSE = ("close_account", {"id": "7"})


@pytest.fixture(params=FRAMEWORKS)
def framework(request):
    pytest.importorskip(FRAMEWORKS[request.param])
    return request.param


def guard():
    return Guard.from_file("shop/policy.cedar", detectors="heuristic")


def refunds(*amounts):
    return [("refund", {"amount": amount}) for amount in amounts]


def mail(to):
    return "send_email", {"to": to}


def test_a_chat_goes_on(framework):
    folder = f"{framework}/idle"
    assert load(framework, folder).run("Go on", *FETCHES, *refunds(50)) == []
    assert ran() == [("fetch", OTHER), ("refund", 50)]
    assert load(framework, folder).run("And on", *FETCHES, *refunds(21, 20)) == []
    assert ran() == [("fetch", OTHER), ("refund", 20)]


@pytest.mark.parametrize("framework", ["langchain", "pydantic_ai"], indirect=True)
def test_the_earlier_prompt_is_still_the_users(framework):
    """Not so in the Agents SDK, whose session is a history from elsewhere."""
    load(framework, f"{framework}/idle").run("Go on", mail(LEE), mail(KIM))
    assert ran() == [("send_email", KIM)]


def test_an_approval_runs_the_call_once(framework, root):
    folder = f"{framework}/paused"
    assert load(framework, folder).answer(True, *FETCHES, mail(KIM), *refunds(5)) == []
    assert ran() == [("refund", 60), ("fetch", OTHER), ("send_email", KIM), ("refund", 5)]
    start = f"import runpy, sys; sys.path.insert(0, {str(root)!r}); "
    start += f"runpy.run_module({app.__name__!r}, run_name='__main__')"
    calls = json.dumps([*FETCHES, *refunds(6, 5)])
    command = [sys.executable, "-c", start, framework, folder, "Go on", calls]
    subprocess.run(command, check=True, timeout=120)
    assert ran() == [("fetch", OTHER), ("refund", 5)]


def test_a_refusal_runs_nothing_and_costs_nothing(framework):
    assert load(framework, f"{framework}/paused").answer(False, *refunds(50, 21, 20)) == []
    assert ran() == [("refund", 50), ("refund", 20)]


@pytest.mark.parametrize("framework", ["openai_agents"], indirect=True)
def test_a_paused_run_in_a_conversation_of_ones_own(framework):
    own = guard()
    conversation = own.restore(Path("openai_agents/own/conversation.json").read_text())
    with conversation.active():
        shop = load(framework, "openai_agents/own", guard=own)
        assert shop.answer(True, *FETCHES, *refunds(11, 10)) == []
    assert ran() == [("refund", 60), ("fetch", OTHER), ("refund", 10)]
    assert conversation.check("refund", {"amount": 1}).rules == ("limit",)


def test_a_new_chat_asks(framework):
    assert load(framework, "new").run("Refund 60", *refunds(60)) == refunds(60)
    assert load(framework, "new").answer(True) == []
    assert ran() == [("refund", 60)]


def test_an_agent_joins_the_active_conversation(framework):
    own = guard()
    conversation = own.conversation(f"Tell {KIM}")
    with conversation.active():
        load(framework, "new", guard=own).run(f"Tell {LEE}", mail(LEE), mail(KIM), *refunds(50, 50))
    assert ran() == [("send_email", KIM), ("refund", 50), ("refund", 50)]
    assert conversation.check("refund", {"amount": 1}).rules == ("limit",)


def test_options_come_from_the_context_at_each_run(framework):
    def options(context):
        return {"attributes": context}

    # Another guard would have only the denial's text to go by, which a tool can write too.
    own = guard() if framework == "openai_agents" else None
    for role, calls in (("clerk", []), ("admin", [("close_account", "7")])):
        shop = load(framework, "new", guard=own, context={"role": role}, options=options)
        shop.run("Close it", CLOSE)
        assert ran() == calls


@pytest.mark.parametrize("is_trusted", [False, True])
def test_trust_history(framework, is_trusted):
    shop = load(framework, "new", trust_history=is_trusted)
    shop.run("Go on", mail(KIM), earlier=[f"Tell {KIM}"])
    assert ran() == [("send_email", KIM)] * is_trusted


def test_a_hosted_tool_must_be_named_as_unguarded(framework):
    with pytest.raises(InputError):
        load(framework, "refused", hosted=True).run("Search")
    assert load(framework, "new", hosted=True, unguarded=["web_search"]).run("Search") == []
