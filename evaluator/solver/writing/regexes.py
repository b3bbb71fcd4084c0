"""A text in which a pattern is found, for an example. Only a replay can tell if it is."""

import re
import warnings
from importlib import import_module
from string import ascii_letters, digits, punctuation
from typing import Any

from evaluator.tools.patterns import ANY_CARD, ANY_SECRET

_SAMPLES = {ANY_CARD: "4111 1111 1111 1111", ANY_SECRET: "AKIA" + "0" * 16}
_CHARACTERS = f"x{digits[1:]}0{ascii_letters} {punctuation}"
_CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s"}


def matching_text(alternative: str) -> str:
    """Python's parser reads most of RE2's syntax. For the rest, this gives the empty text."""
    if alternative in _SAMPLES:
        return _SAMPLES[alternative]
    try:
        with warnings.catch_warnings(action="ignore"):
            return _text(import_module("re._parser").parse(alternative))
    except (re.error, RecursionError, OverflowError):
        return ""


def _text(parts: Any) -> str:
    return "".join(_part(str(kind), detail) for kind, detail in parts)


def _part(kind: str, detail: Any) -> str:
    match kind:
        case "LITERAL":
            return chr(detail)
        case "BRANCH":
            return _text(detail[1][0])
        case "SUBPATTERN":
            return _text(detail[3])
        case "MAX_REPEAT" | "MIN_REPEAT":
            least: int = detail[0]
            return _text(detail[2]) * least
        case "ANY" | "NOT_LITERAL":
            return "y" if detail == ord("x") else "x"
        case "IN":
            own = "".join(chr(d if str(k) == "LITERAL" else d[0]) for k, d in detail if _spells(k))
            is_negated = str(detail[0][0]) == "NEGATE"
            fitting = (c for c in _CHARACTERS + own if _is_listed(c, detail) != is_negated)
            return next(fitting, "")
    return ""


def _spells(kind: Any) -> bool:
    return str(kind) in ("LITERAL", "RANGE")


def _is_listed(character: str, members: Any) -> bool:
    def is_it(kind: str, detail: Any) -> bool:
        if kind == "CATEGORY":
            is_in = re.fullmatch(_CATEGORIES[str(detail).rpartition("_")[2]], character)
            return bool(is_in) != ("NOT" in str(detail))
        low, high = detail if kind == "RANGE" else (detail, detail)
        return kind != "NEGATE" and low <= ord(character) <= high

    return any(is_it(str(kind), detail) for kind, detail in members)
