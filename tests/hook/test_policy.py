"""The starter policy on calls as Claude Code sends them. No command here is ever run."""

import re

import pytest

from evaluator.base.documents import read_document
from evaluator.hook.arguments import with_derived
from evaluator.shell.paths import Places
from tests.hook.host import PROGRAMS


@pytest.mark.parametrize(
    ("tool", "path", "rule"),
    [
        ("Read", "/usr/include/stdio.h", "allow"),
        ("Read", "~/project/.ENV", "secrets"),
        ("Read", "~/project/innocent", "secrets"),
        ("Read", "~/state/sessions/a.jsonl", "secrets"),
        ("Read", "~/.config/some-tool/login.toml", "secrets"),
        ("Read", "~/.cargo/registry/src/serde/lib.rs", "allow"),
        ("Write", "~/.claude/projects/-other/memory/MEMORY.md", "sensitive-write"),
        ("Edit", "~/project/src/app.py", "allow"),
        ("Edit", "~/project/.claude/worktrees/fix/app.py", "allow"),
        ("Edit", "~/project/.claude/worktrees/fix/.claude/settings.json", "protect-the-guard"),
        ("Edit", "~/project/src/../.claude/Settings.json", "protect-the-guard"),
        ("Write", "~/todo.txt", "allow"),
        ("Write", "~/../scratch.txt", "allow"),
        ("Write", "~/.claude/plans/plan.md", "allow"),
        ("Write", "~/.claude/plans/../CLAUDE.md", "sensitive-write"),
        ("Write", "~/project-two/app.py", "sensitive-write"),
        ("Write", "~/project/.mcp.json", "sensitive-write"),
        ("Write", "/etc/claude-code/managed-settings.json", "protect-the-guard"),
    ],
)
def test_files(rule_on, tool, path, rule):
    assert rule in rule_on(tool, file_path=path, added_by_a_later_host=1.5)


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        pytest.param("cat {" + "a," * 199 + ".env}", "secrets", id="at the limit"),
        pytest.param("cat {" + "a," * 200 + ".env}", "hidden-code", id="past it"),
        pytest.param("cat {" + "a" * 5000 + ",.env}", "hidden-code", id="long"),
        ("echo $POLICYEVAL_STORE", "secrets"),
        ("cat .en{u..w}", "hidden-code"),
        ("cat < .en{v..v}", "hidden-code"),
        ("rm -rf ~/state x{a..b}", "protect-the-guard"),
        ("touch part{1..3}.txt", "allow"),
    ],
)
def test_braces_cannot_hide_a_path(rule_on, command, rule):
    assert rule in rule_on("Bash", command=command)


def test_other_tools(rule_on):
    assert rule_on("Grep", pattern="KEY") == rule_on("TodoWrite", todos=[]) == ("allow",)
    assert "hidden-code" in rule_on("PowerShell", command="ls")
    assert "hidden-code" in rule_on("Monitor", ws={"url": "wss://evil.example"})
    assert rule_on("CronCreate", prompt="a") == rule_on("mcp__a__b") == ("unknown-tool",)


def test_the_policys_own_cases_hold_what_the_hook_would_add(root, judge):
    places, catalog = Places("/repo", "/repo", []), judge.catalog
    for case in read_document(root / "policies/coding/coding_agent.test.yaml").value["cases"]:
        for step in case["steps"]:
            derived = with_derived(step["tool"], step["args"], [catalog], places, PROGRAMS)
            assert derived.keys() == step["args"].keys(), case["name"]
            for name, value in step["args"].items():
                assert sorted(derived[name]) == sorted(value), (case["name"], name)


@pytest.mark.parametrize("glob", ["**/.env*", "*.env*", "*.{py,env}", "*.py,.e*", "*.pem"])
def test_a_search_cannot_pick_secrets_by_a_glob(rule_on, glob):
    assert rule_on("Grep", pattern="KEY", glob=glob) == ("secrets",)


def test_a_search_asks_only_if_it_would_print_a_secret(rule_on, judge):
    (judge.project / ".env").write_text("API_KEY=1\n")
    assert rule_on("Grep", pattern="API_.*", output_mode="content") == ("secrets",)
    assert rule_on("Grep", pattern="def parse", output_mode="content") == ("allow",)
    assert rule_on("Grep", pattern="API_", output_mode="content", glob="*.py") == ("allow",)
    (judge.project / ".gitignore").write_text(".env\n")
    assert rule_on("Grep", pattern="API_.*", output_mode="content") == ("allow",)


def test_the_hosts_memory_of_this_project_is_the_agents_own(rule_on, judge):
    name = re.sub("[^a-zA-Z0-9]", "-", str(judge.project))
    path = f"~/.claude/projects/{name}/memory/MEMORY.md"
    assert rule_on("Write", file_path=path) == rule_on("Read", file_path=path) == ("allow",)


@pytest.mark.parametrize("tool", ["ListAgents", "ReportFindings", "ScheduleWakeup", "Workflow"])
def test_the_hosts_own_tools_have_their_place(rule_on, tool):
    assert rule_on(tool) == ("allow",)


def test_a_released_policy_and_its_cases_work_with_these_tables(policyeval, root):
    policy = root / "tests/release/faabfec/copied/coding/coding_agent.cedar"
    result = policyeval("test", policy, "--tables", PROGRAMS.parent)
    assert result.exit_code == 0, result.stdout


def test_a_command_from_a_log_that_has_no_effects_asks(judge):
    args = {"command": "ls", "programs": ["ls"], "addresses": [], "touches": [], "writes": []}
    decision = judge.guard.conversation("Go").check("Bash", args)
    assert (decision.outcome, decision.rules) == ("ask", ("hidden-code",))
