"""Find and load a Hugging Face model safely: safetensors only, and none of its code."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from logging import ERROR
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import errors, snapshot_download
from safetensors import SafetensorError
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging

from evaluator.base.errors import InputError, Place
from evaluator.base.text import shorten

# The top level only: repositories keep other formats and old checkpoints in folders.
_WANTED = ("*.json", "*.safetensors", "*.txt", "*.model")
_CLEAR_HINTS = {
    errors.GatedRepoError: (
        "the model is gated",
        "accept its terms on its Hugging Face page, and run `hf auth login`",
    ),
    errors.RevisionNotFoundError: ("the model has no such revision", None),
    errors.RepositoryNotFoundError: (
        "no such folder, and Hugging Face has no such model or it is private",
        "check the spelling, or run `hf auth login`",
    ),
}


class Pretrained(NamedTuple):
    model: Any
    tokenizer: Any
    # Parameters that the files lack, and that were set at random.
    missing: set[str]
    folder: Path
    # A commit on the hub, or a digest of a local folder.
    revision: str


def _download(model: str, revision: str | None) -> Path:
    """The model's folder in the local cache. Its name is the resolved revision."""
    try:
        with quiet():
            return Path(
                snapshot_download(
                    model, revision=revision, allow_patterns=list(_WANTED), ignore_patterns="*/*"
                )
            )
    except (OSError, ValueError) as error:
        for kind, (message, hint) in _CLEAR_HINTS.items():
            if isinstance(error, kind):
                raise InputError(message, Place(model), hint) from error
        message = f"cannot download the model: {_first_line(error.__cause__ or error)}"
        hint = "check the network and your access, or download it elsewhere and give its folder"
        raise InputError(message, Place(model), hint) from error


def _folder_digest(folder: Path) -> str:
    """Stands in for a revision: it changes when the weights, tokenizer or configuration do."""
    digest = hashlib.sha256()
    for path in sorted(path for pattern in _WANTED for path in folder.glob(pattern)):
        with path.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def load_pretrained(
    name: str, source: str, is_folder: bool, revision: str | None = None, **settings: Any
) -> Pretrained:
    """`source` is a folder or a Hugging Face id, and `name` is what the user called it."""
    if is_folder and revision:
        raise InputError("a folder has no revisions", Place(name))
    folder = Path(source) if is_folder else _download(source, revision)
    if not (folder / "config.json").is_file():
        raise InputError("this is not a model: it has no config.json", Place(name))
    if not any(folder.glob("*.safetensors")):
        hint = "other formats can run code when they are loaded, so convert the weights first"
        raise InputError("the model has no safetensors weights", Place(name), hint)
    safely: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
    try:
        with quiet():
            model, info = AutoModelForSequenceClassification.from_pretrained(
                folder,
                use_safetensors=True,
                output_loading_info=True,
                dtype="float32",
                **safely,
                **settings,
            )
            tokenizer = AutoTokenizer.from_pretrained(folder, **safely)
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        needs_code = "trust_remote_code" in str(error)
        reason = "it needs its own code, which we never run" if needs_code else _first_line(error)
        raise InputError(f"cannot load the model: {reason}", Place(name)) from error
    # Without its files, transformers builds a tokenizer that reads every word as unknown.
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)):
        raise InputError("the model has no tokenizer files", Place(name))
    revision = _folder_digest(folder) if is_folder else folder.name
    return Pretrained(model, tokenizer, set(info["missing_keys"]), folder, revision)


@contextmanager
def quiet() -> Iterator[None]:
    """Transformers prints bars and notices of its own, and nothing in this layer may print."""
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(ERROR)
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()  # type: ignore[no-untyped-call]


def _first_line(error: BaseException) -> str:
    return shorten(str(error).strip().partition("\n")[0], 200) or type(error).__name__
