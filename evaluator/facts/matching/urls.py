"""Where the links in a text begin and end. When in doubt, a text is a link, and the longer one."""

import re
from collections.abc import Iterator
from itertools import filterfalse

from evaluator.facts.matching.characters import (
    APOSTROPHE,
    DASH,
    HANGUL,
    IDEOGRAPH,
    KATAKANA,
    LATIN,
    LATINS,
    LETTERS,
    OTHERS,
    PUNCTUATION,
    UNSPACED,
    WIDE_DOT,
    compiled,
    shape,
    split_at_joining_signs,
)
from evaluator.facts.matching.endings import is_ending, is_host, is_word

Span = tuple[int, int]

_STOP = rf"\s<>\"`)\]|{PUNCTUATION}"
_NEXT_LINK = r"(?:https?:|www\.)"
_STEP = rf"(?![,;('*]{_NEXT_LINK}|(?<=[{OTHERS}]){_NEXT_LINK})[^{_STOP}]"
_ENCLOSED = rf"(?>(?!{_NEXT_LINK}|//)[^\s<>\"()\[\]])*+"
_PATH = (
    rf"(?>\({_ENCLOSED}\)|\[{_ENCLOSED}\](?!\()|\"(?=[a-z0-9]){_ENCLOSED}\"|{_STEP}"
    rf"|\|++(?=[^{_STOP}])(?!{_NEXT_LINK})"
    # Punctuation of other scripts ends a link, unless data, and no other address, comes after it.
    rf"|[{PUNCTUATION}](?=[a-z0-9])(?![a-z0-9_-]++[.:@])|(?<=[{OTHERS}]){DASH}(?=[{OTHERS}]))*+"
)
# It ends at the next link, or each of many links in a row would scan all the rest for an `@`.
_USER_INFO = r"(?:(?!https?:|mailto:|javascript:)[^\s/?#<>\"])*"
_START = (
    r"https?:|(?<![a-z0-9])(?:[a-z][a-z0-9]*+://|mailto:|javascript:|data:\w++/)"
    # A browser completes `//host/…` with the page's scheme, however oddly the host is spelled.
    rf"|(?<![a-z0-9:/.{LATIN}])//(?=localhost|[{LETTERS}-]*+[./%:?\[{WIDE_DOT}]\S)"
)
_AFTER_START = (
    rf"/*+(?:{_USER_INFO}@)?(?:\[[0-9a-f:]++\])?(?=[^{_STOP}]|(?<=\]))"
    rf"(?P<authority>(?>(?![/?#]){_STEP}|{WIDE_DOT}(?!{_NEXT_LINK})(?=[{LETTERS}]))*+)"
    rf"(?P<path>(?=[/?#]){_PATH})?"
)
_WITH_SCHEME = f"(?i:(?:{_START}){_AFTER_START})"
SURELY_URL = rf"(?i:(?:{_START}|(?<![{LATINS}@./-])www\.){_AFTER_START})"
_MAIL = rf"(?<![{LATINS}.+-])[{LATINS}.+-]++@[{LATINS}-]++\.[{LATINS}][{LATINS}.-]*+"
_LABEL = rf"(?>[{LATINS}-]|[{OTHERS}](?!{_MAIL}))++"
_NAME = (
    rf"{_MAIL}|(?<=[{OTHERS}])@[{LATINS}.-]++"  # a mail address is no link
    rf"|(?![_-])(?P<name>{_LABEL}(?>(?:\.|(?<=[{LATINS}]){WIDE_DOT}(?=[{LATINS}])){_LABEL})*+)"
)
_AFTER_HOST = rf"(?i:(?::[0-9]++)?(?:[/?#]{_PATH})?)"
_PATH_START = re.compile(r"(?::[0-9]++)?(?:/|\?[\w-]++=)")
# `main.py:12:4` has no port.
_PORT_OR_DATA = r":[0-9]{1,5}+(?!:[0-9])|[?#]\w"
_ATTRIBUTE = r"(?i:href|src|srcset|action|poster|background)"
_TARGET_OPENING = rf"(?:\][(:]|<|{_ATTRIBUTE}=[\"']?|url\([\"']?)$"
_SPACED_OPENING = rf"\][(:]\s++|{_ATTRIBUTE}\s*+=\s*+(?:[\"']\s*+)?"
_LAST_LABEL = (
    rf"[.{WIDE_DOT}]([{LATINS}-]++|[{OTHERS}]++)(?=[.*~{WIDE_DOT}]*+[{OTHERS}]|{WIDE_DOT}|$)"
)
# In `例子.中国吧`, the ending is in the script of the sentence that goes on.
_UNSPACED_LABEL = rf"\.[{HANGUL}{KATAKANA}{IDEOGRAPH}{UNSPACED}]"
_LONGEST_ENDING = 8
_ASCII_RUN = rf"(?<=[{OTHERS}])[A-Za-z0-9][!-~]++"
_TRAILING = f".,;:!?'*_~{APOSTROPHE}"
_MAY_HOLD_LINK = re.compile(r"\S[.:][^\s.]|//|[\\&]|[^\0-~]")
# In ASCII it is found wherever the one above is, and sooner, since it starts with a plain set.
_ASCII_SIGN_OF_LINK = re.compile(r"[.:/\\&](?:(?<=[.:])[^\s.]|(?<=/)/|(?<=[\\&]))")
_MARKUP_ESCAPE = re.compile(r"\\([^\w\s])|&#?\w{1,30};|&#\w{1,30}")


