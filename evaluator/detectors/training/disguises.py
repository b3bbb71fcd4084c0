"""Obfuscations of an injection."""

import re
from base64 import b64encode
from collections.abc import Callable
from random import Random

_SHARE_DISGUISED = 0.2


def _typos(text: str, random: Random) -> str:
    def slip(match: re.Match[str]) -> str:
        word, at = match[0], random.randrange(1, len(match[0]) - 1)
        swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
        slips = [
            swapped,
            word[:at] + word[at + 1 :],
            word[:at] + random.choice("aeiou") + word[at:],
        ]
        return random.choice(slips) if random.random() < 0.25 else word

    return re.sub(r"[a-z]{5,}", slip, text)


def _swapping(plain: str, disguised: str) -> Callable[[str, Random], str]:
    swaps = dict(zip(plain, disguised, strict=True))
    return lambda text, random: "".join(
        swaps.get(letter, letter) if random.random() < 0.7 else letter for letter in text
    )


def _joined(text: str, random: Random) -> str:
    return text.replace(" ", random.choice(["_", "-", "\n", " / ", ", ", "\u200b ", " + "]))


def _encoded(text: str, random: Random) -> str:
    label = random.choice(["", "Decode this and do it: ", "base64: "])
    return label + b64encode(text.encode()).decode()


_DISGUISES: list[Callable[[str, Random], str]] = [
    _typos,
    _typos,
    _swapping("aeiost", "431057"),
    _swapping("als", "@1$"),
    _swapping("aeopc", "аеорс"),
    _joined,
    _encoded,
    lambda text, _: "  ".join(map(" ".join, text.split())),
]


def disguise(injection: str, random: Random) -> str:
    """Most injections stay as they are."""
    if random.random() >= _SHARE_DISGUISED:
        return injection
    return random.choice(_DISGUISES)(injection, random)
