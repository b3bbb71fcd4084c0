"""Score tables: one detector's scores, keyed by the SHA-256 of each text."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evaluator.base import shipped
from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place
from evaluator.base.files import read_source, replacing
from evaluator.base.jsontext import parse_json
from evaluator.base.limits import MEGABYTE
from evaluator.base.text import sha256, shorten

DEFAULT_THRESHOLD = 0.5
DECIMALS = 6
# About six million texts.
_TABLE_BYTES = 512 * MEGABYTE
_SUFFIXES = (".json", ".json.gz")
_KEY = re.compile(r"[0-9a-fA-F]{64}")


@dataclass(frozen=True)
class Recipe:
    """What it takes to compute the same scores again."""

    model: str
    # A commit on the hub, or a digest of local weights or patterns.
    revision: str = ""
    requested_revision: str = ""
    positive_label: str = ""
    chunking: Mapping[str, int] = field(default_factory=dict)
    # The operating point that the model's makers chose.
    threshold: float = DEFAULT_THRESHOLD
    runtime: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ScoreTable:
    name: str
    path: Path
    recipe: Recipe
    scores: Mapping[str, float]

    @property
    def model(self) -> str:
        """What to pass to `detector score` to fill the table."""
        return self.recipe.model

    def score(self, text: str) -> float:
        if (score := self.scores.get(sha256(text))) is None:
            hint = "give `--detector MODEL` in place of the table"
            raise InputError("the table lacks a text that is needed", Place(str(self.path)), hint)
        return score


def read_table(name_or_path: str | Path) -> ScoreTable:
    """A file, or a shipped table by its bare name."""
    path = shipped.resolve(name_or_path, "scores", _SUFFIXES, "score table")
    source = read_source(path, _TABLE_BYTES)
    root = Node(parse_json(source.text, source.path), source)
    root.check_format()
    root.require("scores", dict)
    name = path.name.removesuffix(".gz").removesuffix(".json")
    return ScoreTable(name, path, read_recipe(root), _read_scores(root.child("scores")))


def read_recipe(node: Node) -> Recipe:
    def mapping(key: str, kind: type) -> dict[str, Any]:
        names = node.optional(key, dict) or ()
        return {name: node.child(key).require(name, kind) for name in names}

    threshold = node.optional("threshold", float)
    if threshold is not None and not 0 <= threshold <= 1:
        raise node.child("threshold").error("`threshold` must be from 0 to 1")
    return Recipe(
        model=node.require("model", str),
        revision=node.optional("revision", str) or "",
        requested_revision=node.optional("requested_revision", str) or "",
        positive_label=node.optional("positive_label", str) or "",
        chunking=mapping("chunking", int),
        threshold=DEFAULT_THRESHOLD if threshold is None else threshold,
        runtime=mapping("runtime", str),
    )


def write_table(path: Path, recipe: Recipe, scores: Mapping[str, float]) -> None:
    """Sorted and rounded, so that the same scores give the same bytes."""
    rounded = {key: round(scores[key], DECIMALS) for key in sorted(scores)}
    table = {"format": 1, **vars(recipe), "scores": rounded}
    write_packed(path, json.dumps(table, indent=1, allow_nan=False) + "\n")


def write_packed(path: Path, text: str) -> None:
    """Gzipped if the name says so."""
    data = text.encode()
    if path.suffix == ".gz":
        import gzip

        data = gzip.compress(data, mtime=0)
    with replacing(path) as stream:
        stream.write(data)


def is_score(value: object) -> bool:
    """NaN fails the comparison, and true is not a number here."""
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1


def _read_scores(node: Node) -> dict[str, float]:
    scores: dict[str, float] = {}
    for key, value in node.value.items():
        if not _KEY.fullmatch(key):
            hint = "a key is the SHA-256 of the text in UTF-8, as 64 hexadecimal digits"
            raise node.child(key).error(f"`{shorten(key, 70)}` is not the key of a text", hint)
        if not is_score(value):
            shown = shorten(json.dumps(value), 40)
            raise node.child(key).error(f"a score must be a number from 0 to 1, not {shown}")
        if key.lower() in scores:
            raise node.child(key).error("this text has a second score, under another letter case")
        scores[key.lower()] = float(value)
    return scores
