"""Choose what is exported from a store, or deleted."""

import time
from collections.abc import Collection, Iterable, Iterator

from evaluator.base.errors import InputError, Place
from evaluator.store.base import CONVERSATION, TRACKER, Store, Summary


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

    By age alone, the indexes that front ends keep go with the conversations.
    """
    assert names or idle_seconds is not None
    chosen = named(store, tenant, kind, names)
    if kind == CONVERSATION and not names:
        chosen = (each for each in store.streams(tenant) if each.stream.address.kind != TRACKER)
    latest = None if idle_seconds is None else time.time() - idle_seconds
    for each in chosen:
        if latest is None:
            is_deleted = store.delete(each.stream)
        else:  # one that has grown since it was listed is no longer idle
            is_deleted = each.updated < latest and store.delete(each.stream, each.records)
        if is_deleted:
            yield each
