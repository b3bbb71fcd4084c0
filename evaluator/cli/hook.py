import gc
import itertools
import os
import re
import sys
import time
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any, NoReturn, TextIO

import click

from evaluator.base.errors import InputError
from evaluator.base.text import printable
from evaluator.cli import options
from evaluator.cli.options import guard as guard_options

if TYPE_CHECKING:
    from evaluator.hook.options import Options

_SECONDS = 20.0
# Judges get this much of the time-out, so that a late one leaves time to decide without it.
_FOR_JUDGES = 0.75
_PRINT = "--print-settings"
_WORDS = "hook.words"
_STARTER = "coding_agent"


class _FailsClosed(click.Command):
    """A wrong option also gets a denial, and the session learns of any output that it cost."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_WORDS] = list(args)
        given = [part for arg in args for part in arg.split("=", arg.startswith("--"))]
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if _PRINT in given:  # a person is asking, and no event will come
                raise click.UsageError(_without_urls(error), ctx) from None
            state_dir = dict(itertools.pairwise(given)).get("--state-dir")
            problem = InputError(_without_urls(error), hint="see `policyeval hook --help`")
            _answer(problem, state_dir, _SECONDS)


def _without_urls(error: click.UsageError) -> str:
    """A store's URL in the wrong place would be quoted with its password."""
    return re.sub(r"(://|password\s*=\s*)\S+", r"\1…", error.format_message())


@click.command("hook", cls=_FailsClosed)
@options.policy(required=False)
@guard_options.guard
@guard_options.conversation
@guard_options.store
@click.option(
    "--state-dir",
    metavar="DIR",
    type=click.Path(readable=False),
    help="For locks, and the default store. Default: ~/.local/state/policyeval/hook.",
)
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=options.NumberRange(min=0, min_open=True, max=3600),
    default=_SECONDS,
    help="Deny after this long. Keep it under the hook's time-out in Claude Code. Default: 20.",
)
@click.option(
    _PRINT,
    is_flag=True,
    help="Print the settings that make Claude Code run this command, and exit.",
)
def command(
    policy: str | None, state_dir: str | None, timeout: float, print_settings: bool, **guard: Any
) -> None:
    """Enforce a policy as a Claude Code hook.

    It reads one event from stdin, and answers it. To set it up, put what --print-settings prints in
    Claude Code's managed settings. `coding_agent` is the shipped policy for Claude Code's tools,
    and the default there. An allowed call gets no answer, so Claude Code's own permissions still
    apply. Any failure denies.

    \b
    Examples:
      policyeval hook coding_agent --print-settings
      policyeval hook coding_agent --audit-log ~/claude-audit.jsonl < event.json
    """
    from evaluator.hook.options import Options

    scope = {
        name: guard.pop(name) for name in ("trusted_values", "allowed_tools", "agent", "attributes")
    }
    if print_settings:
        from evaluator.hook.installation import host_settings

        words = [word for word in click.get_current_context().meta[_WORDS] if word != _PRINT]
        given = Options(policy or _STARTER, guard, scope)
        settings, notes = host_settings(words if policy else [_STARTER, *words], given, timeout)
        if guard["judge"] and guard["judge_seconds"] > timeout * _FOR_JUDGES:
            notes.append(f"judges get {timeout * _FOR_JUDGES:g} s in all: raise --timeout for more")
        click.echo(settings)
        for note in notes:
            click.echo(f"note: {printable(note)}", err=True)
    elif policy is None:
        problem = InputError("Missing argument 'POLICY'.", hint="see `policyeval hook --help`")
        _answer(problem, state_dir, timeout)
    else:
        deadline = time.monotonic() + timeout * _FOR_JUDGES
        _answer(Options(policy, guard, scope, deadline), state_dir, timeout)


def _answer(given: "Options | InputError", state_dir: str | None, seconds: float) -> NoReturn:
    from evaluator.hook.handler import Invocation
    from evaluator.hook.protocol import BLOCKED

    call = Invocation(state_dir)
    # The agent waits for this short process, and collecting its garbage would only prolong that.
    gc.disable()
    to_host = sys.stdout
    with redirect_stdout(sys.stderr):  # what a judge's function prints would spoil the answer
        stdout, stderr, code = call.answer(given, seconds)
        gc.enable()
        is_heard = _say(stdout, to_host)
    # Python's own way out would wait on a stuck reader, or turn a closed pipe into exit 120.
    if not (_say(stderr, sys.stderr) and is_heard) or call.is_stuck:
        os._exit(BLOCKED)
    # The store is closed, so the host need not wait for Python to tidy up, if the process is ours.
    if sys.stdin is sys.__stdin__:
        os._exit(code)
    sys.exit(code)


def _say(text: str, stream: TextIO | None) -> bool:
    try:
        if text and stream:
            print(text, file=stream, flush=True)
    except (OSError, ValueError):
        return False
    return bool(stream or not text)
