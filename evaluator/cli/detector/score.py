"""`policyeval detector score`"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evaluator.base.text import counted, printable
from evaluator.cli import options
from evaluator.cli.options import detector as detector_options

if TYPE_CHECKING:
    from evaluator.corpus.sources import Source


@click.command("score")
@options.corpus(required=True)
@click.option(
    "--out",
    metavar="TABLE",
    required=True,
    type=click.Path(path_type=Path),
    help="The score table to write, or to add the missing texts to.",
)
@click.option(
    "--policy",
    "policies",
    metavar="POLICY",
    multiple=True,
    shell_complete=options.shipped_names("policies", ".cedar"),
    help="Also score the passages that this policy needs.",
)
@options.tables
@detector_options.model
@options.jobs
@options.scheduler
def command(
    model: str,
    corpus: "list[Source]",
    out: Path,
    policies: tuple[str, ...],
    tables: str | None,
    revision: str | None,
    label: str | None,
    window: int | None,
    stride: int | None,
    jobs: int,
    scheduler: str | None,
) -> None:
    """Score the texts of corpora, for `run --scores`.

    MODEL is heuristic, linear, a name from scores/models.yaml, a Hugging Face
    id, a model's file or folder, or the URL of `detector serve`. An interrupted
    run goes on where it stopped.

    \b
    Example:
      policyeval detector score linear --corpus pairs --out mine.json
    """
    from evaluator.base.parallel import Workers
    from evaluator.detectors.evaluation.outputs import corpus_texts
    from evaluator.detectors.filling import fill_table
    from evaluator.detectors.registry import ModelSettings
    from evaluator.measure.needs import policy_texts
    from evaluator.policy.defense import load_defenses
    from evaluator.report.progress import progress_bar

    if tables and not policies:
        raise click.UsageError("--tables goes with --policy")
    texts = corpus_texts(corpus, partial(policy_texts, load_defenses(policies, tables)))
    settings, workers = ModelSettings(revision, label, window, stride), Workers(jobs, scheduler)
    with progress_bar("scoring") as progress:
        filled = fill_table(model, settings, texts, out, workers, progress)
    click.echo(printable(f"{out}: {counted(filled.total, 'text')}, {filled.added:,} of them new"))
