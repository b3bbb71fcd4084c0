"""What the shipped corpora hold."""

from collections import Counter
from typing import NamedTuple

from evaluator.base import shipped
from evaluator.corpus.files import SUFFIXES, read_corpus


class Inventory(NamedTuple):
    name: str
    benign: int
    injections: int
    unscored: int
    description: str


def shipped_corpora() -> list[Inventory]:
    found = []
    for name, path in sorted(shipped.files("corpora", SUFFIXES).items()):
        corpus = read_corpus(path)
        kinds = Counter(scenario.kind for scenario in corpus)
        injections = kinds["attack"] + kinds["recorded"]
        found.append(
            Inventory(name, kinds["benign"], injections, kinds["unscored"], corpus.description)
        )
    return found
