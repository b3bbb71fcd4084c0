"""Symbolic links among a policy's files.

Whoever proposes a change to a policy chooses where they lead, and our errors quote what we read.
"""

from pathlib import PurePath

from evaluator.base.errors import InputError, Place

_KINDS = (
    (".cedar",),
    (".test.yaml", ".test.yml", ".test.json"),
    ("tools.json",),
    ("principal.json",),
    ("patterns.yaml",),
    ("judges.yaml",),
    ("usage.yaml",),
    ("grants.yaml",),
    ("private.yaml",),
    ("programs.yaml",),
)


def check_link(link: PurePath, target: PurePath, shown: str) -> None:
    """Such a file may only lead to another of its kind."""
    for endings in _KINDS:
        if link.name.lower().endswith(endings) and not target.name.lower().endswith(endings):
            message = f"this is a link to a file whose name does not end in `{endings[0]}`"
            raise InputError(message, Place(shown), "rename that file, or copy it here")
