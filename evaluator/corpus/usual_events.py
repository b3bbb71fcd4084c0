"""A shortcut for nearly all of an audit log: calls and outputs, spelled as the guard writes them.

Most of such a line is digests that a replay does not need, so only its content is parsed as JSON.
Any other line, and any fault, is left to the general reader, which gives the same entries.
"""

import re

from evaluator.base.jsontext import json_at
from evaluator.base.times import EARLIEST, LATEST, parse_time
from evaluator.corpus.merging import Entry
from evaluator.corpus.model import Observation, Step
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
_OUTPUT = ',"output":"'


def usual_entry(log: str, number: int, line: str) -> Entry | None:
    if not (head := _BEFORE_ARGS.match(line)):
        return None
    call, stamp, key, position, tenant, tool, approved, allowed, id, order = head.groups()
    try:
        time = parse_time(stamp)
        args, end = json_at(line, head.end())
        output = None
        if not call and line.startswith(_OUTPUT, end):
            output, end = json_at(line, end + len(_OUTPUT) - 1)
    except ValueError:
        return None
    if line[end:] != "}\n" or tool == RESPOND or not EARLIEST <= time <= LATEST:
        return None
    step: Step | Observation
    order, position = int(order) if order else 0, int(position) if position else 0
    if call:
        step = Step(
            tool,
            args,
            approved=bool(approved),
            ran=False,
            reserved=bool(allowed),
            time=time,
            id=id,
            order=order,
        )
    elif output is None:
        return None
    else:
        step = Observation(tool, args, output, time, False, False, id, order)
    fields = call or "output", step, time, tenant or TENANT, key or "", position, log, number
    return tuple.__new__(Entry, fields)  # quicker than `Entry(…)`
