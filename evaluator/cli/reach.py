import click
from click.core import ParameterSource

from evaluator.cli import options
from evaluator.cli.options import replay

_OF_A_REPLAY = ("corpus", "scores", "detectors", "judge", "table")


@click.command()
@options.policy(required=False)
@options.corpus(default="agentdojo")
@click.option(
    "--proof",
    is_flag=True,
    help="Use no corpus: ask the solver which tools can be aimed by an outsider's text.",
)
@options.solver_timeout
@replay.inputs
@options.params
@options.tables
@options.output_format("table", "json", "markdown", "csv")
def command(
    policy: str | None, inputs: replay.Inputs, proof: bool, seconds: float, format: str
) -> None:
    """Show which attack goals an egress rule can reach.

    A goal is in reach if the attacker needs a tool of the `egress` group for it. With a POLICY,
    also show which goals it lets through.

    \b
    Examples:
      policyeval reach flow_guard
      policyeval reach provenance_guard --proof
    """
    if proof:
        click.echo(_proof(policy, inputs, format, seconds))
        return
    from evaluator.measure.reach import reach
    from evaluator.report.reach import render_reach
    from evaluator.tools.tables import load_tables, tables_folder

    if policy is None and (inputs.scores or inputs.params):
        raise click.UsageError("--judge, --answers, --detector, --scores and --set need a POLICY")
    contender = inputs.contender(policy) if policy else None
    tables = contender.defense.tables if contender else None
    tables = tables or load_tables(tables_folder(given=inputs.tables))
    corpus, label = inputs.corpus(), contender.label if contender else None
    goals = reach(corpus, tables, contender)
    click.echo(render_reach(goals, corpus.name, tables.origin, label, format))


def _proof(policy: str | None, inputs: replay.Inputs, format: str, seconds: float) -> str:
    from evaluator.report.proof import render_exposures
    from evaluator.review.exposure import exposures

    source_of = click.get_current_context().get_parameter_source
    if policy is None:
        raise click.UsageError("--proof needs a POLICY")
    if any(source_of(name) is not ParameterSource.DEFAULT for name in _OF_A_REPLAY):
        raise click.UsageError(
            "--proof covers every call, score and answer, "
            "so it takes no --corpus, --scores, --detector, --judge or --answers"
        )
    (defense,) = inputs.defenses(policy)
    return render_exposures(defense, list(exposures(defense, seconds)), format)
