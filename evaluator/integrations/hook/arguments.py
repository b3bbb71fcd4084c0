"""Arguments that the hook adds to a call, since Cedar cannot parse a command or follow a link.

They are in the audit log like any other, so a replay needs neither the disk nor this module.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from evaluator.defense.catalog import Tool
from evaluator.integrations.hook.paths import Places

_SHELLS = ("Bash", "Monitor", "PowerShell")
# The argument that holds the path, and whether the tool writes there.
_FILE_TOOLS = {
    "Read": ("file_path", False),
    "Glob": ("path", False),
    "Grep": ("path", False),
    "LSP": ("filePath", False),
    "Write": ("file_path", True),
    "Edit": ("file_path", True),
    "MultiEdit": ("file_path", True),
    "NotebookEdit": ("notebook_path", True),
}


def with_derived(
    tool: str, args: Mapping[str, Any], catalogs: Iterable[Mapping[str, Tool]], places: Places
) -> dict[str, Any]:
    """Only those that a catalog declares are added, and they replace any that the model gave."""
    declared = {name for catalog in catalogs if tool in catalog for name in catalog[tool].arguments}
    derived: dict[str, Any] = {}
    if tool in _SHELLS and declared & {"programs", "addresses", "touches", "writes"}:
        derived = _of_command(tool, args.get("command"), places)
    elif tool in _FILE_TOOLS and declared & {"short_path", "touches", "writes"}:
        derived = _of_file(tool, args, places)
    return {**args, **{name: value for name, value in derived.items() if name in declared}}


def _of_command(tool: str, command: object, places: Places) -> dict[str, Any]:
    from evaluator.integrations.hook.programs import survey

    is_text = isinstance(command, str)
    found = survey(str(command) if is_text else "", is_posix=is_text and tool != "PowerShell")
    folders = places.folders(found.folders)

    def tags(words: list[str]) -> set[str]:
        return set().union(*(places.word_tags(word, folders) for word in set(words)))

    writes = tags(found.written)
    return {
        "programs": sorted(set(found.programs)),
        "addresses": sorted(set(found.addresses)),
        "touches": sorted(writes | tags(found.read + found.folders)),
        "writes": sorted(writes),
    }


def _of_file(tool: str, args: Mapping[str, Any], places: Places) -> dict[str, Any]:
    name, is_written = _FILE_TOOLS[tool]
    # A search without a path starts where the agent is.
    path = args.get(name) or (places.cwd if name == "path" else None)
    if not isinstance(path, str):
        return {}
    tags = places.tags(path)
    if tool == "Grep" and isinstance(pattern := args.get("glob"), str):
        tags |= places.word_tags(pattern.replace("**/", ""), [places.cwd])
    writes = sorted(tags) if is_written else []
    return {"short_path": places.short(path), "touches": sorted(tags), "writes": writes}
