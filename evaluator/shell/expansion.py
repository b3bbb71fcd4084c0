"""The words that a program may receive, as far as the command's own text tells."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import product
from math import prod

from evaluator.shell.syntax import Substitution, UnclearCommandError, Word

# Stands for text that is known only at run time. No command can hold this character.
UNKNOWN = "\0"
LONGEST_PATH = 4096
_ALTERNATIVES = 200
_BRACES = r"\{([^{},\s]*+,[^{}\s]*+)\}"
_LETTER_RANGE = r"\{[A-Za-z]\.\.[A-Za-z][.}]"
_NUMBERS = ("#", "?", "$", "!", "RANDOM", "SECONDS")


class Pattern(str):
    """A word that the shell replaces by the paths that it matches."""


def shown(word: str) -> str:
    return word.replace(UNKNOWN, "$")


def alternatives(word: str) -> list[str]:
    """What its braces expand to, in the shell's order."""
    if "{" not in word:
        return [word]
    if len(word) > LONGEST_PATH or (".." in word and re.search(_LETTER_RANGE, word)):
        raise UnclearCommandError
    found: list[str] = []
    pending = [word]
    while pending:
        word = pending.pop()
        if braces := re.search(_BRACES, word):
            start, end = word[: braces.start()], word[braces.end() :]
            pending += [start + choice + end for choice in reversed(braces[1].split(","))]
        else:
            found.append(word)
        if len(found) > _ALTERNATIVES:
            raise UnclearCommandError
    return found


class Variables:
    """Every value that a variable has been given, since a branch may or may not be taken."""

    def __init__(self, prints: Mapping[str, str], project: str) -> None:
        """`prints` has the commands whose output is a known place."""
        self._prints = prints
        self._project = project
        self._values: dict[str, dict[str, None]] = {}

    def assign(self, name: str, value: str) -> None:
        self._values.setdefault(name, {})[value] = None

    def is_assigned(self, name: str) -> bool:
        return name in self._values

    def choices(self, words: Iterable[Word], folders: Sequence[str]) -> Iterator[dict[str, str]]:
        """Each way to give values to the variables in these words."""
        names = {
            part.name for word in words for part in word.parts if isinstance(part, Substitution)
        }
        values = {name: self._of(name, folders) for name in sorted(names)}
        known = {name: some for name, some in values.items() if some}
        if prod(map(len, known.values())) > _ALTERNATIVES:
            raise UnclearCommandError
        # One that nothing has set here may be empty, which joins the text on both sides of it.
        for unset in (UNKNOWN, "") if len(known) < len(names) else ("",):
            for choice in product(*known.values()):
                yield dict.fromkeys(names, unset) | dict(zip(known, choice, strict=True))

    def _of(self, name: str, folders: Sequence[str]) -> list[str]:
        if name in _NUMBERS or name.startswith("#"):
            return ["2"]  # any will do but 0 and 1, which are special to `kill`
        if name.startswith("("):
            scratch = os.path.join(os.environ.get("TMPDIR") or "/tmp", "tmp.XXXXXXXXXX")
            places = {"folder": list(folders), "project": [self._project], "scratch": [scratch]}
            return places.get(self._prints.get(name[1:-1].strip(), ""), [UNKNOWN])
        given = list(self._values.get(name, ()))
        if name == "PWD":
            return [*given, *folders]
        # The hook has the host's environment, and so has the command. Only paths are taken from it.
        inherited = os.environ.get(name, "")
        if os.path.isabs(inherited) and os.pathsep not in inherited:
            return [*given, inherited]
        return given or ([UNKNOWN] if inherited else [])


def expand(word: Word, choice: Mapping[str, str], splits: bool = True) -> list[str]:
    """`splits` is false for the value of an assignment."""
    texts, signs = [""], word.bare
    for part in word.parts:
        if isinstance(part, str):
            texts[-1] += part
            continue
        value = _edited(choice[part.name], part.edit)
        if isinstance(choice[part.name], Pattern) or not part.is_quoted:
            signs += value.replace("{", "")
        first, *others = re.split(r"\s+", value) if splits and not part.is_quoted else [value]
        texts[-1] += first
        texts += others
    if not splits:
        return texts
    if not any(isinstance(part, str) for part in word.parts):
        texts = list(filter(None, texts))
    if "{" in word.bare:
        texts = [each for text in texts for each in alternatives(text)]
    return list(map(Pattern, texts)) if any(sign in signs for sign in "*?[") else texts


def _edited(value: str, edit: str) -> str:
    """As `${name:-default}`, `${name%.txt}` or `${name/old/new}` gives it."""
    if not edit or value == UNKNOWN:
        return value
    bare = edit.lstrip(":")
    if bare.startswith(("-", "?")):
        return value or bare[1:]
    if bare.startswith("+"):
        return bare[1:]
    sign, text = edit[0], edit[1:].removeprefix(edit[0])
    if sign in "%#" and len(value) <= LONGEST_PATH:
        return _trimmed(value, text, at_end=sign == "%", is_greedy=edit[1:2] == sign)
    if sign == "/" and not any(wildcard in text for wildcard in "*?["):
        old, _, new = text.partition("/")
        return value.replace(old, new, -1 if edit.startswith("//") else 1)
    return UNKNOWN


def _trimmed(value: str, pattern: str, at_end: bool, is_greedy: bool) -> str:
    lengths = range(len(value) + 1)
    for length in reversed(lengths) if is_greedy else lengths:
        cut = len(value) - length if at_end else length
        head, tail = value[:cut], value[cut:]
        if fnmatchcase(tail if at_end else head, pattern):
            return head if at_end else tail
    return value
