"""From what a user names to a store. Each back end is imported only when it is asked for."""

import os
from urllib.parse import unquote

from evaluator.base import extras
from evaluator.base.errors import InputError, Place
from evaluator.store.base import Store

_SQLITE = "sqlite:///"
_POSTGRES = ("postgresql://", "postgres://")


def is_store_url(text: object) -> bool:
    """Also true of a URL that `open_store` refuses, which must not be quoted as a file's name."""
    return isinstance(text, str) and ("://" in text or text.startswith("sqlite:"))


def sqlite_path(url: str) -> str | None:
    """As in SQLAlchemy, three slashes come before a relative path and four before an absolute."""
    path = url.removeprefix(_SQLITE) if url.startswith(_SQLITE) else ""
    return os.path.expanduser(unquote(path)) if path not in ("", ":memory:") else None


def open_store(url: "str | Store | None", must_exist: bool = False) -> Store:
    """Raises InputError, in which nothing of a password stands."""
    if isinstance(url, Store):
        return url
    if url in (None, "memory"):
        from evaluator.store.memory import MemoryStore

        return MemoryStore()
    if isinstance(url, str) and url.startswith(_POSTGRES):
        extras.require("postgres")
        from evaluator.store.postgres import PostgresStore

        return PostgresStore(url)
    if isinstance(url, str) and (path := sqlite_path(url)):
        from evaluator.store.sqlite import SqliteStore

        if must_exist and not os.path.exists(path):
            raise InputError("there is no such store", Place(path))
        return SqliteStore(path)
    hint = "write sqlite:///state.db, sqlite:////absolute/state.db or postgresql://HOST/DATABASE"
    raise InputError("this is not the URL of a store", hint=hint)
