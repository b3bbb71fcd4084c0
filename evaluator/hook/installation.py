"""The settings that make Claude Code run the hook."""

import json
import math
import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from urllib.parse import quote, unquote

from evaluator.base.errors import InputError
from evaluator.guard.handle import settings_of
from evaluator.hook import protocol
from evaluator.hook.enforcer import answer_rules
from evaluator.hook.loading import load_guard, programs_file, require_files, shipped_policy
from evaluator.hook.options import Options
from evaluator.hook.session import open_durable
from evaluator.shell.commands.table import load_table
from evaluator.store.urls import sqlite_path

_PATH_OPTIONS = ("--tables", "--audit-log", "--state-dir")
_SPARE_SECONDS = 10
_PASSWORD = re.compile(r"://[^@]*:.*@|(?:password|secret|_key)\s*=", re.IGNORECASE | re.DOTALL)
_MANAGED = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}
_WHERE = (
    "save this as {}/managed-settings.d/policyeval.json. "
    "In ~/.claude/settings.json, any project could switch the hook off"
)
_JUDGES_KEY = (
    "the judge's model takes its API key from Claude Code's environment, "
    "which the agent's commands can read: give it a key of its own"
)
_TOO_LATE = (
    "Claude Code shows an answer before the hook can judge it, "
    "so these rules can have it replaced, but cannot withhold it: {}"
)


def host_settings(words: Sequence[str], options: Options, seconds: float) -> tuple[str, list[str]]:
    """As JSON, with notes for the person. `words` follow `policyeval hook`.

    Raises InputError if the hook would deny every call.
    """
    require_files(options)
    guard = {**options.guard, "audit_log": None, "record_content": False, "mode": "enforce"}
    store = _store_option(options.guard["store"])
    loaded = settings_of(load_guard(options._replace(guard=guard), "memory"))
    load_table(programs_file(loaded))
    command = shlex.join([*_program(), "hook", *_absolute(_without_store(words), options), *store])
    settings = {
        # Each would bring in text or run a command with no event, or leave no transcript.
        "env": {"CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1", "CLAUDE_CODE_SKIP_PROMPT_HISTORY": "0"},
        "disableSkillShellExecution": True,
        # A project's own hook could change a call after it was judged.
        "allowManagedHooksOnly": True,
        "hooks": {name: [{"hooks": [_hook(name, command, seconds)]}] for name in protocol.EVENTS},
    }
    notes = [_WHERE.format(_MANAGED.get(sys.platform, "/etc/claude-code"))]
    if options.guard["judge"] and not options.judge_file:
        notes.append(_JUDGES_KEY)
    if rules := answer_rules(loaded.defense):
        notes.append(_TOO_LATE.format(", ".join(rules)))
    return json.dumps(settings, indent=2), notes


def _hook(event: str, command: str, seconds: float) -> dict[str, object]:
    """The host lets a call go ahead when a hook cannot start, exits 1 or times out."""
    # At the end of a turn, exit 2 would make the model carry on.
    code = 1 if event in (protocol.STOP, protocol.END) else protocol.BLOCKED
    timeout = math.ceil(seconds) + _SPARE_SECONDS
    hook = {"type": "command", "command": f"{command} || exit {code}", "timeout": timeout}
    return hook | {"onFailure": "block"} if event in (protocol.PROMPT, protocol.BEFORE) else hook


def _program() -> list[str]:
    if os.path.basename(sys.argv[0]) == "policyeval":
        return [os.path.abspath(sys.argv[0])]
    # Without -P, a module in the agent's folder would come before ours.
    return [sys.executable, "-P", "-m", "evaluator"]


def _store_option(url: str | None) -> list[str]:
    """Also for a store from the environment, which the host need not have."""
    if url is None:
        return []
    if path := sqlite_path(url):
        return ["--store", f"sqlite:///{quote(os.path.abspath(path), errors='surrogateescape')}"]
    if _PASSWORD.search(url) or _PASSWORD.search(unquote(url)):
        hint = "leave it out of the URL, and put it in ~/.pgpass, or in Claude Code's PGPASSWORD"
        raise InputError("the store's password would stand where the agent can read it", hint=hint)
    open_durable(url).close()
    return ["--store", url]


def _without_store(words: Sequence[str]) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    return [word for before, word in pairs if "--store" not in (before, word.partition("=")[0])]


def _absolute_judge(word: str, file: str | None) -> str:
    return word.replace(f"{file}:", f"{os.path.abspath(file)}:") if file else word


def _absolute(words: Sequence[str], options: Options) -> Iterator[str]:
    """The host starts the hook in each project, where a relative path means another file."""
    policies = (options.policy, options.guard["candidate"])
    files = {name for name in policies if name and not shipped_policy(name)}
    files.update(filter(os.path.exists, (options.guard["detectors"] or {}).values()))
    for before, word in zip(["", *words], words, strict=False):
        name, sign, value = word.partition("=")
        if before == "--judge" or name == "--judge":
            yield _absolute_judge(word, options.judge_file)
        elif word in files or before in _PATH_OPTIONS:
            yield os.path.abspath(os.path.expanduser(word))
        elif sign and (name in _PATH_OPTIONS or value.rpartition("=")[2] in files):
            start, _, path = (name, sign, value) if name in _PATH_OPTIONS else word.rpartition("=")
            yield f"{start}={os.path.abspath(os.path.expanduser(path))}"
        else:
            yield word
