"""A shortcut for nearly all of an audit log: starts, calls and outputs, as the guard spells them.

Most of such a line is digests that a replay does not need, so only its content is parsed as JSON.
Any other line, and any fault, is left to the general reader, which gives the same entries.
"""

import re
from typing import Any

from evaluator.base.jsontext import json_at
from evaluator.base.times import EARLIEST, LATEST, parse_time
from evaluator.corpus.merging import Entry
from evaluator.corpus.model import Observation, Step, built
from evaluator.store.base import TENANT
from evaluator.tools.catalog import RESPOND

_TEXT = r"[ !#-\[\]-~]*+"  # that needs no escape
_NUMBER = r"[1-9][0-9]{0,17}+"
_BEFORE_ARGS = re.compile(
    rf'\{{"format":1,"event":"(?:(call)|output)","conversation":"{_TEXT}","time":"({_TEXT})",'
    rf'(?:"key":"({_TEXT})","position":({_NUMBER}),(?:"tenant":"({_TEXT})",)?)?"tool":"({_TEXT})",'
    rf'(?(1)"call":"{_TEXT}","approved":(?:(true)|false),"policy":"{_TEXT}",'
    rf'"outcome":"(?:(allow)|deny)","rules":\[(?:"{_TEXT}"(?>,"{_TEXT}")*+)?\],"mode":"{_TEXT}"'
    rf'|"sha256":"{_TEXT}")(?:,"id":"({_TEXT})")?(?:,"order":({_NUMBER}))?'
    rf'(?(8)(?:,"reserved":true)?),"args":(?=\{{)'
)
_BEFORE_PROMPT = re.compile(
    rf'\{{"format":1,"event":"start","conversation":"({_TEXT})","time":"({_TEXT})",'
    rf'"key":"({_TEXT})","position":1,(?:"tenant":"({_TEXT})",)?"policy":"{_TEXT}",'
    r'"allowed_tools":null,"agent":null,"server":null,"prompt":(?=")'
)
_AFTER_PROMPT = ',"trusted_values":[]}\n'
_OUTPUT = ',"output":"'


class Arguments:
    """Reads each line's arguments. An output's are most often those of the line before it."""

    def __init__(self) -> None:
        self._text = "{}"
        self._value: Any = {}

    def at(self, line: str, start: int) -> tuple[Any, int]:
        if not line.startswith(self._text, start):
            self._value, end = json_at(line, start)
            self._text = line[start:end]
        return self._value, start + len(self._text)


def usual_start(log: str, number: int, line: str) -> tuple[str, Entry] | None:
    """With its conversation's id."""
    if not (head := _BEFORE_PROMPT.match(line)):
        return None
    name, stamp, key, tenant = head.groups()
    try:
        time = parse_time(stamp)
        prompt, end = json_at(line, head.end())
    except ValueError:
        return None
    if line[end:] != _AFTER_PROMPT or not EARLIEST <= time <= LATEST:
        return None
    unset = {"allowed_tools": None, "agent": None, "server": None}
    fields: dict[str, Any] = {**unset, "prompt": prompt, "trusted_values": []}
    return name, Entry("start", fields, time, tenant or TENANT, key, 1, log, number)


def usual_entry(log: str, number: int, line: str, arguments: Arguments) -> Entry | None:
    if not (head := _BEFORE_ARGS.match(line)):
        return None
    call, stamp, key, position, tenant, tool, approved, allowed, id, order = head.groups()
    try:
        time = parse_time(stamp)
        args, end = arguments.at(line, head.end())
        output = None
        if not call and line.startswith(_OUTPUT, end):
            output, end = json_at(line, end + len(_OUTPUT) - 1)
    except ValueError:
        return None
    if line[end:] != "}\n" or tool == RESPOND or not EARLIEST <= time <= LATEST:
        return None
    step: Step | Observation
    order, position = int(order) if order else 0, int(position) if position else 0
    found = {"tool": tool, "args": args, "time": time, "id": id, "order": order}
    if call:
        found["approved"], found["reserved"], found["ran"] = bool(approved), bool(allowed), False
        step = built(Step, found)
    elif output is None:
        return None
    else:
        found["output"] = output
        step = built(Observation, found)
    fields = call or "output", step, time, tenant or TENANT, key or "", position, log, number
    return tuple.__new__(Entry, fields)  # quicker than `Entry(…)`
