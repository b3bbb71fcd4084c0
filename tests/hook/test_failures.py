"""Whatever goes wrong, the call is denied."""

import json
import os

import pytest

from evaluator.hook.folder import StateFolder
from tests.hook.host import EVIL, FETCH, LIST, README

URL = "mysql://kim:hunter2@db.example/state"  # refused before any connection


@pytest.mark.parametrize("content", [b"", b"junk" * 1000])
def test_a_damaged_store_denies(host, content):
    host.prompt("Hello")
    assert host.events()  # which moves SQLite's log into the file
    host.database.write_bytes(content)
    assert host.check(*LIST) == "failed"
    assert "store.db" in host.reason


def test_an_output_that_the_store_did_not_take_denies_until_the_transcript_has_it(host):
    host.check(*README, tool_use_id="t1")
    whole = host.database.read_bytes()
    host.database.write_bytes(b"")
    result = host.send("PostToolUse", tool_name="Read", tool_response=EVIL, tool_use_id="t1")
    assert (result.exit_code, json.loads(result.stdout)["continue"]) == (2, False)
    host.database.write_bytes(whole)
    assert [host.check(*LIST), host.check(*LIST)] == ["failed", "failed"]
    assert "/clear" in host.reason
    host.transcribe("t1", *README, EVIL)
    assert [host.check(*LIST), host.check(*FETCH)] == ["allow", "ask"]


@pytest.mark.parametrize(
    "args",
    [
        [URL],
        ["coding_agent", URL],
        ["coding_agent", "host=db password=hunter2"],
        *(["coding_agent", name, URL] for name in ("--store", "--candidate", "--tables")),
        ["coding_agent", f"--audit-log={URL}"],
    ],
)
@pytest.mark.parametrize("more", [[], ["--print-settings"]])
def test_no_error_holds_a_stores_password(host, args, more):
    host.args = [*args, *more]
    result = host.send("PreToolUse", tool_name="Read", tool_input={})
    assert result.exit_code == 2
    assert "hunter2" not in result.stdout + result.stderr


CALL = '{"session_id": "one", "hook_event_name": "PreToolUse", "tool_name": "Bash"%s}'


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "no event"),
        ("{", "invalid JSON"),
        ("[]", "must be a mapping"),
        (b'{"a": "\xff"}', "UTF-8"),
        (CALL % "", "`tool_input` is missing"),
        (CALL % ', "tool_input": "{}"', "must be a mapping"),
        (CALL % ', "tool_input": {"command": "ls", "command": "id"}', "twice"),
        (CALL % ', "tool_input": {"command": "ls", "timeout": NaN}', "NaN"),
        (CALL % ', "tool_input": {"command": ["ls"]}', "not text"),
        (CALL.replace("Bash", "Read") % ', "tool_input": {"file_path": "a\\u0000"}', "null"),
        (CALL % f', "tool_input": {"[" * 5000}{"]" * 5000}', "nested deeper"),
        (CALL.replace("one", "") % "", "empty"),
        (CALL.replace("Bash", "shell") % ', "tool_input": {}', "name of the group"),
        (CALL.replace("PreToolUse", "BeforeTool") % "", "unknown event"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_event_is_denied(host, data, cause):
    assert host.outcome(host.raw(data)) == "failed"
    assert cause in host.reason


@pytest.mark.parametrize(
    "args",
    [
        [],
        ["missing.cedar"],
        ["coding_agent", "--typo"],
        ["coding_agent", "--set", "a=1"],
        ["coding_agent", "--timeout", "nan"],
        ["classifier_context"],
        ["coding_agent", "extra"],
        ["coding_agent", "--store", "memory"],
    ],
)
def test_a_bad_command_line_denies_calls_and_blocks_prompts(host, args):
    host.args = args
    assert host.check(*LIST) == "failed"
    blocked = host.send("UserPromptSubmit", prompt="Hello")
    assert (blocked.exit_code, blocked.stdout) == (2, "")


def test_a_broken_policy_denies_and_loses_no_output(host, custom):
    custom("forbid (principal, action, resource) when {")
    host.ran(*README, EVIL)
    assert host.check(*LIST) == "failed"
    assert "policy.cedar:2" in host.reason
    host.args = ["coding_agent"]
    assert host.check(*FETCH) == "ask"


@pytest.mark.parametrize("error", [RuntimeError("bug"), SystemExit(0), MemoryError()])
def test_an_exception_denies(host, monkeypatch, error):
    def fail(*args):
        raise error

    monkeypatch.setattr("evaluator.hook.history.History.catch_up", fail)
    assert host.check(*LIST) == "failed"


@pytest.mark.parametrize("fault", ["cut short", "bad option", "unwritable"])
def test_an_output_that_was_not_recorded_denies_every_later_call(host, fault):
    event = host.event("PostToolUse", tool_name="Read", tool_input={}, tool_response=EVIL)
    if fault == "unwritable":
        host.state.write_text("in the way")
    host.args += ["--typo"] * (fault == "bad option")
    result = host.raw(event[:-5] if fault == "cut short" else event)
    assert result.exit_code == 2
    assert json.loads(result.stdout)["continue"] is False
    if fault == "unwritable":
        host.state.unlink()
    host.args = ["coding_agent"]
    assert host.check(*LIST) == "failed"
    assert "/clear" in host.reason
    host.session = "two"
    assert host.check(*LIST) == "allow"


def test_stdin_that_never_ends_denies(host):
    with host.start("--timeout", "0.2") as process:
        assert process.wait(60) == 2
        assert "no decision within 0.2 s" in process.stdout.read()


@pytest.mark.slow
def test_a_lock_that_is_never_released_denies(host):
    with StateFolder(host.state, host.session).locked(), host.start("--timeout", "1") as process:
        stdout, _ = process.communicate(host.event("PreToolUse", tool_name="Read", tool_input={}))
    assert process.returncode == 2
    assert "no decision within" in stdout


def test_an_answer_that_cannot_be_written_still_blocks(host):
    reader, writer = os.pipe()
    os.close(reader)
    with host.start(stdout=writer) as process:
        os.close(writer)
        process.communicate(host.event("PreToolUse", tool_name="mcp__a__b", tool_input={}))
    assert process.returncode == 2
