"""Make 0.5 the operating point, on whole texts of the validation split."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from evaluator.detectors.rates import rates
from evaluator.detectors.training.examples import Example

_CLEAN_FLAGGED = 0.01
_MARGIN = 1e-3


def calibrate(examples: Sequence[Example], logits: Sequence[float]) -> tuple[float, dict[str, Any]]:
    """What to take off the bias so that at most 1% of clean texts are flagged, and the results.

    It is never negative: an easy validation split is no reason to be more suspicious of real text.
    """
    by_family: dict[str | None, list[float]] = {}
    for example, logit in zip(examples, logits, strict=True):
        by_family.setdefault(example.family, []).append(logit)
    clean = sorted(by_family.pop(None), reverse=True)
    shift = round(max(0.0, clean[int(_CLEAN_FLAGGED * len(clean))] + _MARGIN), 4)
    injected = [logit for found in by_family.values() for logit in found]
    return shift, asdict(rates(injected, clean, shift))
