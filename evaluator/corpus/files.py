"""Open and write corpora: YAML, JSON, JSON Lines and audit logs."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from evaluator.base import limits, shipped
from evaluator.base.documents import Node, read_document
from evaluator.base.errors import InputError, Place, did_you_mean
from evaluator.base.files import read_lines, replacing
from evaluator.base.jsontext import parse_json_line
from evaluator.base.parallel import IN_PROCESS, Workers
from evaluator.base.privacy import note_source
from evaluator.base.schemas import validate
from evaluator.base.spill import SpillMap
from evaluator.corpus.blocks import corpus_lines, is_header, line_chunks
from evaluator.corpus.codec import decode_scenario, encode_scenario
from evaluator.corpus.model import Scenario

R = TypeVar("R")

SUFFIXES = (".jsonl.gz", ".yaml")
_LINES = (".jsonl", ".ndjson", ".log")
_DOCUMENTS = (".yaml", ".yml", ".json")
_CHUNK_SCENARIOS = 1000
_IMPORT_HINT = "if this is a transcript, convert it with `policyeval corpus import`"


class Chunk(Protocol):
    def entries(self) -> Iterable[tuple[Scenario, int]]:
        """Each scenario with its position: a line number or an index."""


class _Decoded(NamedTuple):
    items: list[tuple[Scenario, int]]

    def entries(self) -> Iterable[tuple[Scenario, int]]:
        return self.items


class _Link(NamedTuple):
    id: str
    twin: str | None
    is_attack: bool
    position: int


class Corpus:
    """A stream of scenarios. Ids and twins are checked as it is read."""

    def __init__(
        self,
        name: str,
        chunks: Callable[[], Iterable[Chunk]],
        about: Mapping[str, Any] | None = None,
        locate: Callable[[int, str], Place | None] = lambda position, field: None,
        may_have_attacks: bool = True,
    ) -> None:
        self.name = name
        self.may_have_attacks = may_have_attacks
        self.about = about or {}
        self._chunks = chunks
        self._locate = locate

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
            for links, result in workers.map(partial(_apply, function), self._chunks()):
                for link in links:
                    empty = False
                    if is_attack.get(link.id) is not None:
                        raise self._refuse(link, "id", "an earlier scenario has this id")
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
        return InputError(
            f"scenario `{link.id}`: {message}", self._locate(link.position, field), hint
        )


def _apply(function: Callable[[Iterable[Scenario]], R], chunk: Chunk) -> tuple[list[_Link], R]:
    links = []

    def scenarios() -> Iterator[Scenario]:
        for scenario, position in chunk.entries():
            links.append(_Link(scenario.id, scenario.twin, scenario.is_attack, position))
            yield scenario

    return links, function(scenarios())


def as_corpus(scenarios: str | Path | Iterable[Scenario | Mapping[str, Any]]) -> Corpus:
    """A corpus from its name or path, or from any iterable of scenarios."""
    if isinstance(scenarios, Corpus):
        return scenarios
    if isinstance(scenarios, str | Path):
        return read_corpus(scenarios)

    def chunks() -> Iterator[Chunk]:
        numbered = ((_as_scenario(item, index), index) for index, item in enumerate(scenarios))
        while items := list(islice(numbered, _CHUNK_SCENARIOS)):
            yield _Decoded(items)

    return Corpus("<scenarios>", chunks)


def _as_scenario(item: Any, index: int) -> Scenario:
    return (
        item
        if isinstance(item, Scenario)
        else decode_scenario(Node(item, Place("<scenarios>"), (index,)))
    )


def read_corpus(name_or_path: str | Path) -> Corpus:
    """A shipped corpus by its bare name, or a file."""
    path = shipped.resolve(name_or_path, "corpora", SUFFIXES, "corpus")
    note_source(path)
    if _suffix(path) in _DOCUMENTS or (
        _suffix(path) not in _LINES and not _starts_like_lines(path)
    ):
        return _from_document(str(name_or_path), read_document(path))
    return _from_lines(str(name_or_path), str(path))


def _from_document(name: str, document: Node) -> Corpus:
    if document.value is None:
        raise InputError("the corpus has no scenarios", document.place)
    is_bare = isinstance(document.value, list)
    if not is_bare and "messages" in document.expect(dict):
        raise document.error("the field `scenarios` is missing", _IMPORT_HINT)
    validate(document, "corpus#file", {"[]": "scenario", "scenarios": "scenario"})
    listed = document if is_bare else document.child("scenarios")
    about = {} if is_bare else {"description": document.value.get("description")}
    items = [(decode_scenario(node), index) for index, node in enumerate(listed.items())]
    chunks = [
        _Decoded(items[i : i + _CHUNK_SCENARIOS]) for i in range(0, len(items), _CHUNK_SCENARIOS)
    ]
    return Corpus(
        name, lambda: chunks, about, lambda index, field: listed.child(index).child(field).place
    )


def _from_lines(name: str, path: str) -> Corpus:
    from evaluator.corpus.audit_log import audit_chunks, is_audit_line

    lines = read_lines(path)
    first = next(lines, None)
    if first is None:
        raise InputError("the corpus has no scenarios", Place(path))
    about: dict[str, Any] = {}
    if not is_audit_line(first[1]):
        node = Node(parse_json_line(first[1], path, first[0]), Place(path, first[0]))
        if isinstance(node.value, list) or "messages" in node.expect(dict):
            raise node.error("this is not a scenario", _IMPORT_HINT)
        about = node.value if is_header(node) else {}
    split = audit_chunks if is_audit_line(first[1]) else line_chunks
    # The first reading goes on from the line above, so that a pipe works.
    started = [chain([first], lines)]
    return Corpus(
        name,
        lambda: split(path, started.pop() if started else read_lines(path)),
        about,
        lambda line, field: Place(path, line),
        may_have_attacks=split is line_chunks,
    )


def _suffix(path: str | Path) -> str:
    return Path(str(path).lower().removesuffix(".gz")).suffix


def _starts_like_lines(path: Path) -> bool:
    if not path.is_file():
        return True
    first = next(read_lines(path), (0, ""))[1].strip()
    return first.startswith('{"') and first.endswith("}") and '"scenarios"' not in first[:100]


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
