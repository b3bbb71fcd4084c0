"""What the host's own transcript says that the model has read.

The format is not documented, so it only ever adds outputs: nothing in it counts as the user's word.
"""

import json
import os
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from evaluator.hook.protocol import output_text

# In place of a tool's name, for text whose call is not known to have run.
TRANSCRIPT = "transcript"


class SeenOutput(NamedTuple):
    id: str
    tool: str
    args: dict[str, Any]
    text: str
    is_error: bool = False  # as is the result of a call that was refused


def size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except (OSError, ValueError):
        return 0


def read_outputs(
    path: str, offset: int = 0, calls_wanted: Collection[str] = ()
) -> list[SeenOutput] | None:
    """Tools' results and summaries of earlier context. None if no message can be read."""
    entries = list(_entries(path, offset, [id.encode(errors="replace") for id in calls_wanted]))
    calls: dict[str, dict[str, Any]] = {}
    outputs = []
    for entry in entries:
        content = entry["message"].get("content")
        if entry.get("isCompactSummary"):
            outputs.append(SeenOutput("", TRANSCRIPT, {}, output_text(TRANSCRIPT, content)))
        for block in content if isinstance(content, list) else ():
            kind = block.get("type") if isinstance(block, dict) else None
            if kind == "tool_use":
                calls[str(block.get("id"))] = block
            elif kind == "tool_result":
                id = str(block.get("tool_use_id"))
                call = calls.get(id, {})
                text = output_text(TRANSCRIPT, block.get("content"))
                tool, args = str(call.get("name", TRANSCRIPT)), call.get("input")
                args = args if isinstance(args, dict) else {}
                outputs.append(SeenOutput(id, tool, args, text, bool(block.get("is_error"))))
    return outputs if entries else None


def _entries(path: str, offset: int, signs: list[bytes]) -> Iterator[dict[str, Any]]:
    if not os.path.isfile(path):
        return
    with open(path, "rb") as stream:
        stream.seek(offset)
        for line in stream:
            if signs and not any(sign in line for sign in signs):
                continue
            try:
                entry = json.loads(line)
            except ValueError:  # the host may be in the middle of writing it
                continue
            if isinstance(entry, dict) and isinstance(entry.get("message"), dict):
                yield entry
