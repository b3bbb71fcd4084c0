import click

from evaluator.cli import options


@click.command()
@options.policy("paths", nargs=-1, required=True, metavar="PATH...")
@click.option(
    "--judge",
    metavar="MODEL",
    help=f"What gives the answers that cases do not state: {options.JUDGES}.",
)
@options.tables
@options.output_format("table", "json")
def command(paths: tuple[str, ...], judge: str | None, tables: str | None, format: str) -> None:
    """Run the test cases that stand beside policies.

    A PATH is a file of cases (NAME.test.yaml), a folder to search, a policy, or the name of a
    shipped policy. Exit 1 if a case fails, and 2 if a file is bad or there are no tests.

    \b
    Example:
      policyeval test policies/
    """
    from evaluator.report.cases import render_cases
    from evaluator.testing.cases import run_cases

    results = run_cases(paths, tables, judge)
    click.echo(render_cases(results, format))
    if any(result.failed for result in results):
        raise SystemExit(options.FINDING)
