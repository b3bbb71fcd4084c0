"""What a user can name as a corpus: a file, a folder of audit logs, or a store."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from evaluator.base.errors import InputError, Place, describe
from evaluator.base.files import files_under, read_lines
from evaluator.base.privacy import note_private, note_source
from evaluator.base.text import counted
from evaluator.corpus.blocks import Line, is_audit_line
from evaluator.store.base import CONVERSATION, TENANT, Store
from evaluator.store.urls import is_sqlite_file, is_store_url, open_store, sqlite_path

# The parts that cannot be a password, of a URL that can be read in only one way.
_PLAIN_URL = re.compile(r"(\w+://)(?:[^@/?]*@)?([\w.%-]*(?::\d+)?(?:/[\w.-]*)?)(?:\?[^@]*)?")


@dataclass(frozen=True)
class StoreSource:
    """One tenant's conversations in a store. As text, it holds no password."""

    url: str = field(repr=False)
    tenant: str = TENANT

    def __str__(self) -> str:
        if sqlite_path(self.url):
            return self.url
        plain = _PLAIN_URL.fullmatch(self.url)
        return plain[1] + plain[2] if plain else "STORE"

    def open(self) -> Store:
        """It is never made. What is drawn from it is as private as it is."""
        store = open_store(self.url if is_store_url(self.url) else "", must_exist=True)
        if path := sqlite_path(self.url):
            note_source(path)
        else:
            note_private()
        return store

    def lines(self) -> Iterator[Line]:
        from evaluator.store.audit import exported_lines

        with closing(self.open()) as store:
            streams = (each.stream for each in store.streams(self.tenant, CONVERSATION))
            number = 0
            for number, line in enumerate(exported_lines(store, streams), 1):
                yield number, line.decode()
        if not number:
            message = f"the store has no conversation of the tenant `{self.tenant}`"
            raise InputError(message, Place(str(self)), "name another with --tenant")


Source = str | Path | StoreSource


def source_of(given: Source, tenant: str = TENANT) -> Source:
    return StoreSource(given, tenant) if isinstance(given, str) and is_store_url(given) else given


def refuse_store_file(path: Path) -> None:
    if os.access(path, os.R_OK) and is_sqlite_file(path):  # or else its reader says why not
        hint = f"name a store by its URL: sqlite:///{quote(str(path))}"
        raise InputError("this is a SQLite file", Place(str(path)), hint)


def tenant_flags(sources: Iterable[Source]) -> list[str]:
    """For a command in a hint."""
    tenants = {each.tenant for each in sources if isinstance(each, StoreSource)} - {TENANT}
    return ["--tenant", tenants.pop()] if tenants else []


def audit_logs_in(folder: Path) -> list[Path]:
    """Whatever they are called, since rotation gives them any ending."""
    logs, others = list[Path](), list[Path]()
    for path in sorted(filter(os.path.isfile, files_under(folder, ""))):
        if first := next(read_lines(path), None):
            (logs if is_audit_line(first[1]) else others).append(path)
    if not logs:
        hint = "name a corpus by its file, or convert transcripts with `policyeval corpus import`"
        raise InputError("this folder holds no audit log", Place(str(folder)), hint)
    if others:
        message = f"only audit logs are read here, and not {counted(len(others), 'other file')}"
        place = Place(str(folder))
        logging.getLogger("policyeval").warning(
            describe(f"{message}, such as {others[0].name}", place)
        )
    return logs
