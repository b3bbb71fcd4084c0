"""What a command line is made of."""

from typing import NamedTuple

DEPTH = 20
OPENERS = frozenset(("if", "while", "until", "for", "case", "{"))
CLOSERS = frozenset(("fi", "done", "esac", "}"))
KEYWORDS = OPENERS | CLOSERS | {"then", "elif", "else", "do", "!"}
# Where text that cannot be parsed is split, in search of paths.
SEPARATORS = r"[\s;&|()<>'\"`,=]+"


class UnclearCommandError(Exception):
    """A shell might read this otherwise than we would, or it is too large to follow."""


class Substitution(NamedTuple):
    name: str  # or a command in brackets, for its output
    is_quoted: bool = False
    edit: str = ""  # `%.txt` in `${name%.txt}`


class Word:
    """Without its quotes."""

    def __init__(self) -> None:
        self.parts: list[str | Substitution] = []
        self.bare = ""  # the characters that stood outside quotes

    def __str__(self) -> str:
        return "".join(part if isinstance(part, str) else f"${part.name}" for part in self.parts)


class Command:
    """A simple command, or a subshell, with the syntax that joins it to its neighbours."""

    def __init__(self, before: str) -> None:
        self.before = before  # `;`, `&`, `&&`, `||` or `|`
        self.after = ";"
        self.keywords: list[str] = []  # that precede it
        self.words: list[Word] = []
        self.inputs: list[Word] = []
        self.outputs: list[Word] = []
        self.documents: list[Word] = []  # given to it by `<<` and `<<<`
        self.nested: list[list[Command]] = []  # subshells and substitutions
        self.text = ""
