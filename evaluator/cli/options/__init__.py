"""Options that several verbs share."""

import logging
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import wraps
from math import isnan
from typing import TYPE_CHECKING, Any, TypeVar

import click

from evaluator.base import shipped

if TYPE_CHECKING:
    from evaluator.corpus.sources import Source
    from evaluator.measure.contenders import Scoring

F = TypeVar("F", bound=Callable[..., Any])

FINDING, BAD_INPUT = 1, 2  # exit codes
JUDGES = "a model as PROVIDER:NAME[@URL] (ollama, openai, anthropic, gemini), or FILE.py:FUNCTION"
# A URL or a path may hold "=" too, so only a plain name counts as one.
_NAMED = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)


class OrderedGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class NumberRange(click.FloatRange):
    """Click's own range lets NaN through, since it is neither too low nor too high."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if isnan(number):
            self.fail("nan is not a number, and so not in the range.", param, ctx)
        return number


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def shipped_names(folder: str, *suffixes: str) -> Callable[..., list[Any]]:
    """Shell completion that offers shipped bare names, or else files."""

    def complete(context: click.Context, parameter: click.Parameter, start: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        names = [name for name in shipped.files(folder, suffixes) if name.startswith(start)]
        return names or [CompletionItem(start, type="file")]

    return complete


def policy(name: str = "policy", **settings: Any) -> Callable[[F], F]:
    return click.argument(name, shell_complete=shipped_names("policies", ".cedar"), **settings)


def count(flag: str, least: int, most: int | None, default: int, help: str) -> Callable[[F], F]:
    kind = click.IntRange(least, most)
    return click.option(flag, metavar="N", type=kind, default=default, show_default=True, help=help)


def port(default: int) -> Callable[[F], F]:
    return count("--port", 0, 65535, default, "0 picks a free one.")


def seconds(context: click.Context, parameter: click.Parameter, given: str | None) -> float | None:
    """A callback for a length of time."""
    from evaluator.cedar.extensions import parse_duration
    from evaluator.cedar.values import EvaluationError

    if given is None:
        return None
    with suppress(EvaluationError):
        if (milliseconds := parse_duration(given).milliseconds) > 0:
            return milliseconds / 1000
    raise click.BadParameter(f"{given!r} is not a length of time, such as 12h or 30d")


tenant = click.option(
    "--tenant",
    metavar="NAME",
    default="default",
    help="With a store: the tenant to use. Default: `default`.",
)


def corpus_sources(given: Sequence[str], tenant: str) -> "list[Source]":
    """From here on, a store's password is in nothing that can be printed."""
    from evaluator.corpus.sources import StoreSource, source_of

    found = [source_of(each, tenant) for each in given]
    if tenant != "default" and not any(isinstance(each, StoreSource) for each in found):
        raise click.UsageError("--tenant goes with a store's URL")
    return found


def corpus(
    default: str | None = None, required: bool = False
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`--corpus` and `--tenant`, which the function gets together as `corpus`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @click.option(
            "--corpus",
            metavar="NAME|PATH|URL",
            multiple=True,
            required=required,
            help="A shipped corpus (see `corpus list`), a corpus file, an audit log, a folder of "
            "audit logs, or a store's URL. Repeat it to read several as one.",
            shell_complete=shipped_names("corpora", ".jsonl.gz", ".yaml"),
            **({"default": [default], "show_default": True} if default else dict[str, Any]()),
        )
        @tenant
        @wraps(function)
        def joined(corpus: Sequence[str], tenant: str, **others: Any) -> Any:
            return function(corpus=corpus_sources(corpus, tenant), **others)

        return joined

    return decorate


def output_format(*formats: str) -> Callable[[F], F]:
    """The first is the default."""
    return click.option(
        "--format", type=click.Choice(formats), default=formats[0], show_default=True
    )


def warnings_for(format: str) -> Collection[str]:
    """For an HTML page, whose reader would never see them, the warnings until the command ends.

    Each is also logged, but only once, although the report reads its corpus several times.
    """
    seen: dict[str, None] = {}

    def is_new(record: logging.LogRecord) -> bool:
        count = len(seen)
        seen[record.getMessage()] = None
        return len(seen) > count

    if format == "html":
        log = logging.getLogger("policyeval")
        log.addFilter(is_new)
        click.get_current_context().call_on_close(lambda: log.removeFilter(is_new))
    return seen


def assignments(
    context: click.Context, parameter: click.Parameter, given: Sequence[str]
) -> dict[str, str]:
    """A callback for NAME=VALUE."""
    found: dict[str, str] = {}
    for item in given:
        name, equals, value = item.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"{item!r} is not NAME=VALUE")
        if found.setdefault(name, value) != value:
            raise click.BadParameter(f"{name!r} is set twice")
    return found


params = click.option(
    "--set",
    "params",
    metavar="NAME=VALUE",
    multiple=True,
    callback=assignments,
    help='Replace the number in the rules marked @param("NAME"). May be repeated.',
)
tables = click.option(
    "--tables",
    metavar="DIR",
    type=click.Path(),
    help="The tool tables. Default: tables/ beside the policy, or else the shipped ones.",
)
jobs = click.option(
    "--jobs",
    type=click.IntRange(min=0),
    default=1,
    is_flag=False,
    flag_value=0,
    metavar="[N]",
    help="Work in N processes. Without N, or with 0, use every core.",
)
solver_timeout = click.option(
    "--timeout",
    "seconds",
    type=NumberRange(min=0, max=1e6),
    default=60.0,
    metavar="SECONDS",
    help="The solver's time for each policy. Default: 60.",
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster.")


def named_detector(given: str) -> tuple[str, str]:
    """The name and the model in `[NAME=]MODEL`."""
    from evaluator.trace.trace import DEFAULT_DETECTOR

    named = _NAMED.fullmatch(given)
    name, model = named.groups() if named else (DEFAULT_DETECTOR, given)
    if not model:
        raise click.BadParameter(f"{given!r} names no detector")
    return name, model


def by_detectors(
    context: click.Context, parameter: click.Parameter, given: Sequence[str]
) -> "list[Scoring]":
    if not given:
        return []
    from evaluator.measure.contenders import ByDetector

    return [ByDetector(*named_detector(item)) for item in given]
