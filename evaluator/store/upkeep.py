"""Choose what is exported from a store, or deleted."""

import time
from collections.abc import Collection, Iterable, Iterator

from evaluator.base.errors import InputError, Place
from evaluator.store.base import CONVERSATION, INDEX, Address, DeletedError, Store, Stream, Summary
from evaluator.trace.events import Note


def named(store: Store, tenant: str, kind: str, names: Collection[str]) -> Iterable[Summary]:
    """Without names, all. A name that the store lacks is an error before anything is done."""
    if not names:
        return store.streams(tenant, kind)
    wanted = set(names)
    found = [each for each in store.streams(tenant, kind) if each.stream.address.name in wanted]
    for name in sorted(wanted - {each.stream.address.name for each in found}):
        hint = "`policyeval store list` shows what it has"
        raise InputError(f"the store has no {kind} `{name}`", Place(store.name), hint)
    return found


def delete(
    store: Store, tenant: str, kind: str, names: Collection[str], idle_seconds: float | None
) -> Iterator[Summary]:
    """Each stream that was deleted. With names and an age, both must hold.

    By age alone, the indexes that led to the conversations go with them. Whatever else a front end
    keeps stays, since its age says nothing of whether it is needed.
    """
    assert names or idle_seconds is not None
    chosen = named(store, tenant, kind, names)
    if idle_seconds is None:
        yield from (each for each in chosen if store.delete(each.stream))
        return
    for each in idle(chosen, idle_seconds):
        if store.delete(each.stream, each.records):  # one that has grown is no longer idle
            yield each
    if kind == CONVERSATION and not names:
        yield from delete_stale_indexes(store, tenant, idle_seconds)


def idle(streams: Iterable[Summary], seconds: float) -> Iterator[Summary]:
    latest = time.time() - seconds
    return (each for each in streams if each.updated < latest)


def delete_stale_indexes(store: Store, tenant: str, idle_seconds: float) -> list[Summary]:
    """An index is written once, and is needed for as long as one of its conversations lasts."""
    return [
        each
        for each in idle(store.streams(tenant, INDEX), idle_seconds)
        if _is_stale(store, each.stream) and store.delete(each.stream, each.records)
    ]


def _is_stale(store: Store, index: Stream) -> bool:
    try:
        ids = {note.value[0] for note in store.read(index) if isinstance(note, Note)}
    except DeletedError:
        return False
    return not any(store.find(Address(index.address.tenant, CONVERSATION, id)) for id in ids)
