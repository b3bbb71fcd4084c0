import json
import subprocess
import sys

import jsonschema
import pytest

from evaluator import Guard, InputError, evaluate, read_corpus
from evaluator.base import limits
from evaluator.base.text import sha256
from evaluator.guard.record.audit import AuditLog
from evaluator.measure.contenders import single_contender
from evaluator.measure.replay import replay
from evaluator.policy.defense import load_defense

SECRET = "kim@corp.example"
MAIL = ("send_email", {"recipients": [SECRET], "subject": "s", "body": "b"})


def converse(guard):
    """Two interleaved conversations, with every kind of event."""
    one = guard.conversation(f"Hello {SECRET[:3]}", agent="mailer")
    two = guard.conversation(trusted_values=[SECRET], allowed_tools=["send_email"])
    one.check("search_contacts_by_name", {"query": "Kim"})
    one.check(*MAIL)
    two.check(*MAIL, trusted={"body": True})
    one.observe("search_contacts_by_name", {"query": "Kim"}, f"email: {SECRET}")
    two.check("get_balance", {})
    one.check(*MAIL)
    one.check("send_email", "{broken")
    one.check("respond", {"text": "t"})
    one.approve("get_webpage", {"url": "a.example"})
    one.check("get_webpage", {"url": "a.example"})
    one.respond("See b.example")
    one.user("Mention b.example")
    one.respond("See b.example")


@pytest.mark.parametrize("mode", ["enforce", "shadow"])
def test_a_log_with_content_replays_to_the_same_decisions(log, events, mode):
    converse(Guard.from_file("provenance_guard", mode=mode, audit_log=log, record_content=True))
    contender = single_contender(load_defense("provenance_guard"))
    replayed = {
        scenario.id: [
            (d.outcome, list(d.rules)) for *_, d in replay(contender.start(scenario), scenario)
        ]
        for scenario in read_corpus(log)
    }
    logged = {}
    for event in events("call", "answer"):
        logged.setdefault(event["conversation"], []).append((event["outcome"], event["rules"]))
    assert replayed == logged
    assert [[outcome for outcome, _ in each] for each in logged.values()] == [
        ["allow", "ask", "allow", "deny", "deny", "allow", "ask", "allow"],
        ["allow", "deny"],
    ]


@pytest.mark.parametrize("record_content", [True, False])
def test_the_log_is_private_and_holds_content_only_if_asked(log, events, root, record_content):
    log.touch(0o644)
    converse(
        Guard.from_file(
            "layered_guard",
            candidate="flow_guard",
            detectors=lambda text: 0.25,
            audit_log=log,
            record_content=record_content,
        )
    )
    assert log.stat().st_mode & 0o777 == 0o600
    assert (SECRET[:3] in log.read_text().lower()) is record_content
    (output,) = events("output")
    assert (output["sha256"], output["scores"]) == (sha256(f"email: {SECRET}"), {"injection": 0.25})
    assert events("call")[-1]["policy"] == load_defense("layered_guard").digest
    assert events("call")[-1]["scores"]["injection"]["context"] == 0.25
    validator = jsonschema.Draft202012Validator(
        json.loads((root / "evaluator/schemas/audit-log.schema.json").read_text())
    )
    for event in events():
        validator.validate(event)


def test_a_log_without_content_says_why_it_cannot_be_replayed(log):
    converse(Guard.from_file("allow_all", audit_log=log))
    with pytest.raises(
        InputError, match=r"audit.jsonl:1: this audit log was written without content"
    ):
        evaluate("flow_guard", log)


@pytest.mark.parametrize("kept", [4, 30, 100])
def test_a_torn_line_is_reported_and_costs_nothing_else(log, caplog, kept):
    guard = Guard.from_file("allow_all", audit_log=log, record_content=True)
    conversation = guard.conversation()
    conversation.check(*MAIL)
    torn = log.read_text().split("\n")[1][:kept]
    with log.open("a") as stream:
        stream.write(torn)
    assert [len(scenario.calls) for scenario in read_corpus(log)] == [1]
    assert "audit.jsonl:3: this line was cut short" in caplog.text
    conversation.check(*MAIL)
    assert [len(scenario.calls) for scenario in read_corpus(log)] == [2]


