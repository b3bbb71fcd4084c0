"""Writing into a learned folder."""

import codecs
from collections.abc import Mapping
from pathlib import Path

from evaluator.base.errors import InputError, Place
from evaluator.base.files import files_under, replacing
from evaluator.tools.tables import PRIVATE


class Snapshot:
    """A folder's policies and tables, as they were before it was read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._saved = self._read()

    def _read(self) -> dict[Path, bytes]:
        policies = self._folder.glob("*.cedar")
        tables = files_under(self._folder / "tables", (".cedar", ".yaml", ".json"))
        return {path: path.read_bytes() for path in (*policies, *tables) if path.is_file()}

    def write(self, files: Mapping[Path, str]) -> None:
        """Each keeps its line ends and its BOM."""
        for path, _ in sorted(self._saved.items() ^ self._read().items()):
            message = "this file was changed during the update, so nothing was written"
            raise InputError(message, Place(str(path)), "run the command again")
        for path, text in files.items():
            saved = self._saved.get(path, b"")
            ended = text.replace("\n", "\r\n") if b"\r" in saved else text
            write(path, ended, "utf-8-sig" if saved.startswith(codecs.BOM_UTF8) else "utf-8")


def write(path: Path, text: str, encoding: str = "utf-8") -> None:
    """A file that exists keeps the mode that its owner gave it."""
    if path.name == PRIVATE and not path.exists():
        with (path.parent / ".gitignore").open("ab") as ignored:
            ignored.write(b"\n" * bool(ignored.tell()) + f"{PRIVATE}\n".encode())
        path.touch(0o600)
    with replacing(path) as stream:
        stream.write(text.encode(encoding, "backslashreplace"))
