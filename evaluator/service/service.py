"""What a replica holds: its keys, its policy, and a guard for each tenant."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from evaluator.base.errors import InputError, Place
from evaluator.guard.guard import Guard
from evaluator.guard.handle import derive, settings_of
from evaluator.guard.settings import Settings
from evaluator.policy.defense import load_defenses
from evaluator.service.keys import Keys, read_keys
from evaluator.service.metrics import Metrics
from evaluator.service.reloading import Reloaded
from evaluator.store.base import TENANT


class _Guards:
    """Of one version of the policy. Those of the next read the conversations from the store."""

    def __init__(self, first: Guard) -> None:
        self.settings = settings_of(first)
        self._first = first
        self._by_tenant = {self.settings.tenant: first}

    def of(self, tenant: str) -> Guard:
        found = self._by_tenant.get(tenant)
        return found or self._by_tenant.setdefault(tenant, derive(self._first, tenant))

    def digests(self) -> list[str]:
        return [defense.digest for defense in self.settings.defenses]

    def files(self) -> Iterator[str | Path]:
        for defense in self.settings.defenses:
            sources = (defense.source, *defense.included, *defense.tables.sources)
            yield from (source.path for source in sources)
            # A folder changes when it gains a file.
            yield from (Path(defense.tables.origin, inner) for inner in ("", "trackers"))


class Service:
    def __init__(self, policy: str | Path, keys: Keys | Path, **options: Any) -> None:
        """`options` are those of `Guard.from_file`. Raises InputError."""
        if isinstance(keys, Path):
            read = partial(read_keys, keys, options.get("tenant", TENANT))
            self.keys = Reloaded[Keys](read(), read, lambda _: [keys], dict)
        else:
            self.keys = Reloaded[Keys](keys, keys.copy, lambda _: [], dict)
        policies = list(filter(None, [policy, options.get("candidate")]))
        load = partial(self._load, policies, options.get("tables"), options.get("params"))
        self.metrics = Metrics(self)
        guards = _Guards(Guard.from_file(policy, _on_decision=self.metrics.count, **options))
        self.policy = Reloaded(guards, load, _Guards.files, _Guards.digests)

    @property
    def settings(self) -> Settings:
        return self.policy.value.settings

    @property
    def tenants(self) -> set[str]:
        return {key.tenant for key in self.keys.value.values()}

    def guard(self, tenant: str) -> Guard:
        return self.policy.value.of(tenant)

    def reload(self) -> None:
        self.keys.poll()
        self.policy.poll()

    def is_stale(self) -> bool:
        """Whether a changed file is broken."""
        return bool(self.policy.error or self.keys.error)

    def _load(self, policies: list[Any], tables: Any, params: Any) -> _Guards:
        defenses = load_defenses(policies, tables, params, warn=False)
        for old, new in zip(self.settings.defenses, defenses, strict=True):
            # A missing file or folder would otherwise give way to the shipped one.
            if (old.source.path, old.tables.origin) != (new.source.path, new.tables.origin):
                message = "the policy or its tables have moved"
                raise InputError(message, Place(old.source.path), "put them back, or restart")
        tenant = self.settings.tenant
        return _Guards(derive(self.guard(tenant), tenant, defenses))
