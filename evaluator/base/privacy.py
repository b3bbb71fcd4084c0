"""What a command writes is open to nobody who cannot read the logs that it drew on.

Readers of logs call `note_source`, and writers ask `narrowed`, so a new command needs nothing.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from evaluator.base import shipped
from evaluator.base.errors import InputError, Place


class _Barrier(NamedTuple):
    """A source, or a folder above one, that is closed to others."""

    group: int | None  # the one that it is open to
    folder: Path | None  # it protects whatever is written inside as well


class _Sources(NamedTuple):
    barriers: set[_Barrier]
    output: int | None


_sources: ContextVar[_Sources | None] = ContextVar("sources", default=None)


@contextmanager
def tracking_sources(output: int | None = None) -> Iterator[None]:
    """`output` is the descriptor of standard output, which the shell may have made a file."""
    token = _sources.set(_Sources(set(), output) if os.name == "posix" else None)
    try:
        yield
    finally:
        _sources.reset(token)


def note_source(path: str | Path) -> None:
    """Call it before printing anything of the file. Its reader reports one that is missing."""
    if _sources.get() and os.path.exists(path):
        _note(set(_barriers(path)))


def note_private() -> None:
    """For a source that is no file, such as a database."""
    _note({_Barrier(None, None)})


def _note(barriers: set[_Barrier]) -> None:
    sources = _sources.get()
    if sources and (new := barriers - sources.barriers):
        sources.barriers.update(new)
        if sources.output is not None:
            narrow(sources.output, f"/dev/fd/{sources.output}")


def _barriers(path: str | Path) -> Iterator[_Barrier]:
    real = Path(os.path.realpath(path))
    if real.parent == shipped.folder("corpora"):
        return
    status = os.stat(path)
    if not status.st_mode & stat.S_IROTH:
        yield _Barrier(status.st_gid if status.st_mode & stat.S_IRGRP else None, None)
    for folder in real.parents if stat.S_ISREG(status.st_mode) else ():
        status = folder.stat()
        if not status.st_mode & stat.S_IXOTH:
            yield _Barrier(status.st_gid if status.st_mode & stat.S_IXGRP else None, folder)


def narrowed(mode: int, group: int, path: str | Path) -> int:
    """What is left of `mode`, for a file of this group at this place."""
    above, sources = Path(os.path.realpath(path)).parents, _sources.get()
    for barrier in sources.barriers if sources else ():
        if barrier.folder not in above:
            mode &= ~stat.S_IRWXO if barrier.group == group else ~(stat.S_IRWXG | stat.S_IRWXO)
    return stat.S_IMODE(mode)


def narrow(file: int | Path, path: str | Path) -> None:
    """For a file or folder that exists already, and is or will be at `path`."""
    status = os.stat(file)
    mode = narrowed(status.st_mode, status.st_gid, path)
    is_stored = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
    if is_stored and mode != stat.S_IMODE(status.st_mode):
        try:
            os.chmod(file, mode)
        except OSError as error:
            message = f"the logs are private, and this cannot be made so: {error.strerror}"
            hint = "write to a file of your own, or into a pipe"
            raise InputError(message, Place(os.path.realpath(path)), hint) from error
