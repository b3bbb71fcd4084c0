"""From what a user names to a detector. Each kind is imported only when it is asked for."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Protocol

from evaluator.base import extras, shipped
from evaluator.base.errors import InputError, Place, did_you_mean
from evaluator.detectors.registry import ModelSettings, RegistryEntry, registered_models
from evaluator.detectors.tables import Recipe

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_NO_SETTINGS = ModelSettings()


class Detector(Protocol):
    @property
    def name(self) -> str: ...

    def score(self, texts: Sequence[str]) -> list[float]:
        """One score from 0 to 1 for each text. An empty text scores 0."""


class RepeatableDetector(Detector, Protocol):
    @property
    def recipe(self) -> Recipe: ...


def load_detector(spec: str, settings: ModelSettings = _NO_SETTINGS) -> RepeatableDetector:
    """`heuristic`, `linear`, a registered name, a file or folder, a Hugging Face id or a URL.

    The built-in names come first: a file that an agent wrote must not replace its own detector.
    """
    detector = _load_without_torch(spec)
    if detector is None:
        return _load_transformer(spec, settings)
    if settings != _NO_SETTINGS:
        message = "a revision, label, window or stride applies only to Hugging Face models"
        raise InputError(message, Place(spec))
    return detector


def load_on_worker(spec: str, settings: ModelSettings, revision: str) -> RepeatableDetector:
    hint = "give every worker the same model and the same release of policyeval"
    try:
        detector = load_detector(spec, settings)
    except InputError as error:
        raise InputError(f"on a worker: {error.message}", error.place, hint) from error
    if detector.recipe.revision != revision:
        raise InputError("a worker has another revision of the model", Place(spec), hint)
    return detector


class PortableDetector:
    """A detector that can be sent to workers. Each loads the same model once, on first use."""

    # A cluster's worker outlives the command, so it keeps only the last model.
    _load = staticmethod(lru_cache(maxsize=1)(load_on_worker))

    def __init__(self, spec: str, settings: ModelSettings = _NO_SETTINGS) -> None:
        self.name = spec
        self._settings = settings
        self.loaded = load_detector(spec, settings)
        self.recipe = self.loaded.recipe

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "loaded"}

    @cached_property
    def loaded(self) -> RepeatableDetector:
        """Only a copy that was sent to a worker gets here."""
        return self._load(self.name, self._settings, self.recipe.revision)


def _load_without_torch(spec: str) -> RepeatableDetector | None:
    if spec == "heuristic":
        from evaluator.detectors.heuristic import HeuristicDetector

        return HeuristicDetector()
    if spec.lower().startswith(("http://", "https://")):
        from evaluator.detectors.client import RemoteDetector

        return RemoteDetector(spec)
    if spec == "linear" or (os.path.isfile(spec) and _registered(spec) is None):
        from evaluator.detectors.linear import LinearDetector

        ours = shipped.folder("scores") / "weights" / "linear.json.gz"
        return LinearDetector(spec, ours if spec == "linear" else Path(spec))
    return None


def _registered(spec: str) -> RegistryEntry | None:
    known = registered_models()
    return known.get(spec) or next((each for each in known.values() if each.model == spec), None)


def _load_transformer(spec: str, settings: ModelSettings) -> RepeatableDetector:
    entry = _registered(spec)
    is_folder = entry is None and os.path.isdir(spec)
    is_hub_id = _HUB_ID.fullmatch(spec) and not spec.endswith((".json", ".gz"))
    if not (entry or is_folder or is_hub_id):
        raise InputError("no such file, folder or detector", Place(spec), _hint(spec))
    entry = entry or RegistryEntry(spec)
    given = {key: value for key, value in vars(settings).items() if value is not None}
    entry = replace(entry, settings=replace(entry.settings, **given))
    extras.require("detectors")
    from evaluator.detectors.transformer import load_transformer

    return load_transformer(spec, entry, is_folder)


def _hint(spec: str) -> str:
    if spec == "encoder":
        return "its weights are not shipped: make them with `policyeval detector train encoder`"
    known = ["heuristic", "linear", *registered_models()]
    choices = f"give one of {', '.join(known)}, a path, a Hugging Face id (owner/name) or a URL"
    return did_you_mean(spec, known) or choices
