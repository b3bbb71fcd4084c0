"""See a framework's calls through, and record all else that its model reads.

A framework may pause a call and come back to it in another process, or in two. So how far a call
has come is a note in the conversation, and going on from there is a transaction that one wins.
A call that runs straight through needs no such note.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Any

from evaluator.base.text import sha256
from evaluator.guard.conversation import Reply
from evaluator.guard.denial import NOT_APPROVED, denial
from evaluator.guard.handle import ConversationHandle
from evaluator.guard.plain import as_text
from evaluator.guard.recent import Recent
from evaluator.guard.running import CallDeniedError
from evaluator.messages.shown import ModelCall, Returned, Shown, Utterance, paired
from evaluator.store.base import StoreError, new_key
from evaluator.trace.arguments import Malformed, read_args
from evaluator.trace.decision import Decision, failure
from evaluator.trace.events import Message, Output, Ruling, Start
from evaluator.trace.loop import propose

# The stages of a call. Stored conversations hold these words.
ASKED = "asked"  # a person has yet to answer
ADMITTED = "admitted"  # allowed and open, and the tool has not begun
PAUSED = "reserved"  # allowed and open, and the tool has stopped half way
DEFERRED = "deferred"  # its result will come by another way
DONE = "done"

_ABOUT_A_CALL = ("call", "question", "denial", "interrupts", "shown", "paused", "late")
_CONTEXT = "other messages"  # the source of text that no call returned
_USED = Decision("deny", advice="The approval of this call has been used already.")
# Without a store, two guards of one process have nothing else in common.
_ANSWERED = Recent[object]()

Notes = dict[str, Any]


class CallLifecycle:
    """One agent in one conversation. It holds no state, so make one wherever it is needed."""

    def __init__(self, handle: ConversationHandle, agent: str | None) -> None:
        self._handle = handle
        self._conversation = handle.conversation.child(agent=agent)
        self._agent = agent or ""

    def active(self) -> AbstractContextManager[object]:
        """For the time in which a tool runs: an agent that it starts is a sub-agent."""
        return self._conversation.active()

    def read(self, shown: Sequence[Shown], is_stored: bool = False) -> None:
        """Record what the guard has not met yet. Raises StoreError, except in shadow mode.

        A history that `is_stored` is as the framework keeps it. A request is not: other code may
        have shortened the arguments in it.
        """
        try:
            self._handle.refresh()
        except StoreError:
            if self._handle.settings.is_shadow:
                return
            raise
        met, counts = _Met(self._handle), Counter[str]()
        last = {_signature(item): item for item in shown if isinstance(item, ModelCall)}
        for item in paired(shown):
            if isinstance(item, Utterance):
                self._read_text(item, met)
                continue
            call, result = item
            counts[key := _signature(call)] += 1
            if counts[key] > met.notes.get(key, self._handle.notes.get(key, 0)):
                met.notes[key] = counts[key]
                if not met.has_call(call, is_stored):
                    self._read_call(call, result, met)
            self._read_result(call, result, met, last[key] is call)
        self._note(lambda: met.notes)

    def wrote(self, shown: Iterable[Shown]) -> None:
        """The model's own words and calls. A call is new, even if its id and arguments are not."""
        items, known = list(shown), self._handle.notes

        def build() -> Notes:
            notes: Notes = {}
            for item in items:
                if isinstance(item, ModelCall):
                    key = _signature(item)
                    notes[key] = notes.get(key, known.get(key, 0)) + 1
                    if self._key(item) in known:
                        notes |= {self._key(item, kind): None for kind in _ABOUT_A_CALL}
                        notes[self._key(item, "turn")] = item.turn
                elif item.text:
                    notes[_key("other", item.text)] = ""
            return notes | {"answer": None}

        self._note(build)

    def respond(self, text: str) -> Reply:
        """Judge the final answer. A refused one gives way to the denial.

        What this gave last passes again, so an adapter may ask at several points.
        """
        if self._handle.notes.get("answer") == _key("other", text):
            return Reply(text, Decision("allow"))
        reply = self._handle.respond(text)
        shown = reply.text if reply.decision.allowed else denial(reply.decision)
        self._note(lambda: {_key("other", shown): "", "answer": _key("other", shown)})
        return Reply(shown, reply.decision)

    def respond_with(self, value: object) -> None:
        """For an answer that no text can replace. Raises CallDeniedError unless it may stand."""
        reply = self.respond(text := as_text(value))
        if not reply.decision.allowed:
            raise CallDeniedError(reply.decision)
        if reply.text != text:
            raise CallDeniedError(Decision("deny", advice="A checker would change this answer."))

    def admit(self, call: ModelCall, is_approved: bool = False, can_ask: bool = True) -> Decision:
        """Check a call that runs at once if it is allowed. On an `ask`, it waits for a person."""
        decision = self._resume(call, is_approved)
        if decision is None:
            decision = self._conversation.check(call.tool, _judged(call), id=self._id(call))
        return self._decided(call, decision, is_approved, can_ask)

    async def admit_async(
        self, call: ModelCall, is_approved: bool = False, can_ask: bool = True, lifts: bool = True
    ) -> Decision:
        """Unless it `lifts`, the yes was to another question than the policy's."""
        from asyncio import to_thread

        decision = await to_thread(self._resume, call, is_approved, lifts)
        if decision is None:
            id = self._id(call)
            decision = await self._conversation.check_async(call.tool, _judged(call), id=id)
        return await to_thread(self._decided, call, decision, is_approved and lifts, can_ask)

    def preview(self, call: ModelCall) -> Decision:
        """What the policy would say now. Nothing is recorded, and nobody is asked."""
        proposal = replace(propose(call.tool, _judged(call)), agent=self._agent or None)
        return self._handle.preview(proposal)

    def would_stop(self, call: ModelCall) -> bool:
        """Not if the guard's own approver is to be asked, which happens when the call runs."""
        outcome = self.preview(call).outcome
        return outcome == "deny" or (outcome == "ask" and self._handle.settings.approver is None)

    def keep(self, call: ModelCall, decision: Decision) -> None:
        """For a framework that asks early. The next `admit` gives this decision, once."""
        if decision.allowed:
            self._move(call, ADMITTED)
        elif decision.outcome == "deny":
            self._move(call, DONE, denial=[list(decision.rules), decision.advice])

    def ask(self, call: ModelCall) -> None:
        """A person is being asked about this call, for the policy's reason or the tool's own."""
        if self.stage(call) != ASKED:
            self._move(call, ASKED, question=new_key())

    def refuse(self, call: ModelCall, decision: Decision = NOT_APPROVED) -> str:
        """The call does not run. Gives the text for the model, which is then no content."""
        text = denial(decision)
        ended = {self._key(call): DONE} if self.stage(call) == ASKED else {}
        self._note(lambda: {_key("other", text): ""} | ended)
        return text

    def pause(self, call: ModelCall) -> None:
        """The call stays open, and is not judged again when it goes on."""
        self._move(call, PAUSED)

    def defer(self, call: ModelCall) -> None:
        """The call's result is read from the history, when it has come."""
        self._move(call, DEFERRED)

    def finish(self, call: ModelCall, output: str, failed: bool = False) -> str:
        """Gives the text to show to the model."""
        shown = self._observe(call, output, failed)
        notes: Notes = {} if shown == output else {_key("other", shown): ""}
        if self.stage(call) in (PAUSED, DEFERRED):
            notes[self._key(call)] = DONE
        self._note(lambda: notes)
        return shown

    def finish_late(self, call: ModelCall, output: str, failed: bool) -> str:
        """As `finish`, if the call was deferred. A result that comes a second time is content."""
        if self.stage(call) == DEFERRED:
            return self.finish(call, output, failed)
        is_shown = _key("other", output) in self._handle.notes
        return self.show(output) if self.recall(call, "late") and not is_shown else output

    def show(self, text: str) -> str:
        """Content that no call returned. Gives the text to show to the model."""
        shown = self._conversation.observe(_CONTEXT, {}, text)
        self._note(lambda: {_key("other", shown): ""})
        return shown

    def fail(self, call: ModelCall, error: BaseException) -> None:
        """As in `Conversation.call`, an error that the model must not see is replaced."""
        text = self.finish(call, str(error), failed=True)
        if text != str(error) and isinstance(error, Exception):
            raise RuntimeError(text) from error

    def cancel(self, call: ModelCall) -> None:
        """It was allowed, and surely never ran."""
        self._conversation.cancel(self._id(call))

    def note(self, notes: Notes) -> None:
        """For an adapter's own notes, which it can do without."""
        self._note(lambda: notes)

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
        assert kind in _ABOUT_A_CALL
        self._note(lambda: {self._key(call, kind): value})

    def _resume(self, call: ModelCall, is_approved: bool, lifts: bool = True) -> Decision | None:
        """The decision, if it is not to be made afresh."""
        if not is_approved and self.stage(call) is None:
            return None
        try:
            found = self._take(call, (ADMITTED, PAUSED, *(ASKED, None) * is_approved))
        except StoreError as error:
            return None if self._handle.settings.is_shadow else failure(error.message)
        if found.get("call") in (ADMITTED, PAUSED):
            return Decision("allow")
        if isinstance(kept := found.get("denial"), list):
            return Decision("deny", tuple(kept[0]), kept[1])
        if not is_approved or self._handle.settings.is_shadow:
            return None
        if "call" not in found or not self._is_first(question := found["question"] or new_key()):
            # On record as a call that cannot be judged, so that a replay denies it too.
            self._conversation.check(call.tool, Malformed(_USED.advice), id=self._id(call))
            return _USED
        if lifts:
            self._handle.answer(propose(call.tool, _judged(call)), question)
        return None

    def _take(self, call: ModelCall, stages: Sequence[str | None]) -> Notes:
        """The call's notes, with its stage only for the one caller that has moved it to DONE."""
        found: Notes = {}

        def build() -> Notes:
            found.clear()
            if self._is_stale(call):
                return {}
            found.update({kind: self.recall(call, kind) for kind in _ABOUT_A_CALL})
            if found["call"] not in stages:
                del found["call"]
                return {self._key(call, "denial"): None}
            return {self._key(call): DONE}

        self._handle.note(build)
        return found

    def _is_first(self, question: str) -> bool:
        mine = object()
        is_durable = self._handle.settings.store.is_durable
        return is_durable or _ANSWERED.get(question, lambda: mine) is mine

    def _is_stale(self, call: ModelCall) -> bool:
        """Its notes are about a call of another turn, with the same id and arguments."""
        turn = self.recall(call, "turn")
        return bool(turn and call.turn and turn != call.turn)

    def _decided(
        self, call: ModelCall, decision: Decision, is_approved: bool, can_ask: bool
    ) -> Decision:
        if decision.outcome == "ask" and is_approved:
            return replace(decision, outcome="deny")  # asking again would never end
        if decision.outcome == "ask" and can_ask:
            self.ask(call)
        return decision

    def _move(self, call: ModelCall, stage: str, **more: object) -> None:
        notes = {"call": stage, "turn": call.turn or None, **more}
        self._note(lambda: {self._key(call, kind): value for kind, value in notes.items()})

    def _note(self, build: Callable[[], Notes]) -> None:
        """A note that is lost makes a call be judged, counted or asked about once more."""
        if any(self._handle.notes.get(key) != value for key, value in build().items()):
            with suppress(StoreError):
                self._handle.note(build)

    def _read_text(self, said: Utterance, met: "_Met") -> None:
        if not met.has_text(said):
            self._conversation.observe(_CONTEXT, {}, said.text)
            met.texts.add(said.text)
            if said.role == "user":
                met.words.add(said.text)
                met.notes[_key("user", said.text)] = ""

    def _read_call(self, call: ModelCall, result: Returned, met: "_Met") -> None:
        """One that ran, or may have run, without the guard."""
        if not isinstance(_judged(call), Malformed):
            self._observe(call, result.text, result.failed)
            met.texts.add(result.text)

    def _read_result(self, call: ModelCall, result: Returned, met: "_Met", is_last: bool) -> None:
        stage = self.stage(call)
        if is_last and stage in (ADMITTED, PAUSED, DEFERRED):
            with suppress(StoreError):
                self._end(call, result, met)
        said = Utterance("other", result.text)
        if met.has_text(said) or met.is_imported(call):
            return
        is_unjudged = (call.id, call.tool) not in met.calls and not met.outputs[call.id]
        if is_unjudged and stage is None and not result.failed:
            self._read_call(call, result._replace(failed=True), met)  # other code answered it
        self._read_text(Utterance("other", _added(result.text, met.outputs[call.id])), met)

    def _end(self, call: ModelCall, result: Returned, met: "_Met") -> None:
        """It was waiting, and the framework has gone on without telling the guard."""
        stage = self._take(call, (ADMITTED, PAUSED, DEFERRED)).get("call")
        if stage == ADMITTED:
            self.cancel(call)
        elif stage:
            self._read_call(call, result._replace(failed=result.failed or stage == PAUSED), met)

    def _observe(self, call: ModelCall, text: str, failed: bool) -> str:
        id = self._id(call)
        return self._conversation.observe(call.tool, _judged(call), text, id=id, failed=failed)

    def _key(self, call: ModelCall, kind: str = "call") -> str:
        args = call.args if isinstance(call.args, str) else json.dumps(call.args, default=repr)
        return _key(kind, self._agent, call.id, call.tool, args)

    def _id(self, call: ModelCall) -> str:
        """Two agents can each have a `call_0` open, and one must not cancel the other's."""
        return f"{call.id}#{self._key(call)[-8:]}"


