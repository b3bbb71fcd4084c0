"""The tool tables: Cedar files that put tools in groups and say what their arguments mean."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from evaluator.base import shipped
from evaluator.base.documents import Node, parse_document
from evaluator.base.errors import InputError, Place, Source, did_you_mean
from evaluator.base.files import read_source
from evaluator.base.limits import DOCUMENT_BYTES
from evaluator.cedar.entities import Entities
from evaluator.cedar.limits import POLICY_BYTES
from evaluator.cedar.nodes import Entity, Rule, Scope
from evaluator.cedar.parser import parse_rules
from evaluator.tools.annotations import OF_TABLES, check_annotation_names, listed_names
from evaluator.tools.catalog import ANSWER, RESPOND, Shape, Tool, read_catalog, read_record
from evaluator.tools.paths import dotted_names, resolve
from evaluator.tools.patterns import BUILT_IN, Patterns, read_patterns
from evaluator.tools.trackers import Tracker, read_tracker
from evaluator.tools.usage import Usage, read_usage

if TYPE_CHECKING:
    from evaluator.tools.grants import Grant
    from evaluator.tools.judges import Judge

CATALOG = "tools.json"
JUDGES = "judges.yaml"
PATTERNS = "patterns.yaml"
PRINCIPAL = "principal.json"
USAGE, GRANTS, PRIVATE = LEARNED = ("usage.yaml", "grants.yaml", "private.yaml")
TRACKERS = "trackers"
SHIPPED = "shipped"
TOP_LEVEL = "*"
_UNCONSTRAINED = Scope()


@dataclass(frozen=True)
class Tables:
    """All that one folder says about the tools."""

    origin: str  # for reports: the folder, or SHIPPED
    sources: tuple[Source, ...]
    tools: Mapping[str, Tool]  # the catalog, without the built-in `respond`
    groups: Mapping[str, frozenset[str]]
    destinations: Mapping[str, tuple[str, ...]]
    vouches: Mapping[str, frozenset[str]]
    trackers: Mapping[str, Tracker]
    patterns: Patterns
    principal: Shape | None  # the type of its attributes
    # Files that are not read, with the names under which they would be.
    misnamed: tuple[tuple[str, str], ...] = ()
    judges_file: Source | None = None
    usage: Mapping[str, Usage] = field(default_factory=dict)
    grants: tuple["Grant", ...] = ()

    @cached_property
    def grants_of(self) -> Mapping[str | None, list["Grant"]]:
        """By tool. Those for links are under None."""
        found: dict[str | None, list[Grant]] = {}
        for grant in self.grants:
            for tool in grant.tools or (None,):
                found.setdefault(tool, []).append(grant)
        return found

    @cached_property
    def judges(self) -> Mapping[str, "Judge"]:
        """Parsed on first use, since importing YAML would slow every shipped policy's start."""
        from evaluator.tools.judges import read_judges

        return read_judges(parse_document(self.judges_file)) if self.judges_file else {}

    @cached_property
    def destination_paths(self) -> Mapping[str, list[tuple[str, ...]]]:
        return {
            tool: [path for name in names if (path := resolve(name, self.actions[tool].input))]
            for tool, names in self.destinations.items()
        }

    @cached_property
    def actions(self) -> Mapping[str, Tool]:
        """The catalog and the built-in `respond`."""
        return {**self.tools, RESPOND: ANSWER}

    @cached_property
    def groups_of(self) -> Mapping[str, frozenset[str]]:
        return {
            tool: frozenset(group for group, members in self.groups.items() if tool in members)
            for tool in self.actions
        }

    @cached_property
    def acting(self) -> frozenset[str]:
        """The tools that do more than read. One that is in no table may do anything."""
        return frozenset(
            tool
            for tool in self.tools
            if self.groups_of[tool] & {"read_only", "egress", "state_change"} != {"read_only"}
        )

    def entity_json(self) -> list[dict[str, object]]:
        """The actions and their groups, in Cedar's JSON."""
        parents = {**dict.fromkeys(self.groups, frozenset[str]()), **self.groups_of}
        return [
            {"uid": _uid(name), "attrs": {}, "parents": [_uid(group) for group in sorted(groups)]}
            for name, groups in parents.items()
        ]

    @cached_property
    def entities(self) -> Entities:
        return Entities.from_json(self.entity_json())


