"""A detector that stands in for a score table, and scores each text when it is first needed."""

from functools import lru_cache
from weakref import WeakKeyDictionary

from evaluator.base.text import sha256
from evaluator.detectors.loading import Detector, PortableDetector, load_on_worker
from evaluator.detectors.tables import DECIMALS

_CACHED_SCORES = 200_000  # about 30 MB
# By the loaded detector, so that a worker keeps its scores from one chunk to the next.
_known: WeakKeyDictionary[Detector, dict[str, float]] = WeakKeyDictionary()


class OnDemandScores(PortableDetector):
    # A run may read several detectors in turn.
    _load = staticmethod(lru_cache(maxsize=8)(load_on_worker))

    @property
    def model(self) -> str:
        return self.recipe.model

    def score(self, text: str) -> float:
        known, key = _known.setdefault(self.loaded, {}), sha256(text)
        if key not in known:
            if len(known) >= _CACHED_SCORES:
                known.clear()
            # Rounded as in a table, so that both give the same decisions.
            known[key] = round(self.loaded.score([text])[0], DECIMALS)
        return known[key]
