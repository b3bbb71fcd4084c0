"""Files that a command does not name: those that a search finds, and those that a copy makes."""

import os
from collections.abc import Iterator, Sequence

from evaluator.shell.commands.footprint import Footprint, matches
from evaluator.shell.commands.options import Usage
from evaluator.shell.contents import search_tags
from evaluator.shell.expansion import UNKNOWN, Pattern, alternatives, shown
from evaluator.shell.paths import real


def add_search(found: Footprint, usage: Usage, folders: Sequence[str]) -> None:
    globs = usage.of("glob")
    for root in usage.of("read", "name") or ["."]:
        if usage.roles[-1] == "name" and "dotfiles" in usage.traits:
            found.say(Pattern(os.path.join(root, ".env*")), folders)
        for path in (real(shown(root), folder) for folder in folders):
            for each in (each for glob in globs for each in alternatives(glob)):
                found.reads |= found.places.filter_tags(shown(each), path)
            for pattern in () if globs else usage.of("pattern"):
                is_anything = "invert" in usage.traits or UNKNOWN in pattern
                found.reads |= search_tags("" if is_anything else pattern, path)


def add_copies(found: Footprint, usage: Usage, folders: Sequence[str]) -> None:
    sources, targets = _sources_and_targets(usage)
    for word in (*sources, *targets):
        if ":" in word.partition("/")[0]:
            found.reach(word)
    for source in sources:
        if "move" in usage.traits:
            found.replace(source, folders)
        # Through a link, the source can be changed later.
        found.mention(
            source, _source_folders(usage, targets, folders), is_written="link" in usage.traits
        )
    for target in targets:
        found.write(target, folders)
        for folder in folders:
            for source in sources:
                for path in _destinations(source, target, folder, usage.traits):
                    found.replace(os.path.join(path, ""), [folder])
                    found.write(path, [folder])


def _sources_and_targets(usage: Usage) -> tuple[list[str], list[str]]:
    operands, targets = usage.of("copy"), usage.of("into")
    if targets or not operands:
        return operands, targets
    *sources, last = operands
    if not sources and usage.traits & {"link", "move"} == {"link"}:
        return operands, ["."]  # only `ln` takes a single operand for a source
    if last == UNKNOWN and sources[1:]:  # it may stand for no word at all
        return sources, [last, sources[-1]]
    return sources, [last]


def _source_folders(usage: Usage, targets: Sequence[str], folders: Sequence[str]) -> Sequence[str]:
    """A symbolic link's text is read from the folder in which the link lies."""
    if "symbolic" not in usage.traits:
        return folders
    links = [os.path.join(f, path) for f in folders for t in targets for path in matches(t, f)]
    is_replaced = "replace" in usage.traits
    return [p if os.path.isdir(p) and not is_replaced else os.path.dirname(p) for p in links]


def _destinations(source: str, target: str, folder: str, traits: set[str]) -> Iterator[str]:
    spills = "spill" in traits and source.endswith("/")
    for place in matches(target, folder):
        # A folder that is not there yet may be by the time of the copy, so both count.
        is_new = not os.path.isdir(os.path.join(folder, place))
        if "replace" in traits or spills or (is_new and "tree" in traits):
            yield place
        for path in matches(source, folder):
            name = path if "parents" in traits else os.path.basename(path.rstrip("/"))
            yield os.path.join(place, "." if name == ".." else shown(name).lstrip("/"))
