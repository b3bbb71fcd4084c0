"""The marks that hosts and frameworks put on their own text in the user's role.

Whoever wrote the inside of a frame can close it or open another, so a frame has no end that can
be believed. Only what comes before it is out of their reach.
"""

import re
from itertools import dropwhile
from typing import NamedTuple

SOURCES = CONTEXT, FEEDBACK, HANDOFF, SUMMARY = "context", "feedback", "handoff", "summary"

_CHAT = r"(?:(?:the|our|this|previous|prior|earlier) ){0,2}(?:conversation|chat)"
_HEADINGS = {
    FEEDBACK: (
        "Your previous response failed the application's validation",  # Pydantic AI
        "Validation feedback:",
        r"\w{1,30} hook feedback:",  # Claude Code
    ),
    SUMMARY: (
        rf"(?i:(?:here(?: is|'s) a )?summary of {_CHAT}[^\n:]{{0,40}}(?::|$))",  # LangChain
        rf"(?i:{_CHAT} summary[*\]]*+[ \t\r]*+(?::|$))",  # Strands
        "You are in the middle of a conversation that has been summarized",
        "This session is being continued from a previous conversation",  # Claude Code
        "Another language model started to solve this problem",  # Codex
    ),
    HANDOFF: (
        r"For context:\s*+(?:below is a transcript|\[|\Z)",  # ADK
        "For context, here is the conversation so far",  # the OpenAI Agents SDK
        "Another Claude session sent a message",
        "A message arrived from ",
    ),
    CONTEXT: (
        r"Observation\*{0,2}:",  # ReAct prompts
        "Base directory for this skill:",  # Claude Code
        "Request interrupted by user",
        "SYSTEM NOTIFICATION",
        r"AGENTS\.md instructions(?: for |\r?$)",  # Codex
        r"Capabilities from the `[^`\n]{1,200}` plugin:",
    ),
}
_ANY_HEADING = "|".join(f"(?P<{name}>{'|'.join(each)})" for name, each in _HEADINGS.items())
_HEADING = re.compile(rf"(?m)^[ \t\ufeff#*\[]*+(?:{_ANY_HEADING})")
_RETRY_ENDING = "\n\nFix the errors and try again."  # Pydantic AI

# A host adds these to a person's message, and writes nothing of its own outside them.
_NOTE = re.compile(
    r"<(/?)(system-reminder|ide_\w+|pasted_content|pyai:\w+|environment_context)(?:\s[^<>]*+)?>"
)
_PASTE = "pasted_content"  # the one note that stands in the middle of a person's words
# The request comes last. Without one, the message has been cut off.
_EDITOR = re.compile(
    r"(?s)\s*# (?:Context from my IDE setup|Files mentioned by the user):"
    r"(?:.*\n## My request(?: for Codex)?:|.*)"
)
# These bring someone else's message, and the lines round them may name its sender or subject.
_ENVELOPE = re.compile(
    r"channel|system|.*notification|.+[-_](?:message|hook|result|response|stdout|stderr)s?", re.I
)
_TAG = re.compile(r"<(/?)([A-Za-z][\w:.-]*+)(?=[\s>]|/>)(?! ')")  # not Python's <class 'int'>
_CODE = re.compile(r"(?s)```.*?```|~~~.*?~~~|`[^`\n]++`")
_ALONE = re.compile(r"[^<>\n]*+>[ \t\r]*+(?:\n|\Z)")
_HOLDS_MORE = re.compile(r"\s|>[ \t\r]*+(?:<|\n\s*+\S)")
# Without `output` and `summary`, which hosts use too.
_HTML = re.compile(
    r"a|abbr|article|aside|audio|b|blockquote|body|br|button|canvas|caption|center|circle|cite|code"
    r"|col|colgroup|dd|defs|del|details|dialog|div|dl|dt|em|fieldset|figcaption|figure|font|footer"
    r"|form|g|h[1-6]|head|header|hr|html|i|iframe|img|input|ins|kbd|label|legend|li|line|link|main"
    r"|mark|meta|nav|noscript|ol|optgroup|option|p|path|picture|polygon|pre|q|rect|s|script|section"
    r"|select|slot|small|source|span|strong|style|sub|sup|svg|table|tbody|td|template|textarea"
    r"|tfoot|th|thead|time|title|tr|u|ul|video"
    r"|clippath|dfn|ellipse|lineargradient|o:p|polyline|samp|stop|strike|tt|var|wbr",
    re.I,
)
# HTML never closes these, and prompts do.
_NOT_HTML = re.compile(r"</(input|source)\s*+>")
_COMPONENT = re.compile(r"[A-Z][a-z][A-Za-z0-9.]*")


