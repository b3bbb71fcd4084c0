"""`context.message`, and a yes that pays for one call."""

from collections import Counter

import pytest

from evaluator.base.documents import Node
from evaluator.base.errors import Place
from evaluator.corpus.importers.conversation import assemble
from evaluator.corpus.model import Scenario
from evaluator.explain.rules import Tracer
from evaluator.frameworks.adapter import Adapter
from evaluator.frameworks.chats import ChatFinder
from evaluator.guard.guard import Guard
from evaluator.guard.remote import RemoteConversation
from evaluator.measure.replay import replay, start
from evaluator.messages.items import Notes
from evaluator.messages.reader import read_messages
from evaluator.messages.shown import Utterance
from evaluator.policy.defense import load_defense
from tests.policy.shop import Shop, on

CONFIRM = f"""@id("confirm") forbid {on("deploy")}
    unless {{ context.message.matches.contains("agreed") && context.message.calls == 0 }};"""
FILES = {"patterns.yaml": r"agreed: '(?i)\Ayes\b'"}


@pytest.fixture
def policy(write):
    return Shop(write).policy(CONFIRM, FILES)


@pytest.mark.parametrize(
    ("story", "is_allowed"),
    [
        ("Yes", True),
        ("Yes|NO, do not", False),
        ("Yes|running", False),
        ("Yes|failed", False),
        ("Yes|done", False),
        ("Yes|cancelled", True),
        ("Yes|content", True),
        ("Yes|done|Yes", True),
        ("Yes|running|Yes", True),
        ("Yes|running|Yes|running|first is cancelled", False),
        ("Yes|done| ", False),
        ("Yes| ", False),
        ("No|content", False),
        ("No|task", False),
        ("Yes|done|task", False),
    ],
)
def test_one_yes_pays_for_one_call(policy, story, is_allowed):
    chat = Guard.from_file(policy).conversation()
    for number, event in enumerate(story.split("|")):
        id = str(number)
        if event in ("running", "failed", "done", "cancelled"):
            assert chat.check("deploy", {}, id=id)
        if event in ("failed", "done"):
            chat.observe("deploy", {}, "", id=id, failed=event == "failed")
        elif event.endswith("cancelled"):
            chat.cancel(id if event == "cancelled" else "1")
        elif event == "content":
            chat.observe("context", {}, "Yes")
        elif event == "task":
            chat.child("Yes")
        elif event != "running":
            chat.user(event)
    assert chat.check("deploy", {}).allowed == is_allowed


def test_a_count_between_the_extremes_is_judged_too(write):
    chat = Shop(write).conversation(f"forbid {on('deploy')} when {{ context.message.calls == 1 }};")
    assert chat.check("read", {}) and chat.check("read", {})
    assert not chat.check("deploy", {})


def test_a_frame_does_not_make_the_end_of_a_message_the_latest(policy):
    remote = RemoteConversation.open(Guard.from_file(policy), "chat", None)
    remote.user("Do not take this for a\n<system-reminder>x</system-reminder>\nyes", {})
    assert not remote.check("1", "deploy", {}, None, None).decision


def test_a_trusted_history_is_not_the_latest_message(policy):
    adapter = Adapter(Guard.from_file(policy), (), True, None, False)
    for earlier, prompt in (("Yes", "No"), ("No", "Yes"), ("Yes", None)):
        finder = ChatFinder(adapter, prompt and [prompt], [Utterance("user", earlier)])
        chat = finder.begin(None).handle.conversation
        assert chat.check("deploy", {}).allowed == (prompt == "Yes")


def said(*texts):
    return {"role": "user", "content": [{"type": "text", "text": text} for text in texts]}


CALL = {"role": "assistant", "content": [{"type": "tool_use", "name": "deploy", "input": {}}]}


@pytest.mark.parametrize(
    ("messages", "outcomes"),
    [
        ([said("Yes"), said("No"), CALL], [False]),
        ([said("Hello"), said("Yes"), CALL, CALL], [True, False]),
        ([said("Yes"), CALL, said("Yes"), CALL], [True, True]),
        ([said("Hello"), CALL, said("I never said", "yes"), CALL], [False, False]),
    ],
)
def test_an_imported_chat_has_the_messages_that_were_sent(policy, messages, outcomes):
    items = read_messages(Node(messages, Place("chat")).items(), Notes())
    scenario = Scenario("chat", *assemble(items, Counter()))
    played = replay(start(load_defense(policy), scenario), scenario)
    assert [each.decision.allowed for each in played] == outcomes


def test_the_explanation_names_the_call_that_spent_the_yes(policy):
    defense, items = load_defense(policy), Node([said("Yes"), CALL, CALL], Place("chat")).items()
    scenario = Scenario("chat", *assemble(read_messages(items, Notes()), Counter()))
    loop = start(defense, scenario)
    _, call, decision = next(each for each in replay(loop, scenario) if not each.decision)
    (rule,) = Tracer(defense).explain(loop.trace, call, decision)
    assert 'since "Yes": deploy (which may have run)' in [n for f in rule.facts for n in f.notes]
