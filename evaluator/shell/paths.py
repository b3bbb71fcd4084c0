"""Where a path leads, as tags that a policy can test."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from evaluator.base.system import user_folder
from evaluator.shell.contents import ENV, TooManyFilesError, files_under, name_tags
from evaluator.shell.runtime import is_imported, is_within, runtime

# No name of a file has a slash, so no file can pass for these.
OUTSIDE = "/outside"
GUARD = "/guard"
HOME = "/home"
PRIVATE = "/private"

MOST_MATCHES = 5000  # of one glob
_SHORT = 128
_SETTINGS = re.compile(r".*/(?:\.claude/settings[^/]*\.json|managed-settings\.(?:json|d(?:/.*)?))")
# Claude Code keeps whole checkouts here, and they are not its configuration.
_WORKTREE = r"\.claude/worktrees/[^/]+(?:/|$)"
# Programs keep their logins in the hidden parts of a home folder, beside code and logs.
_HIDDEN_IN_HOME = r"(?:~|/root|/(?:home|users)/[^/]+)/(?:\.|library(?:/|$)|appdata(?:/|$))"
_NOT_PRIVATE = {
    *("bin", "include", "lib", "node_modules", "registry", "repository", "site-packages"),
    *("toolchains", "versions", "caches", "logs", "_logs", ".cache", ".claude", ".gitconfig"),
}
_STREAMS = ("/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd/63", "/dev/zero")


class Places:
    def __init__(
        self, project: str, cwd: str, guarded: Iterable[str | Path], transcript: str = ""
    ) -> None:
        self.cwd = cwd
        self.project = real(project)
        self._home = real("~")
        self._temporary = {real(os.environ.get(name) or "/tmp") for name in ("TMPDIR", "TEMP")}
        self._config = real(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")
        self._transcript = transcript
        own = [
            Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude", "settings.json"),
            *(Path(project, ".claude", name) for name in ("settings.json", "settings.local.json")),
        ]
        with suppress(RuntimeError):
            own.append(user_folder("cache"))
        self._guarded = _spellings([*guarded, *own])
        # The hook believes these transcripts, and the agent may have reason to read them.
        subagents = os.path.join(os.path.splitext(transcript)[0], "subagents")
        self._read_only = _spellings([subagents] if transcript else [])

    def short(self, path: str) -> str:
        """As a person would write it: from the project's root, or from `~`."""
        return self._short(real(path, self.cwd))

    def tags(self, path: str, cwd: str | None = None, is_written: bool = False) -> set[str]:
        """Of the path as it is written, and of what its links lead to."""
        given = os.path.join(cwd or self.cwd, os.path.expanduser(path))
        if given in _STREAMS:
            return set()
        target = real(given)
        is_note = is_within(target, self._config) and self._is_note(target)
        found = {OUTSIDE} if self.is_outside(target) and not is_note else set()
        if OUTSIDE in found and is_within(self._home, target):
            found.add(HOME)
        for spelling in {target, os.path.abspath(given)}:
            lowered, name = spelling.lower(), os.path.basename(spelling).lower()
            if (
                _SETTINGS.fullmatch(lowered.replace(os.sep, "/"))
                or any(is_within(lowered, guarded) for guarded in self._guarded)
                or (is_written and self._is_read_only(lowered))
            ):
                found.add(GUARD)
            short = name if is_note else self._short(spelling).lower()
            if "worktrees" in short:
                short = re.sub(_WORKTREE, "", short, count=1)
            if short[:1] in ("~", "/") and re.match(_HIDDEN_IN_HOME, short):
                found.update([PRIVATE] if _NOT_PRIVATE.isdisjoint(short.split("/")) else [])
            found.update(short.split("/"), name_tags(name))
        return found - {"", ".", "~"}

    def tree_tags(self, path: str, cwd: str) -> set[str]:
        """Of a path that is removed or replaced, together with all that lies under it."""
        parent, name = os.path.split(os.path.join(cwd, os.path.expanduser(path)))
        # Removing a link leaves what it leads to.
        tree = os.path.normpath(os.path.join(real(parent), name)).lower()
        owns = (*self._guarded, *self._read_only, *self._code[0])
        holds_guard = any(is_within(own, tree) for own in owns)
        return self.tags(path, cwd, is_written=True) | ({GUARD} if holds_guard else set())

    def filter_tags(self, pattern: str, folder: str) -> set[str]:
        """Of the files that a search picks by name: those that it spells, and those it finds."""
        name = pattern.rstrip("/").rpartition("/")[2].lower()
        if pattern.startswith("!"):
            return set()
        found = self.tags(pattern.replace("*", "").lstrip("/"), folder)
        found |= name_tags(name.rstrip("*"))
        # An ordinary extension picks a kind of file, as a search with no filter picks them all.
        if re.fullmatch(r"\*\.\w+", name):
            return found
        try:
            files = [each for each in files_under(folder) if fnmatchcase(each.name.lower(), name)]
        except TooManyFilesError:
            return found | {ENV}
        found.update(*(self.tags(each.path) for each in files[:MOST_MATCHES]))
        return found | {ENV} if len(files) > MOST_MATCHES else found

    def is_outside(self, path: str) -> bool:
        """Of the project and the temporary folder. The path has no links."""
        return not is_within(path, self.project) and not self._is_temporary(path)

    def is_scratch(self, path: str) -> bool:
        """Whether it lies in the temporary folder, and apart from the project."""
        is_related = is_within(path, self.project) or is_within(self.project, path)
        # A pattern may match too many paths for each to be looked at.
        is_related = is_related or fnmatchcase(f"{self.project}/", f"{path}/*")
        return self._is_temporary(path) and path not in self._temporary and not is_related

    def _is_temporary(self, path: str) -> bool:
        is_under = any(is_within(path, folder) for folder in self._temporary)
        return is_under and not is_within(path, self._home)

    def _is_note(self, path: str) -> bool:
        """Claude Code tells the agent to keep its plans and its memory of this project there."""
        # A worktree or a subfolder shares the memory of its repository.
        roots = [self.project]
        roots += [str(up) for up in Path(self.project).parents if (up / ".git").exists()]
        names = {re.sub("[^a-zA-Z0-9]", "-", root) for root in roots}
        names.add(Path(self._transcript).parent.name)
        folders = [os.path.join("projects", name, "memory") for name in filter(None, names)]
        return any(is_within(path, os.path.join(self._config, f)) for f in ["plans", *folders])

    @cached_property
    def _code(self) -> tuple[set[str], set[str]]:
        whole, shared = runtime(self.project)
        return _spellings(whole), _spellings(shared)

    def _is_read_only(self, path: str) -> bool:
        whole, shared = self._code
        return any(is_within(path, own) for own in (*whole, *self._read_only)) or any(
            is_within(path, folder) and is_imported(path[len(folder) :].lstrip(os.sep))
            for folder in shared
        )

    def _short(self, path: str) -> str:
        if is_within(path, self.project):
            path = path[len(self.project) :].lstrip(os.sep) or "."
        elif is_within(path, self._home):
            path = "~" + path[len(self._home.rstrip(os.sep)) :]
        return path.replace(os.sep, "/")


def real(path: str, start: str = "") -> str:
    path = os.path.join(start, os.path.expanduser(path))
    if len(path) > _SHORT and ".." not in (parts := path.split(os.sep)):
        # Below a folder that is missing there are no links, and no need to look at each level.
        for end in range(2, len(parts)):
            if not os.path.lexists(head := os.sep.join(parts[:end])):
                return os.path.normpath(os.sep.join([os.path.realpath(head), *parts[end:]]))
    return os.path.realpath(path)


def _spellings(paths: Iterable[str | Path]) -> set[str]:
    """With links and without. Compared in lower case, as macOS and Windows do."""
    given = set(map(os.path.expanduser, paths))
    return {spell(path).lower() for path in given for spell in (os.path.abspath, os.path.realpath)}
