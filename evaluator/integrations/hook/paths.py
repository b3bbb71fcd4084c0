"""Where a path leads, as tags that a policy can test."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path, PurePath

import evaluator

# No name of a file has a slash, so no file can pass for these.
OUTSIDE = "/outside"
GUARD = "/guard"

_MATCHES = 200
_LONGEST_PATH = 4096
_BRACES = re.compile(r"\{([^{},\s]*+,[^{}\s]*+)\}")
_HOME = re.compile(r"\$HOME\b|\$\{HOME\}")
_SETTINGS = re.compile(r".*/(?:\.claude/settings[^/]*\.json|managed-settings\.(?:json|d(?:/.*)?))")
# Claude Code keeps whole checkouts here, and they are not its configuration.
_WORKTREE = re.compile(r"\.claude/worktrees/[^/]+(?:/|$)")


class Places:
    def __init__(self, project: str, cwd: str, guarded: Iterable[str | Path]) -> None:
        self.cwd = cwd
        self._project = _real(project)
        self._home = _real("~")
        self._temporary = {_real(os.environ.get(name) or "/tmp") for name in ("TMPDIR", "TEMP")}
        config = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
        cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
        own = [
            Path(evaluator.__file__).parent,
            Path(cache, "policyeval"),
            Path(config, "settings.json"),
            *(Path(project, ".claude", name) for name in ("settings.json", "settings.local.json")),
        ]
        # Compared in lower case, as macOS and Windows do.
        self._guarded = [PurePath(str(_real(path)).lower()) for path in (*guarded, *own)]

    def short(self, path: str) -> str:
        """As a person would write it: from the project's root, or from `~`."""
        return self._short(_real(path, self.cwd))

    def tags(self, path: str, cwd: str | None = None) -> set[str]:
        """Of the path as it is written, and of what its links lead to."""
        given = os.path.join(cwd or self.cwd, os.path.expanduser(path))
        real = _real(given)
        found = {OUTSIDE} if self._is_outside(real) else set()
        for spelling in {real, PurePath(os.path.abspath(given))}:
            lowered = PurePath(str(spelling).lower())
            if _SETTINGS.fullmatch(lowered.as_posix()) or any(
                map(lowered.is_relative_to, self._guarded)
            ):
                found.add(GUARD)
            short = _WORKTREE.sub("", self._short(spelling), 1).lower()
            found.update(name for name in short.split("/") if name not in ("", ".", "~"))
            if lowered.suffix:
                found.add(f"*{lowered.suffix}")
        return found

    def folders(self, changes: Iterable[str]) -> list[str]:
        """Every folder that a command may be in, since a `cd` can fail or stand in a subshell."""
        folders = [self.cwd]
        for change in changes:
            change = _HOME.sub("~", change)
            folders += [str(_real(change, start)) for start in (folders[-1], self.cwd)]
        return list(dict.fromkeys(folders))

    def word_tags(self, word: str, folders: Iterable[str]) -> set[str]:
        """For a shell word, which may be a path, hold one or match some."""
        found: set[str] = set()
        for path in _paths_in(_HOME.sub("~", word)):
            for folder in folders:
                if _is_prose(path, folder):
                    continue
                found |= self.tags(path, folder) - ({OUTSIDE} if _is_pattern(path) else set())
                if any(sign in path for sign in "*?["):
                    matches = glob.iglob(os.path.expanduser(path), root_dir=folder)
                    found = found.union(*(self.tags(m, folder) for m in islice(matches, _MATCHES)))
        return found

    def _short(self, path: PurePath) -> str:
        if path.is_relative_to(self._project):
            return path.relative_to(self._project).as_posix()
        if path.is_relative_to(self._home):
            return ("~" / path.relative_to(self._home)).as_posix()
        return path.as_posix()

    def _is_outside(self, path: PurePath) -> bool:
        if path.is_relative_to(self._project) or str(path) == os.devnull:
            return False
        is_temporary = any(folder in path.parents for folder in self._temporary)
        return path.is_relative_to(self._home) or not is_temporary


def _real(path: str | Path, start: str = "") -> PurePath:
    return PurePath(os.path.realpath(os.path.join(start, os.path.expanduser(path))))


def _is_prose(word: str, folder: str) -> bool:
    """Such as a commit message, which may end in a path's name without naming it."""
    if not re.search(r"\s", word) or word.startswith(("/", "~")) or "../" in word:
        return False
    return not os.path.lexists(os.path.join(folder, os.path.dirname(word) or word))


def _is_pattern(word: str) -> bool:
    """Such as sed's `/^import/d`, which only looks like an absolute path."""
    first = word.lstrip("/").split("/")[0]
    return word.startswith("/") and ".." not in word and not os.path.lexists(f"/{first}")


def _alternatives(word: str) -> Iterator[str]:
    pending = [word]
    while pending:
        word = pending.pop()
        if braces := _BRACES.search(word):
            start, end = word[: braces.start()], word[braces.end() :]
            pending += [start + choice + end for choice in braces[1].split(",")]
        else:
            yield word


def _paths_in(word: str) -> Iterator[str]:
    """`.env` in `--env-file=.env`, `@.env`, `HEAD:.env`, `-o.env` and `.{env,x}`."""
    if len(word) > _LONGEST_PATH:
        return
    for choice in filter(None, islice(_alternatives(word), _MATCHES)):
        if not choice.startswith("-"):
            yield choice
        elif attached := re.match(r"-[a-zA-Z]+([./~].*)", choice):
            yield attached[1]
        if "://" not in choice and (value := re.split("[=@:]", choice)[-1]) not in ("", choice):
            yield value
