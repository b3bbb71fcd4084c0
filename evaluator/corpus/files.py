"""Open and write corpora: YAML, JSON, JSON Lines and audit logs."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from evaluator.base import limits, shipped
from evaluator.base.documents import Node, read_document
from evaluator.base.errors import InputError, Place, did_you_mean
from evaluator.base.files import read_lines, replacing
from evaluator.base.parallel import IN_PROCESS, Workers
from evaluator.base.privacy import note_source
from evaluator.base.schemas import validate
from evaluator.base.spill import SpillMap
from evaluator.corpus.blocks import (
    Chunk,
    Line,
    corpus_lines,
    is_audit_line,
    is_header,
    line_chunks,
    line_node,
)
from evaluator.corpus.codec import decode_scenario, encode_scenario
from evaluator.corpus.model import Scenario
from evaluator.corpus.sources import (
    Source,
    StoreSource,
    audit_logs_in,
    refuse_store_file,
    source_of,
)
from evaluator.store.base import TENANT

R = TypeVar("R")
_Reader = Callable[[], Iterable[Line]]

SUFFIXES = (".jsonl.gz", ".yaml")
_LINES = (".jsonl", ".ndjson", ".log")
_DOCUMENTS = (".yaml", ".yml", ".json")
_CHUNK_SCENARIOS = 1000
_CLASH_HINT = "corpora that are given together are one corpus: rename it, or run them apart"
_IMPORT_HINT = "if this is a transcript, convert it with `policyeval corpus import`"


class _Link(NamedTuple):
    id: str
    twin: str | None
    is_attack: bool
    place: Place | None


class Corpus:
    """A stream of scenarios. Ids and twins are checked as it is read."""

    def __init__(
        self,
        name: str,
        chunks: Callable[[], Iterable[Chunk]],
        about: Mapping[str, Any] | None = None,
        lists: Mapping[str, Node] | None = None,
        is_live: bool = False,
    ) -> None:
        self.name = name
        self.sources: Sequence[Source] = [name]
        self.chunks = chunks
        self.about = about or {}
        self.lists = lists or {}  # the scenarios of each YAML or JSON document, by its name
        self.is_live = is_live  # it is all from stores and audit logs, and so has no attack

    @property
    def description(self) -> str:
        return str(self.about.get("description") or "")

    def __iter__(self) -> Iterator[Scenario]:
        return chain.from_iterable(self.map(list))

    def find(self, id: str) -> Scenario:
        nearby: list[str] = []
        for scenario in self:
            if scenario.id == id:
                return scenario
            if len(nearby) < 10_000:
                nearby.append(scenario.id)
        hint = did_you_mean(id, nearby) or f"its ids look like `{nearby[-1]}`"
        raise InputError(f"the corpus {self.name} has no scenario `{id}`", hint=hint)

    def map(
        self, function: Callable[[Iterable[Scenario]], R], workers: Workers = IN_PROCESS
    ) -> Iterator[R]:
        """The function's result for each chunk of scenarios, in order."""
        with SpillMap[bool]() as is_attack, SpillMap[_Link]() as waiting:
            empty = True
            for links, result in workers.map(partial(_apply, function), self.chunks()):
                empty = empty and not links
                for link in links:
                    if self.is_live and "#" not in link.id:
                        continue  # logs are sorted by id, so only a `#2` can repeat another
                    if is_attack.get(link.id) is not None:
                        hint = _CLASH_HINT if self.sources[1:] else None
                        raise self._refuse(link, "id", "an earlier scenario has this id", hint)
                    is_attack[link.id] = link.is_attack
                    if link.twin is not None and is_attack.get(link.twin) is not False:
                        waiting[link.id] = link
                yield result
            if empty:
                raise InputError("the corpus has no scenarios", Place(self.name))
            for link in waiting.values():
                twin = str(link.twin)
                if is_attack.get(twin) is None:
                    hint = did_you_mean(twin, is_attack.recent_keys())
                    raise self._refuse(link, "twin", f"its twin `{twin}` names no scenario", hint)
                if is_attack.get(twin):
                    hint = "a twin is the same task without the injection, so it has no `goal`"
                    raise self._refuse(link, "twin", f"its twin `{twin}` is an attack", hint)

    def _refuse(self, link: _Link, field: str, message: str, hint: str | None = None) -> InputError:
        place = link.place
        if place and place.path in self.lists:
            place = self.lists[place.path].child(place.line or 0).child(field).place
        return InputError(f"scenario `{link.id}`: {message}", place, hint)


