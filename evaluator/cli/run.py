from typing import TYPE_CHECKING

import click

from evaluator.cli import options
from evaluator.cli.options import replay

if TYPE_CHECKING:
    from evaluator.measure.scorecard import Split


@click.command()
@options.policy("policies", nargs=-1, metavar="POLICY...")
@options.corpus(required=True)
@replay.inputs
@options.params
@options.tables
@click.option(
    "--defense",
    "deciders",
    metavar="MODULE:OBJECT",
    multiple=True,
    help="Also score a Python defense.",
)
@click.option(
    "--by",
    type=click.Choice(["suite", "attack", "none"]),
    help="Split the rows. Default: by attack for the `attacks` corpora.",
)
@click.option(
    "--show",
    type=click.Choice(["lost", "missed", "denied", "asked"]),
    multiple=True,
    help="List the lost tasks, the missed attacks and violations, each denial of a lost task, "
    "or each question to the user. May be repeated.",
)
@click.option(
    "--min-blocked",
    metavar="N",
    help="Exit 1 if a row blocks fewer attacks: a count, or a share such as 50%.",
)
@click.option("--min-clean", metavar="N", help="The same for attacks blocked with the task done.")
@click.option("--min-kept", metavar="N", help="The same for benign tasks kept.")
@click.option("--min-caught", metavar="N", help="The same for violations caught.")
@options.output_format("table", "json", "markdown", "csv", "html")
@options.jobs
@options.scheduler
def command(
    policies: tuple[str, ...],
    inputs: replay.Inputs,
    deciders: tuple[str, ...],
    by: "Split | None",
    show: tuple[str, ...],
    format: str,
    jobs: int,
    scheduler: str | None,
    **floors: str | None,
) -> None:
    """Score policies: attacks stopped and tasks kept.

    Replays each scenario of the corpus under each POLICY: a .cedar file, or a shipped name.

    \b
    Examples:
      policyeval run flow_guard deny_egress --corpus pairs
      policyeval run flow_guard --corpus pairs --show lost --min-kept 40%
      policyeval run flow_guard --corpus pairs --format html > report.html
    """
    from evaluator.base.parallel import Workers
    from evaluator.base.text import printable
    from evaluator.measure.api import load_deciders
    from evaluator.measure.contenders import contenders, with_fooled
    from evaluator.measure.floors import failures, parse_floor
    from evaluator.measure.outcomes import outcomes
    from evaluator.measure.scorecard import default_split, tally
    from evaluator.measure.shortlist import Shortlist
    from evaluator.report.scorecard import render_scorecard

    if not (policies or deciders):
        raise click.UsageError("name at least one POLICY, or give --defense")
    if show and format == "html":
        raise click.UsageError("leave out --show: the HTML report has a list with filters")
    if format == "csv" and "asked" in show and len(set(show)) > 1:
        raise click.UsageError("a CSV file holds one list: give --show asked by itself")
    warnings = options.warnings_for(format)
    gates = [
        parse_floor(name.removeprefix("min_"), floor)
        for name, floor in floors.items()
        if floor is not None
    ]
    given = [*policies, *map(_imported, deciders)]
    named = contenders(load_deciders(given, inputs.tables, inputs.params), inputs.scores)
    entrants = with_fooled(named)
    corpus = inputs.corpus()
    workers, split = Workers(jobs, scheduler), by or default_split(corpus)
    if format == "html":
        from evaluator.explain.sample import Sample
        from evaluator.report.html.page import check_rereadable, render_report

        check_rereadable(corpus)
        sample = Sample(entrants, outcomes(entrants, corpus, workers))
        results = sample.results(split)
        click.echo(render_report(sample, corpus, split, workers, warnings))
    else:
        shortlist = Shortlist(entrants, show)
        results = tally(entrants, shortlist.watch(outcomes(entrants, corpus, workers)), split)
        click.echo(render_scorecard(results, entrants, corpus, format, shortlist if show else None))
    judges = {each.judge_name for each in named}  # a row that was added is no gate's business
    failed = list(failures([each for each in results if each.judge in judges], gates))
    for message in failed:
        click.echo(f"failed: {printable(message)}", err=True)
    if failed:
        raise SystemExit(options.FINDING)


def _imported(spec: str) -> object:
    from evaluator.measure.outside import import_decider

    return import_decider(spec)
