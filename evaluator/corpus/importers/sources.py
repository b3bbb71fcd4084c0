"""The text files behind the paths that a user gives: files, folders and tar archives."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, NoReturn

from evaluator.base import limits
from evaluator.base.errors import InputError, Place
from evaluator.base.files import decode_source, read_lines
from evaluator.base.privacy import note_source

_JSON = tuple(f".{kind}{packed}" for kind in ("json", "jsonl", "ndjson") for packed in ("", ".gz"))
_TAR = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2")
_OTHER_ARCHIVES = (".zip", ".7z", ".zst", ".xz", ".bz2", ".rar")
# Logs come in these too, under names such as `.eval` and `.db`.
_NOT_TEXT = {
    b"PK\x03\x04": ("a zip archive", "unpack it, and import the folder"),
    b"SQLite format 3\0": (
        "an SQLite database",
        "export its conversations as JSON. A policyeval store is read as sqlite:///FILE",
    ),
    b"PAR1": ("a Parquet file", "export its rows as JSON Lines"),
}
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    b"BZh": bz2.open,
}
_DAMAGE = (tarfile.TarError, lzma.LZMAError, zlib.error, EOFError, OSError)
_UNPACK_HINT = "unpack it, and import the folder"


class TextFile(NamedTuple):
    path: str
    # Numbered and not blank. None for a file that is passed over, since its name is not JSON's.
    lines: Iterable[tuple[int, str]] | None


class FoundFile(NamedTuple):
    path: Path
    # A file that was named is read whatever it is called. One in a folder needs the right name.
    wanted: bool


def find_files(paths: Iterable[str | Path], out: str | Path | None = None) -> list[FoundFile]:
    """Every file at or under the paths, in a fixed order, except the one being written."""
    written = None if out is None else os.path.realpath(out)
    found = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError("no such file or folder", Place(str(path)))
        if path.is_dir():
            inside = (file for file in _walk(path) if os.path.realpath(file) != written)
            found += [FoundFile(f, f.is_file() and _is_named(f.name, _JSON + _TAR)) for f in inside]
        elif os.path.realpath(path) == written:
            raise InputError("the corpus would replace this transcript", Place(str(path)))
        elif _is_named(path.name, _OTHER_ARCHIVES) and not _is_named(path.name, _TAR):
            raise InputError("only tar and gzip are read packed", Place(str(path)), _UNPACK_HINT)
        else:
            found.append(FoundFile(path, True))
    return found


def text_files(found: FoundFile) -> Iterator[TextFile]:
    """The file itself, or each member of an archive. Read each before asking for the next."""
    if not found.wanted:
        yield TextFile(str(found.path), None)
        return
    note_source(found.path)
    if _is_named(found.path.name, _TAR):
        try:
            yield from _members(found.path)
        except InputError:
            raise
        except (*_DAMAGE, ValueError, OverflowError, RecursionError) as error:
            raise InputError(f"cannot read the archive: {error}", Place(str(found.path))) from error
    else:
        _check_is_text(found.path)
        yield TextFile(str(found.path), read_lines(found.path))


def _check_is_text(path: Path) -> None:
    if not path.is_file() or not os.access(path, os.R_OK):  # a pipe can be read only once
        return
    with path.open("rb") as stream:
        head = stream.read(16)
    for magic, (kind, hint) in _NOT_TEXT.items():
        if head.startswith(magic):
            raise InputError(f"this is {kind}, which is not read", Place(str(path)), hint)


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> NoReturn:
        raise InputError(f"cannot read: {error.strerror}", Place(error.filename)) from error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders.sort()
        links = [name for name in folders if Path(parent, name).is_symlink()]  # not followed
        yield from (Path(parent, name) for name in sorted(names + links))


def _is_named(name: str, suffixes: tuple[str, ...]) -> bool:
    # macOS puts a binary `._x.json` beside each file that it archives.
    return name.lower().endswith(suffixes) and not name.startswith("._")


class _Metered:
    """An archive's unpacked bytes, which stop at a bomb and know where their content ends."""

    def __init__(self, raw: io.BufferedReader, path: Path) -> None:
        head = raw.peek(6)
        unpack = next((u for magic, u in _UNPACKERS.items() if head.startswith(magic)), None)
        self.stream: IO[bytes] = unpack(raw) if unpack else raw
        self.path = path
        self.limit = max(limits.DOCUMENT_BYTES, limits.GZIP_RATIO * path.stat().st_size)
        self.position = self.content_end = 0

    def read(self, size: int) -> bytes:
        data = self.stream.read(size)
        if content := data.rstrip(b"\0"):
            self.content_end = self.position + len(content)
        self.position += len(data)
        self.check(self.position)
        return data

    def check(self, size: int) -> None:
        if size > self.limit:
            message = f"the archive unpacks to over {limits.GZIP_RATIO} times its size"
            raise InputError(message, Place(str(self.path)), f"if it is genuine, {_UNPACK_HINT}")


def _members(path: Path) -> Iterator[TextFile]:
    with path.open("rb") as raw:
        metered: Any = _Metered(raw, path)
        with tarfile.open(fileobj=metered, mode="r|") as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # or it keeps every header
                if member.size < 0:
                    raise tarfile.ReadError("a member has a negative size")
                metered.check(archive.offset)
                if not member.isdir():
                    yield _member(archive, member, f"{path}/{member.name}")
            # tarfile takes a damaged or missing header for the end, which would lose the rest.
            while metered.read(limits.MEGABYTE):
                pass
            if not metered.content_end <= archive.offset < metered.position:
                raise tarfile.ReadError("it is damaged or cut short")


def _member(archive: tarfile.TarFile, member: tarfile.TarInfo, path: str) -> TextFile:
    plain = member.isfile() and not member.issparse()
    if not plain or not _is_named(PurePosixPath(member.name).name, _JSON):
        return TextFile(path, None)
    stream = archive.extractfile(member)
    assert stream is not None
    return TextFile(path, _lines(path, stream.read(limits.DOCUMENT_BYTES + 1)))


def _lines(path: str, data: bytes) -> Iterator[tuple[int, str]]:
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.DOCUMENT_BYTES + 1)
        except _DAMAGE as error:
            raise InputError(f"the gzip file is damaged: {error}", Place(path)) from error
    if len(data) > limits.DOCUMENT_BYTES:
        raise InputError("the file is too large to read in an archive", Place(path), _UNPACK_HINT)
    for number, line in enumerate(io.StringIO(decode_source(path, data).text), 1):
        if not line.isspace():
            yield number, line
