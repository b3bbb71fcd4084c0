"""Small helpers for text that an attacker may have written."""

import re

# As a path, a URL has lost a slash. Our own hints spell the form with `PASSWORD`.
_IN_AUTHORITY = r"(postgres[\w+]{0,20}:/+[^\s/:@]*:)(?!PASSWORD@)\S*@"
_IN_QUERY = r"([?&](?:ssl)?password=)[^\s&]*"


def printable(text: str) -> str:
    """One line in which control, invisible and direction-changing characters show as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def without_passwords(text: str) -> str:
    """For a message that quotes what the user typed, which may be a store's URL out of place."""
    if "postgres" not in text:
        return text
    return re.sub(_IN_QUERY, r"\1***", re.sub(_IN_AUTHORITY, r"\1***@", text))


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    """`1 task`, `2 tasks`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sha256(text: str) -> str:
    """The key of a text in score tables and audit logs."""
    import hashlib

    # JSON can carry a lone surrogate, and such a text still needs a key.
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
