"""Read the expression of a `find`."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_WRITES = ("-fls", "-fprint", "-fprint0", "-fprintf")
_NAMES = ("-name", "-iname", "-path", "-ipath", "-wholename")
_PATTERNS = ("-regex", "-iregex")
_NARROWS = (*_PATTERNS, "-empty")


class FileSearch:
    def __init__(self, words: Sequence[str]) -> None:
        words = [word for word in words if word not in ("-H", "-L", "-P")]
        self.roots = list(takewhile(lambda word: word[:1] not in "-(!", words)) or ["."]
        self.names: list[str] = []
        self.commands: list[list[str]] = []
        self.regexes: list[str] = []
        self.written: list[str] = []
        self.deletes = False
        self.is_narrow = False  # it does not pick whole trees
        self.only_names = True  # all that it acts on has one of `names`
        has_name, before = False, ""
        remaining = iter(words)
        for word in remaining:
            if word in _NAMES and before in ("!", "-not"):
                next(remaining, "")
            elif word in _NAMES:
                self.names.append(next(remaining, ""))
                has_name = self.is_narrow = True
            elif word in _PATTERNS:
                self.regexes.append(next(remaining, ""))
            elif word == "-prune":
                del self.names[-1:]
            elif word in ("-o", "-or", ",") or (word == "(" and before in ("!", "-not")):
                self.only_names &= has_name and word != "("
                has_name = False
            elif word in _WRITES:
                self.written.append(next(remaining, ""))
            elif word in _RUNS or word == "-delete":
                self.only_names &= has_name
                self.deletes |= word == "-delete"
                self.commands += [_command(remaining)] if word in _RUNS else []
            self.is_narrow |= word in _NARROWS
            before = word
        self.only_names &= has_name and bool(self.names)


def _command(words: Iterator[str]) -> list[str]:
    """Takes the words of an `-exec`, up to its end."""
    command: list[str] = []
    for word in words:
        if word == ";" or (word == "+" and command[-1:] == ["{}"]):
            break
        command.append(word)
    return command
