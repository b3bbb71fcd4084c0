"""Walk a command line, with its variables and folders, and add up what each command does."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from evaluator.shell.commands.execution import Execution
from evaluator.shell.commands.footprint import Footprint
from evaluator.shell.commands.table import ProgramTable
from evaluator.shell.commands.vocabulary import DECODE, HIDDEN, SECRET, UNKNOWN_USE
from evaluator.shell.expansion import UNKNOWN, Pattern, Variables, expand
from evaluator.shell.folders import Folders
from evaluator.shell.paths import Places
from evaluator.shell.reader import read
from evaluator.shell.syntax import (
    DEPTH,
    SEPARATORS,
    Command,
    Substitution,
    UnclearCommandError,
    Word,
)

_MOST_COMMANDS = 10_000
_ASSIGNS = re.compile(r"\w+\+?=")


def analyze(text: str, table: ProgramTable, places: Places, is_posix: bool = True) -> Footprint:
    found = Footprint(places)
    try:
        if not is_posix:
            raise UnclearCommandError
        Line(text, table, found).run()
    except UnclearCommandError:
        found.effects.add(HIDDEN)
        found.causes.add(text)
        found.programs.add("?")
        for word in set(re.split(SEPARATORS, re.sub(r"\$\{?HOME\b\}?", "~", text))):
            with suppress(UnclearCommandError):
                found.mention(Pattern(word), [places.cwd])
    return found


class Line:
    """What its commands share."""

    def __init__(self, text: str, table: ProgramTable, found: Footprint) -> None:
        self.table, self.found = table, found
        self.variables = Variables(table.prints, found.places.project)
        self.has_built = False  # so a program that is missing now may be there when it is run
        self.has_removed = False
        self.has_unknown_words = False
        self.listed: list[str] = []  # all that the last `find` can print, if that is known
        self._text = text
        self._count = 0
        self._has_loop = False
        self._sends_secret = False

    def run(self) -> None:
        found, commands = self.found, read(self._text)
        self.walk(commands, [found.places.cwd], 0)
        if self._has_loop:  # a value from one turn can be used in the next
            self.walk(commands, [found.places.cwd], 0)
        found.finish()
        late = {SECRET} if self._sends_secret and found.addresses else set()
        if self.has_unknown_words:
            if DECODE in found.effects:
                late.add(HIDDEN)
            if any(re.match(r"--?[a-zA-Z]", word) for word in found.said):
                late.add(UNKNOWN_USE)
        found.effects = (found.effects | late) - {DECODE}
        if late:
            found.causes.add(self._text)
            found.programs.add("?")

    def walk(self, commands: list[Command], start: Iterable[str], depth: int) -> None:
        if depth > DEPTH:
            raise UnclearCommandError
        folders = Folders(start)
        for command in commands:
            folders.enter(command)
            self._has_loop |= "do" in command.keywords
            for nested in command.nested:
                self.walk(nested, folders.here, depth + 1)
            words = [*command.words, *command.inputs, *command.outputs, *command.documents]
            moves: list[str] = []
            for choice in self.variables.choices(words, folders.here):
                moves += self._command(command, words, choice, folders.here, depth)
            is_sure = all(os.path.isdir(path) or path in self.found.folders for path in moves)
            folders.leave(command, moves, is_sure and not self.has_removed)

    def _command(
        self,
        command: Command,
        words: list[Word],
        choice: Mapping[str, str],
        folders: Sequence[str],
        depth: int,
    ) -> list[str]:
        """Gives the folders to which it takes the shell."""
        self._count += len(folders)
        if self._count > _MOST_COMMANDS:
            raise UnclearCommandError
        found, step = self.found, Execution(self, folders, depth)
        for word in _expanded(command.inputs, choice):
            found.read(word, folders)
        for document in command.documents:
            found.say(expand(document, choice, splits=False)[0], folders)
        names_secret = self._names_secret(words)
        step.run(self._arguments(command, choice))
        for path in _expanded(command.outputs, choice):
            found.write(path, folders)
            if path != "/dev/null":
                found.programs.add(">")
                step.acts = True
        if names_secret and not step.only_tests:
            self._sends_secret |= step.has_addresses
            step.effects.update([] if step.has_addresses else [SECRET])
        found.effects |= step.effects
        text = command.text.removesuffix(" 2>&1")
        if step.acts:
            found.steps.add(text)
        if step.effects - {DECODE}:
            # The user's word for a part counts only if that part alone says what will happen.
            is_alone = command.before != "|" and not (depth or command.nested or command.documents)
            found.causes.add(text if is_alone and " " in text else self._text)
        return step.moves

    def _arguments(self, command: Command, choice: Mapping[str, str]) -> list[str]:
        found: list[str] = []
        may_assign = True
        for word in command.words:
            is_assignment = may_assign and bool(_ASSIGNS.match(word.bare))
            may_assign = is_assignment or (not found and word.bare in ("export", "local"))
            found += expand(word, choice, splits=not is_assignment)
        self.has_unknown_words |= any(UNKNOWN in word for word in found[1:]) and (
            found[0] not in ("echo", "printf")
        )
        return found

    def _names_secret(self, words: list[Word]) -> bool:
        return any(
            isinstance(part, Substitution)
            and part.name.isidentifier()
            and (part.name in os.environ or not self.variables.is_assigned(part.name))
            and not part.edit.lstrip(":").startswith("+")
            and self.table.is_a("secret-variable", part.name)
            for word in words
            for part in word.parts
        )


def _expanded(words: Iterable[Word], choice: Mapping[str, str]) -> list[str]:
    return [each for word in words for each in expand(word, choice)]
