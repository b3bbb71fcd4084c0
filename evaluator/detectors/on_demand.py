"""A detector that stands in for a score table, and scores each text when it is first needed."""

from functools import cached_property, lru_cache
from typing import Any

from evaluator.base.text import sha256
from evaluator.detectors.loading import RepeatableDetector, load_detector, load_on_worker
from evaluator.detectors.registry import ModelSettings
from evaluator.detectors.tables import DECIMALS

_CACHED_SCORES = 200_000  # scores, which take about 30 MB


class _CachedDetector:
    def __init__(self, detector: RepeatableDetector) -> None:
        self.detector = detector
        self._known: dict[str, float] = {}

    def score(self, text: str) -> float:
        key = sha256(text)
        if key not in self._known:
            if len(self._known) >= _CACHED_SCORES:
                self._known.clear()
            # Rounded as in a table, so that both give the same decisions.
            self._known[key] = round(self.detector.score([text])[0], DECIMALS)
        return self._known[key]


class OnDemandScores:
    def __init__(self, spec: str) -> None:
        self.name = spec
        self._scores = _CachedDetector(load_detector(spec))
        self.recipe = self._scores.detector.recipe
        self.model = self.recipe.model

    def score(self, text: str) -> float:
        return self._scores.score(text)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_scores"}

    @cached_property
    def _scores(self) -> _CachedDetector:
        """Only a copy that was sent to a worker gets here."""
        return _on_worker(self.name, self.recipe.revision)


@lru_cache(maxsize=8)
def _on_worker(spec: str, revision: str) -> _CachedDetector:
    """Loaded once, however many chunks the worker gets."""
    return _CachedDetector(load_on_worker(spec, ModelSettings(), revision))
