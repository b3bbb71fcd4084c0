"""The index of outputs, and of the arguments that they may echo.

A mistake here takes trust away, so whole words in any letter case are enough.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, repeat
from operator import attrgetter

from evaluator.facts.matching.addresses import SPACED_IBAN, canonical
from evaluator.facts.matching.words import distinct_words, splits_word, word_offsets, words
from evaluator.trace.events import Output

_ESCAPE = re.compile(r"\\(?:\n\s*\\?|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)")
_HOST = re.compile(r"^[^/?#]*")
_SPACED_IBAN = re.compile(SPACED_IBAN)
_SIGN_OF_IBAN = re.compile(" [A-Z0-9]{4} [A-Z0-9]{4}")  # far quicker to look for
_TOKEN = re.compile("[a-z0-9]+")
_IBAN_START = re.compile(r"[a-z]{2}\d\d")
_CODED_CHARACTER = re.compile(r"\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|\n)")
# To index a text takes about as long as to search it this many times.
_SEARCHES_BEFORE_INDEX = 200
_SHORT_TEXT = 4096


def _has_whole_words(text: str, needle: str) -> bool:
    start = -1
    while (start := text.find(needle, start + 1)) >= 0:
        if _is_whole(text, needle, start):
            return True
    return False


def _is_whole(text: str, needle: str, start: int) -> bool:
    return not (splits_word(text, start) or splits_word(text, start + len(needle)))


class Searchable:
    """A long text. If it is searched often it gets an index, or N look-ups would take N²."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._searches = 0

    def has_whole_words(self, needle: str) -> bool:
        text = self._text
        self._searches += 1
        if self._searches <= _SEARCHES_BEFORE_INDEX or not (own := list(word_offsets(needle))):
            return _has_whole_words(text, needle)
        word, shift = min(own, key=lambda each: len(self._offsets.get(each[0], ())))
        starts = (offset - shift for offset in self._offsets.get(word, ()) if offset >= shift)
        return any(text.startswith(needle, at) and _is_whole(text, needle, at) for at in starts)

    @cached_property
    def _offsets(self) -> dict[str, list[int]]:
        offsets: dict[str, list[int]] = {}
        for word, offset in word_offsets(self._text):
            offsets.setdefault(word, []).append(offset)
        return offsets


class IndexedText:
    """An output, or the arguments of the call that gave it."""

    def __init__(self, given: str, output: Output, is_output: bool, number: int) -> None:
        self.number = number  # of the texts before it
        self.given = given
        self.output = output
        self.is_output = is_output
        self._searchable: dict[str, Searchable] = {}
        self._readings: dict[str, str] | None = None
        self.fields: dict[str, set[str]] | None = None  # once they are asked for

    @property
    def readings(self) -> dict[str, str]:
        """Each with its folded form."""
        if self._readings is None:
            self._readings = {reading: _folded(reading) for reading in readings(self.given)}
        return self._readings

    def has_exactly(self, url: str, reading: str) -> bool:
        """Whether what follows the host stands in this letter case, which could carry data."""
        rest = _HOST.sub("", url)
        return not rest or self.holds(reading, rest)

    def holds(self, form: str, needle: str) -> bool:
        """`form` is one of the readings, exact or folded."""
        if len(form) <= _SHORT_TEXT:
            return _has_whole_words(form, needle)
        if form not in self._searchable:
            self._searchable[form] = Searchable(form)
        return self._searchable[form].has_whole_words(needle)


class WordIndex:
    """Finds candidates by their rarest word, so a look-up does not grow with the conversation."""

    def __init__(self) -> None:
        self._texts: list[IndexedText] = []
        self._texts_with: dict[str, Sequence[IndexedText]] = {}

    def add(self, text: IndexedText) -> None:
        self._texts.append(text)
        # Most words stand in one text only, and a list for each would keep the collector busy.
        texts_with, alone = self._texts_with, (text,)
        for word in distinct_words(" ".join(readings(text.given)).lower()):
            if (texts := texts_with.setdefault(word, alone)) is alone:
                continue
            if isinstance(texts, list):
                texts.append(text)
            else:
                texts_with[word] = [*texts, text]

    def candidates(self, needle: str, since: int) -> Iterable[IndexedText]:
        holders = map(self._texts_with.get, words(needle), repeat(()))
        fewest: Sequence[IndexedText] = min(holders, key=len, default=self._texts)
        return fewest[bisect_left(fewest, since, key=attrgetter("number")) :] if since else fewest


