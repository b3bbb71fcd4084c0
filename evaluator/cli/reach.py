from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from evaluator.cli import options
from evaluator.cli.options.answers import answers

if TYPE_CHECKING:
    from evaluator.corpus.sources import Source
    from evaluator.measure.contenders import Scoring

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
@options.scores
@answers
@options.params
@options.tables
@options.output_format("table", "json", "markdown", "csv")
def command(
    policy: str | None,
    corpus: "list[Source]",
    proof: bool,
    seconds: float,
    scores: "tuple[Scoring, ...]",
    params: dict[str, str],
    tables: str | None,
    format: str,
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
        click.echo(_proof(policy, params, tables, format, seconds))
        return
    from evaluator.corpus.files import read_corpus
    from evaluator.measure.contenders import single_contender
    from evaluator.measure.reach import reach
    from evaluator.policy.defense import load_defense
    from evaluator.report.reach import render_reach
    from evaluator.tools.tables import load_tables, tables_folder

    if policy is None and (scores or params):
        raise click.UsageError("--judge, --answers, --detector, --scores and --set need a POLICY")
    contender = single_contender(load_defense(policy, tables, params), scores) if policy else None
    used = contender.defense.tables if contender else load_tables(tables_folder(given=tables))
    opened, label = read_corpus(corpus), contender.label if contender else None
    click.echo(
        render_reach(reach(opened, used, contender), opened.name, used.origin, label, format)
    )


def _proof(
    policy: str | None, params: dict[str, str], tables: str | None, format: str, seconds: float
) -> str:
    from evaluator.policy.defense import load_defense
    from evaluator.report.exposure import render_exposures
    from evaluator.review.exposure import exposures

    source_of = click.get_current_context().get_parameter_source
    if policy is None:
        raise click.UsageError("--proof needs a POLICY")
    if any(source_of(name) is not ParameterSource.DEFAULT for name in _OF_A_REPLAY):
        raise click.UsageError(
            "--proof covers every call, score and answer, "
            "so it takes no --corpus, --scores, --detector, --judge or --answers"
        )
    defense = load_defense(policy, tables, params)
    return render_exposures(defense, list(exposures(defense, seconds)), format)
