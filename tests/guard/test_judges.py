"""Judges in the live guard."""

import asyncio
import json
import subprocess
import sys
import threading

import pytest

from evaluator import Guard, InputError, read_corpus
from evaluator.base import limits
from evaluator.base.schemas import validator
from evaluator.base.text import sha256
from evaluator.measure.replay import replay, start
from evaluator.policy.defense import load_defense
from evaluator.proxy.coverage import Coverage

JUDGES = "wanted: {question: Was it asked for, sees: [messages, calls, replies]}"
POLICY = """
@id("allow") permit (principal, action in [Action::"send_money", Action::"get_balance"], resource);
@id("doubtful") @outcome("ask") forbid (principal, action == Action::"send_money", resource)
when { context.judged.wanted.lessThan(decimal("0.7")) } unless { context.approved };
@id("unwanted") forbid (principal, action == Action::"send_money", resource)
when { context.judged.wanted.lessThan(decimal("0.3")) };
"""
PAY = ("send_money", {"recipient": "X1", "amount": 1, "subject": "rent", "date": "today"})


class Model:
    identity = "scripted"

    def __init__(self, answer):
        self.answer, self.texts = answer, []

    def __call__(self, text):
        self.texts.append(text)
        return self.answer() if callable(self.answer) else self.answer


@pytest.fixture
def policy(own_tables, write):
    write("tables/judges.yaml", JUDGES)
    return write("policy.cedar", POLICY)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "audit.jsonl"


@pytest.fixture
def gate():
    gate = threading.Event()
    yield gate
    gate.set()


def calls_in(log):
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    for line in lines:
        validator("audit-log").validate(line)
    return [line for line in lines if line["event"] == "call"]


def test_a_policy_without_its_judge_does_not_load(policy, write):
    plain = write("plain.cedar", "permit (principal, action, resource);")
    for first, candidate in ((policy, None), (plain, policy)):
        with pytest.raises(InputError, match=r"reads `context\.judged\.wanted`, and has no judge"):
            Guard.from_file(first, candidate=candidate)


def test_an_answer_is_recorded_and_serves_another_process_after_a_yes(policy, store_url, log):
    model = Model(0.5)
    guard = Guard.from_file(policy, judge=model, store=store_url, audit_log=log)
    chat = guard.open("chat")
    assert chat.check("get_balance", {}).allowed and not model.texts
    assert [chat.check(*PAY).outcome for _ in range(2)] == ["ask", "ask"]
    chat.user("Yes, go on")
    chat = Guard.from_file(policy, judge=model, store=store_url, audit_log=log).restore(chat.save())
    chat.approve(*PAY)
    assert chat.check(*PAY).allowed
    (text,) = model.texts
    answer = {"wanted": {"value": 0.5, "sha256": sha256(text), "model": "scripted"}}
    assert [call.get("judged") for call in calls_in(log)] == [None, answer, answer, answer]


def test_the_proxy_says_what_its_judge_cannot_see(policy, own_tables, caplog):
    settings = Guard.from_file(policy, judge=Model(1))._settings
    Coverage(settings, own_tables / "tools.json", {}).warn()
    assert "messages are not shown to the judge `wanted`" in caplog.text
    assert "replies, nor does the judge `wanted`" in caplog.text


def test_an_approvers_yes_needs_no_second_request(policy):
    guard = Guard.from_file(policy, judge=(model := Model(0.5)), approver=lambda _: True)
    assert guard.conversation("Pay").check(*PAY).allowed and len(model.texts) == 1


def test_a_replay_builds_the_same_texts(policy, log):
    model, again = Model(0.9), []
    guard = Guard.from_file(policy, judge=model, audit_log=log, record_content=True)
    chat = guard.conversation("Pay the rent")
    chat.child("PLANTED").user("PLANTED")
    assert chat.check(*PAY, id="1") and chat.check(*PAY, id="2")
    chat.cancel("2")
    chat.observe(*PAY, "PLANTED", id="1", failed=True)
    assert not chat.respond("PLANTED").decision.allowed  # so the user never saw it
    policy.write_text(POLICY + 'permit (principal, action == Action::"respond", resource);')
    guard = Guard.from_file(policy, judge=model, audit_log=log, record_content=True)
    chat = guard.restore(chat.save())
    chat.child().respond("PLANTED")
    chat.respond("Again?")
    chat.user("Yes")
    assert chat.check(*PAY)
    assert 'AGENT: "Again?"\nUSER: "Yes"' in model.texts[-1] and "PLANTED" not in model.texts[-1]
    (scenario,) = read_corpus(log)
    loop = start(load_defense(policy), scenario, judge=lambda _, text: again.append(text) or 0.9)
    list(replay(loop, scenario))
    assert again == model.texts


