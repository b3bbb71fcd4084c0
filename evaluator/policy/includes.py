"""`@include`: the rules of other files, which join a policy once each."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from evaluator.base import limits, shipped
from evaluator.base.errors import InputError, Source, did_you_mean
from evaluator.base.files import read_source
from evaluator.cedar.limits import POLICY_BYTES
from evaluator.cedar.nodes import Rule
from evaluator.cedar.parser import parse_rules
from evaluator.tools.annotations import listed_names

# A file's text, or None if there is no such file.
Reader = Callable[[Path], Source | None]


def from_disk(path: Path) -> Source | None:
    return read_source(path, POLICY_BYTES) if path.is_file() else None


def included_path(rule: Rule, name: str) -> Path:
    """A shipped name comes first, so that no file which an agent wrote can take its place."""
    known = shipped.files("policies", [".cedar"]) | shipped.files("policies/coding", [".cedar"])
    return known.get(name) or Path(rule.source.path).parent / name


def gather(rules: Sequence[Rule], read: Reader = from_disk) -> list[Sequence[Rule]]:
    """The rules of each file that these include, directly or not."""
    found: dict[str, Sequence[Rule]] = {}

    def visit(own: Sequence[Rule], chain: tuple[str, ...]) -> None:
        named = [(rule, name) for rule in own for name in listed_names(rule, "include")]
        for rule, name in named:
            path, place = included_path(rule, name), rule.place(rule.annotation("include"))
            real = os.path.realpath(path)
            if real in chain:
                cycle = " → ".join(Path(each).name for each in (*chain[chain.index(real) :], real))
                raise InputError(f"these files include each other: {cycle}", place)
            if real in found:
                continue
            if len(found) == limits.INCLUDES:
                raise InputError(
                    f"this is past the limit of {limits.INCLUDES} included files", place
                )
            # An error quotes its file, so no other kind is read, or even looked for.
            is_cedar = path.suffix.lower() == ".cedar"
            if not is_cedar or (source := read(path)) is None:
                near = [
                    *shipped.files("policies", [".cedar"]),
                    *(p.name for p in path.parent.glob("*.cedar")),
                ]
                hint = did_you_mean(name, near) or "give a path from this file, or a shipped name"
                message = (
                    f"there is no file `{name}` to include"
                    if is_cedar
                    else f"`{name}` is no shipped policy, and only .cedar files are included"
                )
                raise InputError(message, place, hint)
            found[real] = parse_rules(source)
            visit(found[real], (*chain, real))

    if any(rule.annotation("include") for rule in rules):
        visit(rules, (os.path.realpath(rules[0].source.path),))
    return [each for each in found.values() if each]


def joined(own: Sequence[Rule], included: Sequence[Sequence[Rule]]) -> Iterator[Rule]:
    """An included rule without an `@id` is named after its file, as in `base.policy0`."""
    known = {rule.id: rule for rule in own}
    yield from own
    for rule in (rule for rules in included for rule in rules):
        if not rule.annotation("id"):
            rule = replace(rule, id=f"{Path(rule.source.path).stem}.{rule.id}")
        if (first := known.setdefault(rule.id, rule)) is not rule:
            message = (
                f"the rule at {rule.place().path}:{rule.place().line} also has the id `{rule.id}`"
            )
            place = first.place(first.annotation("id"))
            raise InputError(message, place, "give each rule an `@id` of its own")
        yield rule
