"""What setting a variable does, to later words and to the programs that read it."""

import re
from collections.abc import Callable, Sequence

from evaluator.shell.commands.footprint import Footprint
from evaluator.shell.commands.table import ProgramTable
from evaluator.shell.commands.terms import DECODE, INLINE, UNKNOWN_USE
from evaluator.shell.expansion import UNKNOWN, Variables
from evaluator.shell.syntax import UnclearCommandError

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)


class Assignments:
    """Those of one simple command."""

    def __init__(
        self,
        table: ProgramTable,
        found: Footprint,
        variables: Variables,
        run_line: Callable[[str], None],
    ) -> None:
        self.effects: set[str] = set()
        self._table = table
        self._found = found
        self._variables = variables
        self._run_line = run_line

    def loop(self, words: list[str], folders: Sequence[str]) -> None:
        """The words after `for`."""
        if words[1:2] not in ([], ["in"]):
            raise UnclearCommandError
        self._found.programs.add("for")
        for value in words[2:]:
            self._found.name(value, folders)
            self._variables.assign(words[0], value)
            if words[0].isupper():
                self.steer(words[0], value)

    def assign(self, word: str, folders: Sequence[str]) -> bool:
        """False if the word is no assignment."""
        if not (assignment := ASSIGNMENT.fullmatch(word)):
            return False
        name, adds, value = assignment.groups()
        self._found.say(value, folders)  # an edit of it is unknown, and may be much the same
        if adds:  # the pieces could spell anything
            self._found.effects.add(DECODE)
        self._variables.assign(name, UNKNOWN + value if adds else value)
        if self.steer(name, value) or not name.islower():
            self._found.programs.add(f"{name}=")
        if not name.islower():  # a program may read it
            self._found.mention(value, folders)
        return True

    def steer(self, name: str, value: str) -> bool:
        """PATH, LD_PRELOAD, https_proxy and their like decide what a harmless program does."""
        if self._table.is_a("command-variable", name):
            self._run_line(value)
            if any(not word.startswith("-") for word in value.split()[1:]):
                self.effects.add(INLINE)
        elif not self._table.is_a("steering-variable", name):
            return False
        elif name != "PATH" or not all(map(self._is_tool_folder, value.split(":"))):
            self.effects.add(UNKNOWN_USE)
        return True

    def _is_tool_folder(self, path: str) -> bool:
        """What is unknown or empty there stands for the path that was inherited."""
        return path in (UNKNOWN, "") or self._table.is_a("tool-folder", path)
