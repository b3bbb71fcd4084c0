"""The words of a name or a description."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from evaluator.base.errors import Source
from evaluator.base.yamltext import parse_yaml


@cache
def word_list(*names: str) -> frozenset[str]:
    """The words of these lists in words.yaml."""
    return word_set(" ".join(_lists()[name] for name in names))


def word_table(name: str) -> dict[frozenset[str], frozenset[str]]:
    """One of its mappings from words to words."""
    return {word_set(key): word_set(text) for key, text in _lists()[name].items()}


def all_words() -> frozenset[str]:
    return word_list(*(name for name, text in _lists().items() if isinstance(text, str)))


@cache
def _lists() -> dict[str, Any]:
    path = Path(__file__).with_name("words.yaml")
    return dict(parse_yaml(Source(path.name, path.read_text("utf-8"))))


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def words(name: str) -> list[str]:
    """`getPageURLs` is get, page, urls."""
    return [word.lower() for word in re.findall(r"(?:[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+)", name)]


def singulars(name: str) -> list[str]:
    return [singular(word) for word in words(name)]


def singular(word: str) -> str:
    if word.endswith("ies") and len(word) > 4 and word not in ("cookies", "movies"):
        return word[:-3] + "y"
    if re.search("(ss|sh|tch|nch|rch|x)es$", word):
        return word[:-2]
    return re.sub(r"(?<=.[^s])(?<!statu)s$", "", word) if word != "sms" else word


def first_sentence(description: str) -> str:
    return re.split(r"\.\s|\n\s*\n", description.strip()[:400], maxsplit=1)[0].lower()
