"""A session's conversation under its policy, completed from the host's transcript."""

from collections.abc import Callable, Mapping
from typing import Any

from evaluator.base.errors import InputError
from evaluator.guard.handle import ConversationHandle
from evaluator.hook import consent
from evaluator.hook.arguments import as_given
from evaluator.hook.folder import RESTART
from evaluator.hook.session import (
    INHERITED,
    LOGGED,
    PARKED,
    RESUMED,
    SHARES,
    TRACKS,
    Session,
    is_output_of,
    now,
    plain_output,
)
from evaluator.hook.transcript import TRANSCRIPT, Reader, Result
from evaluator.trace.events import Loss, Output, Proposal, Ruling

# Gives a call's arguments with those that the hook adds.
Derive = Callable[[str, Mapping[str, Any]], Mapping[str, Any]]

# Notes. The first two are followed by a call's id and a file's name.
_OWED = "owed "  # an output whose line in an imported journal was torn
_READ = "read "  # how far a transcript has been read
_CAUGHT_UP = "surveyed"  # the transcript's past has been taken in
_LOST = f"the hook failed to record something that this session has read; {RESTART}"


class History:
    def __init__(self, session: Session, handle: ConversationHandle, derive: Derive) -> None:
        self.handle = handle
        self._session = session
        self.derive = derive
        self._has_trackers = any(defense.trackers for defense in handle.settings.defenses)

    def resume(self) -> None:
        handle, session = self.handle, self._session
        handle.log(handle.notes.get(LOGGED, 0))
        shares = handle.settings.has_shared_trackers
        session.note(**{TRACKS: self._has_trackers or None, SHARES: shares or None})
        if handle.deployment != session.deployment:
            handle.deploy(session.deployment)
        if session.folder.is_lost() and not any(isinstance(e, Loss) for e in handle.events):
            handle.lose(_LOST)
        if parked := self._notes(PARKED):
            recorded = self._recorded()
            for output in (Output(*fields) for fields in parked.values()):
                if output.id not in recorded:
                    self.observe(output)
            handle.note(lambda: {PARKED + name: None for name in parked})

    def observe(self, output: Output) -> None:
        """Raises StoreError."""
        args = output.args
        if not any(is_output_of(call, output) for call in self.handle.open_calls()):
            args = self._for_trackers(output)
        self._record(output._replace(args=args))

    def catch_up(self, transcript: str) -> None:
        """End the calls that the host refused, and record what the model read without an event."""
        is_inherited = self._session.notes.get(INHERITED)
        is_first = is_inherited or _CAUGHT_UP not in self.handle.notes
        reader = Reader(transcript, {} if is_first else self._notes(_READ))
        results = reader.results(with_parents=bool(is_first))
        if is_inherited:  # whatever the transcript shows, this conversation did not start clean
            self._inherit([Result("", "", None), *results])
        self._take(results, is_first and not is_inherited)
        self._end_replaced()
        if self._session.notes.get(RESUMED):
            self.end_calls()
        notes = {_READ + name: offset for name, offset in reader.offsets.items()}
        self.handle.note(lambda: notes | {_CAUGHT_UP: True})
        self._session.note(**{INHERITED: None, RESUMED: None})

    def require_whole(self) -> None:
        owed = self._session.folder.owed() | self._notes(_OWED).keys()
        if owed and owed - self._recorded() and not self.handle.settings.is_shadow:
            raise InputError(_LOST)

    def end_calls(self) -> None:
        """For when nothing can be running any more. Whether these calls ran stays unknown."""
        for call in self.handle.open_calls():
            self._end_unknown(call)

    def _inherit(self, results: list[Result]) -> None:
        """They ran in another conversation, so the shared trackers have counted them already."""
        known, outputs = self._recorded() | self._rulings().keys(), []
        for result in results:
            if not (result.id and result.id in known):
                known.add(result.id)
                output = _output(result)._replace(inherited=True)
                time = min(result.time or now(), now()) if result.id else None
                outputs.append(output._replace(args=self._for_trackers(output), time=time))
        position = len(self.handle.events)
        self._session.add(outputs)
        self.handle.refresh()
        self.handle.log(position)

    def _take(self, results: list[Result], takes_all: bool) -> None:
        if not results:
            return
        running = {call.id: call for call in self.handle.open_calls()}
        recorded, rulings, owed = self._recorded(), self._rulings(), self._session.folder.owed()
        for result in results:
            is_new, ruling = result.id not in recorded, rulings.get(result.id)
            call = running.pop(result.id, None)
            if call and result.was_refused:
                self._cancel(result, is_new)
            elif call and is_new:
                self._end(call, result)
            elif is_new and ruling and ruling.may_run:  # it has been ended without its text
                self._record(_content(result))
            elif is_new and (result.has_run or result.id in owed or (takes_all and not ruling)):
                self.observe(_output(result))
            recorded.update(filter(None, [result.id]))

    def _cancel(self, refusal: Result, is_new: bool) -> None:
        if is_new:
            self._record(_content(refusal))
        self.handle.conversation.cancel(refusal.id)

    def _end(self, call: Proposal, result: Result) -> None:
        if not result.has_run:
            consent.forget_question(self.handle, call.id)
        args = as_given(call.tool, call.args)
        self._record(Output(call.tool, args, result.text, result.is_error, id=call.id))

    def _end_replaced(self) -> None:
        """An output with its id has not ended it, so the host ran something else in its place."""
        if calls := self.handle.open_calls():
            ended: dict[str | None, bool] = {}
            for event in self.handle.events:
                if isinstance(event, Output):
                    ended[event.id] = True
                elif isinstance(event, Ruling):
                    ended[event.call.id] = False
            for call in calls:
                if call.id and ended[call.id]:
                    self._end_unknown(call)

    def _end_unknown(self, call: Proposal) -> None:
        consent.forget_question(self.handle, call.id)
        self._record(Output(call.tool, call.args, "", failed=True, id=call.id))

    def _record(self, output: Output) -> None:
        tool, args, text, failed = output[:4]
        self.handle.conversation.observe(tool, args, text, id=output.id, failed=failed)
        self.handle.refresh()

    def _for_trackers(self, output: Output) -> Mapping[str, Any]:
        """A call that was not judged as it ran lacks the added arguments, which trackers read."""
        return self.derive(output.tool, output.args) if self._has_trackers else output.args

    def _recorded(self) -> set[str]:
        """The calls whose text is on record. An id that is used again names the latest."""
        ids: set[str] = set()
        for event in self.handle.events:
            if isinstance(event, Output) and event.id and (event.text or not event.failed):
                ids.add(event.id)
            elif isinstance(event, Ruling) and event.may_run and event.call.id:
                ids.discard(event.call.id)
        return ids

    def _rulings(self) -> dict[str, Ruling]:
        rulings = (event for event in self.handle.events if isinstance(event, Ruling))
        return {ruling.call.id: ruling for ruling in rulings if ruling.call.id}

    def _notes(self, prefix: str) -> dict[str, Any]:
        notes = self.handle.notes.items()
        return {key.removeprefix(prefix): note for key, note in notes if key.startswith(prefix)}


def _output(result: Result) -> Output:
    """An error that the host does not explain may be a refusal, or a call that failed."""
    if result.was_refused or result.is_repeat:
        return _content(result)
    return plain_output(result.tool, result.args, result.text, result.is_error, result.id)


def _content(result: Result) -> Output:
    return Output(TRANSCRIPT, {}, result.text, id=result.id or None)
