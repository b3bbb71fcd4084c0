"""The settings that make Claude Code run the hook."""

import json
import math
import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from evaluator.base.errors import InputError
from evaluator.guard.handle import settings_of
from evaluator.hook import protocol
from evaluator.hook.options import Options, load_guard, open_durable, programs_file, shipped_policy
from evaluator.shell.commands.table import load_table
from evaluator.store.urls import sqlite_path

_PATH_OPTIONS = ("--tables", "--audit-log", "--state-dir")
_SPARE_SECONDS = 10
_PASSWORD = re.compile(r"://[^@]*:.*@|(?:password|secret|_key)\s*=", re.IGNORECASE | re.DOTALL)


def host_settings(words: Sequence[str], options: Options, seconds: float) -> str:
    """`words` follow `policyeval hook`. Raises InputError if the hook would deny every call."""
    guard = {**options.guard, "audit_log": None, "record_content": False, "mode": "enforce"}
    store = _store_option(options.guard["store"])
    load_table(programs_file(settings_of(load_guard(options._replace(guard=guard), "memory"))))
    command = shlex.join([*_program(), "hook", *_absolute(_without_store(words), options), *store])
    # The host lets a call go ahead when a hook cannot start, exits 1 or times out.
    hook = {
        "type": "command",
        "command": f"{command} || exit 2",
        "timeout": math.ceil(seconds) + _SPARE_SECONDS,
    }
    blocking = (protocol.PROMPT, protocol.BEFORE)
    events = (protocol.START, *blocking, protocol.AFTER, protocol.FAILED)
    settings = {
        # Both would bring in text, or run a command, with no event for the hook.
        "env": {"CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1"},
        "disableSkillShellExecution": True,
        "hooks": {
            event: [{"hooks": [hook | {"onFailure": "block"} if event in blocking else hook]}]
            for event in events
        },
    }
    return json.dumps(settings, indent=2)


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
    open_durable(url, Path()).close()
    return ["--store", url]


def _without_store(words: Sequence[str]) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    return [word for before, word in pairs if "--store" not in (before, word.partition("=")[0])]


def _absolute(words: Sequence[str], options: Options) -> Iterator[str]:
    """The host starts the hook in each project, where a relative path means another file."""
    policies = (options.policy, options.guard["candidate"])
    files = {name for name in policies if name and not shipped_policy(name)}
    files.update(filter(os.path.exists, (options.guard["detectors"] or {}).values()))
    for before, word in zip(["", *words], words, strict=False):
        name, sign, value = word.partition("=")
        if word in files or before in _PATH_OPTIONS:
            yield os.path.abspath(os.path.expanduser(word))
        elif sign and (name in _PATH_OPTIONS or value.rpartition("=")[2] in files):
            start, _, path = (name, sign, value) if name in _PATH_OPTIONS else word.rpartition("=")
            yield f"{start}={os.path.abspath(os.path.expanduser(path))}"
        else:
            yield word
