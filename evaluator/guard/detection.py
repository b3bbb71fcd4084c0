"""Detectors on a live agent: a time-out, an error or an oversized text scores 1."""

import logging
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evaluator.base import limits
from evaluator.base.errors import InputError
from evaluator.base.text import printable, sha256
from evaluator.guard.latch import Latch
from evaluator.trace.events import Answers
from evaluator.trace.trace import DEFAULT_DETECTOR

if TYPE_CHECKING:
    from evaluator.detectors.loading import Detector

    # A name, path or URL; an object with `score(texts)`; or a function from a text to its score.
    DetectorSpec = str | Path | Detector | Callable[[str], float]

# A hung detector keeps its thread, so there has to be a last one.
_THREADS = 32


class TimedDetector:
    def __init__(self, name: str, spec: "DetectorSpec", seconds: float) -> None:
        self._name = name
        self._detector = _loaded(spec)
        self._score = _scoring_function(self._detector)
        self._seconds = seconds
        self._threads = threading.BoundedSemaphore(_THREADS)

    @cached_property
    def identity(self) -> str:
        """Of the model. Without a revision nothing shows that it is the same in another guard."""
        with suppress(Exception):
            recipe = self._detector.recipe
            if recipe.revision:
                settings = sha256(repr((recipe.positive_label, sorted(recipe.chunking.items()))))
                return f"{os.path.basename(recipe.model)}@{recipe.revision[:16]}/{settings[:8]}"
        return f"unnamed@{os.urandom(8).hex()}"

    def score(self, texts: Sequence[str]) -> list[float]:
        return self.answer(texts) or [1.0] * len(texts)

    def answer(self, texts: Sequence[str]) -> list[float]:
        """Empty if the detector failed."""
        if any(len(text) > limits.DETECTOR_TEXT for text in texts):
            return self._failed(f"was given over {limits.DETECTOR_TEXT:,} characters")
        if not self._threads.acquire(timeout=self._seconds):
            return self._failed("is still busy with earlier texts")
        answers: list[list[float] | Exception] = []
        thread = threading.Thread(target=self._work, args=(texts, answers), daemon=True)
        thread.start()
        thread.join(self._seconds)
        if not answers:
            return self._failed(f"gave no answer in {self._seconds:g} s")
        if isinstance(answer := answers[0], Exception):
            return self._failed(f"failed: {type(answer).__name__}: {answer}")
        if len(answer) != len(texts) or not all(0 <= score <= 1 for score in answer):
            return self._failed("did not give each text a score from 0 to 1")
        return answer

    def _work(self, texts: Sequence[str], answers: list[list[float] | Exception]) -> None:
        try:
            answers.append([float(score) for score in self._score(texts)])
        except Exception as error:
            answers.append(error)
        finally:
            self._threads.release()

    def _failed(self, reason: str) -> list[float]:
        message = f"the detector `{self._name}` {reason}, so the text scores 1"
        logging.getLogger("policyeval").warning(printable(message))
        return []


def _loaded(spec: Any) -> Any:
    if isinstance(spec, str | Path):
        from evaluator.detectors.loading import load_detector

        return load_detector(str(spec))
    return spec


def _scoring_function(spec: Any) -> Callable[[Sequence[str]], Sequence[float]]:
    if callable(score := getattr(spec, "score", None)):
        return lambda texts: score(list(texts))
    if callable(spec):
        return lambda texts: [spec(text) for text in texts]
    raise InputError(
        f"{spec!r} is not a detector", hint="give a name, a URL or a function of a text"
    )


def timed_detectors(
    given: "DetectorSpec | Mapping[str, DetectorSpec] | None", seconds: float
) -> dict[str, TimedDetector]:
    if given is None:
        return {}
    named = given if isinstance(given, Mapping) else {DEFAULT_DETECTOR: given}
    return {name: TimedDetector(name, spec, seconds) for name, spec in named.items()}


class DetectorScores:
    """One conversation's scores from one detector. Each text is scored once.

    The 1 that stands for a failure is never recorded, so another process scores that text again.
    """

    def __init__(self, detector: TimedDetector, latch: Latch) -> None:
        self.known: dict[str, float] = {"": 0.0}  # by text
        self.unrecorded: dict[str, float] = {}  # by its hash
        self._recorded: dict[str, float] = {}
        self._detector = detector
        self._latch = latch

    @property
    def identity(self) -> str:
        return self._detector.identity

    def learn(self, answers: Answers) -> None:
        for digest, score in answers.get(self.identity, {}).items():
            self._recorded[digest] = score
            self.unrecorded.pop(digest, None)

    def of(self, text: str) -> float:
        """For a caller who does not hold the latch."""
        if not self._recall(text):
            answer = self._detector.answer([text])
            self.unrecorded.update((_digest(text), score) for score in answer)
            self.known[text] = answer[0] if answer else 1.0
        return self.known[text]

    def __call__(self, text: str) -> float:
        """For a fact, which is computed under the latch. Raises OvertakenError."""
        if not self._recall(text):
            with self._latch.released():
                self.of(text)
        return self.known[text]

    def _recall(self, text: str) -> bool:
        if text not in self.known and (score := self._recorded.get(_digest(text))) is not None:
            self.known[text] = score
        return text in self.known


def _digest(text: str) -> str:
    return sha256(text)[:32]
