"""`policyeval store delete`."""

from collections import Counter
from typing import TYPE_CHECKING

import click

from evaluator.cli import options
from evaluator.cli.options import store as store_options

if TYPE_CHECKING:
    from evaluator.corpus.sources import StoreSource
    from evaluator.store.base import Store


@click.command("delete")
@store_options.opened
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
def command(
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
    from evaluator.store.base import CONVERSATION, TRACKER
    from evaluator.store.upkeep import delete

    if not ids and seconds is None:
        raise click.UsageError("say what to delete: give an ID, or --older-than")
    kind = TRACKER if trackers else CONVERSATION
    deleted = delete(store, source.tenant, kind, ids, seconds)
    click.echo(deletion_report(Counter(each.stream.address.kind for each in deleted), kind))
