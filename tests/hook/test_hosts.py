"""Other agents' events are refused with exit 2 and a reason, which each of them obeys."""

import json

import pytest

from tests.hook.host import LIST

CALL = {"tool_name": "Bash", "tool_input": {"command": "cat .env"}}
CODEX = {"session_id": "s", "turn_id": "t", "model": "m", "transcript_path": None}
CURSOR = {"conversation_id": "c", "generation_id": "g", "cursor_version": "2.4"}
DATED = {"session_id": "s", "timestamp": "2026-01-01T00:00:00Z"}


@pytest.mark.parametrize(
    ("name", "event", "named"),
    [
        ("PreToolUse", CODEX | CALL, "Codex"),
        ("PermissionRequest", CODEX | CALL, "Codex"),
        ("UserPromptSubmit", CODEX | {"prompt": "Hello"}, "Codex"),
        ("preToolUse", CURSOR | CALL, "Cursor"),
        ("beforeShellExecution", CURSOR | {"command": "cat .env"}, "Cursor"),
        ("beforeReadFile", CURSOR | {"file_path": ".env"}, "Cursor"),
        ("beforeSubmitPrompt", CURSOR | {"prompt": "Hello"}, "Cursor"),
        ("beforeShellExecution", {"command": "cat .env"}, "another agent"),
        ("PreToolUse", DATED | CALL, "Copilot"),
        (None, {"timestamp": 1, "toolName": "bash", "toolArgs": "{}"}, "Copilot"),
        ("BeforeAgent", DATED | {"prompt": "Hello"}, "Gemini"),
    ],
)
def test_another_agents_event_is_refused(host, name, event, named):
    result = host.raw(json.dumps(event | ({"hook_event_name": name} if name else {})))
    assert result.exit_code == 2
    assert named in result.stderr
    assert not host.state.exists()


@pytest.mark.parametrize(
    ("name", "event"), [("Stop", CODEX), ("SubagentStop", CODEX), ("stop", CURSOR)]
)
def test_its_stop_is_not_blocked_since_it_would_carry_on(host, name, event):
    result = host.raw(json.dumps(event | {"hook_event_name": name}))
    assert (result.exit_code, result.stdout) == (1, "")


def test_claude_codes_own_events_are_not_taken_for_theirs(host):
    host.quietly("MessageDisplay", turn_id="t", delta="Hello")
    assert host.check(*LIST, model="m", prompt_id="p", turn_id="t", timestamp=1) == "allow"
    assert host.check("Bash", LIST[1] | CURSOR | CODEX | DATED) == "allow"
