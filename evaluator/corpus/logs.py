"""The conversations in any mix of transcripts, corpora, audit logs and stores."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from evaluator.base import shipped
from evaluator.base.documents import read_document
from evaluator.base.errors import InputError
from evaluator.base.files import read_lines
from evaluator.corpus.blocks import is_audit_line
from evaluator.corpus.files import SUFFIXES, corpus_parts
from evaluator.corpus.importers.formats import format_of
from evaluator.corpus.importers.importer import IMPORTED, Importer, with_distinct_ids
from evaluator.corpus.importers.records import LogRecord
from evaluator.corpus.importers.sources import FoundFile, find_files
from evaluator.corpus.model import Scenario
from evaluator.corpus.repeats import without_repeats
from evaluator.corpus.sources import Source, StoreSource, source_of

_DOCUMENT = re.compile(r"\.(json|ya?ml)$", re.IGNORECASE)
_ALSO_IN_FOLDERS = re.compile(r"\.ya?ml$|\.(log|jsonl)\b")  # also a log that was rotated


def read_logs(
    sources: Sequence[Source],
    importer: Importer,
    out: Path | None = None,
    sift: Callable[[Iterable[LogRecord]], Iterable[LogRecord]] = iter,
) -> Iterator[Scenario]:
    """A source may also name a shipped corpus. `sift` drops the records that are no transcripts.

    A transcript that begins another is left out, also in a corpus that `corpus import` wrote.
    A repeated id gets `#2` after it, and so on.
    """
    names = shipped.files("corpora", SUFFIXES)
    sources = list(map(source_of, sources))
    corpora: list[Source] = [each for each in sources if isinstance(each, StoreSource)]
    paths = (each for each in sources if not isinstance(each, StoreSource))
    located = [path if Path(path).exists() else names.get(str(path), path) for path in paths]
    transcripts = []
    for found in find_files(located, out):
        if _is_corpus(found):
            corpora.append(found.path)
        else:
            transcripts.append(found)
    parts = corpus_parts(corpora)
    imported = chain(
        importer.scenarios(sift(importer.records(transcripts))),
        *(part for part in parts if part.description == IMPORTED),
    )
    others = (part for part in parts if part.description != IMPORTED)
    yield from with_distinct_ids(chain(without_repeats(imported), *others))


def _is_corpus(found: FoundFile) -> bool:
    """Whatever cannot be read here goes to the importer, which says what is wrong with it."""
    if not found.path.is_file() or not (found.wanted or _ALSO_IN_FOLDERS.search(found.path.name)):
        return False
    with suppress(InputError, RecursionError):
        first = next(read_lines(found.path), (0, ""))[1]
        if is_audit_line(first):
            return True
        with suppress(ValueError):
            return _is_ours(json.loads(first))
        if _DOCUMENT.search(found.path.name):
            return _is_ours(read_document(found.path).value)
    return False


def _is_ours(value: object) -> bool:
    """A corpus, its header or a scenario."""
    value = value[0] if isinstance(value, list) and value else value
    if not isinstance(value, dict) or format_of(value):
        return False
    is_header = type(value.get("format")) is int and value.keys().isdisjoint(("tools", "cases"))
    return is_header or "scenarios" in value or value.keys() >= {"id", "prompt", "steps"}
