"""Give each word of a command its role, by the program's entry in the table."""

import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator

from evaluator.shell.commands.table import ProgramEntry
from evaluator.shell.commands.vocabulary import INLINE, LAUNCHERS, UNKNOWN_USE

_HELP_OPTIONS = ("--help", "--version", "-version", "-V")
_ANY_VERB = "*"


class Usage:
    """How one command uses its program."""

    def __init__(self, program: ProgramEntry, words: Iterable[str]) -> None:
        self.effects: set[str] = set()
        self.traits: set[str] = set()
        self.values: list[tuple[str, str]] = []  # a role and a word
        self.unlisted: list[str] = []  # options that the entry does not list
        self.launcher = ""  # the role of `launched[0]`
        self.launched: list[str] = []
        self.roles: list[str] = []  # of the operands; the last one repeats
        self.has_operands = False
        self.has_code = False  # on its command line
        self._words = deque(words)
        next_one: ProgramEntry | None = program
        while next_one:
            next_one = self._read(next_one)

    def of(self, *roles: str) -> list[str]:
        return [word for role, word in self.values if role in roles]

    def _read(self, program: ProgramEntry) -> ProgramEntry | None:
        """Up to the end, or up to a verb, whose entry is returned."""
        words = self._words
        only_asks = (
            len(words) == 1 and words[0] in _HELP_OPTIONS and words[0] not in program.options
        )
        if only_asks and "system" not in program.does:
            self.roles = ["text"]
            return None
        self._own_effects = {*program.does, *matched_effects(program, words)}
        self._is_cancelled = False
        self._program, self.roles, self._skipped = program, program.operands, 0
        self.traits.update(program.traits)
        operands: list[str] = []
        has_options, unlisted = True, len(self.unlisted)
        while words:
            word = words.popleft()
            role = self._role(len(operands))
            if has_options and word == "--" and role != "say":
                has_options = False
            elif has_options and word[:1] == "-" and word != "-" and self._is_option(word, role):
                self._option(word)
            elif (program.verbs and self._is_harmless(word)) or (role == "sed" and not word):
                continue  # as in `cargo +nightly test`, and in `sed -i ''` on macOS
            elif program.verbs and not operands and (verb := self._verb(word, unlisted)):
                self.effects |= self._own_effects
                return verb
            elif role in LAUNCHERS and not self._is_harmless(word):
                self.launcher, self.launched = role, [word, *words]
                break
            else:
                operands.append(word)
        # An option that is not listed may take a value, and then another word is what runs.
        if self.unlisted[unlisted:] and (program.is_complete or self.launched):
            self.effects.add(UNKNOWN_USE)
        self._finish(operands)
        return None

    def _finish(self, operands: list[str]) -> None:
        self.has_operands = bool(operands)
        if not operands and all("=" in word for word in self.launched):
            self._own_effects.update(self._program.alone)
        if not self._is_cancelled:
            self.effects |= self._own_effects
        for number, word in enumerate(operands):
            self._add(self._role(number), word)

    def _role(self, number: int) -> str:
        return self.roles[min(number + self._skipped, len(self.roles) - 1)]

    def _is_option(self, word: str, role: str) -> bool:
        return role not in ("say", "find") or word in self._program.options

    def _verb(self, word: str, unlisted: int) -> ProgramEntry | None:
        verbs = self._program.verbs
        entry = verbs.get(word, verbs.get(_ANY_VERB))
        if entry is None or self.unlisted[unlisted:]:
            self.effects.add(UNKNOWN_USE)
        if entry is None:
            self.roles = ["any"]
            return None
        if word not in verbs:
            self._words.appendleft(word)
        return ProgramEntry(entry, self._program)

    def _option(self, word: str) -> None:
        options = self._program.options
        name, sign, value = word.partition("=")
        # Go's programs take one dash or two.
        known = next((n for n in (name, name[1:]) if n in options and n[:1] == "-"), None)
        # There, an option's value could pass for the verb or the command.
        hands_over = self._program.verbs or not set(self.roles).isdisjoint(LAUNCHERS)
        if word.startswith("--"):
            known = known or self._abbreviated(name)
        if known:
            self._take(known, value if sign else None, word)
        elif word[1:].isdigit() or (word.startswith("--no-") and not (sign or hands_over)):
            return  # a count, or a switch that only turns something off
        elif word.startswith("--"):
            self.unlisted.append(word)
        elif any(len(option) > 2 and option[1] != "-" for option in options):
            if options.get(word[:2]):
                self._take(word[:2], word[2:], word)
            else:
                self.unlisted.append(word)
        else:
            self._cluster(word)

    def _abbreviated(self, name: str) -> str | None:
        """Only towards an option that matters: any other reading could hide the next word."""
        program = self._program
        for known, role in program.options.items():
            matters = known in program.instead if role == "text" else role or known in program.when
            if matters and known.startswith(name):
                return known
        return None

    def _cluster(self, word: str) -> None:
        for end, letter in enumerate(word[1:], 2):
            name = f"-{letter}"
            if name not in self._program.options:
                if not letter.isdigit() and word not in self.unlisted[-1:]:
                    self.unlisted.append(word)
            elif self._program.options[name]:
                return self._take(name, word[end:] or None, word)
            else:
                self._take(name, None, word)

    def _take(self, name: str, value: str | None, word: str) -> None:
        program = self._program
        if change := program.when.get(name):
            self.effects.update(change.get("does", "").split())
            self.traits.update(change.get("traits", "").split())
            self.roles = change.get("operands", "").split() or self.roles
        if name in program.instead:
            self._skipped = 1
        role = program.options[name]
        if role or value is None:  # `--dry-run=false` cancels nothing
            self._is_cancelled |= name in program.unless
        if role == "shell":  # however harmless it looks, it was put where nobody expects one
            self.effects.add(INLINE)
        if role in LAUNCHERS:
            self.launcher, self.launched = role, [*filter(None, [value]), *self._words]
            self._words.clear()
        elif role and value is not None:
            self._add(role, type(word)(value))
        elif role and name not in program.may_omit and self._words:
            for _ in range(min(len(self._words), 1 + (role == "pair"))):
                self._add(role, self._words.popleft())

    def _add(self, role: str, word: str) -> None:
        self.has_code |= role in ("shell", INLINE)
        self.values.append(("text" if self._is_harmless(word) else role, word))

    def _is_harmless(self, word: str) -> bool:
        pattern = self._program.harmless
        return pattern is not None and re.fullmatch(pattern, word) is not None


def matched_effects(program: ProgramEntry, words: Collection[str]) -> Iterator[str]:
    """The effects that the entry's `words` and `phrases` find."""
    for pattern, effects in program.words.items():
        if any(re.search(pattern, word) for word in words):
            yield from effects.split()
    for pattern, effects in program.phrases.items():
        # A word with a space in it is a message or a test's name.
        if re.search(pattern, " ".join(word for word in words if " " not in word)):
            yield from effects.split()
