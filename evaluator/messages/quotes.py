"""Long stretches of a message that repeat what the agent has read."""

import re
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

    def __init__(self) -> None:
        self._waiting: list[str] = []
        self._runs: set[int] = set()
        self._values: set[str] = set()
        self._unsearched: list[str] = []  # for values, which only a quoting message needs

    def add(self, text: str) -> None:
        self._waiting.append(text)

    def runs(self) -> set[int]:
        while self._waiting:
            text = _ESCAPE.sub(_unescaped, self._waiting.pop())
            self._runs.update(_runs(_WORD.findall(text.lower())))
            self._unsearched.append(text)
        return self._runs

    def values(self) -> set[str]:
        self.runs()
        while self._unsearched:
            self._values.update(_values(self._unsearched.pop()))
        return self._values


def repeated(text: str, read: Passages, said: Passages) -> list[Span]:
    """What comes from `read`, in order, unless the user had `said` it before.

    A summary also retells what it does not quote. So beside a quotation, a line that has a value
    from `read` goes too.
    """
    quoted = list(_quoted(text, read, said))
    if not quoted:
        return []
    edges = [0, *(edge for span in quoted for edge in span), len(text)]
    gaps = zip(edges[::2], edges[1::2], strict=True)
    lines = (line for gap in gaps for line in _LINE.finditer(text, *gap))
    theirs, own = read.values(), said.values()
    retold = (line.span() for line in lines if (_values(line[0]) & theirs) - own)
    return sorted([*quoted, *retold])


def _quoted(text: str, read: Passages, said: Passages) -> Iterator[Span]:
    # Blanked and not decoded, so that the offsets hold.
    words = list(_WORD.finditer(_ESCAPE.sub(lambda e: e[0] if e[1] else "  ", text)))
    if len(words) < _WORDS or len(text) < _CHARACTERS:
        return
    theirs, own = read.runs(), said.runs()
    is_quoted = [False] * len(words)
    plain = [_ESCAPE.sub(_unescaped, word[0]).lower() for word in words]
    for place, run in enumerate(_runs(plain)):
        if run in theirs and run not in own:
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


def _unescaped(escape: re.Match[str]) -> str:
    """An output is often JSON, and is quoted as the text that it stands for."""
    return chr(int(escape[1], 16)) if escape[1] else " "
