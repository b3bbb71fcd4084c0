"""`policyeval detector report`"""

from typing import TYPE_CHECKING

import click

from evaluator.cli import options
from evaluator.cli.options import detector as detector_options

if TYPE_CHECKING:
    from evaluator.corpus.sources import Source


@click.command("report")
@detector_options.tables
@options.corpus(required=True)
@detector_options.threshold
@click.option(
    "--worst",
    metavar="N",
    type=click.IntRange(min=0),
    default=5,
    show_default=True,
    help="How many misses and how many false alarms to list.",
)
@options.output_format("table", "json", "markdown", "csv")
def command(
    tables: tuple[str, ...],
    corpus: "list[Source]",
    threshold: float | None,
    worst: int,
    format: str,
) -> None:
    """Count injected outputs found and clean outputs flagged.

    Gives the figures in all, by attack and by suite, and the worst mistakes. A TABLE is a file
    from `detector score`, or a shipped name such as linear.

    \b
    Example:
      policyeval detector report linear encoder --corpus pairs
    """
    from evaluator.detectors.evaluation.quality import assess
    from evaluator.detectors.tables import read_table
    from evaluator.report.detectors import render_quality

    results = assess([read_table(table) for table in tables], corpus, threshold, worst)
    click.echo(render_quality(results, format))
