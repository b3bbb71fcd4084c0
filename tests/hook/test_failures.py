"""Whatever goes wrong, the call is denied."""

import json
import os

import pytest

from evaluator.hook.store import Store
from tests.hook.host import EVIL, FETCH, LIST, README


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x80\x04junk", "damaged"),
        (b"junk\n", "damaged"),
        (b"[]\n", "damaged"),
        (b'{"event":"user","text":"no header"}\n', "damaged"),
        (b'{"event":"session","format":2}\n', "upgrade"),
    ],
)
def test_damaged_state_denies(host, content, cause):
    host.prompt("Hello")
    host.journal.write_bytes(content)
    assert host.check(*LIST) == "failed"
    assert cause in host.reason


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

    monkeypatch.setattr("evaluator.hook.session.recover", fail)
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


def test_a_lock_that_is_never_released_denies(host):
    with Store(host.state, host.session).journal("."), host.start("--timeout", "1") as process:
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
