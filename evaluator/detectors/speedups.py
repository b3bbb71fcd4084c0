"""Ways to run a classifier that save time and leave its scores as they are."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import torch

_FIRST_TOKEN_MODELS = ("bert", "deberta-v2", "roberta", "xlm-roberta")
_Batch = TypeVar("_Batch")
_Scores = TypeVar("_Scores")


def skip_unread_tokens(model: Any) -> None:
    """For scoring only: the model can no longer be trained."""
    if model.config.model_type in _FIRST_TOKEN_MODELS:
        # These heads read the first token alone, so the last layer need not finish the others.
        after_attention = model.base_model.encoder.layer[-1].attention.output
        after_attention.register_forward_pre_hook(lambda _, args: tuple(a[:, :1] for a in args))


def map_on_cores(classify: Callable[[_Batch], _Scores], batches: Sequence[_Batch]) -> list[_Scores]:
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
