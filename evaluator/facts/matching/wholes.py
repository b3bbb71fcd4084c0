"""Where the words, addresses and paths in the user's text begin and end.

A mistake here lends trust, so when in doubt a value is the longer one.
"""

import re
from collections.abc import Iterator

from evaluator.facts.matching.addresses import is_url
from evaluator.facts.matching.characters import (
    APOSTROPHE,
    CLOSING,
    DASH,
    HANGUL,
    IDEOGRAPH,
    KATAKANA,
    LATINS,
    LETTERS,
    MARK,
    OPENING,
    OTHERS,
    QUOTE,
    SPACED,
    UNSPACED,
    compiled,
)
from evaluator.facts.matching.joins import BRACKETS, SIGNS, joined_shape
from evaluator.facts.matching.particles import JAPANESE_PARTICLES, stem
from evaluator.facts.matching.urls import SURELY_URL, Span, end_of_url, without_trailing

_JOINER = (
    rf"[{SIGNS}-]++|(?<=[0-9])[,:](?=[0-9])|:[/\\]++|:(?=[0-9]++(?![{LATINS}]))"
    rf"|(?<=[{LETTERS}])['{APOSTROPHE}](?!s(?![{LATINS}@]|\.[{LATINS}]))"
)
_SETS_OFF = rf"\s\"'`<>(\[{QUOTE}{OPENING}"
_SPACED = rf"[{LATINS}{SPACED}{HANGUL}][{LATINS}{SPACED}{HANGUL}{MARK}]*+"
# Words that signs join to one value: an address, a number, the name of a file.
JOINED = rf"(?:(?<![.~/-])[.~/-]++)?{_SPACED}(?>(?:{_JOINER}){_SPACED})*+"
_WORD = (
    rf"{JOINED}|[{KATAKANA}{MARK}]{{2,}}"
    # Nothing shows where such words end, but a run as short as a name, and set off, is one.
    rf"|(?<=[{_SETS_OFF}])(?:{IDEOGRAPH}{{2,4}}|(?:{UNSPACED}{MARK}*+){{2,7}})(?![{OTHERS}])"
    rf"|[{IDEOGRAPH}{UNSPACED}]{MARK}++"
)
# All that could be one path, with the sentence that touches it.
_STRETCH = (
    rf"(?:[{LETTERS}{SIGNS}-]|(?:{BRACKETS})(?=[/\\]))"
    rf"(?>[{LETTERS}{SIGNS}-]++|{BRACKETS}"
    rf"|(?:{_JOINER}|[,:{DASH}]++)(?=[{LETTERS}])(?!(?i:https?:|www\.)))*+"
)
# Where a sentence may take over from a value, or give way to one.
_GAP = (
    rf"[{OTHERS}{OPENING}{CLOSING}{DASH}]++|(?<![0-9]),|,(?![0-9])|:(?![0-9/\\])|(?<=[{OTHERS}]):"
)
_PATH_SIGN = rf"[/\\*]|[)\]}}]\.[{LETTERS}]|\.[{{\[?]|\?\."
_EXTENSION = r"(?<![/\\.])\.(?:[A-Za-z][A-Za-z0-9]{0,7}|7z)$"
_MAIL = rf"[{LATINS}.+'=%-]{{1,64}}+@[{LATINS}-]++(?>\.[{LATINS}-]++)++"
_LONGEST_LOOK_BACK = 2048


def wholes(text: str) -> Iterator[Span]:
    """Each run that means something only as a whole."""
    kinds = joined_shape(text)
    for start, end, is_link in _stretches(text, kinds):
        stretch = kinds[start:end]
        if stretch.isascii() and stretch.isalnum():
            yield start, end
        else:
            for piece in _pieces(text, kinds, start, end, is_link):
                yield from _wholes_in(text, kinds, *piece)


def _stretches(text: str, kinds: str) -> Iterator[tuple[int, int, bool]]:
    """What no space or pause divides, and whether it starts with a scheme."""
    position, has_urls = 0, ":" in kinds or "www." in kinds.lower()
    while True:
        url = compiled(SURELY_URL).search(kinds, position) if has_urls else None
        limit = url.start() if url else len(kinds)
        for stretch in compiled(_STRETCH).finditer(kinds, position, limit):
            yield *stretch.span(), False
        if url is None:
            return
        position = end_of_url(text, url)
        if kinds.endswith("|", 0, limit) and (bar := kinds.find("|", limit, position)) > 0:
            position = bar  # a cell of a table
        yield limit, without_trailing(kinds, limit, position), True


