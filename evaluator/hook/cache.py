"""The loaded policy, kept from one event's process for the next."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evaluator.base.cache import remembered
from evaluator.base.errors import InputError, Source
from evaluator.base.files import read_source

if TYPE_CHECKING:
    from evaluator.policy.defense import Defense
    from evaluator.policy.params import ParamValues
    from evaluator.tools.catalog import Tool


class _Loaded(NamedTuple):
    defenses: "list[Defense]"
    sources: list[Source]  # as they are on disk, before any parameter is set
    names: list[Path]  # in the folders of tables, where a new file counts too
    warnings: list[InputError]


def load_remembered(
    policies: Sequence[str | Path],
    tables: str | Path | None,
    settings: "ParamValues | None",
    live_tools: "Mapping[str, Tool] | None",
) -> "list[Defense]":
    """As `load_defenses`, which takes seconds for a catalog of thousands of tools."""
    from evaluator.policy.defense import apply_settings, load_defenses, policy_path
    from evaluator.tools.tables import TRACKERS, tables_folder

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
