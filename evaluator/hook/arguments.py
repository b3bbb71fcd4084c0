"""Arguments that the hook adds to a call, since Cedar cannot parse a command or follow a link.

They are in the audit log like any other, so a replay needs neither the disk nor this module.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from evaluator.shell.contents import search_tags
from evaluator.shell.paths import HOME, PRIVATE, Places, real
from evaluator.tools.catalog import Tool

SHELLS = ("Bash", "Monitor", "PowerShell")
_OF_COMMANDS = {"effects", "causes", "steps", "programs", "addresses", "touches", "writes"}
_OF_FILES = {"short_path", "touches", "writes"}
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
    tool: str,
    args: Mapping[str, Any],
    catalogs: Iterable[Mapping[str, Tool]],
    places: Places,
    programs: Path,
) -> dict[str, Any]:
    """Only those that a catalog declares are added, and they replace any that the model gave."""
    declared = {name for catalog in catalogs if tool in catalog for name in catalog[tool].arguments}
    derived: dict[str, Any] = {}
    if tool in SHELLS and declared & _OF_COMMANDS:
        derived = _of_command(tool, args.get("command"), places, programs)
    elif tool in _FILE_TOOLS and declared & _OF_FILES:
        derived = _of_file(tool, args, places)
    return {**args, **{name: value for name, value in derived.items() if name in declared}}


def as_given(tool: str, args: Mapping[str, Any]) -> dict[str, Any]:
    """Without the arguments that the hook may have added."""
    added = _OF_COMMANDS if tool in SHELLS else _OF_FILES if tool in _FILE_TOOLS else set()
    return {name: value for name, value in args.items() if name not in added}


def _of_command(tool: str, command: object, places: Places, programs: Path) -> dict[str, Any]:
    from evaluator.shell.commands.analysis import analyze
    from evaluator.shell.commands.table import load_table

    text = command if isinstance(command, str) else ""
    is_posix = isinstance(command, str) and tool != "PowerShell"
    found = analyze(text, load_table(programs), places, is_posix)
    derived = {
        "effects": found.effects,
        "causes": found.causes,
        "steps": found.steps,
        "programs": found.programs,
        "addresses": found.addresses,
        "touches": found.reads | found.writes,
        "writes": found.writes,
    }
    return {name: sorted(values) for name, values in derived.items()}


def _of_file(tool: str, args: Mapping[str, Any], places: Places) -> dict[str, Any]:
    name, is_written = _FILE_TOOLS[tool]
    # A search without a path starts where the agent is.
    path = args.get(name) or (places.cwd if name == "path" else None)
    if not isinstance(path, str):
        return {}
    tags = places.tags(path, is_written=is_written)
    if tool == "Glob":  # it lists names, and opens nothing
        tags -= {HOME, PRIVATE}
    if tool == "Grep" and isinstance(filters := args.get("glob"), str):
        from evaluator.shell.expansion import alternatives

        # The host splits this argument at spaces and commas.
        for word in filters.split():
            for pattern in alternatives(word) if "{" in word else word.split(","):
                tags |= places.filter_tags(pattern, real(path, places.cwd))
    elif tool == "Grep" and args.get("output_mode") == "content" and not args.get("type"):
        tags |= search_tags(str(args.get("pattern")), real(path, places.cwd), places.project)
    writes = sorted(tags) if is_written else []
    return {"short_path": places.short(path), "touches": sorted(tags), "writes": writes}
