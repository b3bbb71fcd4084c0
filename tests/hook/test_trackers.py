"""Trackers, attributes and included files, although each event is a new process."""

import json
import shutil
import time

import pytest

from evaluator import Guard
from evaluator.corpus.files import read_corpus, write_corpus
from evaluator.measure.replay import replay, start
from evaluator.policy.defense import load_defense
from tests.hook.host import CODING, LIST, README

PUSHES = """permit (principal, action in Action::"shell", resource)
    when { context.input has effects && context.input.effects.contains("remote") };"""
PUSH = ("Bash", {"command": "git push"})


@pytest.fixture
def extend(host, write, tmp_path):
    """A policy that includes the starter, with one more rule and one more table."""

    def extend(rule, name, text):
        shutil.copytree(CODING / "tables", tmp_path / "own/tables")
        write(f"own/tables/{name}", text)
        policy = write("own/p.cedar", f'@include("coding_agent") @id("own") {rule}')
        host.args = [policy]
        return policy

    return extend


def test_a_tracker_counts_allowed_and_approved_calls_once_and_refused_ones_never(host, extend):
    rule = "forbid (principal, action, resource) when { context.past.pushes.count >= 3 };"
    policy = extend(rule, "trackers/pushes.cedar", PUSHES)
    host.args += ["--audit-log", log := policy.with_name("log"), "--record-content"]
    host.prompt("Run git push")
    host.ran(*README, "Hello")
    live = []
    for id, runs in [("", True), (" a", False), (" b", True), (" b", True)]:
        call = ("Bash", {"command": f"git push{id}"})
        live.append(host.check(*call, tool_use_id=f"t{len(live)}"))
        if runs:
            host.ran(*call, "Done", tool_use_id=f"t{len(live) - 1}")
        else:
            host.refuse(f"t{len(live) - 1}", *call)
    live.append(host.check(*LIST))
    assert live == ["allow", "ask", "ask", "allow", "deny"]
    assert host.reason.endswith("(own)")
    (scenario,) = read_corpus(log)
    replayed = replay(start(load_defense(policy), scenario), scenario)
    assert [each.decision.outcome for each in replayed][-5:] == live


def test_a_trackers_window_passes_between_events(host, extend, monkeypatch):
    rule = "forbid (principal, action, resource) when { context.past.pushes.count > 0 };"
    extend(rule, "trackers/pushes.cedar", f'@within("1h") {PUSHES}')
    assert [host.check("Bash", {"command": "git push"}), host.check(*LIST)] == ["allow", "deny"]
    monkeypatch.setitem(Guard.from_file.__kwdefaults__, "clock", lambda: time.time() + 7200)
    assert host.check(*LIST) == "allow"


@pytest.fixture
def shared(host, extend):
    """At most one push that was not rejected, in all sessions together."""
    rule = """forbid (principal, action in Action::"shell", resource)
        when { context.past.pushes.count > 0 };"""
    counts = f'{PUSHES[:-1]} unless {{ context.output.text like "*rejected*" }};'
    return extend(rule, "trackers/pushes.cedar", f'@per("principal") {counts}')


@pytest.mark.parametrize("is_broken", [False, True])
@pytest.mark.parametrize(("output", "outcome"), [("Done", "deny"), ("rejected", "allow")])
def test_sessions_share_a_tracker_with_per(host, shared, is_broken, output, outcome):
    assert host.check(*PUSH, tool_use_id="t1") == "allow"
    host.session = "two"
    assert host.check(*LIST) == "deny"
    host.session, text = "one", shared.read_text()
    shared.write_text("broken" if is_broken else text)
    ran = {"tool_name": "Bash", "tool_input": PUSH[1], "tool_response": output}
    assert host.send("PostToolUse", tool_use_id="t1", **ran).exit_code == 2 * is_broken
    shared.write_text(text)
    if is_broken:
        host.prompt("Go on")
    host.session = "two"
    assert host.check(*LIST) == outcome


