"""Every folder that a command may run in, since a `cd` can fail or be skipped."""

import os
from collections.abc import Iterable

from evaluator.shell.expansion import LONGEST_PATH
from evaluator.shell.syntax import CLOSERS, OPENERS, Command, UnclearCommandError

_MOST = 16


class Folders:
    """Follows one list of commands. A subshell gets a new one."""

    def __init__(self, start: Iterable[str]) -> None:
        self.here = list(start)
        # Where the shell is if the last command succeeded, and if it failed.
        self._succeeded, self._failed = self.here, list[str]()
        self._list_start = self.here
        self._blocks: list[tuple[str, list[str], list[str]]] = []  # keyword, start, all visited

    @property
    def anywhere(self) -> list[str]:
        return _joined(self._succeeded, self._failed)

    def enter(self, command: Command) -> None:
        if command.before == "&":
            self._succeeded = _joined(self._succeeded, self._list_start)
        if command.before in (";", "&"):
            self._succeeded, self._failed = self.anywhere, []
            self._list_start = self._succeeded
        for keyword in command.keywords:
            self._pass(keyword)
        if command.before == "||":
            self.here = self._failed or self._succeeded
        elif command.before == "|":
            self.here = _joined(self.here, self._succeeded)
        else:
            self.here = self._succeeded

    def leave(self, command: Command, moved_to: list[str], is_sure: bool) -> None:
        """`is_sure` if the command is a `cd` that cannot fail."""
        is_plain = "|" not in (command.before, command.after) and "!" not in command.keywords
        if not moved_to:
            self._failed = _joined(self._failed, self.here)
        elif is_plain and command.before != "||":
            self._succeeded = _joined(moved_to)
            self._failed = self._failed if is_sure else _joined(self._failed, self.here)
        else:
            self._succeeded = self._failed = _joined(self.anywhere, moved_to)
        if command.before == "||":
            self._succeeded = _joined(self._succeeded, self.here)
        for _, _, visited in self._blocks:
            visited[:] = _joined(visited, moved_to)

    def _pass(self, keyword: str) -> None:
        if keyword in OPENERS:
            self._blocks.append((keyword, self.anywhere, self.anywhere))
            self._succeeded = self.anywhere
        elif self._blocks and keyword != "!":
            opener, start, visited = self._blocks.pop() if keyword in CLOSERS else self._blocks[-1]
            self._succeeded = _joined(visited, self.anywhere)
            # Each turn of such a loop could climb one folder higher.
            if opener in ("for", "while", "until") and not all(
                any(folder.startswith(first) for first in start) for folder in visited
            ):
                raise UnclearCommandError


def _joined(*groups: Iterable[str]) -> list[str]:
    folders = list(dict.fromkeys(folder for group in groups for folder in group))
    if len(folders) > _MOST:
        # Nothing is known of a folder that is not there yet but its name, which `cd` has shown.
        existing = list(filter(os.path.isdir, folders))
        folders = list(dict.fromkeys([*existing, *folders[:2], *folders[-2:]]))
    if len(folders) > 16 * _MOST or any(len(folder) > LONGEST_PATH for folder in folders):
        raise UnclearCommandError
    return folders