def _uid(name: str) -> dict[str, str]:
    return {"type": "Action", "id": name}


def tables_folder(policy: Path | None = None, given: str | Path | None = None) -> Path:
    """The folder that was given, else `tables/` beside the policy, else the shipped one."""
    if given is not None:
        return Path(given)
    if policy is not None and (policy.parent / "tables").is_dir():
        return policy.parent / "tables"
    return shipped.folder("policies") / "tables"


def load_tables(
    folder: Path, live_tools: Mapping[str, Tool] | None = None, without: Collection[str] = ()
) -> Tables:
    """`live_tools`, from running servers, add to the folder's catalog and take precedence."""
    if not folder.is_dir():
        raise InputError("no such folder of tables", Place(str(folder)))
    if live_tools is None and not (folder / CATALOG).exists():
        hint = "copy it with the tables, or make one with `policyeval init`"
        raise InputError(f"the tool catalog {CATALOG} is missing", Place(str(folder)), hint)
    inner = list((folder / TRACKERS).iterdir()) if (folder / TRACKERS).is_dir() else []
    names = [path.relative_to(folder).as_posix() for path in (*folder.iterdir(), *inner)]
    names = [name for name in names if name not in without]
    is_shipped = folder.resolve() == tables_folder().resolve()

    def read(name: str) -> Source:
        return read_source(folder / name, DOCUMENT_BYTES if name == CATALOG else POLICY_BYTES)

    return read_tables(SHIPPED if is_shipped else str(folder), names, read, live_tools)


def read_tables(
    origin: str,
    names: Collection[str],
    read: Callable[[str], Source],
    live_tools: Mapping[str, Tool] | None = None,
) -> Tables:
    """From the files of a folder, wherever it is kept. `names` are their paths within it."""

    def cedar_files(parent: str) -> dict[str, Source]:
        paths = (path for path in sorted(map(Path, names)) if path.parent == Path(parent))
        wanted = (p for p in paths if p.suffix.lower() == ".cedar" and p.name[0] != ".")
        return {path.stem: read(path.as_posix()) for path in wanted}

    catalog, patterns, principal, judges = (
        read(n) if n in names else None for n in (CATALOG, PATTERNS, PRINCIPAL, JUDGES)
    )
    tables = parse_tables(origin, catalog, cedar_files("."), live_tools)
    trackers = cedar_files(TRACKERS)
    tables = replace(
        tables,
        sources=(*tables.sources, *trackers.values(), *filter(None, [patterns, principal, judges])),
        trackers={name: read_tracker(name, source) for name, source in trackers.items()},
        patterns=read_patterns(parse_document(patterns)) if patterns else BUILT_IN,
        principal=principal and _read_principal(parse_document(principal)),
        judges_file=judges,
        misnamed=tuple(_misnamed(names)),
    )
    if learned := {name: read(name) for name in LEARNED if name in names}:
        tables = _with_learned(tables, learned)
    if origin != SHIPPED:
        _ = tables.judges  # so that a fault in it shows at once
    return tables


def _with_learned(tables: Tables, files: Mapping[str, Source]) -> Tables:
    from evaluator.tools.grants import read_grants

    documents = {name: parse_document(source) for name, source in files.items()}
    usage = read_usage(documents.pop(USAGE), tables.tools) if USAGE in documents else {}
    grants = (g for each in documents.values() for g in read_grants(each, tables.tools, usage))
    sources = (*tables.sources, *files.values())
    return replace(tables, sources=sources, usage=usage, grants=tuple(grants))


def _misnamed(names: Collection[str]) -> Iterator[tuple[str, str]]:
    """Additions to `secret` in a `patterns.yml` would otherwise be lost without a word."""
    for name in sorted(names):
        stem, _, ending = name.lower().partition(".")
        for right in (PATTERNS, PRINCIPAL, JUDGES, *LEARNED):
            is_near = stem.rstrip("s") == right.partition(".")[0].rstrip("s")
            if is_near and ending in ("yaml", "yml", "json") and name != right:
                yield name, right