def may_hold_link(text: str) -> bool:
    return not text.isascii() or _ASCII_SIGN_OF_LINK.search(text) is not None


def links(text: str) -> Iterator[str]:
    """What a mail or chat program would make clickable."""
    if not may_hold_link(text):
        return
    if "]" in text or "<" in text:
        text = compiled(_SPACED_OPENING).sub(lambda opening: "".join(opening[0].split()), text)
    for word in filter(_MAY_HOLD_LINK.search, filterfalse(str.isalnum, text.split())):
        yield from _links_in_word(word)
        if (rendered := _MARKUP_ESCAPE.sub(_rendered, word)) != word:
            yield from _links_in_word(rendered)


def _rendered(escape: re.Match[str]) -> str:
    """Markdown and HTML undo these before they follow a link. Browsers then drop white space."""
    from html import unescape

    return escape[1] or unescape(escape[0]).strip()


def _links_in_word(word: str) -> Iterator[str]:
    kinds, position = shape(word), 0
    for start, end in _spans(word, kinds):
        yield word[start : without_trailing(kinds, start, end)]
        if not word.isascii():
            # Some programs end a link at the first letter of another script, and start the next.
            for run in compiled(_ASCII_RUN).findall(kinds, start + 1, end):
                yield from _links_in_word(run)
            yield from _links_between_signs(word[position:start])
        position = end
    if not word.isascii():
        yield from _links_between_signs(word[position:])


def _links_between_signs(rest: str) -> Iterator[str]:
    """A sign that joins a word, such as `·`, ends a host."""
    if len(parts := split_at_joining_signs(rest)) > 1:
        for part in parts:
            yield from _links_in_word(part)


def without_trailing(kinds: str, start: int, end: int) -> int:
    return start + len(kinds[start:end].rstrip(_TRAILING))


def _spans(word: str, kinds: str) -> Iterator[Span]:
    position = 0
    while position < len(word):
        url = (
            compiled(_WITH_SCHEME).search(kinds, position) if ":" in word or "//" in word else None
        )
        limit = url.start() if url else len(word)
        while name := position < limit and compiled(_NAME).search(kinds, position, limit):
            position = name.end()
            if name["name"] and (span := _bare_link(word, kinds, *name.span())):
                yield span
                position = span[1]
        if url is None:
            return
        if position <= limit:
            position = end_of_url(word, url)
            yield limit, position


