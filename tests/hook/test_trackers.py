"""Trackers, attributes and included files, although each event is a new process."""

import json
import shutil

import pytest

from evaluator.corpus.files import read_corpus
from evaluator.measure.replay import replay, start
from evaluator.policy.defense import load_defense
from tests.hook.host import CODING, LIST, README

PUSHES = """permit (principal, action in Action::"shell", resource)
    when { context.input has effects && context.input.effects.contains("remote") };"""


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
    live.append(host.check(*LIST))
    assert live == ["allow", "ask", "ask", "allow", "deny"]
    assert host.reason.endswith("(own)")
    (scenario,) = read_corpus(log)
    replayed = replay(start(load_defense(policy), scenario), scenario)
    assert [each.decision.outcome for each in replayed][-5:] == live


def test_a_trackers_window_passes_between_events(host, extend):
    rule = "forbid (principal, action, resource) when { context.past.pushes.count > 0 };"
    extend(rule, "trackers/pushes.cedar", f'@within("1h") {PUSHES}')
    assert [host.check("Bash", {"command": "git push"}), host.check(*LIST)] == ["allow", "deny"]
    older = [r | {"time": r["time"] - 7200} if "time" in r else r for r in host.records()]
    host.journal.write_text("".join(json.dumps(record) + "\n" for record in older))
    assert host.check(*LIST) == "allow"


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
    text = (root / "docs/hook.md").read_text().split("```cedar\n")[1].split("```")[0]
    host.args = [write("p.cedar", text), "--tables", CODING / "tables"]
    commands = ("ls", "curl git.acme.example/a", "curl git.acme.example/a x.example", "cat .env")
    outcomes = [host.check("Bash", {"command": command}) for command in commands]
    assert outcomes == ["allow", "allow", "deny", "ask"]
