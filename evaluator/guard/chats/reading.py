"""Record what a framework shows its model, as far as the guard has not met it yet."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

from evaluator.guard.chats.counted import is_counted, note_counted
from evaluator.guard.chats.stages import (
    ADMITTED,
    DEFERRED,
    OTHER_MESSAGES,
    PAUSED,
    CallStages,
    Notes,
    judged_args,
    note_key,
    signature,
)
from evaluator.guard.handle import ConversationHandle
from evaluator.messages.authors import Authors, Heard
from evaluator.messages.quotes import Passages
from evaluator.messages.shown import ModelCall, Returned, Shown, Utterance, paired
from evaluator.store.base import StoreError
from evaluator.trace.arguments import Malformed
from evaluator.trace.events import Event, Message, Output, Ruling, Start, words_of

Item = Utterance | tuple[ModelCall, Returned]


class _Met:
    """What a conversation holds already. Two threads may add the same events, to no harm."""

    def __init__(self) -> None:
        self.words = {""}  # the user's
        self.texts = {""}
        self.calls: set[tuple[str, str]] = set()  # the id and the tool of each that was judged
        self.outputs: dict[str, list[str]] = {}  # by the call's id
        # By agent: the last history that was read, and how often it has each call.
        self.histories: dict[str, tuple[list[Item], Counter[str]]] = {}
        self.places: dict[str, int] = {}  # of the first output with each text
        self.authors = Authors()
        self._position = 0

    def catch_up(self, events: Sequence[Event]) -> None:
        start, end = self._position, len(events)
        for place, event in enumerate(events[start:end], start):
            if isinstance(event, Start | Message):
                self.words.add(text := words_of(event))
                self.texts.add(text)
                self.authors.said.add(text)
            elif isinstance(event, Output):
                self.authors.read.add(event.text)
                self.places.setdefault(event.text, place)
                self.texts.add(event.text)
                self.outputs.setdefault((event.id or "").rpartition("#")[0], []).append(event.text)
            elif isinstance(event, Ruling) and event.call.id:
                self.calls.add((event.call.id.rpartition("#")[0], event.call.tool))
        self._position = end


_MET = WeakKeyDictionary[object, _Met]()  # each goes when the process drops its conversation


def _met_in(handle: ConversationHandle) -> _Met:
    met = _MET.get(handle._state) or _MET.setdefault(handle._state, _Met())
    met.catch_up(handle.events)
    return met


def user_words(handle: ConversationHandle) -> set[str]:
    return {words_of(event) for event in handle.events if isinstance(event, Start | Message)}


def place_of_output(handle: ConversationHandle, text: str) -> int | None:
    """Among the events, of the first with this text."""
    return _met_in(handle).places.get(text)


def authors_in(handle: ConversationHandle, text: str = "") -> Authors:
    """For a new message with this text, which is no quotation of itself in an older history."""
    met = _met_in(handle)
    if not (text in met.places and note_key("user", text) in handle.notes):
        return Authors(met.authors)
    authors = Authors()
    authors.said = Passages(met.authors.said)
    for output in met.places.keys() - {text}:
        authors.read.add(output)
    return authors


def is_content(handle: ConversationHandle, text: str, times: int = 1) -> bool:
    """Whether an earlier history had it so many `times` in the user's role, and as content."""
    known = handle.notes.get(note_key("user", text))
    return known is not None and times <= (known or 1)


def hear(
    handle: ConversationHandle | None, parts: Sequence[str], earlier: Sequence[Shown]
) -> Heard:
    """The message after this history. Nothing is recorded."""
    text = "\n".join(parts)
    authors = authors_in(handle, text) if handle else Authors()
    recorded = _met_in(handle).places if handle else {}
    for item in earlier:
        if isinstance(item, Returned) and (item.text == text or item.text not in recorded):
            authors.read.add(item.text)
    heard = authors.hear(*parts)
    if handle is None or heard.words in user_words(handle):
        return heard
    # What was read as content stays so, even if a history now ends with it.
    times = 1 + sum(item == Utterance("user", text) for item in earlier)
    return Heard("", []) if is_content(handle, text, times) else heard


def record_content(handle: ConversationHandle, parts: Sequence[str], heard: Heard) -> None:
    """Once, or a `HistoryReader` would take the whole message for content."""
    if heard.content and (key := note_key("user", "\n".join(parts))) not in handle.notes:
        for each in heard.content:
            handle.conversation.observe(OTHER_MESSAGES, {}, each.text)
        with suppress(StoreError):
            handle.note(lambda: {key: ""})