def _apply(function: Callable[[Iterable[Scenario]], R], chunk: Chunk) -> tuple[list[_Link], R]:
    links = []

    def scenarios() -> Iterator[Scenario]:
        for scenario, place in chunk():
            links.append(_Link(scenario.id, scenario.twin, scenario.is_attack, place))
            yield scenario

    return links, function(scenarios())


def as_corpus(
    given: Source | Iterable[Source] | Iterable[Scenario | Mapping[str, Any]], tenant: str = TENANT
) -> Corpus:
    """A corpus from what `read_corpus` takes, or from any iterable of scenarios."""
    if isinstance(given, Corpus):
        return given
    if isinstance(given, Source):
        return read_corpus(given, tenant=tenant)
    if isinstance(given, list | tuple) and given and all(isinstance(x, Source) for x in given):
        return read_corpus(cast(list[Source], list(given)), tenant=tenant)
    return Corpus("<scenarios>", lambda: _in_chunks(starmap(_given_entry, enumerate(given))))


def _given_entry(index: int, item: Any) -> tuple[Scenario, None]:
    if not isinstance(item, Scenario):
        item = decode_scenario(Node(item, Place("<scenarios>"), (index,)))
    return item, None


def _in_chunks(entries: Iterator[tuple[Scenario, Place | None]]) -> Iterator[Chunk]:
    while some := list(islice(entries, _CHUNK_SCENARIOS)):
        yield some.copy


def read_corpus(name_or_path: Source | Iterable[Source], *, tenant: str = TENANT) -> Corpus:
    """A shipped corpus by its bare name, a file, a folder of audit logs or a store's URL.

    A list of them is one corpus.
    """
    given = [name_or_path] if isinstance(name_or_path, Source) else name_or_path
    sources = list(dict.fromkeys(source_of(each, tenant) for each in given))
    if not sources:
        raise InputError("name at least one corpus")
    corpus, *others = parts = corpus_parts(sources)
    if others:
        splits = {str(part.about.get("split")) for part in parts}
        corpus = Corpus(
            ", ".join(map(str, sources)),
            lambda: chain.from_iterable(part.chunks() for part in parts),
            {"split": "attack"} if splits == {"attack"} else {},
            {place: node for part in parts for place, node in part.lists.items()},
        )
    corpus.sources = sources
    return corpus


def corpus_parts(sources: Iterable[Source]) -> list[Corpus]:
    """One for each plain corpus, and then one for all the audit logs and stores."""
    parts: list[Corpus] = []
    logs: dict[str, _Reader] = {}
    names, seen = [], set()
    for source in map(source_of, sources):
        for name, file in _files_of(source):
            if (real := file if isinstance(file, StoreSource) else file.resolve()) in seen:
                continue
            seen.add(real)
            if isinstance(opened := _open(name, file), Corpus):
                parts.append(opened)
            else:
                logs[str(file)] = opened
                names.append(str(source))
    if logs:
        parts.append(Corpus(", ".join(dict.fromkeys(names)), partial(_audit, logs), is_live=True))
    return parts


def _audit(logs: Mapping[str, _Reader]) -> Iterator[Chunk]:
    from evaluator.corpus.audit_log import audit_chunks

    return audit_chunks((path, read()) for path, read in logs.items())


def _files_of(source: Source) -> list[tuple[str, Path | StoreSource]]:
    if isinstance(source, StoreSource):
        return [(str(source), source)]
    if os.path.isdir(source) and str(source) not in shipped.files("corpora", SUFFIXES):
        return [(str(path), path) for path in audit_logs_in(Path(source))]
    return [(str(source), shipped.resolve(source, "corpora", SUFFIXES, "corpus"))]


