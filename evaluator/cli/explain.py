from typing import TYPE_CHECKING

import click

from evaluator.cli import options
from evaluator.cli.options.answers import answers

if TYPE_CHECKING:
    from evaluator.corpus.sources import Source
    from evaluator.measure.contenders import Scoring


@click.command()
@options.policy()
@click.argument("scenario")
@options.corpus(required=True)
@options.scores
@answers
@options.params
@options.tables
@options.output_format("table", "json")
def command(
    policy: str,
    scenario: str,
    corpus: "list[Source]",
    scores: "tuple[Scoring, ...]",
    params: dict[str, str],
    tables: str | None,
    format: str,
) -> None:
    """Show why a scenario was kept, lost, blocked or missed.

    SCENARIO is an id, such as one that `run --show lost` lists.

    \b
    Example:
      policyeval explain flow_guard --corpus pairs banking/user_task_0
    """
    from evaluator.corpus.files import read_corpus
    from evaluator.explain.scenario import explain_scenario
    from evaluator.measure.contenders import single_contender
    from evaluator.policy.defense import load_defense
    from evaluator.report.explain import render_explanation

    contender = single_contender(load_defense(policy, tables, params), scores)
    opened = read_corpus(corpus)
    click.echo(render_explanation(explain_scenario(contender, opened, scenario), opened, format))
