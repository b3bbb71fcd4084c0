"""A judge's failure, which callers catch without importing an HTTP client."""


class JudgeError(Exception):
    """There is no answer to this text. There may be one to others."""