def _read_principal(document: Node) -> Shape:
    shape = read_record(document.expect(dict))
    if not shape.fields:
        hint = 'write a JSON Schema, such as {"properties": {"role": {"type": "string"}}}'
        raise document.error("this declares no attribute", hint)
    for name in (name for name, each in shape.fields.items() if not each.shape):
        hint = "give it one `type`: string, integer, number, boolean, array or object"
        place = document.child("properties") if "properties" in document.value else document
        raise place.child(name).error(f"the attribute `{name}` has no type that Cedar has", hint)
    return shape


def parse_tables(
    origin: str,
    catalog: Source | None,
    files: Mapping[str, Source],
    live_tools: Mapping[str, Tool] | None = None,
) -> Tables:
    """`files` holds each group's Cedar text, by the group's name."""
    tools = {**(read_catalog(parse_document(catalog)) if catalog else {}), **(live_tools or {})}
    actions = {**tools, RESPOND: ANSWER}
    groups: dict[str, frozenset[str]] = {}
    destinations: dict[str, tuple[str, ...]] = {}
    vouches: dict[str, frozenset[str]] = {}
    for group, source in files.items():
        if group in actions:
            message = (
                f"the group `{group}` has the name of a tool, and Cedar cannot tell them apart"
            )
            raise InputError(message, Place(source.path), "rename the tool or this file")
        rules = [(rule, _named_tools(rule, actions, files)) for rule in parse_rules(source)]
        forbidden = {tool for rule, named in rules if rule.effect == "forbid" for tool in named}
        members = [(rule, tool) for rule, named in rules for tool in named if tool not in forbidden]
        groups[group] = frozenset(tool for _, tool in members)
        for rule, tool in members:
            if names := _destinations(rule, actions[tool]):
                destinations[tool] = tuple(dict.fromkeys([*destinations.get(tool, ()), *names]))
            if names := _vouched(rule, actions[tool]):
                vouches[tool] = vouches.get(tool, frozenset()) | set(names)
    sources = (*filter(None, [catalog]), *files.values())
    return Tables(origin, sources, tools, groups, destinations, vouches, {}, BUILT_IN, None)


def _named_tools(rule: Rule, actions: Collection[str], groups: Collection[str]) -> Sequence[str]:
    check_annotation_names(rule, OF_TABLES)
    hint = "a table only lists tools: put anything else in the defense"
    if rule.conditions:
        place = rule.place(rule.conditions[0])
        raise InputError("a table rule cannot have a condition", place, hint)
    for scope in (rule.principal, rule.resource):
        if scope != _UNCONSTRAINED:
            raise InputError("a table rule constrains only the action", rule.place(scope), hint)
    if rule.action.op is None:
        return [tool for tool in actions if tool != RESPOND]
    return list(_scope_tools(rule, actions, groups))


def _scope_tools(rule: Rule, actions: Collection[str], groups: Collection[str]) -> Iterator[str]:
    for entity in rule.action.entities:
        assert isinstance(entity, Entity)  # the grammar has no slot for the action
        if entity.type != "Action":
            raise InputError('a tool is written `Action::"name"`', rule.place(entity))
        if entity.id in groups:
            message = f"`{entity.id}` is a group, and a table lists tools"
            raise InputError(message, rule.place(entity))
        if entity.id not in actions:
            hint = did_you_mean(entity.id, actions) or f"add it to {CATALOG}"
            raise InputError(f"the catalog has no tool `{entity.id}`", rule.place(entity), hint)
        yield entity.id


def _destinations(rule: Rule, tool: Tool) -> list[str]:
    names = listed_names(rule, "destination")
    for name in (name for name in names if not resolve(name, tool.input)):
        known = list(dotted_names(tool.input))
        raise _lacks(rule, "destination", f"`{tool.name}` has no argument", name, known)
    return names


def _vouched(rule: Rule, tool: Tool) -> list[str]:
    names = listed_names(rule, "vouches")
    known = {*(tool.output_fields or ()), TOP_LEVEL}
    for name in names if tool.output_fields else ():
        if name not in known and not known.issuperset(name.split(".")):
            raise _lacks(rule, "vouches", f"`{tool.name}` has no output field", name, known)
    return names


def _lacks(rule: Rule, annotation: str, lack: str, name: str, known: Collection[str]) -> InputError:
    hint = did_you_mean(name, known) or f"it has {', '.join(sorted(known)) or 'none'}"
    return InputError(f"{lack} `{name}`", rule.place(rule.annotation(annotation)), hint)
