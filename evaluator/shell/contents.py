"""What lies in a folder, as far as it decides what a search or a removal does."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

ENV = ".env"
_MOST_ENTRIES = 200_000
_LONGEST = 1 << 16
_NOT_SEARCHED = (".git", ".venv", "node_modules")
_TEMPLATES = {"defaults", "dist", "example", "sample", "template"}
# The parts of a regular expression that need not stand in a line that it matches.
_OPTIONAL = r"\[\^?\]?(?>\[:\w+:\]|[^\]])*+\]|\\[xupP]\{?\w*+|\\\w|\w(?=\\?[*?{])|\{[\d,]*+"


class TooManyFilesError(Exception):
    """The rest were not looked at, and any of them may hold a secret."""


def name_tags(name: str) -> set[str]:
    """A file's extension, and `.env` for any file of that family."""
    extension = os.path.splitext(name.replace("*", "_"))[1]
    found = {f"*{extension}"} if extension[1:] else set()
    is_named_so = name.startswith((".env.", ".env-", ".env_", ".env*")) or name.endswith(".env")
    if is_named_so and _TEMPLATES.isdisjoint(re.split("[._-]", name)):
        found.add(ENV)
    return found


def search_tags(pattern: str, folder: str, project: str | None = None) -> set[str]:
    """`.env` if a search of the folder may print a line of such a file.

    With `project`, the search passes over what that project's .gitignore lists.
    """
    files = (entry for entry in files_under(folder, project) if "env" in entry.name)
    paths = (entry.path for entry in files if ENV in name_tags(entry.name) and entry.is_file())
    searched = (path for path in paths if not (project and is_ignored(path, project)))
    try:
        return {ENV} if any(_may_match(pattern, _head(path)) for path in searched) else set()
    except TooManyFilesError:
        return {ENV}


def _head(path: str) -> str:
    with suppress(OSError), open(path, errors="replace") as stream:
        return stream.read(_LONGEST)
    return ""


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
    ignored = False
    for place in (project, folder):  # the last rule that matches decides
        for line in _head(os.path.join(place, ".gitignore")).splitlines():
            rule = line.removeprefix("!").removeprefix("**/").rstrip("/ ")
            if fnmatchcase(name, rule.lstrip("/") if place == folder else rule):
                ignored = not line.startswith("!")
    return ignored


def files_under(folder: str, project: str | None = None) -> Iterator[os.DirEntry[str]]:
    """The nearest first, without the ignored folders at the root of `project`.

    Raises TooManyFilesError.
    """
    pending, left = [folder], _MOST_ENTRIES
    for path in pending:
        with suppress(OSError), os.scandir(path) as entries:
            for entry in entries:
                if (left := left - 1) < 0:
                    raise TooManyFilesError
                if not entry.is_dir(follow_symlinks=False):
                    yield entry
                elif entry.name not in _NOT_SEARCHED and not (
                    path == project and is_ignored(entry.path, path)
                ):
                    pending.append(entry.path)
