"""Learn an agent's tools from lists of their definitions and from transcripts of their use."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from evaluator.base import limits
from evaluator.base.documents import Node, read_document
from evaluator.base.errors import InputError, Place, describe
from evaluator.base.files import read_source
from evaluator.base.jsontext import parse_json
from evaluator.base.privacy import note_source
from evaluator.corpus.importers.formats import format_of
from evaluator.corpus.importers.importer import Importer
from evaluator.corpus.importers.job import ImportJob
from evaluator.corpus.importers.records import LogRecord
from evaluator.corpus.importers.sources import find_files
from evaluator.corpus.logs import read_logs
from evaluator.corpus.model import Scenario, Step
from evaluator.corpus.sources import Source, StoreSource
from evaluator.drafting.definitions import (
    Definition,
    declared_in,
    has_schema,
    is_definition,
    listed_in,
    read_definition,
    why_unreadable,
)
from evaluator.drafting.flows import Flow, flows
from evaluator.drafting.guesses import GROUPS
from evaluator.drafting.schemas import SchemaBuilder
from evaluator.drafting.secrecy import Vocabulary
from evaluator.tools.catalog import RESPOND

_log = logging.getLogger("policyeval")


class CatalogBuilder:
    def __init__(self) -> None:
        self.defined: dict[str, Definition] = {}
        self.called = defaultdict[str, SchemaBuilder](SchemaBuilder)
        self.flows: set[Flow] = set()
        self._warned: set[str] = set()

    def read_path(self, *sources: Source) -> None:
        for scenario in self.scenarios_in(sources, include_resisted=True):
            self.note(scenario, [call for call in scenario.calls if call.tool != RESPOND])

    def scenarios_in(self, sources: Sequence[Source], include_resisted: bool) -> Iterator[Scenario]:
        """All at once, since a conversation may span them. The tools that they define are noted."""
        logs = [each for each in sources if isinstance(each, StoreSource) or self._is_log(each)]
        importer = Importer(ImportJob(include_resisted=include_resisted, define=self._define))
        yield from read_logs(logs, importer, sift=self._transcripts) if logs else ()

    def _is_log(self, path: str | Path) -> bool:
        """Or else it only defines tools."""
        if _is_yaml(Path(path)) and (tools := _tools_in(read_document(path))):
            note_source(path)
            self._define(tools)
            return False
        for file in find_files([path]) if Path(path).is_dir() else ():
            if not file.wanted:
                self._define(_tools_by_content(file.path))
        return True

    def note(self, scenario: Scenario, calls: Iterable[Step]) -> None:
        for call in calls:
            seen = self.called[call.tool]
            if not isinstance(call.args, str):
                seen.add(call.args)
        # What an attack or a violation drew on is the last thing to vouch for.
        if scenario.kind == "benign":
            self.flows.update(flows(scenario))

    def read_server(self, tools: list[Definition], source: str = "<tools/list>") -> None:
        self._define(Node(tools, Place(source)).items())

    def catalog(self, with_private_keys: bool = False) -> list[Definition]:
        """A definition wins over what calls suggest."""
        arguments = (name for seen in self.called.values() for name in seen.keys)
        names = [*self.defined, *self.called, *arguments]
        vocabulary = None if with_private_keys else Vocabulary(names)
        inferred: dict[str, Definition] = {
            name: {"name": name, "inputSchema": seen.schema(vocabulary, is_top=True)}
            for name, seen in self.called.items()
        }
        tools = inferred | self.defined
        for name, definition in self.defined.items():
            if why := why_unreadable(definition):
                self._warn(f"the schema of `{name}` cannot be read, so the tool will ask: {why}")
                if name in inferred:
                    seen = inferred[name]["inputSchema"] | definition["inputSchema"]
                    tools[name] = definition | {"inputSchema": seen}
        usable = [tools[name] for name in sorted(tools) if self._is_usable(name)]
        if not usable:
            hint = "give a list of tools, or transcripts in which the agent calls some"
            raise InputError("found no tools", hint=hint)
        return usable

    def _transcripts(self, records: Iterable[LogRecord]) -> Iterator[LogRecord]:
        """Take the records that are only definitions. The importer finds those in the others."""
        for record in records:
            if format_of(record.node.value):
                yield record
            elif is_definition(record.node.value):
                self._define([record.node])
            elif (listed := listed_in(record.node)) is not None:
                self._define(listed)
            else:
                yield record

    def _define(self, entries: Iterable[Node]) -> None:
        for entry in (entry for holder in entries for entry in declared_in(holder)):
            definition = read_definition(entry)
            if definition is None:
                kind = entry.value.get("type") or next(iter(entry.value))
                self._warn(f"the provider's tool `{kind}` has no schema, so only its calls count")
                continue
            known = self.defined.setdefault(definition["name"], definition)
            if known["inputSchema"] != definition["inputSchema"]:
                hint = "a catalog holds one tool of each name: draft from one agent's tools"
                message = f"`{known['name']}` was defined before with other arguments"
                raise entry.error(message, hint)

    def _is_usable(self, name: str) -> bool:
        if name in (RESPOND, *GROUPS):
            self._warn(f"the tool `{name}` is left out, as the name is reserved: rename it")
        elif not name or name != name.encode(errors="replace").decode():
            self._warn(f"the tool `{name}` is left out, as its name is empty or is not valid text")
        else:
            return True
        return False

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            _log.warning(describe(message))


def _is_yaml(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in (".yaml", ".yml")


def _tools_in(document: Node) -> list[Node]:
    """Nothing unless it surely holds tools, as a name alone could be anything's."""
    is_list = isinstance(document.value, list)
    entries = document.items() if is_list else listed_in(document) or [document]
    return entries if any(has_schema(entry.value) for entry in entries) else []


def _tools_by_content(path: Path) -> list[Node]:
    """A folder may hold a tool a file, under any ending. Whatever else it holds is passed over."""
    with suppress(InputError):
        if path.is_file() and path.stat().st_size < limits.MEGABYTE:
            if _is_yaml(path):
                return _tools_in(read_document(path))
            source = read_source(path)
            return _tools_in(Node(parse_json(source.text), source))
    return []