class HistoryReader(CallStages):
    """One look at a history. If it goes on from the agent's last, only the rest is read."""

    def __init__(self, handle: ConversationHandle, agent: str | None, is_stored: bool) -> None:
        super().__init__(handle, agent)
        self._is_stored = is_stored
        self._met = _met_in(handle)
        self._notes: Notes = {}
        self._texts: set[str] = set()  # that this reading has recorded
        self._is_whole = True  # the store has taken all of it

    def read(self, shown: Sequence[Shown]) -> None:
        items = list(paired(shown))
        earlier, counts = self._met.histories.get(self._agent, ([], Counter()))
        start, counts = (len(earlier), counts.copy()) if _begins(items, earlier) else (0, Counter())
        ids = {item[0].id for item in items[start:] if not isinstance(item, Utterance)}
        last = {signature(c): c for c in shown if isinstance(c, ModelCall) and c.id in ids}
        for item in items[start:]:
            if isinstance(item, Utterance):
                self._read_text(item)
                continue
            call, result = item
            counts[key := signature(call)] += 1
            if self._is_new(key, counts[key]) and not self._has_call(call):
                self._import_call(call, result, counts[key])
            if last[key] is call:
                self._end_if_waiting(call, result)
            self._read_result(call, result)
        self._count_content(items)
        self._note(lambda: self._notes)
        is_noted = all(self._handle.notes.get(key) == note for key, note in self._notes.items())
        if counts and is_noted and self._is_whole:  # a lone text is no history
            self._met.histories[self._agent] = items, counts

    def _count_content(self, items: list[Item]) -> None:
        """Only once more than this can a text be a new message."""
        texts = Counter(i.text for i in items if isinstance(i, Utterance) and i.role == "user")
        for text, times in texts.items():
            if times > 1 and text not in self._met.words:
                key = note_key("user", text)
                self._notes[key] = max(times, self._handle.notes.get(key) or 1)

    def _is_new(self, key: str, count: int) -> bool:
        """Whether the history has more such calls than the guard knew of."""
        if count <= self._notes.get(key, self._handle.notes.get(key, 0)):
            return False
        self._notes[key] = count
        return True

    def _read_text(self, said: Utterance) -> None:
        if not self._has_text(said):
            self._conversation.observe(OTHER_MESSAGES, {}, said.text)
            self._texts.add(said.text)
            if said.role == "user":
                self._notes[note_key("user", said.text)] = ""

    def _import_call(self, call: ModelCall, result: Returned, number: int) -> None:
        args, is_known = judged_args(call), False
        with suppress(StoreError):  # then it counts once more
            is_known = is_counted(self._handle, call, number, result.text)
        if is_known and not isinstance(args, Malformed):
            id = self._id(call)
            self._handle.inherit(Output(call.tool, args, result.text, result.failed, id=id))
            self._texts.add(result.text)
        else:
            self._read_call(call, result)
            note_counted(self._handle, call, number)

    def _read_call(self, call: ModelCall, result: Returned) -> None:
        """One that ran, or may have run, without the guard."""
        if not isinstance(judged_args(call), Malformed):
            self._observe(call, result.text, result.failed)
            self._texts.add(result.text)

    def _end_if_waiting(self, call: ModelCall, result: Returned) -> None:
        """The framework has gone on without telling the guard."""
        waiting = (ADMITTED, PAUSED, DEFERRED)
        if self.stage(call) not in waiting:
            return
        try:
            stage = self._take(call, waiting).get("call")
        except StoreError:
            self._is_whole = False
            return
        if stage == ADMITTED:
            self.cancel(call)
        elif stage:
            self._read_call(call, result._replace(failed=result.failed or stage == PAUSED))

    def _read_result(self, call: ModelCall, result: Returned) -> None:
        if self._has_text(Utterance("other", result.text)):
            return
        is_judged = (call.id, call.tool) in self._met.calls
        if not is_judged and self._is_imported(call):
            return
        outputs = self._met.outputs.get(call.id, [])
        if not (is_judged or outputs or self.stage(call) or result.failed):
            self._read_call(call, result._replace(failed=True))  # other code answered it
        self._read_text(Utterance("other", _added(result.text, outputs)))

    def _has_text(self, said: Utterance) -> bool:
        """A text that is new in the user's role is read, so that it is marked as content."""
        if said.text in (self._met.words if said.role == "user" else self._met.texts):
            return True
        key = note_key(said.role, said.text)
        is_read = key in self._notes if said.role == "user" else said.text in self._texts
        return is_read or key in self._handle.notes

    def _has_call(self, call: ModelCall) -> bool:
        is_shortened = not self._is_stored and (call.id, call.tool) in self._met.calls
        return is_shortened or self._is_imported(call)

    def _is_imported(self, call: ModelCall) -> bool:
        """From a saved conversation of format 1, which knows a result only by its id."""
        return note_key("result", call.id) in self._handle.notes


def _begins(items: list[Item], earlier: list[Item]) -> bool:
    return items[: len(earlier)] == earlier


def _added(text: str, outputs: Iterable[str]) -> str:
    """What other code has put before or after a tool's output. If in doubt, the whole text."""
    for output in filter(None, outputs):
        if text in output:
            return ""
        before, found, after = text.partition(output)
        if found and not (before and after) and not (before[-1:] + after[:1]).strip():
            return (before + after).strip()
    return text