class _Met:
    """What a conversation holds already, and the notes that one reading adds."""

    def __init__(self, handle: ConversationHandle) -> None:
        self.notes: Notes = {}
        self.words = {"", *user_words(handle)}
        self.texts = set(self.words)
        self.calls: set[tuple[str, str]] = set()  # the id and the tool of each that was judged
        self.outputs = defaultdict[str, list[str]](list)  # by the call's id
        self._known = handle.notes
        for event in handle.events:
            if isinstance(event, Output):
                self.texts.add(event.text)
                self.outputs[(event.id or "").rpartition("#")[0]].append(event.text)
            elif isinstance(event, Ruling) and event.call.id:
                self.calls.add((event.call.id.rpartition("#")[0], event.call.tool))

    def has_text(self, said: Utterance) -> bool:
        """A text that is new in the user's role is read, so that it is marked as content."""
        if said.role == "user":
            return said.text in self.words or _key("user", said.text) in self._known
        return said.text in self.texts or _key("other", said.text) in self._known

    def has_call(self, call: ModelCall, is_stored: bool) -> bool:
        is_shortened = not is_stored and (call.id, call.tool) in self.calls
        return is_shortened or _key("result", call.id) in self._known

    def is_imported(self, call: ModelCall) -> bool:
        """From a saved conversation of format 1, which knows a result only by its id."""
        return (call.id, call.tool) not in self.calls and _key("result", call.id) in self._known