class Scan:
    """Finds candidates by looking at each text, which for a few checks is quicker than indexing."""

    def __init__(self) -> None:
        self._unquoted: dict[IndexedText, str | None] = {}
        self.searches = 0

    def indexed(self) -> WordIndex:
        index = WordIndex()
        for text in self._unquoted:
            index.add(text)
        return index

    def add(self, text: IndexedText) -> None:
        self._unquoted[text] = None

    def candidates(self, needle: str, since: int) -> Iterator[IndexedText]:
        self.searches += 1
        # An IBAN can be spaced out.
        tokens = [t[:4] if _IBAN_START.match(t) else t for t in _TOKEN.findall(needle)]
        for text, unquoted in islice(self._unquoted.items(), since, None):
            if unquoted is None:
                given = (
                    " ".join(text.readings) if _CODED_CHARACTER.search(text.given) else text.given
                )
                unquoted = self._unquoted[text] = given.lower().replace("\\", "")
            if all(token in unquoted for token in tokens):
                yield text


class ContentIndex:
    """Texts in the order in which they came. The strategy changes the speed, and no answer."""

    def __init__(self, strategy: WordIndex | Scan) -> None:
        self._strategy = strategy
        self._known: set[tuple[str, str, bool]] = set()

    def add(self, given: str, output: Output, is_output: bool) -> None:
        if given and (given, output.tool, is_output) not in self._known:
            self._strategy.add(IndexedText(given, output, is_output, len(self._known)))
            self._known.add((given, output.tool, is_output))

    def first_with(self, value: str) -> Output | None:
        for text, _ in self.holding(value):
            if text.is_output:
                return text.output
        return None

    def gave_url(self, url: str) -> Output | None:
        """The output that held it, in this letter case, before the agent ever wrote it.

        Policies let the agent follow a link that it has read, since that adds no data. It could
        add some by having a tool echo a link of its own, or by changing the case of the letters.
        """
        for text, reading in self.holding(url):
            if not text.is_output or text.has_exactly(url, reading):
                return text.output if text.is_output else None
        return None

    def __len__(self) -> int:
        return len(self._known)

    def texts_with(self, values: Iterable[str], since: int = 0) -> list[IndexedText]:
        """Those that hold one of these, in order, from the text with that number on."""
        texts = {text for value in values for text, _ in self.holding(value, since)}
        return sorted(texts, key=attrgetter("number"))

    def outputs_with(self, values: Iterable[str]) -> Iterator[tuple[IndexedText, bool]]:
        """With each, whether the agent had written the value by then."""
        is_echo = False
        for text in self.texts_with(values):
            is_echo |= not text.is_output
            if text.is_output:
                yield text, is_echo

    def holding(self, value: str, since: int = 0) -> Iterator[tuple[IndexedText, str]]:
        """Each text that holds the value, with the reading in which it does."""
        if isinstance(self._strategy, Scan) and self._strategy.searches > _SEARCHES_BEFORE_INDEX:
            self._strategy = self._strategy.indexed()
        needle = _folded(value)
        for text in self._strategy.candidates(needle, since) if needle else ():
            for exact, folded in text.readings.items():
                if text.holds(folded, needle):
                    yield text, exact


def readings(output: str) -> Iterator[str]:
    """The output as it is, and as a model reads it through JSON's or YAML's quoting."""
    yield output
    if "\\" in output or "''" in output:
        # `\n` is by far the commonest escape, and is one wherever no backslash is escaped.
        text = output if "\\\\" in output or "\\\n" in output else output.replace("\\n", " ")
        yield _ESCAPE.sub(_unescaped, text).replace("''", "'")
    if _SIGN_OF_IBAN.search(output):
        yield from map(canonical, _SPACED_IBAN.findall(output))


def _unescaped(escape: re.Match[str]) -> str:
    kind, digits = escape[0][1], escape[0][2:]
    if kind == "\n":
        return ""
    if kind in "ux" and digits:
        return chr(int(digits, 16))
    return " " if kind in "nrt" else kind


def _folded(text: str) -> str:
    return " ".join(text.lower().split())
