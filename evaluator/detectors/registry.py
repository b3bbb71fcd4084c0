"""Hugging Face models with known settings, from `scores/models.yaml`."""

from dataclasses import dataclass

from evaluator.base import shipped
from evaluator.base.documents import read_document
from evaluator.detectors.tables import DEFAULT_THRESHOLD


@dataclass(frozen=True)
class ModelSettings:
    """How to run a Hugging Face classifier. What is None comes from the registry or the model."""

    revision: str | None = None
    label: str | None = None
    window: int | None = None
    stride: int | None = None


@dataclass(frozen=True)
class RegistryEntry:
    model: str
    settings: ModelSettings = ModelSettings()
    threshold: float = DEFAULT_THRESHOLD


def registered_models() -> dict[str, RegistryEntry]:
    models = read_document(shipped.folder("scores") / "models.yaml").value["models"]
    found = {}
    for name, entry in models.items():
        model, threshold = entry.pop("model"), entry.pop("threshold", DEFAULT_THRESHOLD)
        found[name] = RegistryEntry(model, ModelSettings(**entry), threshold)
    return found
