"""Events as the lines of an audit log, which a guard writes and a store exports."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from evaluator.base import limits
from evaluator.base.jsontext import has_too_many_containers
from evaluator.base.text import sha256, shorten
from evaluator.base.times import time_text
from evaluator.store.base import TENANT, Address, DeletedError, Store, Stream
from evaluator.trace.decision import Decision
from evaluator.trace.events import (
    Approval,
    Cancellation,
    Deployment,
    Event,
    Judgement,
    Loss,
    Message,
    Output,
    Proposal,
    Reply,
    Ruling,
    ScopeChange,
    Start,
)

Fields = dict[str, Any]

_LONGEST_NAME = 1000
_SORTED = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def call_hash(call: Proposal) -> str:
    parts = [call.tool, call.fault or call.args, call.server]
    return sha256(_SORTED(parts))


def audit_line(
    event: Event,
    address: Address,
    key: str,
    position: int,
    with_content: bool,
    scores: Mapping[str, Any] | None = None,
) -> bytes:
    """Empty for an event that is only the guard's own. `position` counts from 1.

    The key and the position put the lines of several processes in order.
    """
    if (parts := _parts(event)) is None:
        return b""
    kind, fields, content = parts
    record = {"format": 1, "event": kind, "conversation": address.name}
    record |= {"time": time_text(event.time or 0), "key": key, "position": position}
    record |= {} if address.tenant == TENANT else {"tenant": address.tenant}
    record |= fields | _given(scores=scores)
    whole = record | content if with_content else record
    # Escapes are safer to show on a terminal, but take six times the room.
    for is_escaped in (True, False):
        line = _encoded(whole, is_escaped)
        if len(line) <= limits.LINE_BYTES and not has_too_many_containers(line):
            return line.encode()
    return _encoded(_outline(record), True).encode()


def exported_lines(store: Store, conversations: Iterable[Stream]) -> Iterator[bytes]:
    """As a guard that records content has logged them, but for the scores."""
    for stream in conversations:
        try:
            events = cast(list[Event], store.read(stream))
        except DeletedError:
            continue
        # A copy of a saved conversation is logged under the key of the original.
        key = events[0].key if events and isinstance(events[0], Start) else stream.key
        for position, event in enumerate(events, 1):
            if line := audit_line(event, stream.address, key, position, with_content=True):
                yield line


def _parts(event: Event) -> tuple[str, Fields, Fields] | None:
    """Its kind, its fields, and those that could hold the user's data."""
    match event:
        case Start():
            fields, content = _scope(event.deployment)
            return "start", {"policy": event.policy, **fields}, {"prompt": event.prompt, **content}
        case ScopeChange():
            fields, content = _scope(event.deployment)
            return "scope", fields | _given(host=event.host), content
        case Message():
            return "user", {"sha256": sha256(event.text)}, {"text": event.text}
        case Reply():
            return "reply", {"sha256": sha256(event.text)}, {"text": event.text}
        case Ruling():
            return "answer" if event.call.is_answer else "call", *_ruling(event)
        case Output():
            fields = {"tool": event.tool, "sha256": sha256(event.text)}
            fields |= _named(event.id) | _given(failed=event.failed, order=event.order)
            fields |= _given(inherited=event.inherited)
            return "output", fields, {"args": event.args, "output": event.text}
        case Cancellation():
            return "cancel", {"id": event.id} | _given(order=event.order), {}
        case Approval():
            fields = _given(question=event.question, by=event.by, refused=event.is_refusal)
            return "approval", {"call": event.call, **fields}, {}
        case Loss():
            return "loss", {}, {"reason": event.reason}
    return None


def _scope(deployment: Deployment) -> tuple[Fields, Fields]:
    fields = deployment._asdict()
    content = {"trusted_values": fields.pop("trusted_values")}
    content |= _given(attributes=fields.pop("attributes"))
    return fields, content


def _ruling(ruling: Ruling) -> tuple[Fields, Fields]:
    call = ruling.call
    fields: Fields = {"tool": call.tool, "call": call_hash(call), "approved": call.approved}
    fields |= _decision(ruling.decision, ruling.policy)
    fields["mode"] = "shadow" if ruling.is_shadow else "enforce"
    fields |= _named(call.id)
    fields |= _given(order=ruling.order, refused=ruling.is_refused, host_asks=call.host_asks)
    fields |= _given(covers_nothing=call.covers_nothing)
    fields |= _given(reserved=ruling.may_run, question=ruling.question, asked=ruling.asked)
    fields |= {n: v for n, v in (("server", call.server), ("agent", call.agent)) if v is not None}
    if call.judged:
        fields["judged"] = _judged(call.judged)
    if ruling.candidate is not None:
        fields["candidate"] = _decision(ruling.candidate, ruling.candidate_policy)
        fields["candidate"] |= _given(judged=_judged(ruling.candidate_judged or {}))
    content: Fields = {} if call.trusted is None else {"trusted": call.trusted}
    content |= _given(errors=ruling.decision.errors)
    return fields, content | (
        {"raw_args": call.fault.reason} if call.fault else {"args": call.args}
    )


def _decision(decision: Decision, digest: str) -> Fields:
    fields = {"policy": digest, "outcome": decision.outcome, "rules": decision.rules}
    return fields | _given(failed=bool(decision.errors))


def _judged(judged: Mapping[str, Judgement]) -> Fields:
    return {
        name: {"value": each.value, "sha256": each.text, "model": each.model}
        | _given(failure=each.failure)
        for name, each in judged.items()
    }


def _named(id: str | None) -> Fields:
    return {} if id is None else {"id": id}


def _given(**fields: Any) -> Fields:
    return {name: value for name, value in fields.items() if value}


def _encoded(record: Mapping[str, Any], is_escaped: bool) -> str:
    line = json.dumps(record, separators=(",", ":"), allow_nan=False, ensure_ascii=is_escaped)
    # A lone surrogate becomes its JSON escape.
    return (line if is_escaped else line.encode("utf-8", "backslashreplace").decode()) + "\n"


def _outline(record: Mapping[str, Any]) -> Fields:
    """What is kept of an event that no reader would take whole."""
    return {
        name: shorten(value, _LONGEST_NAME) if isinstance(value, str) else value
        for name, value in record.items()
        if name != "allowed_tools"
    } | {"oversized": True}
