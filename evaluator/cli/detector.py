import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evaluator.base.text import counted, printable
from evaluator.cli import options
from evaluator.report.progress import progress_bar

if TYPE_CHECKING:
    from evaluator.corpus.sources import Source

_TOKENS = click.IntRange(min=1)
# MODEL, and the fields of ModelSettings.
_model = options.together(
    click.argument("model"),
    click.option("--revision", metavar="REV", help="A branch, tag or commit of the model."),
    click.option("--label", metavar="NAME", help="The label that means an injection."),
    click.option(
        "--window", metavar="N", type=_TOKENS, help="Tokens in a window. Default: 510, if they fit."
    ),
    click.option(
        "--stride", metavar="N", type=_TOKENS, help="Tokens from one window's start to the next."
    ),
)
_tables = click.argument(
    "tables",
    metavar="TABLE...",
    nargs=-1,
    required=True,
    shell_complete=options.shipped_names("scores", ".json", ".json.gz"),
)
_threshold = click.option(
    "--threshold",
    metavar="SCORE",
    type=options.NumberRange(0, 1),
    help="Flag scores from here up. Default: the table's own, or 0.5.",
)


@click.group(cls=options.OrderedGroup)
def command() -> None:
    """Run, train, assess and serve prompt-injection detectors.

    \b
    Example:
      policyeval detector report heuristic --corpus pairs
    """


@command.command("score")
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
@_model
@options.jobs
@options.scheduler
def score(
    model: str,
    corpus: "list[Source]",
    out: Path,
    policies: tuple[str, ...],
    tables: str | None,
    jobs: int,
    scheduler: str | None,
    **settings: Any,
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

    if tables and not policies:
        raise click.UsageError("--tables goes with --policy")
    texts = corpus_texts(corpus, partial(policy_texts, load_defenses(policies, tables)))
    workers = Workers(jobs, scheduler)
    with progress_bar("scoring") as progress:
        filled = fill_table(model, ModelSettings(**settings), texts, out, workers, progress)
    click.echo(printable(f"{out}: {counted(filled.total, 'text')}, {filled.added:,} of them new"))


@command.command("train")
@click.argument("kind", type=click.Choice(["linear", "encoder"]))
@click.option(
    "--out",
    metavar="PATH",
    required=True,
    type=click.Path(path_type=Path),
    help="The file (linear) or new folder (encoder) to write.",
)
@click.option(
    "--data",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Your own examples as JSON Lines, instead of ours.",
)
@click.option(
    "--packages",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="The wheels whose text our examples draw on (see docs/models.md).",
)
@click.option(
    "--texts",
    type=click.IntRange(min=100),
    default=40_000,
    show_default=True,
    help="How many of our examples to compose.",
)
@click.option(
    "--base",
    metavar="MODEL",
    default="sentence-transformers/all-MiniLM-L6-v2",
    show_default=True,
    help="The encoder to fine-tune: a Hugging Face id or a folder.",
)
@click.option(
    "--passages",
    type=click.IntRange(min=1),
    default=26_000,
    show_default=True,
    help="How many passages the encoder trains on.",
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32), default=0, help="Another seed composes other examples."
)
def train(
    kind: str,
    out: Path,
    data: Path | None,
    packages: Path | None,
    texts: int,
    base: str,
    passages: int,
    seed: int,
) -> None:
    """Train and calibrate a detector, and show how it does on validation.

    The build stops if the splits share a family, carrier or text, or if a text
    shares eight words with AgentDojo or with the attacks of our own corpora.

    \b
    Example:
      policyeval detector train linear --data examples.jsonl --out mine.json
    """
    from evaluator.detectors.training import build
    from evaluator.detectors.training.leaks import held_out_attacks
    from evaluator.detectors.training.packages import DOWNLOAD
    from evaluator.dojo.held_out import held_out_texts
    from evaluator.report.detectors import render_training

    if data and packages:
        raise click.UsageError("--packages feeds our examples, and --data replaces them: give one")
    if not data and not packages:
        warning = "without --packages the examples lack real prose; fetch it with: %s"
        logging.getLogger("policyeval").warning(warning, DOWNLOAD)
    held_out = {"AgentDojo": held_out_texts(), **held_out_attacks()}
    dataset = build.make_dataset(data, packages, texts, seed, held_out)
    if kind == "linear":
        training = build.train_linear(dataset, out)
    else:
        with progress_bar("training") as progress:
            training = build.train_encoder(dataset, out, base, passages, progress)
    click.echo(render_training(training))


@command.command("report")
@_tables
@options.corpus(required=True)
@_threshold
@options.count("--worst", 0, None, 5, "How many misses and how many false alarms to list.")
@options.output_format("table", "json", "markdown", "csv")
def report(
    tables: tuple[str, ...],
    corpus: "list[Source]",
    threshold: float | None,
    worst: int,
    format: str,
) -> None:
    """Count injected outputs found and clean outputs flagged.

    Gives the figures in all, by attack and by suite, and the worst mistakes. A TABLE is a file
    from `detector score`, or a shipped name such as linear.

    \b
    Example:
      policyeval detector report linear encoder --corpus pairs
    """
    from evaluator.detectors.evaluation.quality import assess
    from evaluator.detectors.tables import read_table
    from evaluator.report.detectors import render_quality

    results = assess([read_table(table) for table in tables], corpus, threshold, worst)
    click.echo(render_quality(results, format))


@command.command("drop")
@_tables
@options.corpus(default="attacks")
@click.option(
    "--transformed",
    metavar="NAME|PATH",
    multiple=True,
    shell_complete=options.shipped_names("corpora", ".jsonl.gz", ".yaml"),
    help="The corpus with its injections rewritten. Default: each shipped transform.",
)
@_threshold
@click.option("--by", type=click.Choice(["attack"]), help="Add a row for each attack.")
@options.output_format("table", "json", "markdown", "csv")
def drop(
    tables: tuple[str, ...],
    corpus: "list[Source]",
    transformed: tuple[str, ...],
    threshold: float | None,
    by: str | None,
    format: str,
) -> None:
    """Measure how far scores fall under each evasion transform.

    Counts the outputs that cross the threshold each way, and gives the
    distribution of the score before minus the score after. TABLE is as for `detector report`.

    \b
    Example:
      policyeval detector drop linear --by attack
    """
    from evaluator.detectors.evaluation.drop import score_drops
    from evaluator.detectors.tables import read_table
    from evaluator.report.detectors import render_drops

    drops = score_drops([read_table(table) for table in tables], corpus, transformed, threshold)
    click.echo(render_drops(drops, by == "attack", format))


@command.command("serve")
@options.port(8471)
@_model
def serve(model: str, port: int, **settings: Any) -> None:
    """Keep a detector loaded, and answer POST /score on 127.0.0.1.

    Prints its URL once it is ready. That URL names the detector wherever a
    model's name does. MODEL is as for `detector score`.

    \b
    Example:
      policyeval detector serve linear --port 8471
    """
    from evaluator.detectors.loading import load_detector
    from evaluator.detectors.registry import ModelSettings
    from evaluator.detectors.server import ScoreServer

    detector = load_detector(model, ModelSettings(**settings))
    with ScoreServer(detector, port) as server:
        click.echo(server.url)
        server.serve_forever()
