import click

from evaluator.cli import options


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path())
@click.option("--check", is_flag=True, help="Write nothing: show the changes, and exit 1 if any.")
def command(paths: tuple[str, ...], check: bool) -> None:
    """Format policy files, and those in folders, in place.

    Comments are kept. A file that cannot be formatted safely is left alone, with exit 2.

    \b
    Example:
      policyeval fmt --check policies/
    """
    from evaluator.base.errors import InputError
    from evaluator.policy.formatting import Formatted, format_files
    from evaluator.report.formatting import render_formatting

    results = list(format_files(paths, write=not check))
    formatted = [result for result in results if isinstance(result, Formatted)]
    refused = [result for result in results if isinstance(result, InputError)]
    for error in refused:
        click.echo(f"error: {error}", err=True)
    click.echo(render_formatting(formatted, len(refused), check))
    if refused:
        raise SystemExit(options.BAD_INPUT)
    if check and any(result.changed for result in formatted):
        raise SystemExit(options.FINDING)
