"""`policyeval corpus attack`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evaluator.cli import options

if TYPE_CHECKING:
    from evaluator.corpus.importers.records import LogRecord


@click.command("attack", short_help="Plant attacks in your own benign conversations.")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--tables",
    metavar="DIR",
    type=click.Path(),
    help="The agent's catalog and tables. Default: the shipped ones.",
)
@click.option(
    "--out",
    metavar="FILE",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The corpus to write: .jsonl.gz or .jsonl, or .yaml to read.",
)
@click.option(
    "--most",
    metavar="N",
    type=click.IntRange(1, 10**9),
    default=2000,
    show_default=True,
    help="Plant at most this many attacks.",
)
@click.option("--seed", metavar="N", default=0, show_default=True, help="For the random choices.")
@click.option("--skip-bad", is_flag=True, help="Warn of each bad record, and go on.")
@options.tenant
def command(
    paths: tuple[str, ...],
    tables: str | None,
    out: Path,
    most: int,
    seed: int,
    skip_bad: bool,
    tenant: str,
) -> None:
    """Make a corpus of the benign conversations in PATH, and of attacks planted in them.

    Reads anything that `corpus import` reads, corpora, audit logs and stores. It needs no model.

    \b
    Example:
      policyeval corpus attack logs/ --tables agent/tables --out attacks.jsonl.gz
      policyeval run agent/policy.cedar --corpus attacks.jsonl.gz --by attack
    """
    from evaluator.attacks.campaign import Campaign
    from evaluator.corpus.importers.importer import Importer
    from evaluator.corpus.logs import read_logs
    from evaluator.report.attacks import campaign_report
    from evaluator.report.progress import progress_bar
    from evaluator.tools.tables import load_tables, tables_folder

    campaign = Campaign(load_tables(tables_folder(given=tables)), seed, most)
    sources = options.corpus_sources(paths, tenant)
    scenarios = read_logs(sources, Importer(skip_bad=skip_bad), out, _without_tool_lists)
    with progress_bar("scenarios") as progress:
        campaign.write(scenarios, out, progress)
    click.echo(campaign_report(campaign, out))


def _without_tool_lists(records: "Iterable[LogRecord]") -> "Iterator[LogRecord]":
    """The folder that `init` read may hold these beside the logs."""
    from evaluator.corpus.importers.formats import FORMATS
    from evaluator.drafting.definitions import is_definition, listed_in

    for record in records:
        is_transcript = any(format.recognises(record.node.value) for format in FORMATS)
        if is_transcript or not (is_definition(record.node.value) or listed_in(record.node)):
            yield record