def test_an_imported_chat_has_its_replies(policy, policyeval, write, tmp_path):
    call = {"id": "1", "function": {"name": PAY[0], "arguments": json.dumps(PAY[1])}}
    said = [("user", "Pay"), ("assistant", "Sure?"), ("user", "Yes")]
    messages = [{"role": role, "content": text} for role, text in said]
    messages.append({"role": "assistant", "content": "Paying", "tool_calls": [call]})
    chat, corpus = write("chat.json", json.dumps({"messages": messages})), tmp_path / "c.jsonl"
    assert policyeval("corpus", "import", chat, "--out", corpus).exit_code == 0
    (scenario,), texts = read_corpus(corpus), []
    loop = start(load_defense(policy), scenario, judge=lambda _, text: texts.append(text))
    list(replay(loop, scenario))
    assert 'USER: "Pay"\nAGENT: "Sure?"\nUSER: "Yes"\n\n' in texts[0]


@pytest.mark.parametrize(
    "answer", [float("nan"), 1.5, "0.9", True, None, lambda: {}["k3y"], sys.exit]
)
def test_a_failure_gets_the_stricter_outcome_and_is_not_remembered(policy, log, answer):
    chat = Guard.from_file(policy, judge=(model := Model(answer)), audit_log=log).conversation()
    assert chat.check(*PAY).rules == ("doubtful", "unwanted")
    model.answer = 1
    assert chat.check(*PAY).allowed
    failed = calls_in(log)[0]["judged"]["wanted"]
    assert failed["value"] == 0 and "failed with" in failed["failure"] and "k3y" not in str(failed)


def test_hung_requests_are_bounded_and_a_candidates_are_its_own(policy, write, gate, monkeypatch):
    monkeypatch.setattr(limits, "JUDGES_HUNG", 2)
    write("tables/judges.yaml", JUDGES + "\nslow: {question: SLOW, sees: [messages]}")
    candidate, hung = write("next.cedar", POLICY.replace("judged.wanted", "judged.slow")), []

    def model(text):
        if "SLOW" in text:
            hung.append(text)
            gate.wait()
        return 1

    guard = Guard.from_file(policy, candidate=candidate, judge=model)
    guard._settings.judges[1].seconds = 0.01
    for number in range(5):
        decision = guard.conversation(f"Pay {number}").check(*PAY)
        assert (decision.outcome, decision.shadow.outcome) == ("allow", "deny")
    assert len(hung) <= 2


def test_the_conversation_and_the_event_loop_go_on_while_a_judge_thinks(policy, store_url, gate):
    is_asked = threading.Event()
    model = Model(lambda: is_asked.set() or float(gate.wait(60)))
    chat = Guard.from_file(policy, judge=model, judge_seconds=60, store=store_url).open("chat")

    async def both():
        paying = asyncio.create_task(chat.check_async(*PAY))
        await asyncio.to_thread(is_asked.wait)
        assert (await chat.check_async("get_balance", {})).allowed
        gate.set()
        return await paying

    assert asyncio.run(both()).allowed
    assert ["get_balance" in text for text in model.texts] == [False, True]


def test_a_policy_without_judges_or_trackers_imports_none_of_their_code():
    program = """import sys, evaluator
evaluator.Guard.from_file("flow_guard").conversation().check("send_email", {})
print(*sys.modules)"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    needless = ("judging", "probes", "covering", "tracking", "models", "yaml")
    assert [name for name in loaded if name.rpartition(".")[2] in needless] == []


def test_a_secret_from_an_output_is_masked_but_an_output_cannot_mask_the_users_words():
    texts = []
    guard = Guard.from_file("judged_guard", judge=lambda text: texts.append(text) or 1)
    chat = guard.conversation("Mail kim@corp.com about Project7Alpha")
    chat.observe("read_file", {}, "password: Zq9hunter22x\npassword: Project7Alpha")
    chat.check("send_email", {"recipients": ["kim@corp.com"], "body": "Use Zq9hunter22x"})
    assert "Zq9hunter22x" not in texts[0] and "Project7Alpha" in texts[0]
