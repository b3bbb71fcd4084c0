"""The `programs` argument: a name for each program that runs, with its verb or its mode.

Policies that people have copied list these names, so their spelling never changes.
"""

import re
from collections.abc import Sequence

_HAS_VERBS = (
    "bun bundle cargo docker dotnet gem git go npm pip pipenv pnpm poetry uv yarn policyeval"
)
# These stand for the command that they run.
_WRAPPERS = (
    *("command", "env", "exec", "nice", "nohup", "time", "timeout", "xargs", "npx"),
    *("uv run", "poetry run", "pipenv run", "bundle exec", "pnpm exec"),
)
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_MODES = {
    "sed": ("-i", r"-[a-zA-Z]*i|--i"),
    "rm": ("-r", r"-[a-zA-Z]*[rR]|--r"),
    "find": ("-delete", r"-(?:delete|fprint|fls)"),
}


def program_names(name: str, words: Sequence[str], launches: bool, runs_unseen: bool) -> list[str]:
    """`launches` if it hands over to another command; `runs_unseen` if it may run other code."""
    if name == "git":
        words = words[words[:1] == ["--no-pager"] :]
        words = words[2:] if words[2:] and words[0] == "-C" else words
    if name == "policyeval":
        words = [word for word in words if not word.startswith("-")] or words
    if words and name in _HAS_VERBS.split():
        name, words = f"{name} {words[0]}", words[1:]
    if name in (*_SHELLS, "python", "node", "ruby", "perl", "php"):
        mode = _code_source(words)
        is_wrapper = launches and words[0] == ("-m" if name == "python" else "-c")
        return [] if is_wrapper else [f"{name} {mode}".strip()]
    if runs_unseen and name not in _WRAPPERS:
        return [name, f"{name} --exec"]
    if name in _MODES and any(re.match(_MODES[name][1], word) for word in words):
        return [f"{name} {_MODES[name][0]}"]
    return [] if launches and name in _WRAPPERS and not runs_unseen else [name]


def _code_source(words: Sequence[str]) -> str:
    """`-c` for code on the command line, `-` for code from a pipe, and nothing for a file."""
    for word in words:
        if re.match(r"-[a-zA-Z]*[cempEr]|--(?:eval|print|import|require)", word):
            return "-c"
        if word in ("-", "-s") or word.startswith(("$", "/dev/", "/proc/")):
            return "-"
        if not word.startswith("-"):
            # Only the first operand is surely the script, and not the value of an option.
            return "" if "." in word or "/" in word or word is words[0] else "-"
    return "" if list(words) in (["--version"], ["-V"], ["--test"]) else "-"
