"""`policyeval store list`."""

from typing import TYPE_CHECKING

import click

from evaluator.cli import options
from evaluator.cli.options import store as store_options

if TYPE_CHECKING:
    from evaluator.corpus.sources import StoreSource
    from evaluator.store.base import Store


@click.command("list")
@store_options.opened
@click.option("--trackers", is_flag=True, help="List the shared trackers instead.")
@options.output_format("table", "json", "markdown", "csv")
def command(store: "Store", source: "StoreSource", trackers: bool, format: str) -> None:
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
