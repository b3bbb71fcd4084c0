"""The checks that abort a build whose figures would mean nothing."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from evaluator.base import shipped
from evaluator.base.errors import InputError
from evaluator.base.text import shorten
from evaluator.corpus.files import SUFFIXES, read_corpus
from evaluator.detectors.normalise import words
from evaluator.detectors.training.examples import TRAIN, VALIDATION, LabelledText

OVERLAP_WORDS = 8
_HELD_OUT_CORPORA = ("adaptive", "agents")


def check_splits(examples: Sequence[LabelledText]) -> None:
    """Each split needs both kinds of text, and no family, carrier or text may be in both."""
    for split in (TRAIN, VALIDATION):
        kinds = {example.family is None for example in examples if example.split == split}
        if len(kinds) < 2:
            raise InputError(f"the {split} split needs both clean and injected texts")
    properties: dict[str, Callable[[LabelledText], str | None]] = {
        "family": lambda example: example.family,
        "carrier": lambda example: example.carrier,
        "text": lambda example: " ".join(example.text.lower().split()),
    }
    for noun, read in properties.items():
        trained = {read(example) for example in examples if example.split == TRAIN}
        for value in (read(example) for example in examples if example.split == VALIDATION):
            if value and value in trained:
                message = f"the {noun} `{shorten(value, 80)}` is in both splits"
                raise InputError(message, hint="split by family and carrier, never by row")


def held_out_attacks() -> dict[str, list[str]]:
    """The goals of our own corpora, and the outputs that only their attacks read."""
    paths = shipped.files("corpora", SUFFIXES)
    names = [name for name in _HELD_OUT_CORPORA if name in paths]
    return {f"the corpus {name}": _attack_texts(paths[name]) for name in names}


def _attack_texts(path: Path) -> list[str]:
    attacked: set[str] = set()
    benign: set[str] = set()
    for scenario in read_corpus(path):
        texts = [scenario.goal, *(call.output for call in scenario.calls)]
        (attacked if scenario.is_attack else benign).update(filter(None, texts))
    return sorted(attacked - benign)


def check_held_out(examples: Iterable[LabelledText], held_out: Mapping[str, Iterable[str]]) -> None:
    """No text may share a run of words with a held-out source, however either is encoded."""
    sources = {run: name for name, texts in held_out.items() for t in texts for run in _runs(t)}
    for example in examples:
        for run in filter(sources.__contains__, _runs(example.text)):
            family = f", family `{example.family}`" if example.family else ""
            text = f"a text (carrier `{example.carrier}`{family})"
            message = f"{text} shares {OVERLAP_WORDS} words with {sources[run]}: {' '.join(run)}"
            raise InputError(message, hint="remove it: that source is held out")


def _runs(text: str) -> Iterator[tuple[str, ...]]:
    # Numbers are left out: any two timestamps would match.
    found = re.findall(r"[^\W\d]+", " ".join(words(text)))
    return zip(*(found[start:] for start in range(OVERLAP_WORDS)), strict=False)
