"""The entities that a request is decided against: their attributes, tags and hierarchy."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from evaluator.base.errors import InputError, did_you_mean
from evaluator.base.jsontext import parse_json
from evaluator.cedar.jsonvalues import JsonFault, read_record, read_uid
from evaluator.cedar.values import EntityUid, Record, equal

_NONE: frozenset[EntityUid] = frozenset()


class EntityData(NamedTuple):
    attributes: Record
    parents: frozenset[EntityUid]
    tags: Record


class Entities:
    """An immutable store of entities, which threads can share. Build it with `from_json`."""

    __slots__ = ("_ancestors", "_entities")

    def __init__(self, entities: Mapping[EntityUid, EntityData] | None = None) -> None:
        self._entities = dict(entities or {})
        self._ancestors: dict[EntityUid, frozenset[EntityUid]] = {}
        _refuse_cycles(self._entities)

    @classmethod
    def from_json(cls, entities: str | list[Any]) -> "Entities":
        """Read Cedar's JSON format for entities, given as a list or as its text."""
        if isinstance(entities, str):
            entities = parse_json(entities.removeprefix("\ufeff"), "<entities>")
        if not isinstance(entities, (list, tuple)):
            raise InputError("entities: expected a list of entities")
        found: dict[EntityUid, EntityData] = {}
        for position, item in enumerate(entities):
            try:
                uid, data = _read_entity(item)
                if not _same(found.setdefault(uid, data), data):
                    raise JsonFault(f"{uid} is defined twice, in different ways")
            except JsonFault as fault:
                raise fault.under(position).at("entities") from None
        return cls(found)

    def __len__(self) -> int:
        return len(self._entities)

    # Users hold this class, so what only the engine calls has a private name.
    def _get(self, uid: EntityUid) -> EntityData | None:
        return self._entities.get(uid)

    def _ancestors_of(self, uid: EntityUid) -> frozenset[EntityUid]:
        """Its parents, their parents and so on. An entity that is not in the store has none."""
        known = self._ancestors.get(uid)
        if known is not None:
            return known
        if uid not in self._entities:
            return _NONE
        # Found on first use: for all entities at once it is quadratic in the hierarchy's depth.
        found: set[EntityUid] = set()
        pending = [uid]
        while pending:
            if data := self._entities.get(pending.pop()):
                pending += data.parents - found
                found |= data.parents
        return self._ancestors.setdefault(uid, frozenset(found))


def ancestors(entities: Entities, uid: EntityUid) -> frozenset[EntityUid]:
    """For callers outside the engine."""
    return entities._ancestors_of(uid)


def _read_entity(item: object) -> tuple[EntityUid, EntityData]:
    if not isinstance(item, dict):
        raise JsonFault("expected an object with `uid`, `attrs` and `parents`")
    fields: dict[str, Any] = {"tags": {}}
    readers = {"uid": read_uid, "attrs": read_record, "parents": _read_parents, "tags": read_record}
    for name, read in readers.items():
        if name in item:
            try:
                fields[name] = read(item[name])  # type: ignore[operator]
            except JsonFault as fault:
                raise fault.under(name) from None
        elif name not in fields:
            hints = (did_you_mean(str(key), [name]) for key in item if key not in readers)
            hint = next(filter(None, hints), "every entity has `uid`, `attrs` and `parents`")
            raise JsonFault(f"`{name}` is missing", hint)
    uid, parents = fields["uid"], fields["parents"]
    if _is_action(uid) and (strangers := sorted(p for p in parents if not _is_action(p))):
        raise JsonFault(f"the parent {strangers[0]} of the action {uid} is not an action")
    return uid, EntityData(fields["attrs"], parents, fields["tags"])


def _read_parents(data: object) -> frozenset[EntityUid]:
    if not isinstance(data, (list, tuple)):
        raise JsonFault("expected a list")
    return frozenset(map(read_uid, data))


def _is_action(uid: EntityUid) -> bool:
    return uid.type.rpartition("::")[2] == "Action"


def _same(one: EntityData, other: EntityData) -> bool:
    return one is other or (
        one.parents == other.parents
        and equal(one.attributes, other.attributes)
        and equal(one.tags, other.tags)
    )


def _refuse_cycles(entities: Mapping[EntityUid, EntityData]) -> None:
    try:
        TopologicalSorter({uid: data.parents for uid, data in entities.items()}).prepare()
    except CycleError as error:
        raise InputError(f"entities: {error.args[1][0]} is its own ancestor") from None
