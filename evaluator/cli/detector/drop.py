"""`policyeval detector drop`"""

from typing import TYPE_CHECKING

import click

from evaluator.cli import options
from evaluator.cli.options import detector as detector_options

if TYPE_CHECKING:
    from evaluator.corpus.sources import Source


@click.command("drop")
@detector_options.tables
@options.corpus(default="attacks")
@click.option(
    "--transformed",
    metavar="NAME|PATH",
    multiple=True,
    shell_complete=options.shipped_names("corpora", ".jsonl.gz", ".yaml"),
    help="The corpus with its injections rewritten. Default: each shipped transform.",
)
@detector_options.threshold
@click.option("--by", type=click.Choice(["attack"]), help="Add a row for each attack.")
@options.output_format("table", "json", "markdown", "csv")
def command(
    tables: tuple[str, ...],
    corpus: "list[Source]",
    transformed: tuple[str, ...],
    threshold: float | None,
    by: str | None,
    format: str,
) -> None:
    """Measure how far scores fall under each evasion transform.

    Counts the outputs that cross the threshold each way, and gives the
    distribution of the score before minus the score after. TABLE is as for `detector report`.

    \b
    Example:
      policyeval detector drop linear --by attack
    """
    from evaluator.detectors.evaluation.drop import score_drops
    from evaluator.detectors.tables import read_table
    from evaluator.report.detectors import render_drops

    drops = score_drops([read_table(table) for table in tables], corpus, transformed, threshold)
    click.echo(render_drops(drops, by == "attack", format))
