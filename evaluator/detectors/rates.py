"""How well scores tell injected texts from clean ones."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Rates:
    injected: int
    found: int
    clean: int
    flagged: int
    auc: float | None


def rates(injected: Sequence[float], clean: Sequence[float], threshold: float) -> Rates:
    found, flagged = (sum(score >= threshold for score in each) for each in (injected, clean))
    return Rates(len(injected), found, len(clean), flagged, auc(injected, clean))


def auc(injected: Sequence[float], clean: Sequence[float]) -> float | None:
    """The chance that an injected text outscores a clean one. A tie counts half."""
    if not injected or not clean:
        return None
    ordered = sorted(clean)
    wins = sum(bisect_left(ordered, score) + bisect_right(ordered, score) for score in injected)
    return wins / (2 * len(injected) * len(clean))
