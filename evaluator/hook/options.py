"""What the command line asks for: the store, the guard, and the files that belong to them."""

import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from evaluator.base import shipped
from evaluator.base.errors import InputError

if TYPE_CHECKING:
    from evaluator.guard.guard import Guard
    from evaluator.guard.settings import Settings
    from evaluator.store.base import Store

_PROGRAMS = "programs.yaml"


class Options(NamedTuple):
    policy: str
    guard: Mapping[str, Any]  # for Guard.from_file
    scope: Mapping[str, Any]  # trusted_values, allowed_tools, agent, attributes
    deadline: float = math.inf  # for judges, as a `time.monotonic`


def open_durable(url: str | None, default: Path) -> "Store":
    if url is None:
        from evaluator.store.sqlite import SqliteStore

        return SqliteStore(default)
    from evaluator.store.urls import open_store

    if not (store := open_store(url)).is_durable:
        hint = "leave out --store, or name a SQLite or PostgreSQL store"
        raise InputError("each event is a new process, so memory would keep nothing", hint=hint)
    return store


def load_guard(options: Options, store: "Store | str") -> "Guard":
    from evaluator.guard.guard import Guard
    from evaluator.hook.cache import load_remembered

    require_files(options)
    policy, candidate = options.policy, options.guard["candidate"]
    guard = {**options.guard, "store": store, "_is_brief": True, "_load": load_remembered}
    guard["candidate"] = candidate and (shipped_policy(candidate) or candidate)
    if guard["judge"]:
        from evaluator.hook.judging import DeferredJudge

        guard["_timed"] = partial(DeferredJudge, deadline=options.deadline)
    return Guard.from_file(shipped_policy(policy) or policy, **guard)


def require_files(options: Options) -> None:
    """A store's URL in the wrong place would be quoted with its password."""
    from evaluator.store.urls import is_store_url

    files = [options.guard[name] for name in ("candidate", "tables", "audit_log")]
    if any(is_store_url(str(file)) for file in (options.policy, *files)):
        raise InputError("a URL stands in place of a file", hint="give a store after --store")


def shipped_policy(name: str) -> Path | None:
    """A shipped name comes first here: a file that the agent wrote must not replace its policy."""
    known = shipped.files("policies", [".cedar"]) | shipped.files("policies/coding", [".cedar"])
    return known.get(name)


def programs_file(settings: "Settings") -> Path:
    """Tables that have no such file get the shipped one."""
    from evaluator.tools.tables import SHIPPED

    own = Path(settings.defense.tables.origin, _PROGRAMS)
    is_own = settings.defense.tables.origin != SHIPPED and own.exists()
    return own if is_own else shipped.folder("policies") / "coding/tables" / _PROGRAMS


def judge_file(spec: str | None) -> str | None:
    """That of `file.py:function`."""
    path = (spec or "").rpartition(":")[0]
    return path if path.endswith(".py") and "://" not in path else None


def own_files(settings: "Settings") -> list[str | Path]:
    files: list[str | Path] = [programs_file(settings), *settings.store.files]
    files += [settings.audit_log.path] if settings.audit_log else []
    for defense in settings.defenses:
        policy = Path(defense.source.path)
        files += [policy, policy.with_name("tables"), *(each.path for each in defense.included)]
        files += {Path(source.path).parent for source in defense.tables.sources}
    return files
