"""The small languages of awk, sed and find, as far as they do more than filter text."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from evaluator.shell.expansion import UNKNOWN

_PATTERN = r"(?>\[\^?\]?(?>\[:\w+:\]|[^\]\n])*+\]|\\.|[^\\\n\[{end}])*+"
_SLASHED = "/" + _PATTERN.format(end="/") + "/"
_AWK_TEXT = rf'"(?>\\.|[^"\\\n])*+"|(?:^|(?<=[~(,{{}};!&|=\n]))\s*+{_SLASHED}|#[^\n]*+'
_AWK_ACTS = r"system|getline|ENVIRON|ARGV|@"
_SED_ADDRESS = rf"(?:[\d$~+]++|{_SLASHED}[IM]*+)"
_SED_STEP = (
    rf"[\s;]*+(?:{_SED_ADDRESS}(?:\s*+,\s*+{_SED_ADDRESS})?)?[\s!]*+"
    r"(?:[{}]|[dDgGhHnNpPxz=F]|[lqQ] *+\d*+|[:btT] *+\w*+|#[^\n]*+|[aic](?>\\[\s\S]|[^\\\n])*+"
    r"|[sy](?P<end>[^\w\s\\\[])(?>\[\^?\]?(?>\[:\w+:\]|[^\]\n])*+\]|\\.|(?!(?P=end))[^\\\n\[])*+(?P=end)"
    r"(?>\\[\s\S]|(?!(?P=end))[^\\\n])*+(?P=end)[gpiImM\d]*+)"
)
# Words of a `find`.
_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_WRITES = ("-fls", "-fprint", "-fprint0", "-fprintf")
_NAMES = ("-name", "-iname", "-path", "-ipath", "-wholename")
_PATTERNS = ("-regex", "-iregex")
_NARROWS = (*_PATTERNS, "-empty")


def awk_only_filters(script: str) -> bool:
    code = re.sub(_AWK_TEXT, " ", script)
    # A quote or a comment that is left, or a slash before one, may mean that we misread.
    is_misread = '"' in code or (code.count("/") > 1 and any(sign in script for sign in '"#'))
    has_pipe = "|" in (script if is_misread else code).replace("||", "")
    if has_pipe or UNKNOWN in script or re.search(_AWK_ACTS, script):
        return False
    if is_misread:
        return ">" not in script
    # Inside brackets, `>` compares.
    return not re.search(r"print[^;}]*>", re.sub(r"\([^()]*\)", "", code))


def sed_only_filters(script: str) -> bool:
    script, step, at = script.replace(UNKNOWN, "0"), re.compile(_SED_STEP), 0
    while match := step.match(script, at):
        at = match.end()
    return not script[at:].strip("; \t\n")


class FileSearch:
    def __init__(self, words: Sequence[str]) -> None:
        words = [word for word in words if word not in ("-H", "-L", "-P")]
        self.roots = list(takewhile(lambda word: word[:1] not in "-(!", words)) or ["."]
        self.names: list[str] = []
        self.commands: list[list[str]] = []
        self.regexes: list[str] = []
        self.written: list[str] = []
        self.is_narrow = False  # it does not pick whole trees
        self.only_names = True  # all that it acts on has one of `names`
        has_name, deletes, before = False, False, ""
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
                deletes |= word == "-delete"
                self.commands += [_command(remaining)] if word in _RUNS else []
            self.is_narrow |= word in _NARROWS
            before = word
        self.only_names &= has_name and bool(self.names)
        self.commands += [["rm", "-r", "{}"]] if deletes else []


def _command(words: Iterator[str]) -> list[str]:
    """Takes the words of an `-exec`, up to its end."""
    command: list[str] = []
    for word in words:
        if word == ";" or (word == "+" and command[-1:] == ["{}"]):
            break
        command.append(word)
    return command
