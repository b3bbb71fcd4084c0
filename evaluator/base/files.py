"""Read files however they were saved, and write them whole or not at all."""

import io
import json
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import BinaryIO, TextIO, cast

from evaluator.base import limits
from evaluator.base.errors import InputError, Place, Source
from evaluator.base.privacy import narrowed

_GZIP_MAGIC = b"\x1f\x8b"
_BLOCK = 1 << 16
_ENCODING_HINT = "save the file as UTF-8"
# The kinds of a policy's files, by their endings.
_KINDS = (
    (".cedar",),
    (".test.yaml", ".test.yml", ".test.json"),
    ("tools.json",),
    ("principal.json",),
    ("patterns.yaml",),
    ("judges.yaml",),
    ("usage.yaml",),
    ("grants.yaml",),
    ("private.yaml",),
    ("programs.yaml",),
)


def read_source(path: str | Path, limit: int = limits.DOCUMENT_BYTES) -> Source:
    """A file's text, without a BOM and with `\\n` line ends. It may be gzipped."""
    if os.path.islink(path):
        check_link(Path(path), Path(os.path.realpath(path)), str(path))
    with _opened(path) as (stream, _):
        data = stream.read(limit + 1)
    return decode_source(str(path), data, limit)


def check_link(link: PurePath, target: PurePath, shown: str) -> None:
    """A symbolic link among a policy's files may only lead to another of its kind.

    Whoever proposes a change to a policy chooses where it leads, and our errors quote what we read.
    """
    for endings in _KINDS:
        if link.name.lower().endswith(endings) and not target.name.lower().endswith(endings):
            message = f"this is a link to a file whose name does not end in `{endings[0]}`"
            raise InputError(message, Place(shown), "rename that file, or copy it here")


def decode_source(name: str, data: bytes, limit: int = limits.DOCUMENT_BYTES) -> Source:
    """As `read_source`, for bytes that came from somewhere other than a file."""
    if len(data) > limit:
        raise InputError(f"the file is larger than the limit of {_size(limit)}", Place(name))
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        shown = Source(name, data.decode(encoding, "replace"))
        place = shown.place(max(0, shown.text.find("\ufffd")))
        raise InputError(_not_text(encoding), place, _ENCODING_HINT) from error
    return Source(name, text.replace("\r\n", "\n").replace("\r", "\n"))


def read_lines(path: str | Path) -> Iterator[tuple[int, str]]:
    """Stream the numbered lines that are not blank. Each keeps its line end, if it has one.

    Bytes that are not text stay in their line as lone surrogates (see `check_decoded`), so that a
    reader can report or skip that one line.
    """
    with _opened(path) as (stream, packed):
        encoding = json.detect_encoding(stream.peek(4))
        errors = "surrogateescape" if encoding.startswith("utf-8") else "strict"
        text: TextIO = io.TextIOWrapper(stream, encoding, errors)
        number = unpacked = 0
        try:
            while line := text.readline(limits.LINE_BYTES + 1):
                number += 1
                unpacked += len(line)
                if len(line) > limits.LINE_BYTES:
                    message = f"the line is longer than the limit of {_size(limits.LINE_BYTES)}"
                    raise InputError(message, Place(str(path), number))
                if packed and _is_bomb(unpacked, number, packed):
                    message = f"the file unpacks to over {limits.GZIP_RATIO} times its size"
                    raise InputError(message, Place(str(path)), "if it is genuine, gunzip it first")
                line = line.removeprefix("\ufeff")  # where two files were joined
                if line and not line.isspace():
                    yield number, line
        except UnicodeDecodeError as error:
            raise InputError(_not_text(encoding), Place(str(path)), _ENCODING_HINT) from error


def check_decoded(line: str, place: Place) -> None:
    """Refuse a line from `read_lines` that held bytes which are not text."""
    if line.isascii():
        return
    # In blocks, since a copy of a long line costs more in fresh memory than in work.
    for start in range(0, len(line), _BLOCK):
        try:
            line[start : start + _BLOCK].encode("utf-16")  # several times as quick as UTF-8
        except UnicodeEncodeError as error:
            place = place._replace(column=start + error.start + 1, excerpt=line.rstrip("\n"))
            raise InputError(_not_text("utf-8"), place, _ENCODING_HINT) from error


def files_under(folder: Path, suffixes: str | tuple[str, ...]) -> Iterator[Path]:
    """Not hidden ones, nor the shipped ones that a virtual environment holds."""

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if name[0] != "." and name != "site-packages"]
        yield from (Path(parent, n) for n in names if n.lower().endswith(suffixes) and n[0] != ".")


@contextmanager
def replacing(path: str | Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once the block has ended without an error."""
    from tempfile import TemporaryFile

    target = Path(os.path.realpath(path))
    try:
        if Path(path).exists() and not Path(path).is_file():
            with open(path, "wb") as device:  # /dev/stdout and pipes cannot be replaced
                yield device
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        # It has no name, so nobody else reads it, and a process that is killed leaves nothing.
        with TemporaryFile(dir=target.parent) as content:
            yield content
            content.seek(0)
            _publish(content, target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror or error}", Place(str(path))) from error


def _publish(content: BinaryIO, target: Path) -> None:
    """The target keeps its mode, or gets a new file's, less what its sources deny to others."""
    from shutil import copyfileobj

    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.part")
    exists = target.exists()
    group = os.fstat(content.fileno()).st_gid
    mode = narrowed(target.stat().st_mode if exists else 0o666, group, target)
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as stream:
            if exists and mode != stat.S_IMODE(draft.stat().st_mode):  # the umask took some
                draft.chmod(mode)
            copyfileobj(content, stream)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode("utf-8", "backslashreplace"))


@contextmanager
def _opened(path: str | Path) -> Iterator[tuple[io.BufferedReader, io.BufferedReader | None]]:
    """The file's content and, if it was gzipped and can tell its position, the packed stream."""
    try:
        with open(path, "rb") as raw:
            if raw.peek(2)[:2] != _GZIP_MAGIC:
                yield raw, None
                return
            import gzip

            with gzip.GzipFile(fileobj=raw) as unpacked:
                yield cast(io.BufferedReader, unpacked), raw if raw.seekable() else None
    except (EOFError, zlib.error) as error:
        raise InputError(f"the gzip file is damaged: {error}", Place(str(path))) from error
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror or error}", Place(str(path))) from error


def _is_bomb(characters: int, lines: int, packed: io.BufferedReader) -> bool:
    # A line weighs more than its length, or a bomb of blank lines would take minutes to notice.
    weight = characters + 64 * lines
    return weight > limits.DOCUMENT_BYTES and weight > limits.GZIP_RATIO * packed.tell()


def _not_text(encoding: str) -> str:
    return f"this is not valid {encoding.removesuffix('-sig').upper()} text"


def _size(limit: int) -> str:
    return f"{limit / limits.MEGABYTE:g} MB"
