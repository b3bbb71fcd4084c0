"""Find the defenses in a folder, among tables, invariants and tests."""

import os
from pathlib import Path

TABLES = "tables"
INVARIANTS = "invariants"


def holds_invariants(path: Path) -> bool:
    """`invariants/NAME.cedar`, `invariants.cedar` or `NAME.invariants.cedar`."""
    return INVARIANTS in (path.parent.name, path.stem.rpartition(".")[2])


def is_defense(path: Path, folder: Path) -> bool:
    """Nothing that is hidden below the folder counts."""
    return (
        path.suffix.lower() == ".cedar"
        and path.parent.name != TABLES
        and not holds_invariants(path)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts[:-1])
        and not path.name.startswith(".")
    )


def defense_files(folder: Path) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [path for name in names if is_defense(path := Path(parent, name), folder)]
    return sorted(found)
