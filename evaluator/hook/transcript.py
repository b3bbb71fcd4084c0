"""What the host's own transcripts say that the model has read, and which calls it refused.

The format is not documented, so nothing in it counts as the user's word. A call's fate is taken
only from the host's own fields, never from the text of a result.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from time import monotonic, sleep
from typing import Any, NamedTuple

from evaluator.base.times import parse_time
from evaluator.hook.protocol import output_text
from evaluator.messages.authors import Authors

# In place of a tool's name, for text whose call is not known to have run.
TRANSCRIPT = "transcript"
# What a command printed that the person ran with `!`.
_OWN_COMMAND = re.compile(r"\s*<bash-std(?:out|err)>")
_SESSION_ID = re.compile(r"[\w-]+")
_POLL_SECONDS = 0.02


class Result(NamedTuple):
    id: str  # the call's; for other text the row's, or none
    text: str
    time: float | None
    tool: str = TRANSCRIPT
    args: Mapping[str, Any] = {}
    is_error: bool = False  # as is the result of a call that was refused
    permission: str | None = None  # the host's own decision, where it gives one
    is_repeat: bool = False  # it is news only to a session that was not followed from its start

    @property
    def was_refused(self) -> bool:
        return self.is_error and self.permission == "reject"

    @property
    def has_run(self) -> bool:
        return not self.is_repeat and (not self.is_error or self.permission == "accept")


class Reader:
    """Reads a session's transcripts from where an earlier process stopped."""

    def __init__(self, path: str, offsets: Mapping[str, int]) -> None:
        self.offsets = dict(offsets)  # by path, from the first one's folder
        self.has_messages = self.is_torn = False
        self._path = Path(path)
        self._calls: dict[str, dict[str, Any]] = {}
        self._parents: list[str] = []

    def results(self, with_parents: bool = False) -> list[Result]:
        """In order of time. A fork's own transcript lacks what came before a compaction."""
        found = self._of_session(self._path) if self._path.name else []
        for parent in self._parents if with_parents else ():  # the list grows as they are read
            if parent != self._path.stem:
                found = self._of_session(self._path.with_stem(parent)) + found
        return sorted(found, key=lambda result: result.time or 0)

    def _of_session(self, path: Path) -> list[Result]:
        paths = [path, *sorted((path.with_suffix("") / "subagents").rglob("*.jsonl"))]
        return [result for each in paths for row in self._rows(each) for result in self._of(row)]

    def _rows(self, path: Path) -> Iterator[dict[str, Any]]:
        if not os.path.isfile(path):
            return
        name = path.relative_to(self._path.parent).as_posix()
        with open(path, "rb") as stream:
            offset = self.offsets.get(name, 0)
            stream.seek(max(offset - 1, 0))
            if offset and stream.read(1) != b"\n":  # the host has rewritten it
                offset = stream.seek(0)
            for line in stream:
                if line.endswith(b"\n"):  # or the host is in the middle of writing it
                    self.offsets[name] = offset = offset + len(line)
                else:
                    self.is_torn = True
                with suppress(ValueError):
                    if b'"message"' in line and _is_message(row := json.loads(line)):
                        yield row

    def _of(self, row: dict[str, Any]) -> Iterator[Result]:
        self.has_messages = True
        parent = str(row.get("requestSessionId") or "")
        if _SESSION_ID.fullmatch(parent) and parent not in self._parents:
            self._parents.append(parent)
        content, id, time = row["message"].get("content"), str(row.get("uuid") or ""), _time(row)
        prompt = _first_text(content) if row.get("type") == "user" else ""
        if _OWN_COMMAND.match(prompt):
            yield Result(id, output_text(TRANSCRIPT, content), time)
        elif row.get("isCompactSummary") or _has_content(prompt):
            yield Result(id, output_text(TRANSCRIPT, content), time, is_repeat=True)
        blocks = [b for b in content if isinstance(b, dict)] if isinstance(content, list) else []
        self._calls |= {str(b.get("id")): b for b in blocks if b.get("type") == "tool_use"}
        results = [block for block in blocks if block.get("type") == "tool_result"]
        # The decision is the row's, so it would not say which of several calls it is about.
        decision = row.get("permissionDecision") if len(results) == 1 else None
        permission = decision.get("decision") if isinstance(decision, dict) else None
        for block in results:
            call = self._calls.get(id := str(block.get("tool_use_id")), {})
            text, args = output_text(TRANSCRIPT, block.get("content")), call.get("input")
            tool, args = str(call.get("name", TRANSCRIPT)), args if isinstance(args, dict) else {}
            yield Result(id, text, time, tool, args, bool(block.get("is_error")), permission)


def is_written(path: str, seconds: float = 0) -> bool:
    """Whether it has a message. It waits so long for one, and for the host to end its line."""
    latest = monotonic() + seconds
    while True:
        reader = Reader(path, {})
        reader.results()
        if (reader.has_messages and not reader.is_torn) or monotonic() >= latest:
            return reader.has_messages
        sleep(_POLL_SECONDS)


def _is_message(row: Any) -> bool:
    """Other rows hold copies of messages, as they were sent to the model."""
    is_turn = isinstance(row, dict) and row.get("type") in (None, "user", "assistant")
    return is_turn and isinstance(row.get("message"), dict)


def _has_content(prompt: str) -> bool:
    """What the host's own commands print, such as `/clear`, comes from nobody else."""
    return not prompt.startswith("<local-command-") and bool(Authors().hear(prompt).content)


def _first_text(content: Any) -> str:
    if isinstance(content, list) and content and isinstance(content[0], dict):
        content = content[0].get("text")
    return content if isinstance(content, str) else ""


def _time(row: dict[str, Any]) -> float | None:
    with suppress(ValueError):
        return parse_time(str(row.get("timestamp")))
    return None
