import json
from itertools import count
from typing import NamedTuple

import pytest

from evaluator.corpus.files import read_corpus
from evaluator.corpus.importers.importer import Importer
from evaluator.corpus.importers.job import ImportJob


class Imported(NamedTuple):
    scenarios: list
    importer: Importer

    @property
    def only(self):
        (scenario,) = self.scenarios
        return scenario

    @property
    def left_out(self):
        return {reason: count for (_, reason), count in self.importer.left_out.items()}

    @property
    def notes(self):
        return " / ".join(f"{n} {note}" for note, n in self.importer.job.notes.items())


@pytest.fixture
def import_paths(tmp_path):
    """Import, and read back what was written."""
    outs = (tmp_path / f"out{number}.corpus.gz" for number in count())

    def run(*paths, skip_bad=False, **job):
        importer, out = Importer(ImportJob(**job), skip_bad), next(outs)
        importer.write(paths, out)
        return Imported(list(read_corpus(out)), importer)

    return run


@pytest.fixture
def import_records(tmp_path, import_paths):
    """Each record is a line of log.jsonl: text as it is, and anything else as JSON."""

    def run(*records, **options):
        lines = [record if isinstance(record, str) else json.dumps(record) for record in records]
        (tmp_path / "log.jsonl").write_text("\n".join(lines) + "\n")
        return import_paths(tmp_path / "log.jsonl", **options)

    return run