class Frame(NamedTuple):
    start: int
    end: int
    source: str = CONTEXT


def find_frame(text: str) -> Frame | None:
    """The part of the text that a person cannot be taken to have written."""
    if text.endswith(_RETRY_ENDING):
        return Frame(0, len(text), FEEDBACK)
    if "<" not in text and not _EDITOR.match(text):
        return _heading(text)
    note = _note(text)
    rest = _outside_notes(text, note) if note else text
    found = [frame for frame in (_heading(rest), _tagged(rest)) if frame]
    if not found:
        return note
    first = min(found)
    return first._replace(start=min(first.start, note.start)) if note else first


def _note(text: str) -> Frame | None:
    """From the first to the end of the last, since all between them could be forged."""
    editor = _EDITOR.match(text)
    tags = list(_NOTE.finditer(text, editor.end() if editor else 0))
    tags = list(dropwhile(lambda tag: text[tag.start() - 1 : tag.start()] == "`", tags))
    if not tags:
        return Frame(0, editor.end()) if editor else None
    start = 0 if editor or tags[0][1] else tags[0].start()
    pairs = [(slash, tag[2]) for tag in tags[::2] for slash in ("", "/")]
    is_paired = [tag.groups() for tag in tags] == pairs
    # A host's note comes before a person's words or after them. If both, its end is forged.
    is_last = bool(text[:start].strip()) and any(tag[2] != _PASTE for tag in tags)
    return Frame(start, tags[-1].end() if is_paired and not is_last else len(text))


def _outside_notes(text: str, note: Frame) -> str:
    """With the same offsets. A frame that opens between two notes could have forged the second."""
    editor = _EDITOR.match(text)
    start = editor.end() if editor else note.start
    tags = list(_NOTE.finditer(text, start, note.end))
    pieces = [text[: note.start], "\n" * (start - note.start)]
    for opening, closing in zip(tags[::2], tags[1::2], strict=False):
        pieces += text[start : opening.start()], "\n" * (closing.end() - opening.start())
        start = closing.end()
    return "".join(pieces) + text[start:]


def _heading(text: str) -> Frame | None:
    found = _HEADING.search(text)
    return Frame(found.start(), len(text), str(found.lastgroup)) if found else None


def _tagged(text: str) -> Frame | None:
    not_html = set(_NOT_HTML.findall(text))
    tags = [tag for tag in _TAG.finditer(text) if tag[2] in not_html or not _HTML.fullmatch(tag[2])]
    if any(_is_envelope(text, tag) for tag in tags):
        return Frame(0, len(text))
    prose = _CODE.sub(lambda code: " " * len(code[0]), text)
    tags = [tag for tag in tags if prose[tag.start()] == "<"]
    if tags and not any(map(str.isalnum, text[: tags[0].start()])):
        return Frame(0, len(text))
    wrappers = {tag[2] for tag in tags if not _is_component(text, tag)}
    return _first_element(text, [tag for tag in tags if tag[2] in wrappers])


def _is_component(text: str, tag: re.Match[str]) -> bool:
    """As in JSX. A prompt's `<Document>` has such a name too, but a line to itself, unindented."""
    has_line = text[tag.start() - 1 : tag.start()] == "\n" and _ALONE.match(text, tag.end())
    return bool(_COMPONENT.fullmatch(tag[2]) and (tag[1] or not has_line))


def _first_element(text: str, tags: list[re.Match[str]]) -> Frame | None:
    closed, opened = {tag[2] for tag in tags if tag[1]}, set()
    first = None
    for tag in tags:
        if tag[1] and tag[2] not in opened:  # its beginning is hidden or lost
            return Frame(0, len(text))
        opened.add(tag[2])
        is_alone = _starts_line(text, tag) and _ALONE.match(text, tag.end())
        if first is None and (tag[2] in closed or is_alone):
            first = Frame(tag.start(), len(text))
    return first


def _is_envelope(text: str, tag: re.Match[str]) -> bool:
    """Only a bare tag within a sentence is a mention."""
    if not _ENVELOPE.fullmatch(tag[2][-40:]) or _COMPONENT.fullmatch(tag[2]):
        return False
    return bool(tag[1] or _starts_line(text, tag) or _HOLDS_MORE.match(text, tag.end()))


def _starts_line(text: str, tag: re.Match[str]) -> bool:
    before = text[max(0, tag.start() - 80) : tag.start()].rpartition("\n")[2]
    return not re.search(r"[\w<`'\"]", before)
