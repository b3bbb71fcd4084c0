from typing import TYPE_CHECKING

import click

from evaluator.cli import options
from evaluator.cli.options.answers import answers

if TYPE_CHECKING:
    from evaluator.corpus.sources import Source
    from evaluator.measure.contenders import Scoring


@click.command()
@options.policy("policies", nargs=-1, required=True, metavar="POLICY...")
@options.corpus(default="pairs")
@options.scores
@answers
@click.option(
    "--at",
    "values",
    metavar="VALUE",
    multiple=True,
    help="A value to try. May be repeated. Default: eleven from 0.1 to 0.99.",
)
@click.option("--param", default="threshold", show_default=True, help="The parameter that varies.")
@options.params
@options.tables
@options.output_format("table", "json", "markdown", "csv", "html")
@options.jobs
def command(
    policies: tuple[str, ...],
    corpus: "list[Source]",
    scores: "tuple[Scoring, ...]",
    values: tuple[str, ...],
    param: str,
    params: dict[str, str],
    tables: str | None,
    format: str,
    jobs: int,
) -> None:
    """Score policies at each value of their threshold.

    That is the number in the rules marked @param("threshold").

    \b
    Example:
      policyeval sweep threshold classifier_both --scores linear
    """
    from evaluator.base.parallel import Workers
    from evaluator.corpus.files import read_corpus
    from evaluator.measure.contenders import contenders
    from evaluator.measure.sweeps import THRESHOLDS, sweep_threshold
    from evaluator.policy.defense import load_defenses
    from evaluator.report.sweeps import render_threshold_sweep

    warnings = options.warnings_for(format)
    entrants = contenders(load_defenses(policies, tables, params), scores)
    opened = read_corpus(corpus)
    points = sweep_threshold(entrants, opened, values or THRESHOLDS, param, Workers(jobs))
    if format == "html":
        from evaluator.report.html.page import render_sweep_report

        click.echo(render_sweep_report(points, entrants, opened, param, warnings))
    else:
        click.echo(render_threshold_sweep(points, entrants, opened, format))
