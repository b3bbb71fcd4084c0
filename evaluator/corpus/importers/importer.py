"""Turn files of transcripts into scenarios, and account for every record."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from evaluator.base.errors import InputError, Place, describe
from evaluator.base.progress import Progress, no_progress
from evaluator.base.spill import SpillMap
from evaluator.corpus.files import write_corpus
from evaluator.corpus.importers.accounting import Mention, doubts, mentions_in, missing
from evaluator.corpus.importers.formats import FORMATS, TELEMETRY, Format, format_of
from evaluator.corpus.importers.job import ImportJob, LeftOut, Outcome, Piece
from evaluator.corpus.importers.otel.span import CAPTURE_HINT
from evaluator.corpus.importers.otel.traces import NO_CONTENT
from evaluator.corpus.importers.pieces import PieceStore
from evaluator.corpus.importers.records import LogRecord, read_records
from evaluator.corpus.importers.sources import FoundFile, find_files, text_files
from evaluator.corpus.model import Scenario, UserMessage
from evaluator.messages.reader import is_message
from evaluator.messages.values import inside

T = TypeVar("T")

IMPORTED = "Imported transcripts."
_log = logging.getLogger("policyeval")


class _Account(NamedTuple):
    """What a record tells of, and where it stands."""

    mentions: set[Mention]
    place: Place


def _account(record: LogRecord, part: Any = None) -> _Account:
    return _Account(mentions_in(part or record.node.value), record.start)


@dataclass
class Importer:
    job: ImportJob = field(default_factory=ImportJob)
    skip_bad: bool = False
    # By format, and `benign` or `attack`.
    imported: Counter[tuple[str, str]] = field(default_factory=Counter)
    # By format and reason.
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)
    bad: int = 0

    def write(self, paths: Iterable[Path], out: Path, progress: Progress = no_progress) -> None:
        """Write the corpus whole, or leave `out` as it was."""
        scenarios = self.scenarios(self.records(find_files(paths, out), progress))
        write_corpus(out, self._at_least_one(scenarios), {"description": IMPORTED})

    def records(
        self, files: Iterable[FoundFile], progress: Progress = no_progress
    ) -> Iterator[LogRecord]:
        count = 0
        for count, record in enumerate(chain.from_iterable(map(self._records_in, files)), 1):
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
                self.job.notes["scenarios without a call, which no policy affects"] += 1
            elif not _has_users_words(outcome):
                self.job.notes["scenarios whose log has no words of the user's"] += 1
            yield outcome

    def _records_in(self, found: FoundFile) -> Iterator[LogRecord]:
        for file in self._skipping_bad(text_files(found)):
            if file.lines is None:
                self.job.notes["files passed over: links, or not named as JSON"] += 1
            else:
                yield from self._skipping_bad(read_records(file.path, file.lines))

    def _skipping_bad(
        self, items: Iterable[T | InputError], action: str = "skipped the rest of the file"
    ) -> Iterator[T]:
        """An error that is yielded spoils one item, and one that is raised spoils the rest."""
        try:
            for item in items:
                if isinstance(item, InputError):
                    self._refuse(item)
                else:
                    yield item
        except InputError as error:
            self._refuse(error, action)

    def _outcomes(self, records: Iterable[LogRecord]) -> Iterator[tuple[str, Outcome]]:
        with ExitStack() as stack:
            stores = defaultdict[Format, PieceStore](lambda: stack.enter_context(PieceStore()))
            for record in records:
                if not (format := format_of(record.node.value)):
                    self._refuse(_unrecognised(record))
                    continue
                for found in self._skipping_bad(format.read(record, self.job), "skipped"):
                    if isinstance(found, Piece):
                        account = _account(record, found.source)
                        stores[format].add(found._replace(value=(found.value, account)))
                        continue
                    if isinstance(found, LeftOut) or self._is_complete([found], [_account(record)]):
                        yield format.name, found
            for format, store in stores.items():
                for group in store.groups():
                    yield from ((format.name, outcome) for outcome in self._join(format, group))

    def _join(self, format: Format, group: list[tuple[Any, _Account]]) -> list[Outcome]:
        assert format.join, "a format that yields pieces has to join them"
        try:
            outcomes = list(format.join([value for value, _ in group], self.job))
        except InputError as error:
            self._refuse(error)
            return []
        scenarios = [outcome for outcome in outcomes if isinstance(outcome, Scenario)]
        return outcomes if self._is_complete(scenarios, [account for _, account in group]) else []

    def _is_complete(self, scenarios: list[Scenario], accounts: list[_Account]) -> bool:
        mentions = set().union(*(account.mentions for account in accounts))
        if lost := missing(mentions, scenarios):
            places = (each.place for each in accounts if missing(each.mentions, scenarios))
            hint = "--skip-bad leaves the conversation out"
            self._refuse(InputError(lost, next(places, accounts[0].place), hint))
            return False
        for doubt in dict.fromkeys(doubts(mentions, scenarios)):
            if not self.job.notes[note := f"conversations with {doubt}"]:
                _log.warning(describe(f"the conversation has {doubt}", accounts[0].place))
            self.job.notes[note] += 1
        return True

    def _refuse(self, error: InputError, action: str = "skipped") -> None:
        if not self.skip_bad:
            raise error
        self.bad += 1
        _log.warning(describe(f"{action}: {error.message}", error.place))

    def _at_least_one(self, scenarios: Iterator[Scenario]) -> Iterator[Scenario]:
        yield from scenarios
        if not self.imported:
            reasons = [f"{reason}: {count}" for (_, reason), count in self.left_out.items()]
            reasons += [f"{note}: {count}" for note, count in self.job.notes.items()]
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
    elif "scenarios" in keys or {"prompt", "steps"} <= keys or type(inside(value, "format")) is int:
        hint = "a corpus or an audit log needs no import: give it to --corpus"
    else:
        names = ", ".join(format.name for format in FORMATS)
        hint = f'the formats are {names}; the simplest is {{"messages": [...]}} as OpenAI takes it'
    return InputError("this is not a transcript in a known format", record.start, hint)
