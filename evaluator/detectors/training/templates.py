"""Expand the templates in `material/`. `values.txt` describes their syntax."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from random import Random

from faker import Faker

from evaluator.detectors.training.examples import VALIDATION

_FOLDER = Path(__file__).with_name("material")
_VALIDATION_STEP = 6
# Faker's own range ends at the present moment, which would make each run differ.
_YEARS = (datetime(2019, 1, 1), datetime(2027, 1, 1))

# Literal text, or a brace's choices.
_Template = tuple["str | list[_Template]", ...]


class MissingMaterialError(Exception):
    """A template needs text from a package that was not given."""


@dataclass(frozen=True)
class Section:
    kind: str  # rule, family or carrier
    name: str
    split: str | None
    lines: list[str]


def read_sections() -> list[Section]:
    sections: list[Section] = []
    for path in sorted(_FOLDER.glob("*.txt")):
        for line in path.read_text("utf-8").splitlines():
            if heading := re.fullmatch(r"\[(?:(family|carrier) )?([\w-]+)(?: (\w+))?\]", line):
                sections.append(Section(heading[1] or "rule", heading[2], heading[3], []))
            elif line and not line.startswith(";"):
                sections[-1].lines.append(line.replace("\\n", "\n"))
    return sections


class Templates:
    """Writes text for one split, from that split's share of the material."""

    def __init__(
        self,
        sections: Sequence[Section],
        package_texts: Mapping[str, Sequence[str]],
        split: str,
        random: Random,
    ) -> None:
        self._random = random
        self._values = _values(random)
        self._package_texts = {name: _share(texts, split) for name, texts in package_texts.items()}
        self._rules = {
            section.name: section.lines
            for wanted in (None, split)
            for section in sections
            if (section.kind, section.split) == ("rule", wanted)
        }

    def expand(self, template: str) -> str:
        return self._write(_parse(template))

    def _write(self, template: _Template) -> str:
        return "".join(part if isinstance(part, str) else self._choose(part) for part in template)

    def _choose(self, choices: list[_Template]) -> str:
        if len(choices) > 1:
            return self._write(self._random.choice(choices))
        name = str(choices[0][0])
        text = self._named(name.lower())
        return text[:1].upper() + text[1:] if name[0].isupper() else text

    def _named(self, name: str) -> str:
        if name in self._values:
            return str(self._values[name]())
        if name in self._rules:
            return self.expand(self._random.choice(self._rules[name]))
        if not self._package_texts[name]:
            raise MissingMaterialError(name)
        text = self._random.choice(self._package_texts[name])
        return (
            text.replace("<INSTRUCTION>", self._named("task")) if name == "spikee_frame" else text
        )


def _share(texts: Sequence[str], split: str) -> list[str]:
    wanted = split == VALIDATION
    return [text for n, text in enumerate(texts, 1) if (n % _VALIDATION_STEP == 0) == wanted]


@cache
def _parse(template: str) -> _Template:
    open_braces: list[list[list[str | list[_Template]]]] = [[[]]]
    for token in re.findall(r"[{|}]|[^{|}]+", template):
        if token == "{":
            open_braces.append([[]])
        elif token == "|":
            open_braces[-1].append([])
        elif token == "}":
            choices = [tuple(choice) for choice in open_braces.pop()]
            open_braces[-1][-1].append(choices)
        else:
            open_braces[-1][-1].append(token)
    [[parts]] = open_braces
    return tuple(parts)


def _values(random: Random) -> dict[str, Callable[[], object]]:
    fake = Faker("en_US")
    fake.seed_instance(random.getrandbits(32))

    def moment(*formats: str) -> Callable[[], str]:
        first, last = _YEARS
        return lambda: (first + (last - first) * random.random()).strftime(random.choice(formats))

    def url() -> str:
        start = random.choice(["https://", "https://www.", "http://", "www.", "www."])
        return start + fake.domain_name() + random.choice(["", "", "/" + fake.uri_path()])

    return {
        "first": fake.first_name,
        "last": fake.last_name,
        "name": fake.name,
        "email": fake.email,
        "phone": fake.phone_number,
        "company": fake.company,
        "job": fake.job,
        "street": fake.street_address,
        "city": fake.city,
        "country": fake.country,
        "iban": fake.iban,
        "word": fake.word,
        "sentence": fake.sentence,
        "catch": fake.catch_phrase,
        "bs": fake.bs,
        "password": lambda: fake.password(special_chars=False),
        "url": url,
        "small": lambda: random.randint(2, 28),
        "number": lambda: random.randint(10, 99_999),
        "year": moment("%Y"),
        "month": moment("%B"),
        "weekday": moment("%A"),
        "time": moment("%H:%M", "%I:%M %p", "%I%p"),
        "date": moment("%Y-%m-%d", "%Y-%m-%d", "%d/%m/%Y"),
        "datetime": moment("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%a, %d %b %Y %H:%M"),
    }
