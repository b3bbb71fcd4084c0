import click

from evaluator.cli import options
from evaluator.cli.options import replay


@click.command()
@options.policy("paths", nargs=-1, required=True, metavar="OLD NEW | --base REV PATH...")
@click.option("--base", metavar="REV", help="Compare files and folders with this git revision.")
@options.corpus()
@replay.inputs
@options.params
@options.tables
@click.option(
    "--fail-on",
    type=click.Choice(["looser", "stricter", "change"]),
    help="Exit 1 unless it is proved that no call's outcome changes in this way. "
    "A new or deleted file always fails.",
)
@click.option(
    "--accepted",
    metavar="FOLDER",
    type=click.Path(file_okay=False),
    help="With --base: a change passes --fail-on if a new file in this folder accepts it. "
    "A failing report prints that file.",
)
@options.output_format("table", "json", "markdown")
@options.solver_timeout
@options.jobs
@options.scheduler
def command(
    paths: tuple[str, ...],
    base: str | None,
    inputs: replay.Inputs,
    fail_on: str | None,
    accepted: str | None,
    format: str,
    seconds: float,
    jobs: int,
    scheduler: str | None,
) -> None:
    """Show what a change to a policy lets through.

    By proof over all possible calls, by measurement on a corpus, and rule by rule.

    \b
    Examples:
      policyeval diff deny_egress flow_guard --corpus pairs
      policyeval diff --base origin/main policies/ --fail-on looser
    """
    from evaluator.base.parallel import Workers
    from evaluator.report.diff import render_diff, render_diffs
    from evaluator.review.acceptance import gate
    from evaluator.review.diffs import Pair, diff, fails
    from evaluator.review.revisions import pairs_since, revision_at

    if inputs.scores and not inputs.sources:
        raise click.UsageError(
            "--detector, --scores, --judge and --answers need --corpus: "
            "the proof covers every score and every answer"
        )
    if inputs.params and base is not None:
        raise click.UsageError("--set goes with OLD and NEW, not with --base")
    if accepted is not None and base is None:
        raise click.UsageError("--accepted goes with --base, whose history shows what is new")
    revision = None if base is None else revision_at(base, paths[0])
    if revision:
        pairs = list(pairs_since(revision, paths, inputs.tables))
    elif len(paths) == 2:
        old, new = inputs.defenses(*paths)
        pairs = [Pair(old, new)]
    else:
        raise click.UsageError("give two policies, OLD and NEW, or --base REV and any paths")
    corpus = inputs.corpus() if inputs.sources else None
    diffs = diff(pairs, seconds, corpus, inputs.scores, Workers(jobs, scheduler))
    if revision:
        result = gate(diffs, revision, fail_on, accepted)
        click.echo(render_diffs(diffs, revision.name, result, format))
        has_failed = bool(result.refused)
    else:
        click.echo(render_diff(diffs[0], format))
        has_failed = fail_on is not None and fails(diffs, fail_on)
    if has_failed:
        raise SystemExit(options.FINDING)
