"""From examples to a checked, calibrated model on disk."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from math import inf
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from evaluator.base import extras
from evaluator.base.errors import InputError, Place
from evaluator.base.privacy import narrow
from evaluator.base.progress import Progress, no_progress
from evaluator.base.text import sha256
from evaluator.base.versions import versions
from evaluator.detectors.linear import trained_model, write_weights
from evaluator.detectors.passages import passages
from evaluator.detectors.training.calibration import ENCODER_FLAGGED, LINEAR_FLAGGED, calibrate
from evaluator.detectors.training.examples import (
    TRAIN,
    VALIDATION,
    LabelledText,
    labelled_passages,
    read_examples,
)
from evaluator.detectors.training.leaks import check_held_out, check_splits
from evaluator.detectors.training.packages import RELEASES, read_packages


@dataclass(frozen=True)
class Dataset:
    labelled: Mapping[str, bool]
    validation: Sequence[LabelledText]
    # Goes into the model, to say what it was trained on.
    about: Mapping[str, Any]


def make_dataset(
    data: Path | None,
    packages: Path | None,
    texts: int,
    seed: int,
    held_out: Mapping[str, Iterable[str]],
) -> Dataset:
    """A user's examples, or else ours, once they have passed the checks for leaks."""
    extras.require("train")
    from evaluator.detectors.training.compose import compose

    examples = read_examples(data) if data else compose(texts, read_packages(packages), seed)
    check_splits(examples)
    check_held_out(examples, held_out)
    labelled = labelled_passages(example for example in examples if example.split == TRAIN)
    if len(set(labelled.values())) < 2:
        raise InputError("the train split needs words in both clean and injected passages")
    about = {
        "data": sha256("\0".join(example.text for example in examples)),
        "packages": RELEASES if packages else {},
        "texts": len(examples),
        "passages": len(labelled),
        "seed": seed,
        "held_out": list(held_out),
    }
    return Dataset(labelled, [e for e in examples if e.split == VALIDATION], about)


def train_linear(dataset: Dataset, out: Path) -> Mapping[str, Any]:
    """Write the model, and return its record of the training."""
    from evaluator.detectors.training.linear import fit_linear

    weights = fit_linear(dataset.labelled)
    logits = [max(map(weights.logit, passages(e.text)), default=-inf) for e in dataset.validation]
    calibration = calibrate(dataset.validation, logits, LINEAR_FLAGGED)
    training = {
        **dataset.about,
        "validation": asdict(calibration.results),
        "runtime": versions("scikit-learn", "faker"),
    }
    write_weights(out, replace(weights, bias=round(weights.bias - calibration.shift, 4)), training)
    return training


def train_encoder(
    dataset: Dataset, out: Path, base_model: str, count: int, progress: Progress = no_progress
) -> Mapping[str, Any]:
    """Write the model's folder, whole or not at all, and return its record of the training."""
    extras.require("detectors")
    from evaluator.detectors.training import encoder
    from evaluator.detectors.training.linear import fit_linear
    from evaluator.detectors.transformer import CARD

    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise InputError("this exists already", Place(str(out)), "remove it, or give another --out")
    seed = dataset.about["seed"]
    base, random = encoder.load_base(base_model, seed), Random(seed)
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as scratch:
        linear = fit_linear(dataset.labelled)
        chosen = encoder.choose_passages(dataset.labelled, linear, count, random)
        encoder.fine_tune(base, chosen, random, progress)
        logits = encoder.text_logits(base, [example.text for example in dataset.validation])
        calibration = calibrate(dataset.validation, logits, ENCODER_FLAGGED)
        training = {
            **dataset.about,
            "base": base_model,
            "base_revision": base.revision,
            "passages_seen": len(chosen),
            "validation": asdict(calibration.results),
            "runtime": versions("torch", "transformers", "scikit-learn", "faker"),
        }
        draft = Path(scratch, "model")
        encoder.save(base, calibration.shift, draft)
        card = trained_model("encoder", gain=calibration.gain, training=training)
        (draft / CARD).write_text(json.dumps(card, indent=1) + "\n")
        narrow(draft, out)
        os.replace(draft, out)
    return training
