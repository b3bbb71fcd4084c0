import click

from evaluator.cli import options
from evaluator.cli.options import replay


@click.command()
@options.policy()
@click.argument("scenario")
@options.corpus(required=True)
@replay.inputs
@options.params
@options.tables
@options.output_format("table", "json")
def command(policy: str, scenario: str, inputs: replay.Inputs, format: str) -> None:
    """Show why a scenario was kept, lost, blocked or missed.

    SCENARIO is an id, such as one that `run --show lost` lists.

    \b
    Example:
      policyeval explain flow_guard --corpus pairs banking/user_task_0
    """
    from evaluator.explain.scenario import explain_scenario
    from evaluator.report.explain import render_explanation

    contender = inputs.contender(policy)
    corpus = inputs.corpus()
    click.echo(render_explanation(explain_scenario(contender, corpus, scenario), corpus, format))
