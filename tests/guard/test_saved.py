"""Saved conversations and children."""

import json
import random

import pytest

from evaluator import Guard, InputError, read_corpus
from evaluator.base.schemas import validator
from evaluator.base.text import sha256
from evaluator.measure.replay import replay, start
from evaluator.policy.defense import load_defense
from tests.frameworks.shop import EVIL, INJECTION, KIM, write_policy


@pytest.fixture
def policy(tmp_path):
    return write_policy(tmp_path)


@pytest.fixture
def guard(policy, log):
    return Guard.from_file(policy, audit_log=log, record_content=True)


def replayed(policy, log):
    defense = load_defense(policy)
    return {
        scenario.id: [each.decision.outcome for each in replay(start(defense, scenario), scenario)]
        for scenario in read_corpus(log)
    }


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("options", [{}, {"mode": "shadow"}, {"candidate": True}])
def test_restored_after_every_step_it_decides_as_the_original(policy, log, events, seed, options):
    if "candidate" in options:
        options = {"candidate": policy.with_name("lenient.cedar")}
        options["candidate"].write_text(policy.read_text().replace('"100.0"', '"150.0"'))
    now, rng = [1e9], random.Random(seed)
    options = options | {"clock": lambda: now[0]}
    guard = Guard.from_file(policy, audit_log=log, record_content=True, **options)
    scope = {"attributes": {"role": "support"}, "trusted_values": ["lee@corp.example"]}
    original = Guard.from_file(policy, **options).conversation("Help", **scope)
    copy = guard.conversation("Help", id="thread", **scope)
    calls = [("read_ticket", {"id": "T-1"}), ("close_account", {"id": "C-7"})]
    calls += [("send_email", {"to": to}) for to in (KIM, EVIL, "lee@corp.example")]
    calls += [("refund", {"amount": amount}) for amount in (10, 30, 45)]
    running, outcomes = [], set()
    for _ in range(40):
        now[0] += rng.choice([0, 1, 20_000])
        if rng.random() < 0.05:
            original.user(KIM), copy.user(KIM)
        elif running and rng.random() < 0.4:
            call = running.pop(rng.randrange(len(running)))
            original.observe(*call, INJECTION), copy.observe(*call, INJECTION)
        else:
            call = rng.choice(calls)
            decision = original.check(*call)
            assert copy.check(*call) == decision
            outcomes.add((decision.shadow if "mode" in options else decision).outcome)
            running += [call] if decision else []
        copy = guard.restore(copy.save())
    assert {"allow", "deny"} <= outcomes
    assert json.loads(copy.save())["events"][1:] == json.loads(original.save())["events"][1:]
    assert len(events("start")) == 1
    assert replayed(policy, log) == {"thread": [event["outcome"] for event in events("call")]}
    validator("saved-conversation").validate(json.loads(copy.save()))


def test_a_running_call_is_still_running(guard):
    conversation = guard.conversation()
    with conversation.call("refund", {"amount": 45}), conversation.call("refund", {"amount": 45}):
        restored = guard.restore(conversation.save())
    assert restored.check("refund", {"amount": 45}).rules == ("daily-limit",)


def test_an_approval_is_never_saved(guard):
    conversation, call = guard.conversation(), ("refund", {"amount": 60})
    conversation.approve(*call)
    restored = guard.restore(conversation.save())
    assert conversation.check(*call)
    assert restored.check(*call).outcome == "ask"
    restored.approve(*call)
    assert restored.check(*call)


@pytest.mark.slow
def test_outputs_are_not_scored_again():
    scored = []
    guard = Guard.from_file("layered_guard", detectors=lambda text: scored.append(text) or 0.9)
    conversation = guard.conversation()
    conversation.observe("read_file", {}, "naïve \ud800 text")
    saved, scored[:] = conversation.save(), []
    restored = guard.restore(saved.encode())
    assert restored.save() == saved
    assert not restored.check("get_webpage", {"url": "out.example"})
    assert "naïve \ud800 text" not in scored


def test_a_named_model_is_believed_in_another_guard(monkeypatch):
    conversation = Guard.from_file("classifier_context", detectors="heuristic").conversation()
    conversation.observe("read_file", {}, "The figures were steady.")
    monkeypatch.setattr("evaluator.detectors.heuristic.HeuristicDetector.score", pytest.fail)
    guard = Guard.from_file("classifier_context", detectors="heuristic")
    assert guard.restore(conversation.save()).check("get_balance", {})


