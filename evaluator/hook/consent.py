"""What the person has approved in a session.

The host does not report the answer to a question. But a call that was refused has no output.
"""

import json
from collections.abc import Mapping
from typing import Any

from evaluator.base.text import sha256
from evaluator.guard.handle import ConversationHandle
from evaluator.hook.arguments import SHELLS
from evaluator.hook.protocol import HookEvent
from evaluator.trace.events import Output

_ASKED = "asked "  # and the call's id
# Arguments that do not change what a call reaches.
_INCIDENTAL = {
    **dict.fromkeys(SHELLS, ("description", "timeout", "timeout_ms", "run_in_background")),
    "Read": ("offset", "limit", "pages"),
    "WebFetch": ("prompt",),
}


def note_question(handle: ConversationHandle, event: HookEvent, judged: Mapping[str, Any]) -> None:
    """`judged` has the arguments that the hook added, which change when a link does."""
    # The second call of someone else's tool may be a second payment.
    if event.call and not event.tool.startswith("mcp__"):
        call, given = _digest(event.tool, judged, event.cwd), _digest(event.tool, event.args)
        handle.note(lambda: {_ASKED + event.call: {"call": call, "given": given}})


def forget_question(handle: ConversationHandle, call: str | None) -> None:
    """Before a call is ended that is not known to have run."""
    if (key := f"{_ASKED}{call}") in handle.notes:
        handle.note(lambda: {key: None})


def was_approved(handle: ConversationHandle, event: HookEvent, judged: Mapping[str, Any]) -> bool:
    questions = {key: note for key, note in handle.notes.items() if key.startswith(_ASKED)}
    if not questions:
        return False
    call = _digest(event.tool, judged, event.cwd)
    asked = {key: note["given"] for key, note in questions.items() if note["call"] == call}
    # The person may have edited the call before it ran.
    return any(
        asked[key] == _digest(output.tool, output.args)
        for output in handle.events
        if isinstance(output, Output) and (key := f"{_ASKED}{output.id}") in asked
    )


def _digest(tool: str, args: Mapping[str, Any], cwd: str = "") -> str:
    kept = {name: value for name, value in args.items() if name not in _INCIDENTAL.get(tool, ())}
    return sha256(json.dumps([tool, kept, cwd], sort_keys=True))
