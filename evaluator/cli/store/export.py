"""`policyeval store export`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evaluator.cli.options import store as store_options

if TYPE_CHECKING:
    from evaluator.corpus.sources import StoreSource
    from evaluator.store.base import Store


@click.command("export")
@store_options.opened
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--out",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a file that only you can read. Default: standard output.",
)
def command(store: "Store", source: "StoreSource", ids: tuple[str, ...], out: Path | None) -> None:
    """Write conversations as an audit log with content.

    Without an ID, all are written. URL is as for `store list`.

    \b
    Example:
      policyeval store export sqlite:///state.db chat-17 --out chat-17.jsonl
    """
    from evaluator.base.files import replacing
    from evaluator.store.audit import exported_lines
    from evaluator.store.base import CONVERSATION
    from evaluator.store.upkeep import named

    if out and os.path.realpath(out) in map(os.path.realpath, store.files):
        raise click.UsageError("--out would replace the store")
    chosen = named(store, source.tenant, CONVERSATION, ids)
    lines = exported_lines(store, (each.stream for each in chosen))
    with replacing(out) if out else click.open_file("-", "wb") as stream:
        stream.writelines(lines)