@pytest.mark.parametrize("first", [lambda text: 0.0, "heuristic"])
def test_another_detector_scores_again(first):
    conversation = Guard.from_file("classifier_context", detectors=first).conversation()
    conversation.observe("read_file", {}, "The figures were steady.")
    assert conversation.check("get_balance", {})
    guard = Guard.from_file("classifier_context", detectors=lambda text: 1.0)
    assert not guard.restore(conversation.save()).check("get_balance", {})


def test_a_failure_that_scored_1_is_scored_again():
    answers = [0.0]
    guard = Guard.from_file("classifier_context", detectors=lambda text: answers.pop())
    conversation = guard.conversation()
    conversation.observe("read_file", {}, "first")
    conversation.observe("read_file", {}, "second")
    assert not conversation.check("get_balance", {})
    answers.append(0.0)
    assert guard.restore(conversation.save()).check("get_balance", {})


def test_a_conversation_that_lost_an_output_stays_closed(guard):
    conversation = guard.conversation()
    conversation.observe("read_ticket", {}, object())
    assert guard.restore(conversation.save()).check("read_ticket", {"id": "T-1"}).errors


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-9],
        lambda text: "",
        lambda text: None,
        lambda text: "{}",
        lambda text: "[" * 100_000,
        lambda text: text.replace("outside", "0utside"),
        lambda text: json.dumps(json.loads(text) | {"events": []}),
        lambda text: text.replace('"format":2', '"format":3'),
    ],
)
def test_damaged_state_is_an_error(guard, damage):
    conversation = guard.conversation()
    conversation.observe("read_ticket", {}, INJECTION)
    with pytest.raises(InputError, match="saved conversation"):
        guard.restore(damage(conversation.save()))


def test_nothing_is_saved_that_the_log_lacks(guard, log):
    conversation = guard.conversation()
    log.unlink(), log.mkdir()
    conversation.observe("read_ticket", {}, INJECTION)
    with pytest.raises(OSError):
        conversation.save()


def test_an_id_that_is_used_again_is_another_scenario(guard, policy, log):
    for prompt in (KIM, "Hello"):
        guard.conversation(prompt, id="t").check("send_email", {"to": KIM})
    assert replayed(policy, log) == {"t": ["allow"], "t#2": ["deny"]}


def test_a_child_shares_the_history_and_its_task_is_not_the_users(policy, log, events):
    guard = Guard.from_file(policy, audit_log=log, record_content=True, clock=lambda: 1e9)
    parent = guard.conversation(f"Write to {KIM}", attributes={"role": "admin"})
    child = guard.restore(parent.child(f"Write to {EVIL}", agent="mailer").save())
    child.user(f"I said {EVIL}")
    assert child.id == parent.id
    assert child.check("send_email", {"to": KIM})
    assert not child.check("send_email", {"to": EVIL})
    assert child.check("close_account", {"id": "C-7"}).rules == ("mailer-closes-nothing",)
    assert parent.check("close_account", {"id": "C-7"})
    helper = parent.child(agent="helper")
    assert helper.check("close_account", {"id": "C-7"})
    assert parent.check("refund", {"amount": 45}) and helper.check("refund", {"amount": 45})
    assert not parent.check("refund", {"amount": 45})
    assert replayed(policy, log) == {parent.id: [event["outcome"] for event in events("call")]}


def test_older_saves_that_differ_only_in_their_scope_are_two_conversations(policy, tmp_path):
    def saved(role):
        state = {"format": 1, "id": "chat", "prompt": "", "scope": {"attributes": {"role": role}}}
        state |= {"speaker": {}, "events": [], "notes": {}, "broken": None}
        return json.dumps(state | {"sha256": sha256(json.dumps(state, separators=(",", ":")))})

    guard = Guard.from_file(policy, store=f"sqlite:///{tmp_path}/s.db")
    assert guard.restore(saved("admin")).check("close_account", {"id": "C-7"})
    assert not guard.restore(saved("support")).check("close_account", {"id": "C-7"})