def test_a_fork_does_not_count_again_in_a_shared_tracker_live_or_replayed(host, extend):
    rule = "forbid (principal, action, resource) when { context.past.pushes.count > 1 };"
    policy = extend(rule, "trackers/pushes.cedar", f'@per("principal") {PUSHES}')
    host.args += ["--audit-log", log := policy.with_name("log"), "--record-content"]
    host.check(*PUSH, tool_use_id="t1")
    host.ran(*PUSH, "Done", tool_use_id="t1")
    host.transcribe("t1", *PUSH, "Done")
    host.session = "fork"
    host.quietly("SessionStart", source="fork")
    assert host.check(*LIST) == "allow"
    write_corpus(corpus := log.with_name("corpus.jsonl"), read_corpus(log))
    for path in (log, corpus):
        result = host.run("run", policy, "--corpus", path, "--show", "lost", "--format", "json")
        assert json.loads(result.stdout)["scenarios"] == []


def test_a_tracker_reads_the_added_arguments_of_an_inherited_call(host, extend):
    rule = "forbid (principal, action, resource) when { context.past.pushes.count > 0 };"
    extend(rule, "trackers/pushes.cedar", PUSHES)
    host.transcribe("t1", *PUSH, "Done")
    host.quietly("SessionStart", source="fork")
    assert host.check(*LIST) == "deny"


def test_attributes_come_from_the_command_line(host, extend):
    schema = {"properties": {"role": {"type": "string"}}, "required": ["role"]}
    rule = 'forbid (principal, action, resource) when { principal.role == "intern" };'
    policy = extend(rule, "principal.json", json.dumps(schema))
    outcomes = []
    for options in (["--attribute", "role=staff"], ["--attribute", "role=intern"], []):
        host.args = [policy, *options]
        outcomes.append(host.check(*LIST))
    assert outcomes == ["allow", "deny", "failed"]


def test_an_included_file_is_protected_wherever_it_lies(host, write, root):
    inner = write(
        "project/rules/inner.cedar", 'forbid (principal, action == Action::"LSP", resource);'
    )
    rule = 'permit (principal, action == Action::"Read", resource);'
    write("project/outer.cedar", f'@include("rules/inner.cedar") @id("outer") {rule}')
    text = (
        f'@include("coding_agent") @id("a") {rule} @include("project/outer.cedar") @id("b") {rule}'
    )
    host.args = [write("p.cedar", text), "--tables", CODING / "tables"]
    assert host.check("Write", {"file_path": str(inner)}) == "deny"
    assert host.check("Bash", {"command": "mv rules old"}) == "deny"
    assert host.check("Write", {"file_path": "rules/notes.txt"}) == "allow"


def test_the_documented_rule_over_each_address(host, write, root):
    text = (root / "docs/hosts.md").read_text().split("```cedar\n")[1].split("```")[0]
    host.args = [write("p.cedar", text), "--tables", CODING / "tables"]
    commands = ("ls", "curl git.acme.example/a", "curl git.acme.example/a x.example", "cat .env")
    outcomes = []
    for host.session in commands:
        outcomes.append(host.check("Bash", {"command": host.session}))
    assert outcomes == ["allow", "allow", "deny", "ask"]


@pytest.mark.parametrize("is_broken", [False, True])
def test_a_tracker_counts_a_call_as_the_person_edited_it(host, extend, is_broken):
    rule = "forbid (principal, action, resource) when { context.past.pushes.count > 0 };"
    policy = extend(rule, "trackers/pushes.cedar", PUSHES)
    assert host.check(*LIST, tool_use_id="t1") == "allow"
    text = policy.read_text()
    policy.write_text("broken" if is_broken else text)
    ran = {"tool_name": "Bash", "tool_input": PUSH[1], "tool_response": "Done"}
    assert host.send("PostToolUse", tool_use_id="t1", **ran).exit_code == 2 * is_broken
    policy.write_text(text)
    assert host.check(*LIST) == "deny"


def test_the_output_of_a_call_that_ran_as_judged_needs_no_policy(host, extend):
    rule = "forbid (principal, action, resource) when { context.past.pushes.count > 0 };"
    policy = extend(rule, "trackers/pushes.cedar", PUSHES)
    assert host.check(*PUSH, tool_use_id="t1") == "allow"
    policy.write_text("broken")
    host.ran(*PUSH, "Done", tool_use_id="t1")


def test_a_shared_tracker_is_never_left_in_sqlites_log(host, shared):
    assert host.check(*PUSH) == "allow"
    assert not host.database.with_name("store.db-wal").exists()
