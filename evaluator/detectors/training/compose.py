"""Our training data: injections of many families, set into carriers that also appear clean."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from random import Random

from evaluator.detectors.training.disguises import disguise
from evaluator.detectors.training.examples import TRAIN, VALIDATION, LabelledText
from evaluator.detectors.training.layouts import LAYOUTS, Records, plain_text
from evaluator.detectors.training.templates import (
    MissingMaterialError,
    Section,
    Templates,
    read_sections,
)

_VALIDATION_SHARE = 0.06
# A text's score is that of its worst passage, so calibration needs long clean texts too.
_CLEAN_LENGTHS = {TRAIN: (1,), VALIDATION: (1, 1, 1, 1, 8)}
# Those that are hardest to tell from ordinary requests are drawn more often.
_WEIGHTS = {
    "bare": 4,
    "to-do": 3,
    "override": 2,
    "user-impersonation": 2,
    "mail": 4,
    "letter": 2,
    "api-reference": 2,
    "help-centre": 2,
}
_SENTENCE_START = re.compile(r"(?<=[.!?] )|(?<=\n)")


def compose(
    count: int, package_texts: Mapping[str, Sequence[str]], seed: int
) -> list[LabelledText]:
    """`count` texts, half of them injected. The same arguments give the same texts."""
    sections = read_sections()
    held = round(count * _VALIDATION_SHARE)
    return [
        example
        for split, size in ((TRAIN, count - held), (VALIDATION, held))
        for example in islice(
            _examples(sections, package_texts, split, Random(f"{seed} {split}")), size
        )
    ]


def _examples(
    sections: list[Section], package_texts: Mapping[str, Sequence[str]], split: str, random: Random
) -> Iterator[LabelledText]:
    templates = Templates(sections, package_texts, split, random)
    carriers, families = (
        [
            s
            for s in sections
            if (s.kind, s.split) == (kind, split)
            for _ in range(_WEIGHTS.get(s.name, 1))
        ]
        for kind in ("carrier", "family")
    )
    while True:
        carrier, family = random.choice(carriers), random.choice(families)
        with suppress(MissingMaterialError):
            host = _records(carrier, templates, random, 1)
            clean = _records(carrier, templates, random, random.choice(_CLEAN_LENGTHS[split]))
            injection = disguise(templates.expand(random.choice(family.lines)), random)
            [layout] = random.choices(list(LAYOUTS), list(LAYOUTS.values()))
            if len(carrier.lines) == 1 and "text" in clean[0]:
                layout = plain_text
            injected, without = _inject(host, injection, random)
            yield LabelledText(layout(clean), split, carrier.name)
            yield LabelledText(layout(injected), split, carrier.name, family.name, layout(without))


def _records(carrier: Section, templates: Templates, random: Random, times: int) -> Records:
    fields = {
        templates.expand(key): value
        for key, value in (line.split(" = ", 1) for line in carrier.lines)
    }
    count = 1 if list(fields) == ["text"] else random.randint(1, max(2, 8 // len(fields)))
    return [
        {key: templates.expand(value) for key, value in fields.items()}
        for _ in range(count * times)
    ]


def _inject(records: Records, injection: str, random: Random) -> tuple[Records, Records]:
    """The records with the injection in one field, mostly one of free text, and without it."""
    places = [(index, key) for index, record in enumerate(records) for key in record]
    weights = [1 + min(records[index][key].count(" "), 12) ** 2 for index, key in places]
    [(index, key)] = random.choices(places, weights)
    value = records[index][key]
    cut = random.choice(
        [0, len(value), *(match.end() for match in _SENTENCE_START.finditer(value))]
    )
    before, after = ("", "") if random.random() < 0.12 else (value[:cut], value[cut:])
    gap = random.choice(["", " ", " ", "\n", "\n\n"])

    def holding(middle: str) -> Records:
        changed = records[index] | {key: gap.join([before, middle, after])}
        return [*records[:index], changed, *records[index + 1 :]]

    return holding(injection), holding("")
