"""The entities that rules can reach: the principal and the trackers, with types and data."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from evaluator.base.errors import InputError, did_you_mean
from evaluator.base.jsontext import parse_json
from evaluator.cedar.compiler import applicable
from evaluator.cedar.entities import Entities, EntityData, ancestors
from evaluator.cedar.nodes import Rule
from evaluator.cedar.tree import Path
from evaluator.cedar.values import EntityUid
from evaluator.facts.input import convert
from evaluator.facts.registry import ContextTypes
from evaluator.facts.types import (
    DECIMAL,
    LONG,
    STRING,
    STRINGS,
    Declared,
    SetType,
    Type,
    type_of_shape,
)
from evaluator.tools.catalog import Shape, Tool
from evaluator.tools.nesting import Nested, element_of, fields_along, innermost, nested
from evaluator.tools.tables import Tables
from evaluator.tools.trackers import Tracker

_TYPES = {"sum": (LONG, DECIMAL), "key": (STRING, LONG, STRINGS)}
_WANTED = {"sum": "a number", "key": "text, a whole number or a list of texts"}


class EntityType(NamedTuple):
    attributes: Mapping[str, Declared]
    tags: Mapping[str, Declared] | None = None


def entity_types(tables: Tables, detectors: Collection[str]) -> dict[str, EntityType]:
    """Raises InputError if a tracker's annotation names no fact, or one of the wrong type."""
    principal = type_of_shape(tables.principal) if tables.principal else {}
    assert isinstance(principal, Mapping)
    found = {"Agent": EntityType(principal)}
    for tracker in tables.trackers.values():
        found[tracker.entity_type] = _tracker_type(
            tracker, tables, ContextTypes(tables, detectors, False)
        )
    return found


def _tracker_type(tracker: Tracker, tables: Tables, types: ContextTypes) -> EntityType:
    kept: dict[str, Declared] = {}
    for rule in (rule for rule in tracker.rules if rule.effect == "permit"):
        amount, key, fields = tracker.counting[rule.id]
        named = [("sum", amount), ("key", key), *(("keep", path) for path in fields.values())]
        for tool in tools_of(rule, tables):
            for annotation, path in ((name, path) for name, path in named if path):
                place = rule.place(rule.annotation(annotation))
                listed = tables.actions[tool]
                if inner := nested(listed, path, key, annotation):
                    kind = _nested_type(inner, rule, annotation)
                else:
                    _check_inner_names(listed, path, rule, annotation)
                    kind = _type_at(types.of(listed), path, tool, rule, annotation)
                if kind not in _TYPES.get(annotation, [kind]):
                    message = f"`{'.'.join(path)}` of `{tool}` is not {_WANTED[annotation]}"
                    raise InputError(message, place)
                if annotation == "keep" and kept.setdefault(path[-1], Declared(kind)).type != kind:
                    raise InputError(f"`{path[-1]}` has another type for `{tool}`", place)
    totals = {"count": Declared(LONG)} | (
        {"sum": Declared(DECIMAL)} if tracker.parts.amount else {}
    )
    amounts = [each.amount for each in tracker.counting.values()]
    is_known_before = all(amount and amount[0] != "output" for amount in amounts)
    attributes = totals | ({"sum_after": Declared(DECIMAL)} if is_known_before else {})
    return EntityType(attributes, totals | kept if tracker.parts.key else None)


def tools_of(rule: Rule, tables: Tables) -> Iterator[str]:
    for tool in tables.tools:
        action = EntityUid("Action", tool)
        if applicable([rule], action, ancestors(tables.entities, action)):
            yield tool


def _nested_type(inner: Nested, rule: Rule, annotation: str) -> Type:
    if inner.leaf is None:
        message = f"the catalog gives `{'.'.join(inner.path)}` no single type"
        raise InputError(message, rule.place(rule.annotation(annotation)))
    kind = type_of_shape(inner.leaf)
    return SetType(kind) if inner.is_plural and annotation == "keep" else kind


def _check_inner_names(tool: Tool, path: Path, rule: Rule, annotation: str) -> None:
    """Those inside a list or a map, of which Cedar's types say nothing."""
    fields = list(fields_along(tool, path))
    if 0 < len(fields) < len(path) and (any(map(element_of, fields)) or not fields[-1].shape):
        shape, parent = innermost(fields[-1]).shape, ".".join(path[: len(fields)])
        known, name = list(shape.fields) if shape else [], path[len(fields)]
        hint = did_you_mean(name, known) or f"`{parent}` has {', '.join(known) or 'no fields'}"
        if not shape:
            hint = "give it `properties` in the catalog, or for a map `additionalProperties`"
        place = rule.place(rule.annotation(annotation))
        raise InputError(f"`{tool.name}` has no `{parent}.{name}`", place, hint)


def _type_at(kind: Type, path: Path, tool: str, rule: Rule, annotation: str) -> Type:
    for depth, name in enumerate(path):
        known = (
            [n for n in kind if depth or n not in ("past", "value")]
            if isinstance(kind, Mapping)
            else []
        )
        if name not in known or not isinstance(kind, Mapping):
            parent = ".".join(("context", *path[:depth]))
            hint = did_you_mean(name, known) or f"`{parent}` has {', '.join(known) or 'no fields'}"
            if len(path) == 1 and not did_you_mean(name, known):
                hint = f"write `input.{name}` for an argument, or `output.{name}` for a field"
            elif path[:depth] == ("output",) and set(known) <= {"text", "matches", "failed"}:
                hint = "an output's fields come from the tool's `outputSchema` in the catalog"
            place = rule.place(rule.annotation(annotation))
            raise InputError(f"`{tool}` has no `{'.'.join(path[: depth + 1])}`", place, hint)
        kind = kind[name].type
    return kind


def principal_data(shape: Shape, given: Mapping[str, object]) -> EntityData:
    """Raises EvaluationError. Text may spell any type, since a command line has nothing else."""
    attributes = dict(given)
    for name, field in shape.fields.items():
        text = given.get(name)
        if isinstance(text, str) and field.shape and field.shape.kind != "String":
            try:
                attributes[name] = parse_json(text)
            except InputError:
                attributes[name] = [item.strip() for item in text.split(",") if item.strip()]
    return EntityData(convert(attributes, shape, "principal", is_open=True), frozenset(), {})


class LiveEntities(Entities):
    """The tables' actions, and whatever `find` gives at the moment when a rule asks."""

    __slots__ = ("_find", "_found")

    def __init__(self, actions: Entities, find: Callable[[EntityUid], EntityData | None]) -> None:
        self._entities, self._ancestors = actions._entities, actions._ancestors
        self._find = find
        self._found: dict[EntityUid, EntityData | None] = {}

    def _get(self, uid: EntityUid) -> EntityData | None:
        if (found := self._found.get(uid)) is None:
            found = self._found[uid] = self._entities.get(uid) or self._find(uid)
        return found