def _pieces(
    text: str, kinds: str, start: int, end: int, is_link: bool
) -> Iterator[tuple[int, int, bool]]:
    """Parts a stretch where a sentence without spaces gives way to a value, or takes over again.

    With each piece comes whether it is a link.
    """
    # Whoever puts a space before a name has shown where it starts.
    is_set_off = start > 0 and bool(compiled(f"[{_SETS_OFF}]").match(kinds, start - 1))
    is_name = is_set_off and _is_path_or_file(kinds, start, without_trailing(kinds, start, end))
    in_path, seen = False, start
    for gap in compiled(_GAP).finditer(kinds, start, end):
        left, right = gap.span()
        in_path, seen = in_path or bool(compiled(_PATH_SIGN).search(kinds, seen, left)), left
        is_sign = gap[0] in ",:"
        if is_link and is_sign:
            continue
        goes_on = bool(compiled(rf"[/\\]|[.@_-]++[{LETTERS}]").match(kinds, right, end))
        if left > start and _has_ended(text, kinds, start, gap, in_path, is_link, is_name, goes_on):
            yield start, left, is_link
            start, in_path, is_link, is_name = left, False, False, False
        is_sentence = left == start and not is_name
        if compiled(f"-?{_MAIL}").match(kinds, right, end) and not is_link:
            cut = right + kinds.startswith("-", right)
        elif is_sentence and (is_sign or _starts_value(kinds, right, end)):
            cut = right
        elif is_sentence and goes_on and gap[0][-1] in IDEOGRAPH + UNSPACED:
            cut = max(left, right - 2)  # the name may start anywhere in the sentence
        else:
            continue
        yield start, min(cut, right), False
        start, in_path, is_name = cut, False, False
    yield start, end, is_link


def _has_ended(
    text: str,
    kinds: str,
    start: int,
    gap: re.Match[str],
    in_path: bool,
    is_link: bool,
    is_name: bool,
    goes_on: bool,
) -> bool:
    """Whether what stands between `start` and the gap is a whole value."""
    before = kinds[max(start, gap.start() - _LONGEST_LOOK_BACK) : gap.start()]
    if not before[-1].isalnum() and not (gap[0] in ",:" and not in_path):
        return False
    if not (in_path or is_link) and (gap[0] in ",:" or compiled(_MAIL).fullmatch(before)):
        return not kinds.startswith(".", gap.end()) or not goes_on
    if text.startswith(JAPANESE_PARTICLES, gap.start()) and (not goes_on or len(gap[0]) == 1):
        return True
    if goes_on or gap[0][0] == MARK:
        return False
    if is_name and gap[0][0] == SPACED and kinds[start - 1] == " ":
        return False  # whoever put a space before the value would have put one after it
    if is_link or compiled(_EXTENSION).search(before[-10:]) or not (in_path or is_name):
        return True
    return stem(text, *gap.span(), shortest=0) == gap.start() or is_url(before)


def _starts_value(kinds: str, start: int, end: int) -> bool:
    """After a sentence, `/a/b` starts at the root, but `/a` could be the end of a longer path."""
    if kinds[start - 1] == SPACED and kinds[start : start + 1].isdigit():
        return False
    value = r"[A-Za-z0-9#$]|(?:~|\.\.?)[/\\]|/[A-Za-z0-9_.-]++/[^/]"
    return bool(compiled(value).match(kinds, start, end))


def _is_path_or_file(kinds: str, start: int, end: int) -> bool:
    if compiled(_PATH_SIGN).search(kinds, start, end):
        return True
    end = without_trailing(kinds, start, end)
    is_file = compiled(_EXTENSION).search(kinds, max(start, end - 10), end)
    return bool(is_file) and not kinds[start:end].isascii()


def _wholes_in(text: str, kinds: str, start: int, end: int, is_link: bool) -> Iterator[Span]:
    if is_link or _is_path_or_file(kinds, start, end):
        yield start, stem(text, start, _end_of_path(kinds, start, end))
    else:
        for word in compiled(_WORD).finditer(kinds, start, end):
            yield word.start(), stem(text, *word.span())


def _end_of_path(kinds: str, start: int, end: int) -> int:
    path = kinds[start:end]
    if path.endswith(("/..", "\\..")):
        return end
    path = path.rstrip(".,:!?")
    if len(path) > 2 and path[-1] == "/" and path[-2].isalnum():
        path = path[:-1]  # the same folder
    return start + len(path)
