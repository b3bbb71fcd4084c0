"""Read the files of JSON lines in which earlier releases kept the hook's sessions."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from evaluator.base.errors import InputError, Place
from evaluator.base.system import is_ours
from evaluator.base.text import sha256
from evaluator.trace.arguments import Malformed, read_args
from evaluator.trace.decision import Decision
from evaluator.trace.events import Event, Loss, Message, Note, Output, Ruling
from evaluator.trace.loop import propose

Line = dict[str, Any]

_FIELDS: dict[str, dict[str, type]] = {
    "session": {"format": int, "conversation": str, "project": str},
    "inherited": {},
    "surveyed": {},
    "user": {"text": str},
    "call": {"id": str, "tool": str, "args": dict},
    "output": {"id": str, "tool": str, "args": dict, "text": str},
    "asked": {"id": str, "call": str, "given": str},
    "scheduled": {"text": str},
    "lost": {"id": str},
    "settled": {},
}
_OPTIONAL = {"time": (int, float, type(None)), "judged": (dict,), "added": (dict,)}
_TORN_OUTPUT = re.compile(rb'\{"event":"output","id":"([\w-]+)"')
_TORN_NOTE = re.compile(rb'\{"event":"(?:asked|call|settled|surveyed)"')
_LOST = "the hook failed to record something that this session has read"


class Journal(NamedTuple):
    """Its scores are left out, since it does not say which model gave them."""

    conversation: str  # its id in the audit log
    project: str
    events: list[Event]  # without a start
    logged: int  # how many of them the audit log has
    is_inherited: bool  # it carries on from a transcript that it has not read yet


def read_journal(folder: Path, session: str) -> Journal | None:
    """`folder` is the hook's state folder. Raises InputError."""
    path = _path(folder, session)
    lines = _lines(path)
    loss: list[Event] = [Loss(_LOST)] if _is_lost(path) else []
    if not lines:
        return Journal("", "", loss, 0, False) if loss else None
    events: list[Event] = []
    # Prompts have no time, nor has anything that the first release wrote.
    time = next((line["time"] for line in lines if line.get("time")), path.stat().st_mtime)
    logged = 0
    for line in lines:
        time = line.get("time") or time
        events += _events(line, time)
        if line["event"] in ("call", "settled"):
            logged = len(events)
    kinds = {line["event"] for line in lines}
    is_inherited = "inherited" in kinds and "surveyed" not in kinds
    head = lines[0]
    return Journal(head["conversation"], head["project"], events + loss, logged, is_inherited)


def read_scheduled(folder: Path) -> list[str]:
    """The prompts that an agent has scheduled. Raises InputError."""
    lines = _lines(_path(folder / "scheduled", "scheduled"))
    return [line["text"] for line in lines if line["event"] == "scheduled"]


def _path(folder: Path, session: str) -> Path:
    return folder.absolute() / "sessions" / f"{sha256(session)[:32]}.jsonl"


def _is_lost(path: Path) -> bool:
    temporary = os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp"
    spare = Path(temporary, f"policyeval-{sha256(str(path))[:32]}.lost")
    for marker in (path.with_suffix(".lost"), spare):
        with suppress(FileNotFoundError, NotADirectoryError):
            if is_ours(marker.lstat()):
                return True
    return False


def _lines(path: Path) -> list[Line]:
    try:
        *whole, torn = path.read_bytes().split(b"\n")
    except (FileNotFoundError, NotADirectoryError):
        return []
    # Its writer was killed. Unless the line was only a note, something is lost.
    if torn and not _TORN_NOTE.match(torn):
        id = found[1] if (found := _TORN_OUTPUT.match(torn)) else b""
        whole.append(b'{"event":"lost","id":"%s"}' % id)
    return [_line(text, Place(str(path), number)) for number, text in enumerate(whole, 1)]


def _line(text: bytes, place: Place) -> Line:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        line: Line = json.loads(text)
        if (
            (place.line != 1 or (line["event"], line["format"]) == ("session", 1))
            and all(type(line[name]) is kind for name, kind in _FIELDS[line["event"]].items())
            and all(type(line[name]) in _OPTIONAL[name] for name in _OPTIONAL.keys() & line)
        ):
            return line
    raise InputError("the session's state is damaged", place, "start a new session with /clear")


def _events(line: Line, time: float) -> Iterator[Event]:
    id = line.get("id") or None
    match line["event"]:
        case "user":
            yield Message(line["text"], time)
        case "call":
            args = line["args"] | line.get("judged", {}) | line.get("added", {})
            call = propose(line["tool"], args, time=time, id=id, host_asks=True)
            yield Ruling(call, Decision("allow" if "judged" in line else "ask"))
        case "output":
            plain = read_args(line["args"])
            args = {"output": line["text"]} if isinstance(plain, Malformed) else plain
            yield Output(line["tool"], args, line["text"], "failed" in line, time, id)
        case "asked":
            yield Note(f"asked {id}", {"call": line["call"], "given": line["given"]})
        case "surveyed":
            yield Note("surveyed", True)
        case "lost":
            yield Note(f"owed {id}", True) if id else Loss(_LOST)
