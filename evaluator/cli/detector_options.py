"""Options that the detector verbs share."""

from math import isnan

import click

from evaluator.cli.options import F, shipped_names


def model(function: F) -> F:
    """MODEL, and the settings of a Hugging Face model."""
    tokens = click.IntRange(min=1)
    for decorate in (
        click.option(
            "--stride", metavar="N", type=tokens, help="Tokens from one window's start to the next."
        ),
        click.option(
            "--window",
            metavar="N",
            type=tokens,
            help="Tokens in a window. Default: 510, if they fit.",
        ),
        click.option("--label", metavar="NAME", help="The label that means an injection."),
        click.option("--revision", metavar="REV", help="A branch, tag or commit of the model."),
        click.argument("model"),
    ):
        function = decorate(function)
    return function


def _not_nan(
    context: click.Context, parameter: click.Parameter, value: float | None
) -> float | None:
    if value is not None and isnan(value):
        raise click.BadParameter("nan is not in the range 0<=x<=1.")
    return value


tables = click.argument(
    "tables",
    metavar="TABLE...",
    nargs=-1,
    required=True,
    shell_complete=shipped_names("scores", ".json", ".json.gz"),
)
threshold = click.option(
    "--threshold",
    metavar="SCORE",
    type=click.FloatRange(0, 1),
    callback=_not_nan,
    help="Flag scores from here up. Default: the table's own, or 0.5.",
)
