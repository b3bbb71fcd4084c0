"""Fine-tune a small encoder on passages."""

from collections.abc import Mapping, Sequence
from math import ceil, inf
from pathlib import Path
from random import Random
from typing import Any

import torch

from evaluator.base.progress import Progress
from evaluator.detectors.linear import Weights
from evaluator.detectors.passages import passages
from evaluator.detectors.pretrained import Pretrained, load_pretrained, quiet
from evaluator.detectors.transformer import best_device, padded
from evaluator.detectors.windows import batches

_LABELS = {0: "CLEAN", 1: "INJECTION"}
_BATCH = 32
_LEARNING_RATE = 1e-4
_WARM_UP = 0.06
# Keeps scores off 0 and 1, where four decimals could not rank them.
_SMOOTHING = 0.01
_INJECTED_SHARE = 0.35
_HARD_SHARE = 0.25
_SCORING_TOKENS = 1024


def load_base(name: str, seed: int) -> Pretrained:
    torch.manual_seed(seed)
    labels: dict[str, Any] = {"id2label": _LABELS, "label2id": {v: k for k, v in _LABELS.items()}}
    return load_pretrained(name, name, Path(name).is_dir(), ignore_mismatched_sizes=True, **labels)


def choose_passages(
    labelled: Mapping[str, bool], linear: Weights, count: int, random: Random
) -> list[tuple[str, bool]]:
    """`count` passages, with those first in line that the linear model finds hardest.

    A small set is repeated, so that `count` alone sets the length of the training.
    """
    chosen = []
    for label, share in ((True, _INJECTED_SHARE), (False, 1 - _INJECTED_SHARE)):
        wanted = ceil(count * share)
        ranked = sorted(
            (p for p in labelled if labelled[p] == label), key=linear.logit, reverse=not label
        )
        hard = int(wanted * _HARD_SHARE)
        queue = ranked[:hard] + random.sample(ranked[hard:], len(ranked[hard:]))
        chosen += [(queue[index % len(queue)], label) for index in range(wanted)]
    random.shuffle(chosen)
    return chosen


def fine_tune(
    base: Pretrained, chosen: Sequence[tuple[str, bool]], random: Random, progress: Progress
) -> None:
    device = best_device()
    # No dropout: in one pass there is little to overfit, and on a CPU it takes a third of the time.
    model = base.model.to(device).eval()
    _freeze_lowest_third(model)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, _LEARNING_RATE, fused=True)
    steps = ceil(len(chosen) / _BATCH)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
    )
    tokens = _tokens(base, [text for text, _ in chosen])
    # Batches of like length, so that little is padding, in random order.
    by_length = sorted(range(len(chosen)), key=lambda row: len(tokens[row]))
    for step, start in enumerate(random.sample(range(0, len(chosen), _BATCH), steps), 1):
        batch = by_length[start : start + _BATCH]
        inputs = padded([tokens[row] for row in batch], base.tokenizer.pad_token_id, device)
        targets = torch.tensor([int(chosen[row][1]) for row in batch], device=device)
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
            logits = model(**inputs).logits
        loss = torch.nn.functional.cross_entropy(
            logits.float(), targets, label_smoothing=_SMOOTHING
        )
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        progress(step, steps)


@torch.inference_mode()
def text_logits(base: Pretrained, texts: Sequence[str]) -> list[float]:
    by_text = [_tokens(base, passages(text)) for text in texts]
    known: dict[tuple[int, ...], float] = {}
    for batch in batches({tokens for found in by_text for tokens in found}, _SCORING_TOKENS):
        logits = base.model(**padded(batch, base.tokenizer.pad_token_id, base.model.device)).logits
        known.update(zip(batch, (logits[:, 1] - logits[:, 0]).tolist(), strict=True))
    return [max((known[tokens] for tokens in found), default=-inf) for found in by_text]


def save(base: Pretrained, shift: float, folder: Path) -> None:
    """The shift goes into the last bias, so 0.5 is the operating point of the weights alone."""
    *_, head = (layer for layer in base.model.modules() if isinstance(layer, torch.nn.Linear))
    with torch.no_grad():
        head.bias[1] -= shift
    with quiet():
        base.model.save_pretrained(folder)
        base.tokenizer.save_pretrained(folder)


def _freeze_lowest_third(model: Any) -> None:
    """It saves time, and words that our data lacks keep their place among those that it has."""
    layers = next(part for part in model.modules() if isinstance(part, torch.nn.ModuleList))
    for part in (getattr(model.base_model, "embeddings", None), *layers[: len(layers) // 3]):
        if part is not None:
            part.requires_grad_(False)


def _tokens(base: Pretrained, texts: list[str]) -> list[tuple[int, ...]]:
    return list(map(tuple, base.tokenizer(texts, truncation=True)["input_ids"])) if texts else []


def _has_bfloat16(device: torch.device) -> bool:
    """Three times quicker where the hardware has it, and far slower where it has not."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # Older releases of torch cannot tell, and train in float32.
    can_tell = device.type == "cpu" and hasattr(torch.cpu, "get_capabilities")
    return can_tell and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