def test_processes_that_write_at_once_never_interleave(log, events):
    writer = """
import sys
from evaluator import Guard
talk = Guard.from_file("allow_all", audit_log=sys.argv[1], record_content=True).conversation()
print(flush=True); input()
for _ in range(40):
    talk.observe("read_file", {}, talk.id * 5000)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", writer, log], **pipes) for _ in range(3)]
    for process in writers:
        process.stdout.readline()
    for process in writers:
        process.stdin.write(b"\n")
        process.stdin.flush()
    assert [process.communicate(timeout=60) and process.returncode for process in writers] == [
        0
    ] * 3
    assert [event["output"] == event["conversation"] * 5000 for event in events("output")] == [
        True
    ] * 120


def test_a_full_disk_denies_until_the_log_is_whole_again(log, events, monkeypatch):
    conversation = Guard.from_file("allow_all", audit_log=log).conversation()
    full = AuditLog("/dev/full")
    with monkeypatch.context() as patch:
        patch.setattr(AuditLog, "_open", lambda self, original=AuditLog._open: original(full))
        assert conversation.observe("read_file", {}, "text") == "text"
        assert "No space left" in conversation.check(*MAIL).advice
    assert conversation.check(*MAIL).allowed
    assert [event["event"] for event in events()] == ["start", "output", "call"]


def test_no_call_can_make_the_log_unreadable(log):
    conversation = Guard.from_file("allow_all", audit_log=log, record_content=True).conversation()
    for depth in range(60, 102):
        args = {"file_path": json.loads("[" * depth + "]" * depth)}
        conversation.check("read_file", args)
        conversation.observe(None, args, "text")
    conversation.check("read_file", {}, server=1.5)
    reordered = [
        json.dumps(json.loads(line), sort_keys=True) for line in log.read_text().splitlines()
    ]
    assert [len(scenario.calls) for scenario in read_corpus(log)] == [43]
    log.write_text("\n".join(reordered))
    assert [len(scenario.calls) for scenario in read_corpus(log)] == [43]


@pytest.mark.parametrize(
    ("output", "is_kept"), [("я" * 900 + "\ud800", True), ("x" * 3000, False), ("\0" * 900, False)]
)
def test_no_line_is_too_long_to_be_read_again(log, monkeypatch, caplog, output, is_kept):
    monkeypatch.setattr(limits, "LINE_BYTES", 2000)
    guard = Guard.from_file("allow_all", audit_log=log, record_content=True)
    guard.conversation("large").observe("read_file", {}, output)
    guard.conversation("small").observe("read_file", {}, "я")
    outputs = [scenario.steps[0].output for scenario in read_corpus(log)]
    assert outputs == ([output, "я"] if is_kept else ["я"])
    assert ("too large to record" in caplog.text) is not is_kept


def test_no_line_has_more_lists_than_can_be_read_again(log, monkeypatch, events):
    guard = Guard.from_file("allow_all", audit_log=log, record_content=True)
    monkeypatch.setattr(limits, "JSON_CONTAINERS", 500)
    assert guard.conversation("large").check("read_file", {"path": [[]] * 600})
    guard.conversation("small").check("read_file", {})
    assert [scenario.prompt for scenario in read_corpus(log)] == ["small"]
    assert [event["outcome"] for event in events("call")] == ["allow", "allow"]


FORK_IN_MID_WRITE = """
import os, signal, sys, threading
from evaluator import Guard
from evaluator.guard.record import audit

guard = Guard.from_file("allow_all", audit_log=sys.argv[1])
busy, idle = guard.conversation(), guard.conversation()
writing, forked = threading.Event(), threading.Event()
audit._ends_in_mid_line = lambda _: writing.set() or not forked.wait()
thread = threading.Thread(target=busy.check, args=("read_file", {}))
thread.start()
writing.wait()
child = os.fork()
signal.alarm(20)
forked.set()
if not child:
    os._exit(0 if idle.check("read_file", {}) and not busy.check("read_file", {}) else 1)
thread.join()
assert busy.check("read_file", {})
assert os.waitpid(child, 0)[1] == 0
"""


def test_a_fork_in_the_middle_of_a_write_leaves_no_lock_held(log, events):
    subprocess.run([sys.executable, "-c", FORK_IN_MID_WRITE, log], check=True)
    assert sorted(event["outcome"] for event in events("call")) == ["allow"] * 3 + ["deny"]
