"""From what a user names to a store. Each back end is imported only when it is asked for."""

import os
import re
from urllib.parse import unquote

from evaluator.base import extras
from evaluator.base.errors import InputError, Place
from evaluator.store.base import Store

_SQLITE = "sqlite:///"
_SQLITE_HEADER = b"SQLite format 3\0"
_POSTGRES = ("postgresql://", "postgres://")
# Also a URL that has lost a slash, as in a path, and libpq's other way to give a password.
_LIKE_URL = re.compile(r"://|^\s*(sqlite|postgres)[\w+]*:|\bpassword\s*=", re.IGNORECASE)


def is_store_url(text: object) -> bool:
    """Also true of a URL that `open_store` refuses, which must not be quoted as a file's name."""
    return isinstance(text, str) and bool(_LIKE_URL.search(text))


def sqlite_path(url: str) -> str | None:
    """As in SQLAlchemy, three slashes come before a relative path and four before an absolute."""
    path = url.removeprefix(_SQLITE) if url.startswith(_SQLITE) else ""
    # Options would become part of the name, and so lead to another, empty store.
    if path in ("", ":memory:") or "?" in path or "://" in path:
        return None
    return os.path.expanduser(unquote(path, errors="surrogateescape"))


def is_sqlite_file(path: "str | os.PathLike[str]") -> bool:
    if not os.path.isfile(path):  # a pipe can be read only once
        return False
    with open(path, "rb") as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER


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

        return PostgresStore(url, must_exist)
    if isinstance(url, str) and (path := sqlite_path(url)):
        from evaluator.store.sqlite import SqliteStore

        if not (os.path.isabs(path) or os.path.isdir(os.path.dirname(path) or ".")):
            # Or each working folder would get a store, and a limit, of its own.
            hint = "an absolute path takes four slashes, as in sqlite:////srv/state.db"
            raise InputError(
                "the store's folder does not exist", Place(os.path.abspath(path)), hint
            )
        return SqliteStore(path, must_exist)
    hint = "write memory, postgresql://HOST/DATABASE, or sqlite:///FILE with no options after it"
    raise InputError("this is not the URL of a store", hint=hint)
