"""What a shell command runs and names. This knows programs' syntax, and not which are safe."""

import re
from dataclasses import dataclass, field
from itertools import dropwhile

from evaluator.defense.addresses import UNCLEAR
from evaluator.integrations.hook.shell import DEPTH, Command, UnreadableError, split


def _names(text: str, prefix: str = "") -> frozenset[str]:
    return frozenset(prefix + name for name in text.split())


_KEYWORDS = _names("! { } if then elif else fi while until do done")
_HAS_VERBS = _names("bun bundle cargo docker dotnet gem git go npm pip pipenv pnpm poetry uv yarn")
# Each runs the command that follows its options.
_WRAPPERS = _names("command env exec nice nohup time timeout xargs npx")
_WRAPPERS |= {"uv run", "poetry run", "pipenv run", "bundle exec", "pnpm exec"}
_WRAPPER_OPTION = re.compile(r"-[0rpv]|-[nP]\d*|-I\{\}|\d+[smh]?|--")
_SHELLS = _names("sh bash dash zsh ksh")
_INTERPRETERS = _SHELLS | _names("python node ruby perl php")
_INLINE_CODE = re.compile(r"-[a-zA-Z]*[cempEr]|--(?:eval|print|import|require)")
# Every other word that these programs are given, a flag apart, may be an address.
_FETCH_OPTIONS = {
    "curl": _names("-H -X -d -m -o -w --data --data-raw --header --json --max-time --output"),
    "wget": _names("-O -o"),
}
_FLAG = re.compile(r"-[a-zA-Z]{1,4}-?|--[a-z-]+")
# These change no file that they are given.
_VIEWERS = _names("[ [[ awk basename cat cd cmp cut diff dirname du echo file find for grep head")
_VIEWERS |= _names("jq ls printf pwd realpath rg sed stat tail test tr wc which")
_VIEWERS |= _names("add blame commit diff grep log ls-files show status", "git ")
# Words that make a program a different one: the program, the suffix of its name, and the word.
_MODES = [
    ("", "--exec", r"^--?(?:eval|exec|toolexec|pre|upload-pack|compress-program)(?:=|$)"),
    ("awk", "--exec", r"system|getline|inplace|/inet|print[^;}]*[|>]"),
    ("sed", "--exec", r"(?:^|[;{\n\d$/])\s*[ew]\s|[/|#][gI]*e[gI]*(?:$|;)"),
    ("sed", "-i", r"^-[a-zA-Z]*i|^--i"),
    ("rm", "-r", r"^-[a-zA-Z]*[rR]|^--r"),
    ("find", "-delete", r"^-(?:delete|fprint|fls)"),
]
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=(.*)", re.DOTALL)
_VERSION = re.compile(r"(?<=^python)[\d.]+$|(?<=^pip)[\d.]+$")
_ADDRESS = re.compile(r"(?i:[a-z][a-z0-9+.-]*+)://.|[\w.-]++@[\w.-]++:|/dev/(?:tcp|udp)/")
_GIT_HOST = re.compile(r"[\w-]++\.[\w.-]++:")
_LOOPBACK = re.compile(r"(?:https?://)?(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?(?:[/?][^@]*)?")
_SEPARATORS = re.compile(r"[\s;&|()<>'\"`,=]+")


@dataclass
class Survey:
    programs: list[str] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)
    # Words that may be paths: those that are only read, and those that may be changed.
    read: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)  # that `cd` goes to


def survey(text: str, is_posix: bool = True) -> Survey:
    found = Survey()
    try:
        if not is_posix:
            raise UnreadableError
        _add_script(found, text, 0)
    except UnreadableError:
        found = Survey([UNCLEAR], written=_SEPARATORS.split(text))
    for word in found.read + found.written:
        value = word.partition("=")[2] if word.startswith("--") else word
        if _ADDRESS.match(value):
            found.addresses.append(value)
    found.addresses = [address for address in found.addresses if not _LOOPBACK.fullmatch(address)]
    return found


def _add_script(found: Survey, text: str, depth: int) -> None:
    for command in split(text):
        _add_redirections(found, command)
        _add_words(found, command.words, depth)


def _add_redirections(found: Survey, command: Command) -> None:
    found.read += command.inputs
    if outputs := [path for path in command.outputs if path != "/dev/null"]:
        found.programs.append(">")
        found.written += outputs


