"""The entry point: finds the verb's module, and turns errors into exit codes."""

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import click

from evaluator.base.errors import InputError
from evaluator.base.privacy import tracking_sources
from evaluator.base.text import without_passwords
from evaluator.cli.options import BAD_INPUT

INTERRUPTED = 130
PIPE_CLOSED = 141
_VERBS = """run explain reach sweep check fmt test diff prove init learn
    corpus detector store serve key litellm proxy hook live"""


class LazyGroup(click.Group):
    """Imports a verb's module only when it is used, which keeps start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _VERBS.split()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        verbs = self.list_commands(ctx)
        # For a misspelled verb, click suggests one of those that it has been given.
        for verb in [cmd_name] if cmd_name in verbs else verbs:
            self.add_command(import_module(f"evaluator.cli.{verb}").command, verb)
        return self.commands.get(cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exit_codes(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exit_codes(ctx), tracking_sources(_standard_output()):
            return super().invoke(ctx)


def _standard_output() -> int | None:
    try:
        return sys.stdout.fileno()
    except io.UnsupportedOperation:
        return None


@contextmanager
def _exit_codes(ctx: click.Context) -> Iterator[None]:
    """Each of these would otherwise exit 1, which means a finding."""
    try:
        if sys.stdout is None:
            raise OSError("standard output is closed")
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        ctx.exit(PIPE_CLOSED)
    except KeyboardInterrupt:
        ctx.exit(INTERRUPTED)
    except click.ClickException as error:
        error.message = without_passwords(error.message)  # type: ignore[misc]
        raise
    except (InputError, OSError, MemoryError) as error:
        reason = "out of memory" if isinstance(error, MemoryError) else error
        with suppress(OSError):
            click.echo(without_passwords(f"error: {reason}"), err=True)
        _drop_what_cannot_be_written()
        ctx.exit(BAD_INPUT)


def _drop_what_cannot_be_written() -> None:
    """Python would try again as it exits, and then exit 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _writing_all(stream: Any) -> Any:
    """Under PYTHONUNBUFFERED, Python drops the rest of a write that succeeds only in part."""
    if not isinstance(getattr(stream, "buffer", None), io.RawIOBase):
        return stream
    buffered = io.BufferedWriter(stream.buffer)
    return io.TextIOWrapper(buffered, stream.encoding, line_buffering=True)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a full disk must not turn a denial into an exception
            click.echo(f"warning: {record.getMessage()}", err=True)


@click.group("policyeval", cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="agent-policyeval")
def cli() -> None:
    """Measure, review and enforce Cedar policies over an AI agent's tool calls.

    A POLICY is a .cedar file, or the name of a shipped one. Each command exits 0 if all is well,
    1 on a finding (a failed test, gate or proof), and 2 if it could not do its work.

    \b
    Example:
      policyeval run flow_guard --corpus pairs
    """


logging.getLogger("policyeval").addHandler(_Warnings())


def main() -> None:
    atexit.register(gc.freeze)  # the system frees our objects sooner than we do
    sys.stdout, sys.stderr = _writing_all(sys.stdout), _writing_all(sys.stderr)
    for stream in (sys.stdout, sys.stderr):
        # Corpus text can hold characters that the terminal's encoding lacks.
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="policyeval")
    except Exception:
        # A fault of ours. Python would exit 1, which means a finding, and to some hosts "go on".
        sys.excepthook(*sys.exc_info())
        sys.exit(BAD_INPUT)
