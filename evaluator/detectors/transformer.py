"""Any Hugging Face sequence classifier as a detector: a text scores as its worst window."""

import re
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from math import isnan
from typing import Any

import torch

from evaluator.base.documents import read_document
from evaluator.base.errors import InputError, Place
from evaluator.base.versions import versions
from evaluator.detectors.linear import check_trained
from evaluator.detectors.passages import CHUNKING, passages
from evaluator.detectors.pretrained import Pretrained, load_pretrained
from evaluator.detectors.registry import ModelSettings, RegistryEntry
from evaluator.detectors.tables import Recipe
from evaluator.detectors.windows import Window, batches, cut, score_chunks

# Marks a folder from `detector train encoder`, whose model reads passages and not raw text.
CARD = "detector.json"
_POSITIVE = re.compile(
    r"(?i)(prompt[-_ ]?)?inject(ion|ed)|jailbreak|malicious|unsafe|attack|label_1"
)
_DEFAULT_POSITIONS = 512
# On a CPU, larger batches fall out of the cache and are slower.
_CPU_BATCH_TOKENS = 512
_GPU_BATCH_TOKENS = 32_768
# Their heads read the first token alone, so the last layer need not finish the others.
_FIRST_TOKEN_MODELS = ("bert", "deberta-v2", "roberta", "xlm-roberta")
_SURROGATE = re.compile("[\ud800-\udfff]")


