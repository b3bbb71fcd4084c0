"""The guard and its files. The loaded policy is kept from one event's process for the next."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from evaluator.base import shipped
from evaluator.base.cache import remembered
from evaluator.base.errors import InputError, Source
from evaluator.base.files import read_source
from evaluator.guard.guard import Guard
from evaluator.guard.settings import Settings
from evaluator.hook.options import Options
from evaluator.policy.defense import Defense, apply_settings, load_defenses, policy_path
from evaluator.policy.params import ParamValues
from evaluator.store.base import Store
from evaluator.store.urls import is_store_url
from evaluator.tools.catalog import Tool
from evaluator.tools.tables import SHIPPED, TRACKERS, tables_folder

_PROGRAMS = "programs.yaml"


class _Loaded(NamedTuple):
    defenses: list[Defense]
    sources: list[Source]  # as they are on disk, before any parameter is set
    names: list[Path]  # in the folders of tables, where a new file counts too
    warnings: list[InputError]


def load_guard(options: Options, store: Store | str) -> Guard:
    require_files(options)
    policy, candidate = options.policy, options.guard["candidate"]
    guard = {**options.guard, "store": store, "_is_brief": True, "_load": _load_remembered}
    guard["candidate"] = candidate and (shipped_policy(candidate) or candidate)
    if guard["judge"]:
        from evaluator.hook.judging import DeferredJudge

        guard["_timed"] = partial(DeferredJudge, deadline=options.deadline)
    return Guard.from_file(shipped_policy(policy) or policy, **guard)


def require_files(options: Options) -> None:
    """A store's URL in the wrong place would be quoted with its password."""
    files = [options.guard[name] for name in ("candidate", "tables", "audit_log")]
    if any(is_store_url(str(file)) for file in (options.policy, *files)):
        raise InputError("a URL stands in place of a file", hint="give a store after --store")


def shipped_policy(name: str) -> Path | None:
    """A shipped name comes first here: a file that the agent wrote must not replace its policy."""
    known = shipped.files("policies", [".cedar"]) | shipped.files("policies/coding", [".cedar"])
    return known.get(name)


def programs_file(settings: Settings) -> Path:
    """Tables that have no such file get the shipped one."""
    own = Path(settings.defense.tables.origin, _PROGRAMS)
    is_own = settings.defense.tables.origin != SHIPPED and own.exists()
    return own if is_own else shipped.folder("policies") / "coding/tables" / _PROGRAMS


def own_files(settings: Settings) -> list[str | Path]:
    files: list[str | Path] = [programs_file(settings), *settings.store.files]
    files += [settings.audit_log.path] if settings.audit_log else []
    for defense in settings.defenses:
        policy = Path(defense.source.path)
        files += [policy, policy.with_name("tables"), *(each.path for each in defense.included)]
        files += {Path(source.path).parent for source in defense.tables.sources}
    return files


def _load_remembered(
    policies: Sequence[str | Path],
    tables: str | Path | None,
    settings: ParamValues | None,
    live_tools: Mapping[str, Tool] | None,
) -> list[Defense]:
    """As `load_defenses`, which takes seconds for a catalog of thousands of tools."""
    paths = list(map(policy_path, policies))
    folders = [tables_folder(path, tables) for path in paths]

    def names() -> list[Path]:
        return sorted(p for f in folders for p in (*f.glob("*"), *f.glob(f"{TRACKERS}/*")))

    def build() -> _Loaded:
        listed, plain = names(), load_defenses(paths, tables, None, live_tools, warn=False)
        sources = [each for d in plain for each in (d.source, *d.included, *d.tables.sources)]
        warnings = [warning for defense in plain for warning in defense.warnings]
        defenses = apply_settings(plain, settings or {})
        for defense in defenses:
            _ = defense.digest, defense.tables.entities  # worked out now, so that they are kept
        return _Loaded(defenses, sources, listed, warnings)

    loaded = remembered(
        "hook",
        (paths, folders, settings, live_tools),
        build,
        lambda found: found.names == names() and all(map(_is_unchanged, found.sources)),
    )
    for warning in loaded.warnings:
        logging.getLogger("policyeval").warning(warning)
    return loaded.defenses


def _is_unchanged(source: Source) -> bool:
    return read_source(source.path).text == source.text
