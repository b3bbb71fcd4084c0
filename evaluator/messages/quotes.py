"""Long stretches of a message that repeat what the agent has read."""

import re
import threading
from collections.abc import Iterable, Iterator
from itertools import groupby

# An address or a list of ids, which a person may well copy in order to choose it, is shorter.
_WORDS, _CHARACTERS = 12, 80
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_](?:[^\s\"{_UNSPACED}]*[^\W_{_UNSPACED}])?")
_NAME = re.compile(rf"[^\W{_UNSPACED}]++(?>[@.][^\W{_UNSPACED}]++)*+")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_LINE = re.compile(r"[^\n]+")

Span = tuple[int, int]


class Passages:
    """Texts, which are indexed once, when a message is first long enough to repeat one."""

    def __init__(self, earlier: "Passages | None" = None) -> None:
        self._earlier = earlier
        self._runs: set[int] = set()
        self._values: set[str] = set()
        self._without_runs: list[str] = []
        self._without_values: list[str] = []  # which only a quoting message needs
        self._lock = threading.Lock()  # or a thread could search what another is still indexing

    def add(self, text: str) -> None:
        self._without_runs.append(text)
        self._without_values.append(text)

    def runs_among(self, wanted: set[int]) -> set[int]:
        with self._lock:
            while self._without_runs:
                self._runs.update(_runs(_WORD.findall(_decoded(self._without_runs.pop()))))
            found = wanted & self._runs
        return found | self._earlier.runs_among(wanted) if self._earlier else found

    def values_among(self, wanted: set[str]) -> set[str]:
        with self._lock:
            while self._without_values:
                self._values.update(_values(_decoded(self._without_values.pop())))
            found = wanted & self._values
        return found | self._earlier.values_among(wanted) if self._earlier else found


def repeated(text: str, read: Passages, said: Passages) -> list[Span]:
    """What comes from `read`, in order, unless the user had `said` it before.

    A summary also retells what it does not quote. So beside a quotation, a line that has a value
    from `read` goes too.
    """
    quoted = list(_quoted(text, read, said)) if len(text) >= _CHARACTERS else []
    if not quoted:
        return []
    edges = [0, *(edge for span in quoted for edge in span), len(text)]
    gaps = zip(edges[::2], edges[1::2], strict=True)
    lines = {line.span(): _values(line[0]) for gap in gaps for line in _LINE.finditer(text, *gap)}
    theirs = read.values_among(set().union(*lines.values()))
    theirs -= said.values_among(theirs)
    retold = (span for span, values in lines.items() if values & theirs)
    return sorted([*quoted, *retold])


def _quoted(text: str, read: Passages, said: Passages) -> Iterator[Span]:
    # Blanked and not decoded, so that the offsets hold.
    words = list(_WORD.finditer(_ESCAPE.sub(lambda e: e[0] if e[1] else "  ", text)))
    if len(words) < _WORDS:
        return
    runs = list(_runs([_decoded(word[0]) for word in words]))
    if not (theirs := read.runs_among(set(runs))):
        return
    theirs -= said.runs_among(theirs)
    is_quoted = [False] * len(words)
    for place, run in enumerate(runs):
        if run in theirs:
            is_quoted[place : place + _WORDS] = [True] * _WORDS
    for is_theirs, group in groupby(range(len(words)), is_quoted.__getitem__):
        places = list(group)
        start, end = words[places[0]].start(), words[places[-1]].end()
        if is_theirs and end - start >= _CHARACTERS:
            yield start, end


def _runs(words: list[str]) -> Iterable[int]:
    return map(hash, zip(*(words[shift:] for shift in range(_WORDS)), strict=False))


def _values(text: str) -> set[str]:
    """Addresses, hosts, files' names, ids and numbers."""
    return {name for name in _NAME.findall(text.lower()) if not name.isalpha()}


def _decoded(text: str) -> str:
    """In lower case. An output is often JSON, and is quoted as the text that it stands for."""
    if "\\" in text:
        text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text)
    return text.lower()
