import click

from evaluator.cli import options


@click.command()
@options.policy("paths", nargs=-1, required=True, metavar="POLICY|FOLDER...")
@options.tables
@options.output_format("text", "json", "sarif")
@click.option("--emit-schema", is_flag=True, help="Print the policy's Cedar schema instead.")
@click.option("--emit-python", is_flag=True, help="Print the policy's compiled code instead.")
@options.solver_timeout
def command(
    paths: tuple[str, ...],
    tables: str | None,
    format: str,
    emit_schema: bool,
    emit_python: bool,
    seconds: float,
) -> None:
    """Validate policies, and find rules that cannot work.

    Exits 2 on an invalid file and 1 on a warning. Notes and `open-denylist` do not fail.

    \b
    Examples:
      policyeval check policies/
      policyeval check flow_guard --emit-schema > policies.cedarschema
    """
    from evaluator.policy.defense import load_defense
    from evaluator.policy.schema import schema_text
    from evaluator.report.check import compiled_python, render_check
    from evaluator.review.checks import check

    if emit_schema or emit_python:
        if len(paths) > 1 or format != "text" or emit_schema == emit_python:
            raise click.UsageError("give one policy, one --emit option and no --format")
        defense = load_defense(paths[0], tables)
        schema = schema_text(defense.tables, defense.detectors)
        click.echo(schema if emit_schema else compiled_python(defense), nl=False)
        return
    checked = check(paths, tables, seconds)
    is_invalid = checked.count("error") > 0
    click.echo(render_check(checked, format), err=is_invalid and format == "text")
    if is_invalid or checked.has_failing_warning:
        raise SystemExit(options.BAD_INPUT if is_invalid else options.FINDING)
