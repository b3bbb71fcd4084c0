"""A conversation's events as one JSON text, which `Conversation.save` gives."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

from evaluator.base.errors import InputError, Place
from evaluator.base.text import sha256
from evaluator.store.codec import Json, decode, encode, with_tuples
from evaluator.trace.decision import Decision
from evaluator.trace.events import (
    Approval,
    Cancellation,
    Deployment,
    Event,
    Loss,
    Message,
    Note,
    Output,
    Proposal,
    Ruling,
    Start,
)

_FORMAT = 2
_PLACE = Place("<saved conversation>")


class Speaker(NamedTuple):
    """Whose calls a `Conversation` makes."""

    agent: str | None = None
    is_child: bool = False


class Saved(NamedTuple):
    id: str
    events: Sequence[Event]
    speaker: Speaker = Speaker()


class Part(NamedTuple):
    """A conversation's newest events, or without any, a reference to it in a store."""

    id: str
    key: str
    events: Sequence[Event] | None = None
    after: str = ""  # the SHA-256 of the part that has the events before these


def exported(event: Event) -> Json:
    """A yes stays behind, or each copy could spend it."""
    if isinstance(event, Approval) and not event.is_refusal:
        return encode(event._replace(expires=0))
    return encode(event)


def lacking(own: Sequence[Event], copy: Sequence[Event]) -> list[Event]:
    """The events of a saved copy that are to be added to the stored conversation."""
    if not own:
        return list(copy)
    # A cancellation goes by its id, which may name another call where the two have parted.
    taken = {each.call.id for each in _without(own[1:], copy[1:]) if isinstance(each, Ruling)}
    missing = _without(copy[1:], own[1:])
    return [each for each in missing if not (isinstance(each, Cancellation) and each.id in taken)]


def _without(events: Sequence[Event], others: Sequence[Event]) -> Iterator[Event]:
    left = Counter(_text(exported(event)) for event in others)
    for event in events:
        left[text := _text(exported(event))] -= 1
        if left[text] < 0:
            yield event


def write_saved(saved: Saved) -> str:
    events = list(map(exported, saved.events))
    state = {"format": _FORMAT, "id": saved.id, "speaker": saved.speaker._asdict()}
    return _sealed(state | {"events": events})


def write_part(part: Part) -> str:
    """One line of text."""
    events = None if part.events is None else list(map(exported, part.events))
    return _sealed({"format": _FORMAT, "part": part._asdict() | {"events": events}})


def read_part(text: str) -> Part:
    """A saved conversation is its own only part. Raises InputError."""
    state = _verified(text)
    try:
        if "part" not in state:
            saved = read_saved(text)
            return Part(saved.id, cast(Start, saved.events[0]).key, saved.events)
        part = Part(**state["part"])
        events = state["part"]["events"]
        return part._replace(events=events and list(map(decode, events)))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise damaged(f"{type(error).__name__}: {error}") from error


def read_saved(text: str | bytes) -> Saved:
    """Of either format. Raises InputError."""
    state = _verified(text)
    try:
        events = _of_format_1(state) if state["format"] == 1 else map(decode, state["events"])
        return Saved(state["id"], cast(list[Event], list(events)), Speaker(**state["speaker"]))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise damaged(f"{type(error).__name__}: {error}") from error


def damaged(reason: str) -> InputError:
    hint = "store the text that `save` returns exactly as it is"
    return InputError(f"this saved conversation is damaged: {reason}", _PLACE, hint)


def _text(state: Mapping[str, Any]) -> str:
    return json.dumps(state, separators=(",", ":"))


def _sealed(state: Mapping[str, Any]) -> str:
    body = _text(state)
    return f'{body[:-1]},"sha256":"{sha256(body)}"}}'


def _verified(text: str | bytes) -> Json:
    try:
        state = json.loads(text)
    except (ValueError, TypeError, RecursionError) as error:
        raise damaged(f"it is not JSON text: {error}") from error
    if not isinstance(state, dict):
        raise damaged("it is not a JSON object")
    if type(state.get("format")) is int and state["format"] > _FORMAT:
        message = "a newer release wrote this saved conversation"
        raise InputError(message, _PLACE, "upgrade agent-policyeval")
    if state.pop("sha256", None) != sha256(_text(state)):
        raise damaged("it does not match its checksum")
    return state


def _of_format_1(state: Json) -> Iterator[Event]:
    """Its scores are left out, since it does not say which model gave them."""
    began = next((event["time"] for event in state["events"] if "time" in event), None)
    key = sha256(_text({name: state[name] for name in ("id", "prompt", "scope")} | {"at": began}))
    yield Start(key[:16], state["prompt"], Deployment(**with_tuples(state["scope"])))
    yield from map(_event_of_format_1, state["events"])
    yield from (Note(name, value) for name, value in state["notes"].items())
    if state["broken"]:
        yield Loss(state["broken"])


def _event_of_format_1(event: Json) -> Event:
    if event["event"] == "user":
        return Message(event["text"])
    if event["event"] == "output":
        return Output(event["tool"], event["args"], event["output"], time=event["time"])
    own, *other = (Decision("allow" if allowed else "deny") for allowed in event["allowed"])
    call = {n: v for n, v in event.items() if n not in ("event", "allowed", "reserved")}
    return Ruling(Proposal(**call), own, candidate=other[0] if other else None)
