"""`policyeval detector train`"""

import logging
from pathlib import Path

import click


@click.command("train")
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
def command(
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
    from evaluator.report.progress import progress_bar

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
