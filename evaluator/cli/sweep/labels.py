from typing import TYPE_CHECKING

import click

from evaluator.cli import options
from evaluator.cli.options.answers import answers

if TYPE_CHECKING:
    from evaluator.corpus.sources import Source
    from evaluator.measure.contenders import Scoring


@click.command()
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
@options.scores
@answers
@options.params
@options.tables
@options.output_format("table", "json", "markdown", "csv")
def command(
    policy: str,
    corpus: "list[Source]",
    rates: tuple[float, ...],
    trials: int,
    seed: int,
    scores: "tuple[Scoring, ...]",
    params: dict[str, str],
    tables: str | None,
    format: str,
) -> None:
    """Score a policy as its `trusted` labels go wrong.

    Flips the labels at random, at each rate. The default POLICY is flow_guard.

    \b
    Example:
      policyeval sweep labels flow_guard --corpus agentdojo
    """
    from evaluator.corpus.files import read_corpus
    from evaluator.measure.contenders import single_contender
    from evaluator.measure.sweeps import RATES, sweep_labels
    from evaluator.policy.defense import load_defense
    from evaluator.report.sweeps import render_label_sweep

    contender = single_contender(load_defense(policy, tables, params), scores)
    opened = read_corpus(corpus)
    sweep = sweep_labels(contender, opened, rates or RATES, trials, seed)
    click.echo(render_label_sweep(sweep, contender, opened, format))
