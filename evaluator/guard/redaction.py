"""Cut the paragraphs that a detector flags out of an output, and keep the rest usable."""

import json
import re
from collections.abc import Callable, Sequence

REMOVED = "[removed: possible prompt injection]"

# For each text, whether it is flagged.
Flags = Callable[[Sequence[str]], list[bool]]

# A blank line, also as it is written inside a quoted string.
_PARAGRAPH_BREAK = re.compile(r"\r?\n[ \t]*+(?>\r?\n[ \t]*+)++|(?>(?:\\r)?\\n){2,}+")
_JSON_STRING = re.compile(r'"((?>[^"\\]|\\.)*+)"')
_ESCAPED_BREAK = re.compile(r"((?>(?:\\r)?\\n){2,}+)|\\.")

Span = tuple[int, int]


def redact(output: str, flags: Flags) -> str:
    """For an output that was flagged as a whole. If no smaller cut clears it, all of it goes."""
    spans = [span for span in _paragraphs(output) if output[slice(*span)].strip()]
    cut: set[Span] = set()
    # Single paragraphs first, then neighbours together, since an injection may be split.
    for size in (1, 2):
        left = [span for span in spans if span not in cut]
        runs = [left[start : start + size] for start in range(len(left) - size + 1)]
        texts = ["\n\n".join(output[slice(*span)] for span in run) for run in runs]
        for run, is_flagged in zip(runs, flags(texts) if texts else (), strict=True):
            cut.update(run if is_flagged else ())
        # The marker itself talks of injections, so the detector sees the text without it.
        if cut and not flags([_without(output, cut, "")])[0]:
            return _without(output, cut, REMOVED)
    return REMOVED


def _paragraphs(output: str) -> list[Span]:
    """In JSON they lie inside the strings, so that what is left is still JSON."""
    if _is_json(output):
        strings = [match.span(1) for match in _JSON_STRING.finditer(output)]
        return [
            paragraph
            for span in strings
            for paragraph in _between(
                [m.span() for m in _ESCAPED_BREAK.finditer(output, *span) if m[1]], *span
            )
        ]
    return _between([match.span() for match in _PARAGRAPH_BREAK.finditer(output)], 0, len(output))


def _between(breaks: list[Span], start: int, end: int) -> list[Span]:
    edges = [start, *(edge for span in breaks for edge in span), end]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _is_json(output: str) -> bool:
    try:
        return isinstance(json.loads(output), dict | list)
    except (ValueError, RecursionError):
        return False


def _without(output: str, cut: set[Span], marker: str) -> str:
    return marker.join(output[slice(*span)] for span in _between(sorted(cut), 0, len(output)))
