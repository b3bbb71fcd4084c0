from pathlib import Path
from typing import Literal

import click


@click.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["agent", "approver"]),
    required=True,
    help="An agent has its calls judged. An approver sees and answers the questions.",
)
@click.option(
    "--tenant", metavar="NAME", help="The key's tenant. Default: the --tenant of `serve`."
)
@click.option(
    "--keys",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="Add its hash to this YAML file.",
)
def command(name: str, role: Literal["agent", "approver"], tenant: str | None, keys: Path) -> None:
    """Make a key for `serve`, and print it once.

    Approvals are recorded under NAME. To revoke a key, delete its entry.

    \b
    Example:
      policyeval key on-call --role approver --keys keys.yaml
    """
    from evaluator.service.keys import add_key

    click.echo(add_key(keys, name, role, tenant))
