"""What one simple command does, through every program that it starts."""

import os
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from evaluator.shell.commands.footprint import matches
from evaluator.shell.commands.languages import FileSearch, awk_only_filters, sed_only_filters
from evaluator.shell.commands.names import program_names
from evaluator.shell.commands.operands import add_copies, add_search
from evaluator.shell.commands.options import Usage, matched_effects
from evaluator.shell.commands.table import ProgramEntry
from evaluator.shell.commands.vocabulary import (
    DECODE,
    DISCARD,
    EFFECTS,
    HIDDEN,
    INLINE,
    OTHER,
    PROJECT,
    UNKNOWN_USE,
)
from evaluator.shell.contents import is_ignored
from evaluator.shell.expansion import UNKNOWN, Pattern, shown
from evaluator.shell.paths import OUTSIDE, real
from evaluator.shell.reader import read
from evaluator.shell.syntax import DEPTH, SEPARATORS, UnclearCommandError

if TYPE_CHECKING:
    from evaluator.shell.commands.analysis import Line

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
_TOOL_FOLDERS = (".venv/bin", "venv/bin", "node_modules/.bin", "vendor/bin")
_CODE_ROLES = ("code", "shell", "awk", "sed", "input", "variable")


class Execution:
    def __init__(self, line: "Line", folders: Sequence[str], depth: int) -> None:
        self.effects: set[str] = set()
        self.moves: list[str] = []  # where a `cd` leads
        self.acts = False  # it runs a script or changes a file
        self.has_addresses = False
        self.only_tests = False
        self._line, self._table, self._found = line, line.table, line.found
        self._folders = folders
        self._depth = depth
        # The effects of its variables, which do not change a program's name in `programs`.
        self._of_variables: set[str] = set()

    def run(self, words: list[str]) -> None:
        self._run(words)
        self.effects |= self._of_variables

    def _run(self, words: list[str], is_package: bool = False) -> None:
        """`is_package` if a program that is not installed would be downloaded."""
        self._depth += 1
        if self._depth > DEPTH:
            raise UnclearCommandError
        if words[1:2] == ["read"] and words[0].startswith("IFS="):  # it is set for `read` alone
            words = words[1:]
        start = next((n for n, word in enumerate(words) if not self._assign(word)), len(words))
        if not (words := words[start:]):
            return
        first, rest = words[0], words[1:]
        folder, _, name = first.rpartition("/")
        if not name or UNKNOWN in first or (isinstance(first, Pattern) and first[0] != "["):
            raise UnclearCommandError
        if first == "for":
            return self._loop(rest)
        name = re.sub(r"(?<=^python)[\d.]+$|(?<=^pip)[\d.]+$", "", name)
        is_installed = not folder or f"/{folder}".endswith(("/bin", "/.bin", "/sbin"))
        program = self._table.get(name if is_installed else first)
        if is_package and (folder or not (program or self._is_own_tool(name))):
            self.effects.add("install")
        if folder and self._was_written(first):
            self.effects.add(INLINE)
        if not program and folder:
            self._script(first, must_exist=True)
            program, rest = self._script_entry([name, *rest])
        elif not program:
            program = self._table.require(PROJECT if self._is_own_tool(name) else OTHER)
        self._use(name if is_installed else first, program, rest)

    def _use(self, name: str, program: ProgramEntry, words: list[str]) -> None:
        usage = Usage(program, words)
        before, self.effects = self.effects, usage.effects
        self.only_tests = name in ("test", "[", "[[")
        for word in usage.of("folder"):
            self._change_folder(word, is_lasting=name in ("cd", "pushd"))
        if name == "cd" and not usage.values:
            self._change_folder("~", is_lasting=True)
        for word in usage.unlisted:
            self._unlisted_option(word, usage)
        for role, word in usage.values:
            self._value(role, word)
        self._operands(usage)
        if "stdin" in usage.traits:
            self.effects.update(matched_effects(program, [t for t in self._found.said if " " in t]))
        runs_unseen = bool(self.effects & {INLINE, UNKNOWN_USE} or usage.of("shell"))
        launches = bool(usage.launched or usage.of("shell"))
        self._found.programs.update(
            program_names(name, list(map(shown, words)), launches, runs_unseen)
        )
        self.effects = self.effects | before
        self._launch(name, usage)
        for number, word in enumerate(words[:-1][:DEPTH] if "wraps" in usage.traits else ()):
            other = self._table.get(word.rpartition("/")[2])
            if other and other.is_risky and word != ".":
                return self._run(words[number:])

    def _operands(self, usage: Usage) -> None:
        """What the operands do together."""
        if "copy" in usage.roles:
            add_copies(self._found, usage, self._folders)
            self.acts = True
            self._line.has_removed |= "move" in usage.traits
        elif "find" in usage.roles:
            self._find(usage.of("find"))
        elif "any" in usage.roles or "here" in usage.traits:
            self._line.has_built = True
            self._work_here()
        elif usage.roles[0] == "script" and not (usage.launched or usage.has_operands):
            # With no script, an interpreter takes its code from a pipe.
            self.effects.update([] if usage.has_code else [HIDDEN])
        if usage.of("glob") or "dotfiles" in usage.traits:
            add_search(self._found, usage, self._folders)

    def _value(self, role: str, word: str) -> None:
        if role in EFFECTS:
            self.effects.add(role)
            for part in re.split(SEPARATORS, word) if role == INLINE else [word]:
                self._found.mention(part, self._folders)
        elif role == "address":
            self.has_addresses = True
            self._found.reach(word)
        elif role == "repository" and (re.match(r"[^/]+:", word) or UNKNOWN in word):
            self._found.reach(word)
        elif role in ("any", "repository"):
            self._untyped(word)
        elif role in _CODE_ROLES:
            self._code(role, word)
        else:
            self._path(role, word)

    def _path(self, role: str, word: str) -> None:
        found, folders = self._found, self._folders
        if role == "say":
            found.say(word, folders)
        elif role == "name":
            found.name(word, folders)
        elif role == "read" or (role in ("text", "pattern") and isinstance(word, Pattern)):
            found.read(word, folders)
        elif role == "data":
            for path in re.findall(r"(?:^|^[\w.-]*=?)[@<]([^;]+)", word):
                found.read(path, folders)
        elif role == "create":
            found.mention(word, folders)
            found.write(word, folders, is_new=False)
            found.folders.update(real(shown(word), folder) for folder in folders)
        elif role in ("write", "edit"):
            found.write(word, folders, is_new=role == "write")
            self.acts = True
        elif role in ("remove", "tree"):
            self._remove(word, is_tree=role == "tree")
        elif role == "revert":
            self._revert(word)

    def _code(self, role: str, word: str) -> None:
        if role == "code":
            self._script(word, must_exist=False)
            # Lists of requirements are `.txt` files.
            if self._table.is_a("prose", word) and not word.endswith(".txt"):
                self.effects.add(INLINE)
        elif role == "shell":
            self._shell(word)
        elif role in ("awk", "sed"):
            if not (awk_only_filters if role == "awk" else sed_only_filters)(word):
                self._value(INLINE, word)
        elif role == "input":
            self._assign(f"{word}={UNKNOWN}")
        elif not self._assign(word) and UNKNOWN in word:
            self.effects.add(HIDDEN)

    def _unlisted_option(self, option: str, usage: Usage) -> None:
        if option[:2] == "--" and self._table.is_a("running-option", option.partition("=")[0]):
            self.effects.add(UNKNOWN_USE)
        if "any" in usage.roles:
            self._untyped(option)
        elif usage.roles[-1] not in ("text", "name"):
            self._found.read(option, self._folders)

    def _untyped(self, word: str) -> None:
        """A word of no known meaning may be a path to change, an address or a command."""
        self._found.mention(word, self._folders)
        if not word.startswith("-") and (assignment := _ASSIGNMENT.fullmatch(word)):
            self._steer(assignment[1], assignment[3])
        text = word.partition("=")[2] if re.match(r"[\w.-]+=", word) else word
        first, *others = text.split(None, 1) or [""]
        program = self._table.get(first.rpartition("/")[2]) if others else None
        if program and (program.runs_or_connects if text is word else program.is_risky):
            self._shell(text)

    def _shell(self, text: str) -> None:
        if UNKNOWN in text:
            raise UnclearCommandError
        self._line.walk(read(text, is_bash=False), self._folders, self._depth + 1)

    def _remove(self, word: str, is_tree: bool) -> None:
        found, self.acts, self._line.has_removed = self._found, True, True
        found.replace(word, self._folders)
        paths = self._line.listed if word == UNKNOWN and self._line.listed else [word]
        if not (is_tree or isinstance(word, Pattern) or word == UNKNOWN):
            return
        if not all(self._is_disposable(shown(path)) for path in paths):
            self.effects.add(DISCARD)

    def _revert(self, word: str) -> None:
        """As with `rm`, a file that is named may go, and a folder or a pattern is a discard."""
        self._untyped(word)
        is_pattern = UNKNOWN in word or re.search(r"[*?\[]|^:", word)
        if is_pattern or any(os.path.isdir(real(word, folder)) for folder in self._folders):
            self.effects.add(DISCARD)

    def _is_disposable(self, path: str) -> bool:
        places, name = self._found.places, path.rstrip("/").split("/")[-1]
        targets = [real(path, folder) for folder in self._folders]
        if self._table.is_a("disposable", name) or all(map(places.is_scratch, targets)):
            return True
        is_generated = self._table.is_a("generated", name)
        return is_generated and all(is_ignored(target, places.project) for target in targets)

    def _change_folder(self, word: str, is_lasting: bool) -> None:
        self._found.name(word, self._folders)
        # Any word that was printed may be the name of a folder that is found at run time.
        words = [".", *self._found.said] if UNKNOWN in word or word == "-" else [word]
        if len(words) > DEPTH:
            raise UnclearCommandError
        paths = {
            real(path, folder): None
            for folder in self._folders
            for each in words
            for path in matches(each, folder)
        }
        self._folders = [*paths, *([self._found.places.cwd] if word == "-" else [])]
        if is_lasting:
            self.moves += self._folders

    def _work_here(self) -> None:
        """A build or a commit changes the folder in which it runs."""
        places = self._found.places
        if any(folder != places.cwd and places.is_outside(folder) for folder in self._folders):
            self._found.writes.add(OUTSIDE)

    def _find(self, words: list[str]) -> None:
        search, found = FileSearch(words), self._found
        for root in search.roots:
            found.name(root, self._folders)
            for name in [*search.names, *(r.replace("\\", "") for r in search.regexes)]:
                found.name(os.path.join(root, name), self._folders)
        for path in search.written:
            self._value("write", path)
        self._line.listed = search.names if search.only_names else ["."]
        picked = [UNKNOWN] if search.is_narrow else search.roots
        for command in search.commands:
            inner = Execution(self._line, self._folders, self._depth)
            inner.run([w for word in command for w in _filled(word, picked)])
            self.effects |= inner.effects
            self.acts |= inner.acts

    def _launch(self, name: str, usage: Usage) -> None:
        if not (words := usage.launched):
            return
        if "supplied" in usage.traits:
            marks = [*usage.of("mark"), "{}"]
            filled = [
                word.replace(marks[0], UNKNOWN) if marks[0] in word else word for word in words
            ]
            words = filled if filled != words else [*words, UNKNOWN]
            self._line.has_unknown_words = True
        if usage.launcher == "line":
            self._shell(" ".join(words))
        elif usage.launcher == "script" or ("scripts" in usage.traits and words[0][-3:] == ".py"):
            self._script(words[0], must_exist=False)
            self.effects.update([INLINE] if self._table.is_a("prose", words[0]) else [])
            self._found.steps.add(shown(" ".join([name, *words])))
            self._project_code([os.path.basename(words[0]), *words[1:]])
        elif usage.launcher == "module":
            self._module(words[0], words[1:])
        else:
            self._run(words, is_package=usage.launcher == "package")

    def _module(self, name: str, words: list[str]) -> None:
        name = "policyeval" if name.partition(".")[0] == "evaluator" else name
        if self._table.get(name) or name.partition(".")[0] in sys.stdlib_module_names:
            return self._run([name, *words])
        if UNKNOWN in name:
            raise UnclearCommandError
        self.acts = True
        self._found.programs.add(name)
        self._project_code([name, *words])

    def _project_code(self, words: list[str]) -> None:
        self.effects |= Usage(*self._script_entry(words)).effects
        for word in words[1:]:
            self._untyped(word)
        self._line.has_built = True

    def _script_entry(self, words: list[str]) -> tuple[ProgramEntry, list[str]]:
        """With the words for it. If the script is not listed, its name may tell what it does."""
        listed = self._table.get(f"({words[0]})")
        return (listed, words[1:]) if listed else (self._table.require(PROJECT), words)

    def _script(self, word: str, must_exist: bool) -> None:
        """The project's own code may run. Other code is not known."""
        self.acts = True
        self._found.read(word, self._folders)
        paths = [real(shown(word), folder) for folder in self._folders]
        if word == "-" or UNKNOWN in word or word.startswith(("/dev/", "/proc/")):
            self.effects.add(HIDDEN)
        elif self._was_written(word):
            self.effects.add(INLINE)
        elif any(map(self._found.places.is_outside, paths)):
            self.effects.add(UNKNOWN_USE)
        elif not any(map(os.path.exists, paths)) and (
            self._found.addresses or (must_exist and not self._line.has_built)
        ):
            self.effects.add(UNKNOWN_USE)  # it may have just been downloaded

    def _was_written(self, word: str) -> bool:
        return any(real(shown(word), folder) in self._found.written for folder in self._folders)

    def _loop(self, words: list[str]) -> None:
        """The words after `for`."""
        if words[1:2] not in ([], ["in"]):
            raise UnclearCommandError
        self._found.programs.add("for")
        for value in words[2:]:
            self._found.name(value, self._folders)
            self._line.variables.assign(words[0], value)
            if words[0].isupper():
                self._steer(words[0], value)

    def _assign(self, word: str) -> bool:
        """False if the word is no assignment."""
        if not (assignment := _ASSIGNMENT.fullmatch(word)):
            return False
        name, adds, value = assignment.groups()
        self._found.say(value, self._folders)  # an edit of it is unknown, and may be much the same
        if adds:  # the pieces could spell anything
            self._found.effects.add(DECODE)
        self._line.variables.assign(name, UNKNOWN + value if adds else value)
        if self._steer(name, value) or not name.islower():
            self._found.programs.add(f"{name}=")
        if not name.islower():  # a program may read it
            self._found.mention(value, self._folders)
        return True

    def _steer(self, name: str, value: str) -> bool:
        """PATH, LD_PRELOAD, https_proxy and their like decide what a harmless program does."""
        if self._table.is_a("command-variable", name):
            self._shell(value)
            if any(not word.startswith("-") for word in value.split()[1:]):
                self._of_variables.add(INLINE)
        elif not self._table.is_a("steering-variable", name):
            return False
        elif name != "PATH" or not all(map(self._is_tool_folder, value.split(":"))):
            self._of_variables.add(UNKNOWN_USE)
        return True

    def _is_tool_folder(self, path: str) -> bool:
        """What is unknown or empty there stands for the path that was inherited."""
        return path in (UNKNOWN, "") or self._table.is_a("tool-folder", path)

    def _is_own_tool(self, name: str) -> bool:
        cwd = self._found.places.cwd
        active = os.path.join(os.environ.get("VIRTUAL_ENV") or ".venv", "bin")
        return any(os.path.isfile(os.path.join(cwd, f, name)) for f in (*_TOOL_FOLDERS, active))


def _filled(word: str, paths: list[str]) -> list[str]:
    return paths if word == "{}" else [word.replace("{}", UNKNOWN) if "{}" in word else word]
