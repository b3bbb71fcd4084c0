"""See a framework's calls through: judge each, wait for a person if need be, and end it."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from evaluator.guard.cache import LruCache
from evaluator.guard.chats.counted import note_counted
from evaluator.guard.chats.exchanges import note_answer
from evaluator.guard.chats.reading import HistoryReader
from evaluator.guard.chats.stages import (
    ABOUT_A_CALL,
    ADMITTED,
    ASKED,
    DEFERRED,
    DONE,
    OTHER_MESSAGES,
    PAUSED,
    CallStages,
    Notes,
    judged_args,
    note_key,
    signature,
)
from evaluator.guard.conversation import Reply, _proposal
from evaluator.guard.denial import NOT_APPROVED, denial
from evaluator.guard.handle import ConversationHandle
from evaluator.guard.objects import as_text
from evaluator.guard.running import CallDeniedError
from evaluator.messages.shown import ModelCall, Shown
from evaluator.store.base import StoreError, new_key
from evaluator.trace.arguments import Malformed
from evaluator.trace.decision import Decision, failure
from evaluator.trace.events import Proposal
from evaluator.trace.loop import propose

__all__ = ["ADMITTED", "ASKED", "DEFERRED", "DONE", "PAUSED", "CallLifecycle"]

_USED = Decision("deny", advice="The approval of this call has been used already.")
# Without a store, two guards of one process have nothing else in common.
_ANSWERED = LruCache[object]()


class CallLifecycle(CallStages):
    """What an adapter tells the guard of one agent's work."""

    def __init__(
        self, handle: ConversationHandle, agent: str | None, shows_advice: bool = True
    ) -> None:
        """Unless the framework's question `shows_advice`, a yes to it covers only that call."""
        super().__init__(handle, agent)
        self._covers_nothing = not shows_advice and handle.settings.approver is None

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
        HistoryReader(self._handle, self._agent or None, is_stored).read(shown)

    def wrote(self, shown: Iterable[Shown]) -> None:
        """The model's own words and calls. A call is new, even if its id and arguments are not."""
        items, known = list(shown), self._handle.notes

        def build() -> Notes:
            notes: Notes = {}
            for item in items:
                if isinstance(item, ModelCall):
                    key = signature(item)
                    notes[key] = notes.get(key, known.get(key, 0)) + 1
                    if self._key(item) in known:
                        notes |= {self._key(item, kind): None for kind in ABOUT_A_CALL}
                        notes[self._key(item, "turn")] = item.turn
                elif item.text:
                    notes[note_key("other", item.text)] = ""
            return notes | {"answer": None}

        self._note(build)
        if texts := [item.text for item in items if not isinstance(item, ModelCall) and item.text]:
            note_answer(self._handle, texts[-1])

    def respond(self, text: str) -> Reply:
        """Judge the final answer. A refused one gives way to the denial.

        What this gave last passes again, so an adapter may ask at several points.
        """
        if self._handle.notes.get("answer") == note_key("other", text):
            return Reply(text, Decision("allow"))
        reply = self._handle.respond(text)
        shown = reply.text if reply.decision.allowed else denial(reply.decision)
        self._note(lambda: {note_key("other", shown): "", "answer": note_key("other", shown)})
        if shown != text:
            note_answer(self._handle, shown)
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
            decision = self._conversation._rule(self._proposal(call))
        return self._decided(call, decision, is_approved, can_ask)

    async def admit_async(
        self, call: ModelCall, is_approved: bool = False, can_ask: bool = True, lifts: bool = True
    ) -> Decision:
        """Unless it `lifts`, the yes was to another question than the policy's."""
        from asyncio import to_thread

        decision = await to_thread(self._resume, call, is_approved, lifts)
        if decision is None:
            decision = await self._conversation._rule_async(self._proposal(call))
        return await to_thread(self._decided, call, decision, is_approved and lifts, can_ask)

    def preview(self, call: ModelCall) -> Decision:
        """What the policy would say now. Nothing is recorded, and nobody is asked."""
        proposal = replace(propose(call.tool, judged_args(call)), agent=self._agent or None)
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
        self._note(lambda: {note_key("other", text): ""} | ended)
        note_counted(self._handle, call, denial=text)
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
        notes: Notes = {} if shown == output else {note_key("other", shown): ""}
        if self.stage(call) in (PAUSED, DEFERRED):
            notes[self._key(call)] = DONE
        self._note(lambda: notes)
        return shown

    def finish_late(self, call: ModelCall, output: str, failed: bool) -> str:
        """As `finish`, if the call was deferred. A result that comes a second time is content."""
        if self.stage(call) == DEFERRED:
            return self.finish(call, output, failed)
        is_shown = note_key("other", output) in self._handle.notes
        return self.show(output) if self.recall(call, "late") and not is_shown else output

    def show(self, text: str) -> str:
        """Content that no call returned. Gives the text to show to the model."""
        shown = self._conversation.observe(OTHER_MESSAGES, {}, text)
        self._note(lambda: {note_key("other", shown): ""})
        return shown

    def fail(self, call: ModelCall, error: BaseException) -> None:
        """As in `Conversation.call`, an error that the model must not see is replaced."""
        text = self.finish(call, str(error), failed=True)
        if text != str(error) and isinstance(error, Exception):
            raise RuntimeError(text) from error

    def note(self, notes: Notes) -> None:
        """For an adapter's own notes, which it can do without."""
        self._note(lambda: notes)

    def _proposal(self, call: ModelCall) -> Proposal:
        proposal = _proposal(call.tool, judged_args(call), id=self._id(call))
        proposal.covers_nothing = self._covers_nothing
        return proposal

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
            self._handle.answer(propose(call.tool, judged_args(call)), question)
        return None

    def _is_first(self, question: str) -> bool:
        mine = object()
        is_durable = self._handle.settings.store.is_durable
        return is_durable or _ANSWERED.get(question, lambda: mine) is mine

    def _decided(
        self, call: ModelCall, decision: Decision, is_approved: bool, can_ask: bool
    ) -> Decision:
        if decision.outcome == "ask" and is_approved:
            return replace(decision, outcome="deny")  # asking again would never end
        if decision.outcome == "ask" and can_ask:
            self.ask(call)
        if decision.allowed:
            note_counted(self._handle, call)
        return decision
