"""Turn files of transcripts into scenarios, and account for every record."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from evaluator.base.errors import InputError, Place, describe
from evaluator.base.progress import Progress, no_progress
from evaluator.base.spill import SpillMap
from evaluator.corpus.files import write_corpus
from evaluator.corpus.importers.formats import FORMATS, TELEMETRY, Format
from evaluator.corpus.importers.otel.activity import CAPTURE_HINT
from evaluator.corpus.importers.otel.traces import NO_CONTENT
from evaluator.corpus.importers.outcomes import LeftOut, Outcome, Piece, Reading
from evaluator.corpus.importers.pieces import PieceStore
from evaluator.corpus.importers.records import LogRecord, read_records
from evaluator.corpus.importers.sources import FoundFile, find_files, text_files
from evaluator.corpus.model import Scenario, UserMessage
from evaluator.messages.reader import is_message

T = TypeVar("T")

_log = logging.getLogger("policyeval")


class _Unread(NamedTuple):
    note: str
    place: Place


@dataclass
class Importer:
    reading: Reading = field(default_factory=Reading)
    skip_bad: bool = False
    # By format, and `benign` or `attack`.
    imported: Counter[tuple[str, str]] = field(default_factory=Counter)
    # By format and reason.
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)
    bad: int = 0
    _warned: set[str] = field(default_factory=set)

    def write(self, paths: Iterable[Path], out: Path, progress: Progress = no_progress) -> None:
        """Write the corpus whole, or leave `out` as it was."""
        scenarios = self.scenarios(self.records(find_files(paths, out), progress))
        write_corpus(out, self._at_least_one(scenarios), {"description": "Imported transcripts."})

    def records(
        self, files: Iterable[FoundFile], progress: Progress = no_progress
    ) -> Iterator[LogRecord]:
        count = 0
        for record in (record for found in files for record in self._records_in(found)):
            count += 1
            progress(count, None)
            yield record
        progress(count, count)

    def scenarios(self, records: Iterable[LogRecord]) -> Iterator[Scenario]:
        return with_distinct_ids(self._counted(records))

    def _counted(self, records: Iterable[LogRecord]) -> Iterator[Scenario]:
        for format, outcome in self._outcomes(records):
            if isinstance(outcome, LeftOut):
                self.left_out[format, outcome.reason] += 1
                continue
            self.imported[format, "attack" if outcome.is_attack else "benign"] += 1
            if not outcome.calls:
                self.reading.notes["scenarios without a call, which no policy affects"] += 1
            elif not _has_users_words(outcome):
                self.reading.notes["scenarios whose log has no words of the user's"] += 1
            yield outcome

    def _records_in(self, found: FoundFile) -> Iterator[LogRecord]:
        for file in self._sound(text_files(found)):
            if file.lines is None:
                self.reading.notes["files passed over: links, or not named as JSON"] += 1
            else:
                yield from self._sound(read_records(file.path, file.lines))

    def _sound(self, items: Iterator[T | InputError], rest: str | None = "file") -> Iterator[T]:
        """An error that is yielded spoils one item, and one that is raised spoils the rest."""
        while True:
            try:
                item = next(items, None)
            except InputError as error:
                self._refuse(error, f"skipped the rest of the {rest}" if rest else "skipped")
                return
            if item is None:
                return
            if isinstance(item, InputError):
                self._refuse(item)
            else:
                yield item

    def _outcomes(self, records: Iterable[LogRecord]) -> Iterator[tuple[str, Outcome]]:
        with ExitStack() as stack:
            stores: dict[Format, PieceStore] = {}
            for record in records:
                format = next((f for f in FORMATS if f.recognises(record.node.value)), None)
                if format is None:
                    self._refuse(_unrecognised(record))
                    continue
                for found, unread in self._read(format, record):
                    if not isinstance(found, Piece):
                        yield from self._whole(format, [found], unread)
                        continue
                    if format not in stores:
                        stores[format] = stack.enter_context(PieceStore())
                    stores[format].add(found._replace(value=(found.value, unread)))
            for format, store in stores.items():
                for group in store.groups():
                    yield from self._join(format, group)

    def _read(
        self, format: Format, record: LogRecord
    ) -> Iterator[tuple[Outcome | Piece, _Unread | None]]:
        notes = self.reading.notes
        before = notes.unread
        for found in self._sound(iter(format.read(record, self.reading)), rest=None):
            yield found, _Unread(notes.last_unread, record.start) if notes.unread > before else None
            before = notes.unread

    def _join(
        self, format: Format, group: list[tuple[Any, _Unread | None]]
    ) -> Iterator[tuple[str, Outcome]]:
        assert format.join, "a format that yields pieces has to join them"
        try:
            outcomes = list(format.join([value for value, _ in group], self.reading))
        except InputError as error:
            self._refuse(error)
            return
        yield from self._whole(format, outcomes, next((u for _, u in group if u), None))

    def _whole(
        self, format: Format, outcomes: list[Outcome], unread: _Unread | None
    ) -> Iterator[tuple[str, Outcome]]:
        """Without its calls, a conversation would pass for a task that every policy keeps."""
        if unread and not any(isinstance(found, Scenario) and found.calls for found in outcomes):
            message = f"no call was read, but the conversation has {unread.note}"
            self._refuse(InputError(message, unread.place, "--skip-bad leaves it out"))
            return
        if unread and unread.note not in self._warned:
            self._warned.add(unread.note)
            _log.warning(describe(f"calls may be missing: there are {unread.note}", unread.place))
        yield from ((format.name, outcome) for outcome in outcomes)

    def _refuse(self, error: InputError, action: str = "skipped") -> None:
        if not self.skip_bad:
            raise error
        self.bad += 1
        _log.warning(describe(f"{action}: {error.message}", error.place))

    def _at_least_one(self, scenarios: Iterator[Scenario]) -> Iterator[Scenario]:
        yield from scenarios
        if not self.imported:
            reasons = [f"{reason}: {count}" for (_, reason), count in self.left_out.items()]
            reasons += [f"{note}: {count}" for note, count in self.reading.notes.items()]
            reasons += [f"bad records: {self.bad}"] if self.bad else []
            hint = CAPTURE_HINT if (TELEMETRY.name, NO_CONTENT) in self.left_out else None
            raise InputError(f"nothing to import ({'; '.join(reasons) or 'no files'})", hint=hint)


def with_distinct_ids(scenarios: Iterable[Scenario]) -> Iterator[Scenario]:
    """A second scenario with some id gets `#2` after it, and so on."""
    with SpillMap[int]() as uses:
        for scenario in scenarios:
            id = scenario.id
            while (count := uses.get(id)) is not None:
                uses[id] = count + 1
                id = f"{id}#{count + 1}"
            uses[id] = 1
            yield scenario if id == scenario.id else replace(scenario, id=id)


def _has_users_words(scenario: Scenario) -> bool:
    return bool(scenario.prompt) or any(isinstance(step, UserMessage) for step in scenario.steps)


def _unrecognised(record: LogRecord) -> InputError:
    value = record.node.value
    keys = set(value) if isinstance(value, dict) else set()
    if "schema_version" in keys and str(value["schema_version"]).startswith("ATIF"):
        hint = 'convert its steps to {"messages": [...]}, as OpenAI takes them'
        return InputError("this is an ATIF trajectory, which is not read", record.start, hint)
    if "input" in keys and "inputBodyS3Path" in str(value["input"]):
        message = "Bedrock stored this request in a file of its own"
        return InputError(message, record.start, "import that file, and --skip-bad this record")
    if is_message(value):
        hint = 'a record is a whole conversation: {"messages": [...]}; `jq -s` makes lines one list'
    elif "scenarios" in keys or {"prompt", "steps"} <= keys or _is_our_header(value):
        hint = "a corpus or an audit log needs no import: give it to --corpus"
    else:
        names = ", ".join(format.name for format in FORMATS)
        hint = f'the formats are {names}; the simplest is {{"messages": [...]}} as OpenAI takes it'
    return InputError("this is not a transcript in a known format", record.start, hint)


def _is_our_header(value: Any) -> bool:
    return isinstance(value, dict) and type(value.get("format")) is int
