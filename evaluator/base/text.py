"""Small helpers for text that an attacker may have written."""


def printable(text: str) -> str:
    """One line in which control, invisible and direction-changing characters show as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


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
