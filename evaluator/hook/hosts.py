"""Other agents whose hooks look like Claude Code's, and that do not obey the same answers.

Codex runs a call that was to be asked about, and their tools have other names and arguments.
"""

from collections.abc import Mapping
from typing import Any

from evaluator.base.errors import InputError


class OtherHostError(InputError):
    def __init__(self, host: str) -> None:
        hint = "remove it from this agent's hooks; `policyeval proxy` can guard its MCP tools"
        super().__init__(
            f"this event comes from {host}, and only Claude Code is supported", hint=hint
        )


def require_claude_code(event: Mapping[str, Any]) -> None:
    """Each host is known by a field that Claude Code's events lack."""
    name = event.get("hook_event_name")
    # Its MessageDisplay has a `turn_id` too, and a later release may add such fields anywhere.
    if "prompt_id" in event or name == "MessageDisplay":
        return
    if "cursor_version" in event or "generation_id" in event:
        raise OtherHostError("Cursor")
    if "turn_id" in event:
        raise OtherHostError("Codex")
    if "timestamp" in event:
        raise OtherHostError("Copilot, Gemini CLI or the like")
    if isinstance(name, str) and name[:1].islower():
        raise OtherHostError("another agent")
