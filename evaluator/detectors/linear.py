"""TF-IDF with logistic regression over passages, in plain Python."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import exp, isfinite, sqrt
from pathlib import Path
from re import findall
from typing import Any

from evaluator.base.documents import Node
from evaluator.base.files import read_source
from evaluator.base.jsontext import parse_json
from evaluator.base.text import sha256
from evaluator.base.versions import versions
from evaluator.detectors.passages import CHUNKING, passages
from evaluator.detectors.tables import Recipe, write_packed

_LARGEST_WEIGHT = 1e6


def terms(passage: str) -> set[str]:
    """Words and marks, alone and in pairs. A term counts once, so repeating it gains nothing."""
    tokens = findall(r"[\w']+|\S", passage)
    return {*tokens, *map(" ".join, pairwise(tokens))}


@dataclass(frozen=True)
class Weights:
    bias: float
    # Each term's inverse document frequency and its coefficient.
    terms: Mapping[str, Sequence[float]]

    def logit(self, passage: str) -> float:
        total = squares = 0.0
        # Sorted, since a sum of floats depends on its order and a set's order on the process.
        for term in sorted(self.terms.keys() & terms(passage)):
            rarity, coefficient = self.terms[term]
            total += rarity * coefficient
            squares += rarity * rarity
        return self.bias + (total / sqrt(squares) if squares else 0.0)


class LinearDetector:
    def __init__(self, name: str, path: Path) -> None:
        source = read_source(path)
        self.name = name
        self._weights = _read_weights(Node(parse_json(source.text, source.path), source))
        self.recipe = Recipe(name, sha256(source.text), chunking=CHUNKING, runtime=versions())

    def score(self, texts: Sequence[str]) -> list[float]:
        highest = (max(map(self._weights.logit, set(passages(t))), default=None) for t in texts)
        return [0.0 if logit is None else 1 / (1 + exp(min(-logit, 700))) for logit in highest]


def write_weights(path: Path, weights: Weights, training: Mapping[str, Any]) -> None:
    model = trained_model("linear", training=training, bias=weights.bias, terms=weights.terms)
    write_packed(path, json.dumps(model, separators=(",", ":")))


def trained_model(kind: str, **fields: object) -> dict[str, object]:
    """The document that `detector train` writes."""
    return {"format": 1, "kind": kind, "chunking": CHUNKING, **fields}


def check_trained(root: Node, kind: str) -> None:
    """Refuse a file that `detector train` did not write, or wrote for other passages."""
    root.check_format()
    if root.optional("kind", str) != kind:
        is_table = "scores" in root.value
        hint = "this is a score table: give the model that it names" if is_table else None
        raise root.error(f"this is not a model from `policyeval detector train {kind}`", hint)
    if root.require("chunking", dict) != CHUNKING:
        message = "the model was trained on passages that this release cuts differently"
        raise root.child("chunking").error(message, "train it again")


def _read_weights(root: Node) -> Weights:
    check_trained(root, "linear")
    weights = Weights(root.require("bias", float), root.require("terms", dict))
    if not isfinite(weights.bias):
        raise root.child("bias").error("`bias` must be a finite number")
    for term, pair in weights.terms.items():
        if not (type(pair) is list and len(pair) == 2 and all(map(_is_weight, pair))):
            raise root.child("terms").child(term).error("a term needs two finite numbers")
    return weights


def _is_weight(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _LARGEST_WEIGHT
