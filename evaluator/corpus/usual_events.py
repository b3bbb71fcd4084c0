"""A shortcut for nearly all of an audit log: starts, calls and outputs, as the guard spells them.

Most of such a line is digests that a replay does not need, so only its content is parsed as JSON.
Any other line, and any fault, is left to the general reader, which gives the same entries and
takes several times as long.
"""

import re
from datetime import datetime
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any

from evaluator.base.jsontext import json_at
from evaluator.corpus.merging import Entry
from evaluator.corpus.model import Observation, Step, built
from evaluator.store.base import TENANT
from evaluator.tools.catalog import RESPOND

_TEXT = r"[ !#-\[\]-~]*+"  # that needs no escape
_UNREAD = r'[^"]*+(?<!\\)'  # which is quicker to pass over
_NUMBER = r"[1-9][0-9]{0,17}+"
_RULING = (
    rf'"call":"{_UNREAD}","approved":(?:(?P<approved>true)|false),"policy":"{_UNREAD}",'
    rf'"outcome":"(?:(?P<allowed>allow)|deny)","rules":\[(?:"{_UNREAD}"(?>,"{_UNREAD}")*+|)\],'
    rf'"mode":"{_UNREAD}"'
)
_BEFORE_ARGS = (
    rf'"tool":"(?!{RESPOND}")(?P<tool>{_TEXT})",(?(call){_RULING}|"sha256":"{_UNREAD}")'
    rf'(?:,"id":"(?P<id>{_TEXT})"|)(?:,"order":(?P<order>{_NUMBER})|)'
    r'(?(allowed)(?:,"reserved":true|)),"args":(?=\{)'
)
_BEFORE_PROMPT = rf'"policy":"{_UNREAD}","allowed_tools":null,"agent":null,"server":null,"prompt":"'
_BEFORE_CONTENT = re.compile(
    r'\{"format":1,"event":"(?:(?P<call>call)|output|(?P<start>start))",'
    rf'"conversation":"{_UNREAD}","time":"(?P<time>2[^"]{{22}}Z)",'
    rf'(?:"key":"(?P<key>{_TEXT})","position":(?P<position>{_NUMBER}),'
    rf'(?:"tenant":"(?P<tenant>{_TEXT})",|)|)(?(start){_BEFORE_PROMPT}|{_BEFORE_ARGS})'
)
_AFTER_PROMPT, _BEFORE_OUTPUT = ',"trusted_values":[]}\n', ',"output":"'


class Shortcut:
    """For the lines of one conversation: an output's arguments are most often the last call's."""

    def __init__(self) -> None:
        self._written = "{}"
        self._args: Any = {}

    def entry(self, log: str, number: int, line: str) -> Entry | None:
        if not (head := _BEFORE_CONTENT.match(line)):
            return None
        call, start, stamp, key, place, tenant, tool, approved, allowed, id, order = head.groups()
        value: Any = None
        try:
            time = datetime.fromisoformat(stamp).timestamp()
            if start:
                prompt, end = scanstring(line, head.end())
                value = {"prompt": prompt}
            else:
                end, order = self._pass_args(line, head.end()), int(order) if order else 0
                found = {"tool": tool, "args": self._args, "time": time, "id": id, "order": order}
                if call:
                    found["approved"], found["reserved"] = bool(approved), bool(allowed)
                    found["ran"] = False
                    value = built(Step, found)
                elif line.startswith(_BEFORE_OUTPUT, end):
                    found["output"], end = scanstring(line, end + len(_BEFORE_OUTPUT))
                    value = built(Observation, found)
        except ValueError:
            return None
        if value is None or line[end:] != (_AFTER_PROMPT if start else "}\n"):
            return None
        kind, position = call or start or "output", int(place) if place else 0
        fields = kind, value, time, tenant or TENANT, key or "", position, log, number
        return tuple.__new__(Entry, fields)  # quicker than `Entry(…)`

    def _pass_args(self, line: str, start: int) -> int:
        if not line.startswith(self._written, start):
            self._args, end = json_at(line, start)
            self._written = line[start:end]
        return start + len(self._written)
