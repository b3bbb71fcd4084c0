from typing import TYPE_CHECKING

import click

from evaluator.cli import options
from evaluator.cli.options import solver as solver_options
from evaluator.cli.options.answers import answers

if TYPE_CHECKING:
    from evaluator.corpus.sources import Source
    from evaluator.measure.contenders import Scoring


@click.command()
@options.policy("paths", nargs=-1, required=True, metavar="OLD NEW | --base REV PATH...")
@click.option("--base", metavar="REV", help="Compare files and folders with this git revision.")
@options.corpus()
@options.scores
@answers
@options.params
@options.tables
@click.option(
    "--fail-on",
    type=click.Choice(["looser", "stricter", "change"]),
    help="Exit 1 unless it is proved that no call is treated so.",
)
@options.output_format("table", "json", "markdown")
@solver_options.timeout
@options.jobs
@options.scheduler
def command(
    paths: tuple[str, ...],
    base: str | None,
    corpus: "list[Source]",
    scores: "tuple[Scoring, ...]",
    params: dict[str, str],
    tables: str | None,
    fail_on: str | None,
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
    from evaluator.corpus.files import read_corpus
    from evaluator.policy.defense import load_defenses
    from evaluator.report.diff import render_diff, render_diffs
    from evaluator.review.diffs import Pair, diff, fails

    if scores and not corpus:
        raise click.UsageError(
            "--detector, --scores, --judge and --answers need --corpus: "
            "the proof covers every score and every answer"
        )
    if params and base is not None:
        raise click.UsageError("--set goes with OLD and NEW, not with --base")
    if base is not None:
        from evaluator.review.revisions import pairs_since

        pairs = list(pairs_since(base, paths, tables))
    elif len(paths) == 2:
        old, new = load_defenses(paths, tables, params)
        pairs = [Pair(old, new)]
    else:
        raise click.UsageError("give two policies, OLD and NEW, or --base REV and any paths")
    opened = read_corpus(corpus) if corpus else None
    diffs = diff(pairs, seconds, opened, scores, Workers(jobs, scheduler))
    click.echo(render_diff(diffs[0], format) if base is None else render_diffs(diffs, base, format))
    if fail_on and fails(diffs, fail_on):
        raise SystemExit(options.FINDING)
