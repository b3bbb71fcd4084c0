import logging
import os
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evaluator.base.system import STORE_VARIABLE
from evaluator.cli import options

if TYPE_CHECKING:
    from evaluator.corpus.sources import StoreSource
    from evaluator.store.base import Store


def _opened(function: Callable[..., Any]) -> Callable[..., Any]:
    """URL and `--tenant`. The function gets them as `source`, and the open `store`."""

    @click.argument("url", envvar=STORE_VARIABLE)
    @options.tenant
    @wraps(function)
    def with_store(url: str, tenant: str, **others: Any) -> Any:
        from evaluator.corpus.sources import StoreSource
        from evaluator.store.urls import is_store_url

        if "ids" in others and not is_store_url(url) and os.environ.get(STORE_VARIABLE):
            url, others["ids"] = os.environ[STORE_VARIABLE], (url, *others["ids"])
        source = StoreSource(url, tenant)
        with closing(source.open()) as store:
            return function(store=store, source=source, **others)

    return with_store


@click.group(cls=options.OrderedGroup)
def command() -> None:
    """List, export and delete what a store holds.

    \b
    Example:
      policyeval store list sqlite:///state.db
    """


@command.command("list")
@_opened
@click.option("--trackers", is_flag=True, help="List the shared trackers instead.")
@options.output_format("table", "json", "markdown", "csv")
def list_(store: "Store", source: "StoreSource", trackers: bool, format: str) -> None:
    """List the conversations in a store, oldest first.

    URL is sqlite:///FILE or postgresql://HOST/DATABASE. Default: POLICYEVAL_STORE.

    \b
    Example:
      policyeval store list sqlite:///state.db
    """
    from evaluator.report.store import render_streams
    from evaluator.store.base import CONVERSATION, TRACKER

    kind = TRACKER if trackers else CONVERSATION
    click.echo(render_streams(store.streams(source.tenant, kind), kind, source, format))


@command.command("export")
@_opened
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--out",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a file that only you can read. Default: standard output.",
)
def export(store: "Store", source: "StoreSource", ids: tuple[str, ...], out: Path | None) -> None:
    """Write conversations as an audit log with content.

    Without an ID, all are written. URL is as for `store list`.

    \b
    Example:
      policyeval store export sqlite:///state.db chat-17 --out chat-17.jsonl
    """
    from evaluator.base.files import replacing
    from evaluator.store.audit import exported_lines
    from evaluator.store.base import CONVERSATION, TRACKER
    from evaluator.store.upkeep import named

    if out and os.path.realpath(out) in map(os.path.realpath, store.files):
        raise click.UsageError("--out would replace the store")
    chosen = named(store, source.tenant, CONVERSATION, ids)
    lines = exported_lines(store, (each.stream for each in chosen))
    with replacing(out) if out else click.open_file("-", "wb") as stream:
        stream.writelines(lines)
    if ids and any(store.streams(source.tenant, TRACKER)):
        message = "limits with `@per` count other conversations too: to replay those, export all"
        logging.getLogger("policyeval").warning(message)


@command.command("delete")
@_opened
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--older-than",
    "seconds",
    metavar="AGE",
    callback=options.seconds,
    help="Only what has not been used for this long, such as 30d.",
)
@click.option(
    "--trackers",
    is_flag=True,
    help="Delete shared trackers instead, which resets their limits. "
    "Their IDs are in `store list --trackers`.",
)
def delete(
    store: "Store",
    source: "StoreSource",
    ids: tuple[str, ...],
    seconds: float | None,
    trackers: bool,
) -> None:
    """Delete conversations, by id or by age.

    What they added to a shared tracker stays. URL is as for `store list`.

    \b
    Example:
      policyeval store delete sqlite:///state.db --older-than 30d
    """
    from evaluator.report.store import deletion_report
    from evaluator.store import upkeep
    from evaluator.store.base import CONVERSATION, TRACKER

    if not ids and seconds is None:
        raise click.UsageError("say what to delete: give an ID, or --older-than")
    kind = TRACKER if trackers else CONVERSATION
    deleted = upkeep.delete(store, source.tenant, kind, ids, seconds)
    click.echo(deletion_report(Counter(each.stream.address.kind for each in deleted), kind))
