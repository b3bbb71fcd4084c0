import click

from evaluator.cli import options


@click.command()
@options.policy()
@click.option(
    "--invariants",
    metavar="FILE",
    type=click.Path(),
    help="`forbid` rules for calls that must never be allowed. "
    "Default: the file of the policy's name in invariants/ beside it.",
)
@options.params
@options.tables
@options.output_format("table", "json", "markdown")
@options.solver_timeout
def command(
    policy: str,
    invariants: str | None,
    params: dict[str, str],
    tables: str | None,
    format: str,
    seconds: float,
) -> None:
    """Prove that a policy never allows certain calls.

    Exits 1 unless every invariant is proved.

    \b
    Example:
      policyeval prove flow_guard --invariants invariants.cedar
    """
    from evaluator.policy.defense import load_defense
    from evaluator.report.proof import render_proofs
    from evaluator.review.proofs import load_invariants, prove

    defense = load_defense(policy, tables, params)
    proofs = list(prove(defense, load_invariants(defense, invariants), seconds))
    click.echo(render_proofs(defense, proofs, format))
    if any(proof.status != "proved" for proof in proofs):
        raise SystemExit(options.FINDING)