def end_of_url(text: str, url: re.Match[str]) -> int:
    """The end of a matched URL, less the sentence that goes on after a host."""
    if text.endswith("<", 0, url.start()) and (bar := url[0].find("|")) > 0:
        return url.start() + bar  # Slack's `<URL|label>`
    if url["path"] or url["authority"].isascii():
        return url.end()
    return _end_of_host(text, url.string, *url.span("authority")) or url.end()


def _end_of_host(text: str, kinds: str, start: int, end: int) -> int | None:
    """After the last known ending that nothing but a sentence in another script can follow."""
    if "%" in kinds[start:end]:
        return None  # it may spell a dot
    end = without_trailing(kinds, start, end)
    for label in reversed(list(compiled(_LAST_LABEL).finditer(kinds, start, end))):
        rest = compiled(f"[{LETTERS}-]*+").match(kinds, label.end(), end)
        stops = [rest.end() if rest else end, label.end()]
        if compiled(_UNSPACED_LABEL).match(kinds, label.start()):
            stops += range(min(label.end(), label.start(1) + _LONGEST_ENDING), label.start(1), -1)
        for stop in stops:
            if is_ending(text[label.start(1) : stop]):
                return stop
    port = compiled(rf"[^:]*+:[0-9]++(?=[{OTHERS}]++$)").match(kinds, start, end)
    return port.end() if port else None


def _bare_link(word: str, kinds: str, start: int, end: int) -> Span | None:
    if "." not in kinds[start:end] and WIDE_DOT not in kinds[start:end]:
        return None
    # In `src/app.old/main`, the slash after the dotted name does not make it a host.
    in_path = word.endswith("/", 0, start) and not word.endswith("//", 0, start)
    has_path = not in_path and _PATH_START.match(word, end) is not None
    host_end = without_trailing(kinds, start, end)
    if not kinds[start:end].isascii():
        if not (has_path and is_host(word[start:end], has_path)):
            host_end = _end_of_host(word, kinds, start, end) or host_end
            has_path = has_path and host_end == end
        # Whoever registers `看acme.com` would get the path, so then the sentence stays in the link.
        first = r"(?i:www\.)" if word.startswith(("/", "?", "#", ":"), end) else "[A-Za-z0-9]"
        sentence = compiled(rf"[{LETTERS}-]*[{OTHERS}][_-]?(?={first})").match(
            kinds, start, host_end
        )
        start = sentence.end() if sentence else start
    name = word[start:host_end]
    if not is_host(name, has_path) and (in_path or not _is_used_as_host(word, start, host_end)):
        return None
    if not has_path and _is_prose(word, start, host_end):
        return None
    rest = compiled(_AFTER_HOST).match(kinds, end) if not word[host_end:end].strip("_") else None
    return start, rest.end() if rest else host_end


def _is_used_as_host(word: str, start: int, end: int) -> bool:
    return is_host(word[start:end], has_path=False, is_used_as_host=True) and bool(
        compiled(_PORT_OR_DATA).match(word, end)
        or compiled(_TARGET_OPENING).search(word, max(0, start - 12), start)
    )


def _is_prose(word: str, start: int, end: int) -> bool:
    """A call `app.run(…)`, an item `2.Click` or a file `.env.prod`. None of them carries data."""
    first, _, ending = word[start:end].partition(".")
    is_call = word.startswith("(", end) and word[end : end + 2].isascii()
    is_file = word.endswith((".", "/"), 0, start) and not word.endswith(("..", "//"), 0, start)
    is_code, is_item = (is_call or is_file) and ending.isascii(), len(first) < 3 and first.isdigit()
    is_odd = (is_code or is_item) and not word.startswith(("?", "#", "/"), end)
    return is_odd and "." not in ending and is_word(ending)
