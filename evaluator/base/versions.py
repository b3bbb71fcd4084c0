"""The versions that a result records."""

import sys

VERSION = "0.1.0"


def versions(*distributions: str) -> dict[str, str]:
    """Ours, Python's, and those of the installed distributions that are named."""
    found = {"policyeval": VERSION, "python": sys.version.split()[0]}
    if distributions:
        from importlib.metadata import version

        found |= {name: version(name) for name in distributions}
    return found
