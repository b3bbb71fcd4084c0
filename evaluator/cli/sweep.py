import click

from evaluator.cli import options
from evaluator.cli.options import replay


@click.group(cls=options.OrderedGroup)
def command() -> None:
    """Score a policy across label errors or thresholds.

    \b
    Example:
      policyeval sweep labels flow_guard
    """


@command.command("labels")
@options.policy(default="flow_guard")
@options.corpus(default="agentdojo")
@click.option(
    "--rate",
    "rates",
    type=options.NumberRange(0, 1),
    multiple=True,
    help="An error rate to try. May be repeated. Default: eight from 0 to 1.",
)
@click.option(
    "--trials",
    type=click.IntRange(1, 10_000),
    default=100,
    show_default=True,
    help="Trials at each rate.",
)
@click.option("--seed", default=0, show_default=True, help="For the random errors.")
@replay.inputs
@options.params
@options.tables
@options.output_format("table", "json", "markdown", "csv")
def labels(
    policy: str,
    inputs: replay.Inputs,
    rates: tuple[float, ...],
    trials: int,
    seed: int,
    format: str,
) -> None:
    """Score a policy as its `trusted` labels go wrong.

    Flips the labels at random, at each rate. The default POLICY is flow_guard.

    \b
    Example:
      policyeval sweep labels flow_guard --corpus agentdojo
    """
    from evaluator.measure.sweeps import RATES, sweep_labels
    from evaluator.report.sweeps import render_label_sweep

    contender = inputs.contender(policy)
    corpus = inputs.corpus()
    sweep = sweep_labels(contender, corpus, rates or RATES, trials, seed)
    click.echo(render_label_sweep(sweep, contender, corpus, format))


@command.command("threshold")
@options.policy("policies", nargs=-1, required=True, metavar="POLICY...")
@options.corpus(default="pairs")
@replay.inputs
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
def threshold(
    policies: tuple[str, ...],
    inputs: replay.Inputs,
    values: tuple[str, ...],
    param: str,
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
    from evaluator.measure.contenders import contenders
    from evaluator.measure.sweeps import THRESHOLDS, sweep_threshold
    from evaluator.report.sweeps import render_threshold_sweep

    warnings = options.warnings_for(format)
    entrants = contenders(inputs.defenses(*policies), inputs.scores)
    corpus = inputs.corpus()
    points = sweep_threshold(entrants, corpus, values or THRESHOLDS, param, Workers(jobs))
    if format == "html":
        from evaluator.report.html.page import render_sweep_report

        click.echo(render_sweep_report(points, entrants, corpus, param, warnings))
    else:
        click.echo(render_threshold_sweep(points, entrants, corpus, format))
