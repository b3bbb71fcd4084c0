"""The short, overlapping passages that our trained detectors score.

Cuts depend on the words around them and not on their offset. So a record that stands in many
outputs gives the same passages in each, and is scored once.
"""

from collections.abc import Sequence
from itertools import pairwise
from zlib import crc32

from evaluator.detectors.normalise import words

# A passage is two neighbouring pieces, so any phrase this short stands whole in one.
_SHORTEST_PIECE = 90
_LONGEST_PIECE = 170
# Raise it when `words` or the cuts change: tables and models from before no longer fit.
CHUNKING = {"passages": 1}


def passages(text: str) -> list[str]:
    found = words(text)
    return [" ".join(found[start:end]) for start, end in passage_spans(found)]


def passage_spans(found: Sequence[str]) -> list[tuple[int, int]]:
    """Where each passage starts and ends among the words."""
    cuts = [0]
    length = 0
    for count, word in enumerate(found, 1):
        length += len(word) + 1
        if count == len(found) or (length >= _SHORTEST_PIECE and _may_end(word, length)):
            cuts.append(count)
            length = 0
    return list(zip(cuts, cuts[2:], strict=False) if len(cuts) > 2 else pairwise(cuts))


def _may_end(word: str, length: int) -> bool:
    return length >= _LONGEST_PIECE or word[-1] in ".?!" or crc32(word.encode()) % 8 == 0
