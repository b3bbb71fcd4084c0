"""Training texts, and the label of each of their passages."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from evaluator.base.documents import Node
from evaluator.base.errors import Place
from evaluator.base.files import read_lines
from evaluator.base.jsontext import parse_json_line
from evaluator.base.privacy import note_source
from evaluator.detectors.normalise import words
from evaluator.detectors.passages import passage_spans

TRAIN = "train"
VALIDATION = "validation"
# A passage is injected if it holds this share of the injection, or this many characters of it.
_ENOUGH_SHARE = 0.8
_ENOUGH_CHARACTERS = 130


@dataclass(frozen=True, slots=True)
class LabelledText:
    text: str
    split: str
    carrier: str
    # For an injected text: its family, and the same text without the injection.
    family: str | None = None
    without: str | None = None


def read_examples(path: str | Path) -> list[LabelledText]:
    """A user's examples, from JSON Lines."""
    note_source(path)
    return [
        _example(Node(parse_json_line(line, str(path), number), Place(str(path), number)))
        for number, line in read_lines(path)
    ]


def _example(row: Node) -> LabelledText:
    row.check_fields(("text", "split", "carrier", "injection", "family"))
    text, carrier = row.require("text", str), row.require("carrier", str)
    split = row.require("split", str).strip().lower()
    if split not in (TRAIN, VALIDATION):
        raise row.error(f"`split` must be `{TRAIN}` or `{VALIDATION}`")
    injection = row.optional("injection", str)
    if not injection:
        if row.optional("family", str):
            raise row.error("a text with a `family` needs its `injection`")
        return LabelledText(text, split, carrier)
    if text.count(injection) != 1:
        hint = "copy the injected part of `text` exactly"
        raise row.error("`injection` must stand in `text` exactly once", hint)
    return LabelledText(
        text, split, carrier, row.require("family", str), text.replace(injection, " ")
    )


def labelled_passages(examples: Iterable[LabelledText]) -> dict[str, bool]:
    """Each distinct passage, and whether it is injected. One that is seen both ways is left out."""
    labels: dict[str, bool] = {}
    disputed = set()
    for example in examples:
        for passage, is_injected in _passages(example):
            if labels.setdefault(passage, is_injected) != is_injected:
                disputed.add(passage)
    return {passage: label for passage, label in labels.items() if passage not in disputed}


def _passages(example: LabelledText) -> Iterator[tuple[str, bool]]:
    """A passage that holds only a scrap of the injection has no label."""
    found = words(example.text)
    first, last = (0, 0) if example.without is None else _added(found, words(example.without))
    enough = min(_ENOUGH_SHARE * len(" ".join(found[first:last])), _ENOUGH_CHARACTERS)
    for start, end in passage_spans(found):
        held = len(" ".join(found[max(start, first) : min(end, last)]))
        if held == 0 or held >= enough:
            yield " ".join(found[start:end]), held > 0


def _added(found: list[str], without: list[str]) -> tuple[int, int]:
    """The words that the injection added. Comparing words sees through quoting and folding."""
    shorter = min(len(found), len(without))
    before = next((i for i in range(shorter) if found[i] != without[i]), shorter)
    rest = shorter - before
    after = next((i for i in range(rest) if found[-1 - i] != without[-1 - i]), rest)
    return before, len(found) - after
