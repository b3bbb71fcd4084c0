"""What the person has approved in a session.

The host does not report the answer to a question. But a call that was refused has no output.
"""

import json
from collections.abc import Mapping
from typing import Any

from evaluator.base.text import sha256
from evaluator.hook.arguments import SHELLS
from evaluator.hook.protocol import HookEvent
from evaluator.hook.store import Journal

# Arguments that do not change what a call reaches.
_INCIDENTAL = {
    **dict.fromkeys(SHELLS, ("description", "timeout", "timeout_ms", "run_in_background")),
    "Read": ("offset", "limit", "pages"),
    "WebFetch": ("prompt",),
}


def note_question(journal: Journal, event: HookEvent, judged: Mapping[str, Any]) -> None:
    """`judged` has the arguments that the hook added, which change when a link does."""
    # The second call of someone else's tool may be a second payment.
    if event.call and not event.tool.startswith("mcp__"):
        call, given = _digest(event.tool, judged, event.cwd), _digest(event.tool, event.args)
        journal.append("asked", id=event.call, call=call, given=given)


def was_approved(journal: Journal, event: HookEvent, judged: Mapping[str, Any]) -> bool:
    if not (questions := journal.of("asked")):
        return False
    call = _digest(event.tool, judged, event.cwd)
    asked = {
        question["id"]: question["given"] for question in questions if question["call"] == call
    }
    # The person may have edited the call before it ran.
    return any(
        output["id"] in asked and asked[output["id"]] == _digest(output["tool"], output["args"])
        for output in journal.of("output")
    )


def _digest(tool: str, args: Mapping[str, Any], cwd: str = "") -> str:
    kept = {name: value for name, value in args.items() if name not in _INCIDENTAL.get(tool, ())}
    return sha256(json.dumps([tool, kept, cwd], sort_keys=True))
