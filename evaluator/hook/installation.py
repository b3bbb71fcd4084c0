"""The settings that make Claude Code run the hook."""

import json
import math
import os
import shlex
import sys
from collections.abc import Iterator, Sequence

from evaluator.hook import protocol
from evaluator.hook.handler import Options, load_settings, programs_file, shipped_policy
from evaluator.shell.commands.table import load_table

_PATH_OPTIONS = ("--tables", "--audit-log", "--state-dir")
_SPARE_SECONDS = 10


def host_settings(words: Sequence[str], options: Options, seconds: float) -> str:
    """`words` follow `policyeval hook`. Raises InputError if the hook would deny every call."""
    guard = {**options.guard, "audit_log": None, "record_content": False, "mode": "enforce"}
    load_table(programs_file(load_settings(Options(options.policy, guard, options.scope))))
    command = shlex.join([*_program(), "hook", *_absolute(words, options)])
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
