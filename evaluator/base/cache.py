"""A cache on disk, so that a short process need not parse and validate what the last one did."""

import os
import pickle
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import TypeVar

from evaluator.base.errors import InputError
from evaluator.base.files import replacing
from evaluator.base.system import private_cache

_PACKAGE = os.path.dirname(os.path.dirname(__file__))

T = TypeVar("T")


def remembered(
    kind: str,
    key: object,
    build: Callable[[], T],
    is_current: Callable[[T], bool] = lambda _: True,
    code: str = _PACKAGE,
) -> T:
    """The last result under this key, if it is still right and the folder `code` is unchanged."""
    if (folder := private_cache()) is None:
        return build()
    name = ascii((key, _PACKAGE))
    path = folder / f"{kind}-{zlib.crc32(name.encode()):08x}.pickle"
    recipe = ascii((name, sys.version, _code_stamp(code))).encode()
    with suppress(Exception):  # whatever is wrong with the copy, the files are still there
        saved = path.read_bytes()
        data = memoryview(saved)[len(recipe) + 4 :]
        if saved.startswith(recipe + zlib.crc32(data).to_bytes(4)):
            found: T = pickle.loads(data)
            if is_current(found):
                return found
    built = pickle.dumps(found := build())
    with suppress(InputError), replacing(path) as stream:
        stream.write(recipe + zlib.crc32(built).to_bytes(4) + built)
    return found


@cache
def _code_stamp(folder: str) -> int:
    """An install from git changes the code and keeps the version."""
    return zlib.crc32(ascii(sorted(_modules(folder))).encode())


def _modules(folder: str) -> Iterator[tuple[str, int, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".py"):
                yield entry.name, entry.stat().st_mtime_ns, entry.stat().st_size
            elif entry.name[0] != "_" and entry.is_dir():
                yield from _modules(entry.path)