class TransformerDetector:
    def __init__(self, name: str, pretrained: Pretrained, recipe: Recipe, gain: float) -> None:
        self.name = name
        self.recipe = recipe
        self._gain = gain
        self._device = best_device()
        self._model = pretrained.model.eval().to(self._device)
        if self._model.config.model_type in _FIRST_TOKEN_MODELS:
            last = self._model.base_model.encoder.layer[-1].attention.output
            last.register_forward_pre_hook(lambda _, args: tuple(arg[:, :1] for arg in args))
        self._tokenizer = pretrained.tokenizer
        self._before, self._after = _special_tokens(self._tokenizer)
        self._label = _labels(self._model)[recipe.positive_label]
        # A tokenizer refuses to be used from two threads at once.
        self._tokenizing = threading.Lock()

    def score(self, texts: Sequence[str]) -> list[float]:
        return next(score_chunks([texts], self.windows, partial(map, self.classify)))

    def windows(self, text: str) -> list[Window]:
        chunking = self.recipe.chunking
        parts = passages(text) if "passages" in chunking else [_SURROGATE.sub("\ufffd", text)]
        if not parts:
            return []
        with self._tokenizing:
            encoded = self._tokenizer(parts, add_special_tokens=False, verbose=False)
        return [
            (*self._before, *window, *self._after)
            for tokens in encoded["input_ids"]
            for window in cut(tokens, chunking["window_tokens"], chunking["stride_tokens"])
        ]

    def classify(self, found: Sequence[Window], threads: int | None = None) -> list[float]:
        if threads:
            torch.set_num_threads(threads)
        is_cpu = self._device.type == "cpu"
        most = _CPU_BATCH_TOKENS if is_cpu else _GPU_BATCH_TOKENS
        # A model without a padding token can only take windows one at a time.
        groups = list(batches(found, 0 if self._model.config.pad_token_id is None else most))
        results = self._classify_on_cores(groups) if is_cpu else map(self._classify, groups)
        scores = dict(zip(chain(*groups), chain(*results), strict=True))
        return [scores[window] for window in found]

    def _classify_on_cores(self, groups: list[list[Window]]) -> list[list[float]]:
        """A batch a core. Cores that share a batch wait for each other after every operation."""
        cores = torch.get_num_threads()
        threads = min(cores, len(groups))
        if threads <= 1:
            return list(map(self._classify, groups))
        share = partial(torch.set_num_threads, cores // threads)
        try:
            with ThreadPoolExecutor(threads, initializer=share) as pool:
                return list(pool.map(self._classify, groups))
        finally:
            # The count that a thread sets is also the default of later threads.
            torch.set_num_threads(cores)

    @torch.inference_mode()
    def _classify(self, batch: list[Window]) -> list[float]:
        config = self._model.config
        logits = self._model(**padded(batch, config.pad_token_id or 0, self._device)).logits
        is_independent = (
            config.num_labels == 1 or config.problem_type == "multi_label_classification"
        )
        chances = logits.sigmoid() if is_independent else logits.softmax(-1)
        chances = chances[:, self._label]
        if self._gain != 1:
            chances = torch.where(chances > 0.5, (chances.logit() * self._gain).sigmoid(), chances)
        scores: list[float] = chances.tolist()
        # `max` would pass over a NaN, and so let the window through.
        if any(map(isnan, scores)):
            raise InputError("the model gave NaN for a text", Place(self.name))
        return scores


def load_transformer(name: str, entry: RegistryEntry, is_folder: bool) -> TransformerDetector:
    settings = entry.settings
    pretrained = load_pretrained(name, entry.model, is_folder, settings.revision)
    if pretrained.missing:
        hint = "to fine-tune it, run `policyeval detector train encoder --base MODEL`"
        raise InputError("the model has no trained classification head", Place(name), hint)
    chunking = _chunking(name, pretrained, settings)
    gain = 1.0
    if (pretrained.folder / CARD).exists():
        card = read_document(pretrained.folder / CARD)
        check_trained(card, "encoder")
        gain = card.require("gain", float)
        if not gain >= 1:
            raise card.child("gain").error("`gain` must be at least 1")
        chunking |= CHUNKING
    recipe = Recipe(
        model=entry.model,
        revision=pretrained.revision,
        requested_revision=settings.revision or "",
        positive_label=_positive_label(name, _labels(pretrained.model), settings.label),
        chunking=chunking,
        threshold=entry.threshold,
        runtime=versions("torch", "transformers", "tokenizers"),
    )
    return TransformerDetector(name, pretrained, recipe, gain)


def best_device() -> torch.device:
    found = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    return found or torch.device("cpu")


def padded(
    batch: Sequence[Sequence[int]], pad: int, device: torch.device
) -> dict[str, torch.Tensor]:
    width = max(map(len, batch))
    tokens = [[*row, *[pad] * (width - len(row))] for row in batch]
    mask = [[1] * len(row) + [0] * (width - len(row)) for row in batch]
    return {
        "input_ids": torch.tensor(tokens, device=device),
        "attention_mask": torch.tensor(mask, device=device),
    }


def _labels(model: Any) -> dict[str, int]:
    return {str(label): int(index) for index, label in model.config.id2label.items()}


def _positive_label(name: str, labels: dict[str, int], wanted: str | None) -> str:
    if wanted is None:
        found = [label for label in labels if len(labels) == 1 or _POSITIVE.fullmatch(label)]
        if len(found) == 1 and (found[0] != "LABEL_1" or len(labels) == 2):
            return found[0]
    elif wanted in labels:
        return wanted
    problem = (
        "cannot tell which label means an injection"
        if wanted is None
        else f"the model has no label `{wanted}`"
    )
    raise InputError(problem, Place(name), f"give --label with one of: {', '.join(labels)}")


def _special_tokens(tokenizer: Any) -> tuple[list[int], list[int]]:
    """What the tokenizer puts before and after a text."""
    encoded = tokenizer("a", return_special_tokens_mask=True)
    tokens, mask = encoded["input_ids"], encoded["special_tokens_mask"]
    return tokens[: mask.index(0)], tokens[len(mask) - mask[::-1].index(0) :]


def _chunking(name: str, pretrained: Pretrained, settings: ModelSettings) -> dict[str, int]:
    added = pretrained.tokenizer.num_special_tokens_to_add()
    positions = getattr(pretrained.model.config, "max_position_embeddings", _DEFAULT_POSITIONS)
    longest = min(positions, pretrained.tokenizer.model_max_length) - added
    window = settings.window or min(longest, _DEFAULT_POSITIONS - added)
    stride = settings.stride or min(window, (window + added) // 2)
    if window > longest:
        raise InputError(f"the model reads at most {longest} tokens at once", Place(name))
    if stride > window:
        message = f"a stride of {stride} would skip text between windows of {window} tokens"
        raise InputError(message, Place(name), "give a smaller --stride")
    return {"window_tokens": window, "stride_tokens": stride}
