"""The option that the verbs which use the solver share."""

import click

timeout = click.option(
    "--timeout",
    "seconds",
    type=click.FloatRange(min=0, max=1e6),
    default=60.0,
    metavar="SECONDS",
    help="The solver's time for each policy. Default: 60.",
)