def _add_words(found: Survey, words: list[str], depth: int) -> None:
    if depth > DEPTH:
        raise UnreadableError
    if not (words := _after_assignments(found, words)):
        return
    program, rest = _program(found, words)
    if program in _WRAPPERS and (inner := list(dropwhile(_WRAPPER_OPTION.fullmatch, rest))):
        unknown_operands = ["$"] if program == "xargs" else []
        _add_words(found, inner + unknown_operands, depth + 1)
    elif program == "python" and rest[1:] and rest[0] == "-m":
        module = "policyeval" if rest[1] == "evaluator" else rest[1]
        _add_words(found, [module, *rest[2:]], depth + 1)
    elif program in _SHELLS and len(rest) == 2 and rest[0] == "-c" and "$" not in rest[1]:
        _add_script(found, rest[1], depth + 1)
    else:
        own = _without_executed(found, rest, depth) if program == "find" else rest
        _add_program(found, program, own)


def _after_assignments(found: Survey, words: list[str]) -> list[str]:
    for number, word in enumerate(words):
        if assignment := _ASSIGNMENT.fullmatch(word):
            name, value = assignment.groups()
            # PATH, LD_PRELOAD, https_proxy and their like decide what a harmless program does.
            if not name.islower() or re.search("proxy|config|^path$", name):
                found.programs.append(f"{name}=")
            found.written.append(value)
        elif word not in _KEYWORDS:
            return words[number:]
    return []


def _program(found: Survey, words: list[str]) -> tuple[str, list[str]]:
    folder, _, name = words[0].rpartition("/")
    if not name or re.search(r"[$*?{]|\[.*\]", words[0]):
        return UNCLEAR, words
    if folder and not folder.endswith(("/bin", "/.bin", "/sbin")):
        found.read.append(words[0])
        return words[0], words[1:]
    program, rest = _VERSION.sub("", name), words[1:]
    if program == "git" and rest[:1] == ["--no-pager"]:
        rest = rest[1:]
    if program == "git" and rest[2:] and rest[0] == "-C":
        found.folders.append(rest[1])
        rest = rest[2:]
    if rest and (program in _HAS_VERBS or program == "policyeval"):
        return f"{program} {rest[0]}", rest[1:]
    return program, rest


def _without_executed(found: Survey, words: list[str], depth: int) -> list[str]:
    """The words of a `find`, once the commands that it runs have been added."""
    own: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word not in ("-exec", "-execdir", "-ok", "-okdir"):
            own.append(word)
            continue
        inner: list[str] = []
        for part in remaining:
            if part == ";" or (part == "+" and inner[-1:] == ["{}"]):
                break
            inner.append(part)
        # What is found lies under the first word, and may have any of the others as its name.
        _add_words(found, inner + [part for part in own[:20] if part[:1] != "-"], depth + 1)
    return own


def _add_program(found: Survey, program: str, words: list[str]) -> None:
    if program in _FETCH_OPTIONS:
        for before, word in zip(["", *words], words, strict=False):
            if not (_FLAG.fullmatch(word) or before in _FETCH_OPTIONS[program]):
                found.addresses.append(word)
    elif program in ("git fetch", "git pull"):
        found.addresses += filter(_GIT_HOST.match, words)
    elif program == "cd":
        found.folders.append(words[-1] if words else "~")
    mode = _code_source(words) if program in _INTERPRETERS else _mode(program, words)
    if mode == "-c":
        words = _SEPARATORS.split(" ".join(words))
    found.programs.append(f"{program} {mode}" if mode else program)
    is_viewer = program in _VIEWERS and not mode and not any(w[:8] == "--output" for w in words)
    (found.read if is_viewer else found.written).extend(words)


def _mode(program: str, words: list[str]) -> str:
    for name, mode, pattern in _MODES:
        if name in ("", program) and any(re.search(pattern, word) for word in words):
            return mode
    return ""


def _code_source(words: list[str]) -> str:
    """`-c` for code on the command line, `-` for code from a pipe, and nothing for a file."""
    for word in words:
        if _INLINE_CODE.match(word):
            return "-c"
        if word in ("-", "-s") or word.startswith(("$", "/dev/", "/proc/")):
            return "-"
        if not word.startswith("-"):
            # Only the first operand is surely the script, and not the value of an option.
            return "" if "." in word or "/" in word or word is words[0] else "-"
    return "" if words in (["--version"], ["-V"], ["--test"]) else "-"
