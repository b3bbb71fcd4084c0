"""A shortcut for nearly all of an audit log: starts, calls and outputs, as the guard spells them.

Most of such a line is digests that a replay does not need, so only its content is parsed as JSON.
Any other line, and any fault, is left to the general reader, which gives the same entries and
takes several times as long.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any

from evaluator.base.jsontext import json_at
from evaluator.base.times import parse_time
from evaluator.corpus.merging import Row
from evaluator.corpus.model import Observation, Step
from evaluator.corpus.sorting import LogLine
from evaluator.store.base import TENANT
from evaluator.tools.catalog import RESPOND

_TEXT = r"[ !#-\[\]-~]*+"  # that needs no escape
_NUMBER = r"[1-9][0-9]{0,17}+"
_HEAD = (
    rf'","conversation":"{_TEXT}","time":"(2...-..-..T..:..):([0-5][0-9]\.[0-9]{{3}})Z",'
    rf'(?:"key":"({_TEXT})","position":({_NUMBER}),(?:"tenant":"({_TEXT})",|)|)'
)
_TOOL = rf'"tool":"(?!{RESPOND}")({_TEXT})"'
_ID_AND_ORDER = rf'(?:,"id":"({_TEXT})"|)(?:,"order":({_NUMBER})|)'
_CALL = re.compile(
    rf'\{{"format":1,"event":"call{_HEAD}{_TOOL},"call":"{_TEXT}","approved":false,'
    rf'"policy":"{_TEXT}","outcome":"(?:deny|allow(?P<allowed>))",'
    rf'"rules":\[(?:"{_TEXT}"(?>,"{_TEXT}")*+|)\],"mode":"{_TEXT}"{_ID_AND_ORDER}'
    r'(?(allowed)(?:,"reserved":true|)),"args":(?=\{)'
)
_OUTPUT = re.compile(
    rf'\{{"format":1,"event":"output{_HEAD}{_TOOL},"sha256":"{_TEXT}"{_ID_AND_ORDER},"args":(?=\{{)'
)
_START = re.compile(
    rf'\{{"format":1,"event":"start{_HEAD}"policy":"{_TEXT}",'
    r'"allowed_tools":null,"agent":null,"server":null,"prompt":"'
)
_AFTER_PROMPT, _BEFORE_OUTPUT = ',"trusted_values":[]}\n', ',"output":"'
# Many lines share a minute. With their seconds added, it is the very float that `parse_time` gives.
_minute = lru_cache(1024)(parse_time)


def read_rows(
    lines: Iterable[LogLine], general: Callable[[str, int, str], Row | None]
) -> list[Row]:
    """One long loop, since it is much of `run`'s time. A ValueError gives a line to `general`."""
    rows: list[Row] = []
    # An output's arguments are most often those of the line before it.
    written, args = "{}", dict[str, Any]()
    value: Any
    for log, number, line in lines:
        try:
            if head := _CALL.match(line):
                minute, second, key, position, tenant, tool, allowed, id, order = head.groups()
                kind, value = "call", object.__new__(Step)
                fields = value.__dict__  # as `built` does
                fields["ran"], fields["reserved"] = False, allowed is not None
            elif head := _OUTPUT.match(line):
                minute, second, key, position, tenant, tool, id, order = head.groups()
                kind, value = "output", object.__new__(Observation)
                fields = value.__dict__
            else:
                rows.append(_start(log, number, line))
                continue
            if not line.startswith(written, start := head.end()):
                args, end = json_at(line, start)
                written = line[start:end]
            end = start + len(written)
            if kind == "output":
                if not line.startswith(_BEFORE_OUTPUT, end):
                    raise ValueError
                fields["output"], end = scanstring(line, end + len(_BEFORE_OUTPUT))
            if line[end:] != "}\n":
                raise ValueError
            fields["tool"], fields["args"] = tool, args
            if id is not None or order:
                fields["id"], fields["order"] = id, int(order or 0)
            fields["time"] = time = _minute(minute) + float(second)
            position = int(position) if position else 0
            rows.append((kind, value, time, tenant or TENANT, key or "", position, log, number))
        except ValueError:
            if row := general(log, number, line):
                rows.append(row)
    return rows


def _start(log: str, number: int, line: str) -> Row:
    if not (head := _START.match(line)):
        raise ValueError
    minute, second, key, position, tenant = head.groups()
    prompt, end = scanstring(line, head.end())
    if line[end:] != _AFTER_PROMPT:
        raise ValueError
    time = _minute(minute) + float(second)
    place = tenant or TENANT, key or "", int(position or 0), log, number
    return "start", {"prompt": prompt}, time, *place
