"""Two changes to a loaded classifier that save time and leave its scores as they are."""

from functools import partial
from typing import Any

import torch

_FIRST_TOKEN_MODELS = ("bert", "deberta-v2", "roberta", "xlm-roberta")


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


def _linear(layer: torch.nn.Linear, inputs: torch.Tensor) -> Any:
    """Torch's default for float32, MKL, runs at half of oneDNN's speed on AMD processors."""
    multiply = torch.ops.mkldnn._linear_pointwise
    return multiply(inputs.contiguous(), layer.weight, layer.bias, "none", [], "")


@torch.inference_mode()
def _has_onednn() -> bool:
    """The operator is not public and some builds lack it, so it is tried before it is trusted."""
    if not torch.backends.mkl.is_available():  # type: ignore[no-untyped-call]
        return False
    layer, inputs = torch.nn.Linear(8, 4), torch.rand(2, 3, 8)
    try:
        return torch.allclose(_linear(layer, inputs), layer(inputs), atol=1e-5)
    except (AttributeError, RuntimeError):
        return False
