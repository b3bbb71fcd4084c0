"""How far each of a framework's calls has come, as notes in its conversation.

A framework may pause a call and come back to it in another process, or in two. So going on from
a stage is a transaction that one wins. A call that runs straight through needs no note.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from evaluator.base.text import sha256
from evaluator.guard.handle import ConversationHandle
from evaluator.messages.shown import ModelCall
from evaluator.store.base import StoreError
from evaluator.trace.arguments import Malformed, read_args

# The stages of a call. Stored conversations hold these words.
ASKED = "asked"  # a person has yet to answer
ADMITTED = "admitted"  # allowed and open, and the tool has not begun
PAUSED = "reserved"  # allowed and open, and the tool has stopped half way
DEFERRED = "deferred"  # its result will come by another way
DONE = "done"

ABOUT_A_CALL = ("call", "question", "denial", "interrupts", "shown", "paused", "late")
OTHER_MESSAGES = "other messages"  # the source of text that no call returned

Notes = dict[str, Any]


class CallStages:
    """Of one agent in one conversation. It holds no state, so make one wherever it is needed."""

    def __init__(self, handle: ConversationHandle, agent: str | None) -> None:
        self._handle = handle
        self._conversation = handle.conversation.child(agent=agent)
        self._agent = agent or ""

    def stage(self, call: ModelCall) -> str | None:
        """None for a call that has never had to wait."""
        return None if self._is_stale(call) else self.recall(call, "call")

    def was_asked(self, call: ModelCall) -> bool:
        """Whether or not the answer has come."""
        return self.recall(call, "question") is not None

    def recall(self, call: ModelCall, kind: str) -> Any:
        return self._handle.notes.get(self._key(call, kind))

    def remember(self, call: ModelCall, kind: str, value: object) -> None:
        """Until the model makes the call anew."""
        assert kind in ABOUT_A_CALL
        self._note(lambda: {self._key(call, kind): value})

    def cancel(self, call: ModelCall) -> None:
        """It was allowed, and surely never ran."""
        self._conversation.cancel(self._id(call))

    def _take(self, call: ModelCall, stages: Sequence[str | None]) -> Notes:
        """The call's notes, with its stage only for the one caller that has moved it to DONE."""
        found: Notes = {}

        def build() -> Notes:
            found.clear()
            if self._is_stale(call):
                return {}
            found.update({kind: self.recall(call, kind) for kind in ABOUT_A_CALL})
            if found["call"] not in stages:
                del found["call"]
                return {self._key(call, "denial"): None}
            return {self._key(call): DONE}

        self._handle.note(build)
        return found

    def _is_stale(self, call: ModelCall) -> bool:
        """Its notes are about a call of another turn, with the same id and arguments."""
        turn = self.recall(call, "turn")
        return bool(turn and call.turn and turn != call.turn)

    def _move(self, call: ModelCall, stage: str, **more: object) -> None:
        notes = {"call": stage, "turn": call.turn or None, **more}
        self._note(lambda: {self._key(call, kind): value for kind, value in notes.items()})

    def _note(self, build: Callable[[], Notes]) -> None:
        """A note that is lost makes a call be judged, counted or asked about once more."""
        if any(self._handle.notes.get(key) != value for key, value in build().items()):
            with suppress(StoreError):
                self._handle.note(build)

    def _observe(self, call: ModelCall, text: str, failed: bool) -> str:
        id = self._id(call)
        return self._conversation.observe(call.tool, judged_args(call), text, id=id, failed=failed)

    def _key(self, call: ModelCall, kind: str = "call") -> str:
        args = call.args if isinstance(call.args, str) else json.dumps(call.args, default=repr)
        return note_key(kind, self._agent, call.id, call.tool, args)

    def _id(self, call: ModelCall) -> str:
        """Two agents can each have a `call_0` open, and one must not cancel the other's."""
        return f"{call.id}#{self._key(call)[-8:]}"


def note_key(kind: str, *parts: str) -> str:
    return f"{kind}:{sha256(json.dumps(parts))[:32]}"


def signature(call: ModelCall) -> str:
    """Of the note that says how many such calls the guard knows of."""
    args = read_args(call.args or {})
    text = "" if isinstance(args, Malformed) else json.dumps(args, sort_keys=True)
    return note_key("made", call.id, call.tool, text)


def judged_args(call: ModelCall) -> dict[str, Any] | Malformed:
    """With the defaults that the tool will use."""
    args = read_args((call.args or {}) if call.runs_with is None else call.runs_with)
    if isinstance(args, Malformed):
        return args
    for name, schema in (call.schema or {}).get("properties", {}).items():
        if isinstance(schema, Mapping) and schema.get("default") is not None:
            args.setdefault(name, schema["default"])
    return args