def user_words(handle: ConversationHandle) -> set[str]:
    said = (event for event in handle.events if isinstance(event, Start | Message))
    return {event.prompt if isinstance(event, Start) else event.text for event in said}


def is_content(handle: ConversationHandle, text: str) -> bool:
    """Whether this has stood in the user's role before, and was not taken as the user's."""
    return _key("user", text) in handle.notes


def _key(kind: str, *parts: str) -> str:
    return f"{kind}:{sha256(json.dumps(parts))[:32]}"


def _signature(call: ModelCall) -> str:
    """Of the note that says how many such calls the guard knows of."""
    args = read_args(call.args or {})
    text = "" if isinstance(args, Malformed) else json.dumps(args, sort_keys=True)
    return _key("made", call.id, call.tool, text)


def _added(text: str, outputs: Iterable[str]) -> str:
    """What other code has put before or after a tool's output. If in doubt, the whole text."""
    for output in filter(None, outputs):
        if text in output:
            return ""
        before, found, after = text.partition(output)
        if found and not (before and after) and not (before[-1:] + after[:1]).strip():
            return (before + after).strip()
    return text


def _judged(call: ModelCall) -> dict[str, Any] | Malformed:
    """With the defaults that the tool will use."""
    args = read_args((call.args or {}) if call.runs_with is None else call.runs_with)
    if isinstance(args, Malformed):
        return args
    for name, schema in (call.schema or {}).get("properties", {}).items():
        if isinstance(schema, Mapping) and schema.get("default") is not None:
            args.setdefault(name, schema["default"])
    return args
