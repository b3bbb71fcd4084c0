"""`tables/programs.yaml`: what each program does with its options and operands."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evaluator.base.cache import remembered
from evaluator.base.errors import Source
from evaluator.base.files import read_source
from evaluator.shell.commands.vocabulary import LAUNCHERS

Entry = Mapping[str, Any]


class ProgramEntry:
    """One entry of the table: a program, or one of its verbs."""

    def __init__(self, entry: Entry, parent: "ProgramEntry | None" = None) -> None:
        self.does: list[str] = entry.get("does", "").split()
        self.alone: list[str] = entry.get("alone", "").split()
        self.traits: list[str] = entry.get("traits", "").split()
        self.operands: list[str] = entry.get("operands", "any").split()
        self.instead: list[str] = entry.get("instead", "").split()
        self.unless: list[str] = entry.get("unless", "").split()
        self.harmless: str | None = entry.get("harmless")
        self.words: Mapping[str, str] = entry.get("words", {})
        self.phrases: Mapping[str, str] = entry.get("phrases", {})
        self.verbs = _by_name(entry.get("verbs", {}))
        self.when = _by_name(entry.get("when", {}))
        self.is_complete = "flags" in entry
        inherited = parent.options.items() if parent else ()
        # The role of each option's value, and None for an option that takes none.
        self.options: dict[str, str | None] = {n: role for n, role in inherited if n[:2] == "--"}
        self.options |= dict.fromkeys([*entry.get("flags", "").split(), *self.when, *self.unless])
        for role, names in entry.get("options", {}).items():
            self.options |= dict.fromkeys(names.split(), role)
        self.may_omit: list[str] = entry.get("attached", "").split()

    @property
    def runs_or_connects(self) -> bool:
        return not {"address", "script"}.isdisjoint(self.operands)

    @property
    def is_risky(self) -> bool:
        acts = not {*LAUNCHERS, "remove", "copy", "write"}.isdisjoint(self.operands)
        has_effects = self.does or self.verbs or self.words or self.phrases
        return bool(acts or has_effects or self.runs_or_connects)


class ProgramTable:
    def __init__(self, data: Entry) -> None:
        self._programs = _by_name(data["programs"])
        self.prints: Mapping[str, str] = data.get("prints", {})
        self._patterns: Mapping[str, str] = data["patterns"]

    def get(self, name: str) -> ProgramEntry | None:
        return ProgramEntry(self._programs[name]) if name in self._programs else None

    def require(self, name: str) -> ProgramEntry:
        return ProgramEntry(self._programs[name])

    def is_a(self, kind: str, text: str) -> bool:
        """Whether the text matches one of the table's `patterns`."""
        return re.fullmatch(self._patterns[kind], text, re.VERBOSE) is not None


def _by_name(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    return {name: entry for names, entry in entries.items() for name in names.split()}


def load_table(path: Path) -> ProgramTable:
    """Reading YAML at each event would double the time of a call."""
    source = read_source(path)
    _, data = remembered(
        "hook", path, lambda: (source, _checked(source)), lambda kept: kept[0] == source
    )
    return ProgramTable(data)


def _checked(source: Source) -> Entry:
    from evaluator.base.documents import parse_document
    from evaluator.shell.commands.validation import check_table

    check_table(document := parse_document(source))
    return dict(document.value)
