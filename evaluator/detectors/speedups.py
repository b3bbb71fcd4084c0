"""Ways to run a classifier that save time and leave its scores as they are."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import torch

_FIRST_TOKEN_MODELS = ("bert", "deberta-v2", "roberta", "xlm-roberta")
_Batch = TypeVar("_Batch")
_Scores = TypeVar("_Scores")


def speed_up(model: Any) -> None:
    """For scoring only: the model can no longer be trained."""
    if model.config.model_type in _FIRST_TOKEN_MODELS:
        # These heads read the first token alone, so the last layer need not finish the others.
        after_attention = model.base_model.encoder.layer[-1].attention.output
        after_attention.register_forward_pre_hook(lambda _, args: tuple(a[:, :1] for a in args))
    if model.device.type == "cpu" and _has_onednn():
        for layer in model.modules():
            if type(layer) is torch.nn.Linear:
                vars(layer)["forward"] = partial(_linear, layer)


def side_by_side(classify: Callable[[_Batch], _Scores], batches: Sequence[_Batch]) -> list[_Scores]:
    """A batch a core. Cores that share a batch wait for each other after every operation."""
    cores = torch.get_num_threads()
    threads = min(cores, len(batches))
    if threads <= 1:
        return list(map(classify, batches))
    share = partial(torch.set_num_threads, cores // threads)
    try:
        with ThreadPoolExecutor(threads, initializer=share) as pool:
            return list(pool.map(classify, batches))
    finally:
        # The count that a thread sets is also the default of later threads.
        torch.set_num_threads(cores)


def _linear(layer: torch.nn.Linear, inputs: torch.Tensor) -> Any:
    """Torch's default for float32, MKL, leaves AVX-512 unused on AMD processors."""
    multiply = torch.ops.mkldnn._linear_pointwise
    return multiply(inputs.contiguous(), layer.weight, layer.bias, "none", [], "")


@torch.inference_mode()
def _has_onednn() -> bool:
    """The operator is not public and some builds lack it, so it is tried before it is trusted."""
    if not torch.backends.mkl.is_available():  # type: ignore[no-untyped-call]
        return False
    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    layer, inputs = torch.nn.Linear(8, 4), torch.rand(2, 3, 8)
    try:
        return torch.allclose(_linear(layer, inputs), layer(inputs), atol=1e-5)
    except (AttributeError, RuntimeError):
        return False