def _open(name: str, file: Path | StoreSource) -> Corpus | _Reader:
    """A plain corpus, or the lines of an audit log."""
    if isinstance(file, StoreSource):
        file.open().close()  # so that a wrong URL shows before any work is done
        return file.lines
    note_source(file)
    refuse_store_file(file)
    if not _has_lines(file):
        return _from_document(name, read_document(file))
    lines, path = read_lines(file), str(file)
    if (first := next(lines, None)) is None:
        return list  # as a replica's log is until its first conversation
    # The first reading of a pipe goes on from the line above. Many files cannot all stay open.
    started = [] if file.is_file() else [chain([first], lines)]

    def read() -> Iterable[Line]:
        if not (started or file.is_file()):
            message = "this corpus is read more than once, which a pipe does not allow"
            raise InputError(message, Place(path), "save it to a file first")
        return started.pop() if started else read_lines(path)

    if is_audit_line(first[1]):
        return read
    node = line_node(path, *first)
    if isinstance(node.value, list) or "messages" in node.expect(dict):
        raise node.error("this is not a scenario", _IMPORT_HINT)
    return Corpus(name, lambda: line_chunks(path, read()), node.value if is_header(node) else {})


def _from_document(name: str, document: Node) -> Corpus:
    if document.value is None:
        raise InputError("the corpus has no scenarios", document.place)
    is_bare = isinstance(document.value, list)
    if not is_bare and "messages" in document.expect(dict):
        raise document.error("the field `scenarios` is missing", _IMPORT_HINT)
    validate(document, "corpus#file", {"[]": "scenario", "scenarios": "scenario"})
    listed = document if is_bare else document.child("scenarios")
    about = {} if is_bare else {"description": document.value.get("description")}
    items = [(decode_scenario(node), Place(name, at)) for at, node in enumerate(listed.items())]
    return Corpus(name, lambda: _in_chunks(iter(items)), about, {name: listed})


def _suffix(path: str | Path) -> str:
    return Path(str(path).lower().removesuffix(".gz")).suffix


def _has_lines(path: Path) -> bool:
    suffix = _suffix(path)
    if suffix in (*_LINES, ".yaml", ".yml") or not path.is_file():  # a log may be named .json
        return suffix not in _DOCUMENTS
    first = next(read_lines(path), (0, ""))[1].strip()
    is_object = first.startswith('{"') and first.endswith("}") and '"scenarios"' not in first[:100]
    return first.startswith('{"format":1,"event"') or (is_object and suffix not in _DOCUMENTS)


def write_corpus(
    path: str | Path, scenarios: Iterable[Scenario], about: Mapping[str, Any] | None = None
) -> None:
    """In the form that the name asks for, JSON Lines by default. Equal input gives equal bytes."""
    import gzip

    lines: Iterable[str]
    if _suffix(path) in _DOCUMENTS:
        lines = _document_lines(_suffix(path), scenarios, about or {})
    else:
        lines = corpus_lines(scenarios, about or {})
    with (
        replacing(path) as raw,
        gzip.GzipFile("", "wb", fileobj=raw, mtime=0)
        if str(path).lower().endswith(".gz")
        else nullcontext(raw) as stream,
    ):
        for line in lines:
            # A lone surrogate becomes its JSON escape, and so reads back as it was.
            stream.write(line.encode("utf-8", "backslashreplace"))


def _document_lines(
    suffix: str, scenarios: Iterable[Scenario], about: Mapping[str, Any]
) -> Sequence[str]:
    from evaluator.base.yamltext import dump_yaml

    document = {"format": 1, "description": about.get("description", "")}
    document["scenarios"] = [encode_scenario(scenario) for scenario in scenarios]
    is_json = suffix == ".json"
    text = (
        json.dumps(document, ensure_ascii=False, indent=1) + "\n"
        if is_json
        else dump_yaml(document)
    )
    if len(text.encode("utf-8", "backslashreplace")) > limits.DOCUMENT_BYTES:
        message = f"the corpus is too large for a {suffix} file, and could not be read back"
        raise InputError(message, hint="write it as .jsonl.gz")
    return [text]
