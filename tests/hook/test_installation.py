"""`--print-settings`"""

import json
import os
import shlex
import subprocess
from urllib.parse import urlsplit

import pytest

EVENTS = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"]
ENDINGS = ["Stop", "SessionEnd"]


def command_of(result):
    assert result.exit_code == 0, result.stderr
    hooks = json.loads(result.stdout)["hooks"]
    assert list(hooks) == EVENTS + ENDINGS
    (command,) = {hooks[event][0]["hooks"][0]["command"] for event in EVENTS}
    (last,) = {hooks[event][0]["hooks"][0]["command"] for event in ENDINGS}
    assert last == command.replace("|| exit 2", "|| exit 1")
    return command


def test_the_printed_command_works_in_any_folder(policyeval, host, write, root, monkeypatch):
    policy = write("my rules/p.cedar", "forbid (principal, action, resource);")
    monkeypatch.chdir(policy.parent)
    tables = os.path.relpath(root / "policies/coding/tables")
    given = ["p.cedar", "--tables", tables, "--state-dir=state", "--print-settings"]
    command = command_of(policyeval("hook", *given))
    event = host.event("PreToolUse", tool_name="TodoWrite", tool_input={})
    done = subprocess.run(
        command, shell=True, cwd=host.project, input=event, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert (policy.parent / "state/sessions").is_dir()


def test_the_starter_is_the_default_and_the_host_waits_longer_than_the_hook(policyeval):
    result = policyeval("hook", "--print-settings", "--timeout", "50")
    words = shlex.split(command_of(result))
    assert words[-7:] == ["hook", "coding_agent", "--timeout", "50", "||", "exit", "2"]
    assert json.loads(result.stdout)["hooks"]["PreToolUse"][0]["hooks"][0]["timeout"] > 50


@pytest.mark.parametrize(
    "given", [["--store", "sqlite:///a%3F.db"], ["--store=sqlite:///a%3F.db"], []]
)
def test_a_relative_store_is_made_absolute(policyeval, tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLICYEVAL_STORE", "sqlite:///a%3F.db")
    words = shlex.split(command_of(policyeval("hook", *given, "--print-settings")))
    assert [word for word in words if "sqlite:" in word] == [f"sqlite:///{tmp_path}/a%3F.db"]


def test_a_password_is_never_printed(policyeval, postgres_url, cluster, monkeypatch):
    parts = urlsplit(postgres_url)
    bare = postgres_url.replace(f":{parts.password}@", "@")
    for url in (postgres_url, f"{bare}?pass%77ord={parts.password}"):
        result = policyeval("hook", "--store", url, "--print-settings")
        assert (result.exit_code, result.stdout) == (2, "")
        assert ".pgpass" in result.stderr and parts.password not in result.stderr
    monkeypatch.setenv("PGPASSWORD", cluster.password)
    assert bare in command_of(policyeval("hook", "--store", bare, "--print-settings"))


def test_the_person_is_told_where_it_goes_and_which_rules_come_too_late(policyeval, host, custom):
    (note,) = policyeval("hook", "--print-settings").stderr.splitlines()
    assert "managed-settings.d" in note
    custom('@id("no-answers") forbid (principal, action == Action::"respond", resource);')
    assert "no-answers" in policyeval("hook", *host.args, "--print-settings").stderr


def test_a_policy_that_would_deny_every_call_prints_nothing(policyeval):
    result = policyeval("hook", "missing.cedar", "--print-settings")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "missing.cedar" in result.stderr
