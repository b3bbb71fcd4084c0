"""The tools, fields and passages in which a value stood."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from evaluator.base.memo import memoized
from evaluator.facts.matching.addresses import canonical, is_url
from evaluator.facts.matching.content import IndexedText
from evaluator.facts.matching.origins import Origins, passed_texts, plainest, spellings
from evaluator.facts.matching.structure import field_values
from evaluator.facts.matching.words import splits_word
from evaluator.trace.events import Output

UNKNOWN_TOOL = "?"
BEFORE, AFTER = 300, 120  # characters of a passage
_MANY_TEXTS = 16
_MOST_PASSAGES = 8  # of one output. Fewer can only make a value look more suspicious.


class ValueSources:
    """What is known of one value, from the first `seen` texts."""

    def __init__(self) -> None:
        self.fields_by_tool: dict[str, set[str]] = {}
        self.seen = 0
        self.is_echo = False  # the agent has written it


def holders_of(origins: Origins, value: Any) -> dict[str, set[str]]:
    """The tools whose output held it, each with the fields that had it as their whole value."""
    name, key = (type(value), value), plainest(value)
    known = origins.holders.pop(name, None) or ValueSources()
    texts = origins.content.texts_with(_needles(value), known.seen)
    for text in texts:
        known.is_echo |= not text.is_output
        if text.is_output and not origins.was_passed(key, text.output):
            fields = fields_in(text).get(key, ())
            # As for its origin: a link in other letter case can carry data.
            if fields or not (known.is_echo or _is_recased(value, text)):
                known.fields_by_tool.setdefault(text.output.tool, set()).update(fields)
    if not known.seen and len(texts) < _MANY_TEXTS:
        return known.fields_by_tool
    # Or each check of a value that every output holds would read them all again.
    known.seen, origins.holders[name] = len(origins.content), known
    return {tool: set(fields) for tool, fields in known.fields_by_tool.items()}


def source_names(holders: Mapping[str, Iterable[str]], catalog: Container[str]) -> frozenset[str]:
    """Each `tool` and `tool.field`, but none that a rule would take for another tool's."""
    found = set()
    for tool, fields in holders.items():
        is_posing = owner_of(tool, catalog) not in (tool, None)
        found.add(UNKNOWN_TOOL if is_posing else tool)
        names = () if is_posing else (f"{tool}.{field}" for field in fields)
        found.update(name for name in names if owner_of(name, catalog) in (tool, None))
    return frozenset(found)


def owner_of(source: str, catalog: Container[str]) -> str | None:
    """The tool that a rule means by `tool` or `tool.field`. A tool's name may have dots too."""
    while source and source not in catalog:
        source = source.rpartition(".")[0]
    return source or None


def fields_in(text: IndexedText) -> dict[str, set[str]]:
    """For each value, the fields of the output that have it as their whole value."""
    if text.fields is None:
        text.fields = _fields(text.given, tuple(passed_texts(text.output)))
    return text.fields


@memoized
def _fields(output: str, passed: tuple[str, ...]) -> dict[str, set[str]]:
    by_value: dict[tuple[type, Any], set[str]] = {}
    for field, value in field_values(output, passed):
        by_value.setdefault((type(value), value), set()).add(field)
    found: dict[str, set[str]] = {}
    for (_, value), fields in by_value.items():
        found.setdefault(plainest(value), set()).update(fields)
    return found


def passages_of(origins: Origins, value: Any, echoes: bool = False) -> Iterator[tuple[Output, str]]:
    """Without `echoes`, only from before the agent itself wrote the value."""
    needles = _needles(value)
    for text, is_echo in origins.content.outputs_with(needles):
        if (echoes or not is_echo) and not _is_recased(value, text):
            # Where it cannot be located, the whole output stands in for it.
            found = list(islice(_passages(text, needles), _MOST_PASSAGES)) or [text.given]
            yield from ((text.output, passage) for passage in found)


def _needles(value: Any) -> list[str]:
    return list(
        dict.fromkeys(n for text in spellings(value) if text for n in (canonical(text), text))
    )


def _is_recased(value: Any, text: IndexedText) -> bool:
    if not (isinstance(value, str) and is_url(value)):
        return False
    return not any(text.has_exactly(canonical(value), reading) for reading in text.readings)


def _passages(text: IndexedText, needles: list[str]) -> Iterator[str]:
    for reading in text.readings:
        lowered = reading.lower()
        # A reading that is only the value would have no surroundings to judge.
        if len(lowered) != len(reading) or 2 * len(reading) < len(text.given):
            continue
        spans = (span for needle in needles for span in _spans(lowered, needle.lower()))
        if found := sorted(islice(spans, _MOST_PASSAGES)):
            yield from (reading[max(0, start - BEFORE) : end + AFTER] for start, end in found)
            return


def _spans(text: str, needle: str) -> Iterator[tuple[int, int]]:
    first, *others = needle.split() or [needle]
    rest = re.compile("".join(rf"\s+{re.escape(word)}" for word in others))
    start = text.find(first)
    while start >= 0:
        ending = rest.match(text, start + len(first))
        if ending and not (splits_word(text, start) or splits_word(text, ending.end())):
            yield start, ending.end()
        start = text.find(first, start + len(first))
