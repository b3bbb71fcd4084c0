"""What lies in a folder, as far as it decides what a search or a removal does."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

_SEARCHED = 5000
_LONGEST = 1 << 16
_NOT_SEARCHED = (".git", ".venv", "node_modules")
_TEMPLATES = {"defaults", "dist", "example", "sample", "template"}
# The parts of a regular expression that need not stand in a line that it matches.
_OPTIONAL = r"\[\^?\]?(?>\[:\w+:\]|[^\]])*+\]|\\[xupP]\{?\w*+|\\\w|\w(?=\\?[*?{])|\{[\d,]*+"


def kinds(name: str) -> set[str]:
    """A file's extension, and `.env` for any file of that family."""
    extension = os.path.splitext(name.replace("*", "_"))[1]
    found = {f"*{extension}"} if extension[1:] else set()
    is_named_so = name.startswith((".env.", ".env-", ".env_", ".env*")) or name.endswith(".env")
    if is_named_so and _TEMPLATES.isdisjoint(re.split("[._-]", name)):
        found.add(".env")
    return found


def search_tags(pattern: str, folder: str, project: str | None = None) -> set[str]:
    """`.env` if a search of the folder may print a line of such a file.

    With `project`, the search passes over what that project's .gitignore lists.
    """
    for entry in files_under(folder):
        if "env" not in entry.name or ".env" not in kinds(entry.name) or not entry.is_file():
            continue
        if not (project and is_ignored(entry.path, project)):
            with suppress(OSError), open(entry.path, errors="replace") as stream:
                if _may_match(pattern, stream.read(_LONGEST)):
                    return {".env"}
    return set()


def _may_match(pattern: str, text: str) -> bool:
    """By its plain words alone. Dialects differ, and running the pattern could take for ever."""
    lines = text.lower().splitlines()
    # A group may be optional, or hold alternatives.
    pattern = re.sub(r"\(.*\)\\?[*?{]|\(\?[<=!a-zP]*+", " ", re.sub(_OPTIONAL, " ", pattern))
    if "|" in pattern and "(" in pattern:
        choices = [[word] for word in re.findall(r"\w+", pattern.lower())] or [[]]
    else:
        choices = [re.findall(r"\w+", part) for part in re.split(r"[|\n]", pattern.lower())]
    return any(all(word in line for word in words) for words in choices for line in lines)


def is_ignored(path: str, project: str) -> bool:
    """Whether a .gitignore beside it or at the project's root lists its name."""
    folder, name = os.path.split(path)
    for place in {folder, project}:
        with suppress(OSError):
            for line in Path(place, ".gitignore").read_text(errors="replace").split():
                rule = line.removeprefix("**/").rstrip("/")
                if fnmatchcase(name, rule.lstrip("/") if place == folder else rule):
                    return True
    return False


def files_under(folder: str) -> Iterator[os.DirEntry[str]]:
    """The nearest first, up to a limit."""
    pending, left = [folder], _SEARCHED
    for path in pending:
        with suppress(OSError), os.scandir(path) as entries:
            for entry in entries:
                if (left := left - 1) < 0:
                    return
                if not entry.is_dir(follow_symlinks=False):
                    yield entry
                elif entry.name not in _NOT_SEARCHED:
                    pending.append(entry.path)
