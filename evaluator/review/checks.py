"""Validate and lint files and folders. A bad file is a finding, and does not stop the rest."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from evaluator.base.errors import InputError, Place
from evaluator.base.files import read_source
from evaluator.base.text import without_passwords
from evaluator.cedar.limits import POLICY_BYTES
from evaluator.policy.defense import Defense, policy_path
from evaluator.review.codes import LintFinding
from evaluator.review.files import (
    INVARIANTS,
    Inclusions,
    defense_files,
    holds_invariants,
    is_defense,
    tables_holding,
)
from evaluator.review.lint import lint, tools_in_no_table
from evaluator.review.proofs import own_invariants, prove, read_invariants
from evaluator.tools.tables import CATALOG, Tables, load_tables, tables_folder


@dataclass(frozen=True)
class CheckResult:
    files: list[str]
    findings: list[LintFinding]

    def count(self, level: str) -> int:
        return sum(finding.level == level for finding in self.findings)

    @property
    def has_failing_warning(self) -> bool:
        """Any new host gets round a denylist anyway, so one that forgets "?" stops no build."""
        return any(f.level == "warning" and f.code != "open-denylist" for f in self.findings)


def check(paths: Sequence[str], tables: str | None, seconds: float) -> CheckResult:
    files: dict[Path, None] = {}
    findings: list[LintFinding] = []
    for given in paths:
        try:
            files.update(dict.fromkeys(_files(given, tables)))
        except InputError as error:
            findings.append(_invalid(error, given))
    files = dict.fromkeys(_without_fragments(list(files), tables))
    load = cache(load_tables)
    for path in files:
        try:
            findings += _findings(path, tables, load, seconds)
        except InputError as error:
            findings.append(_invalid(error, str(path)))
    # Policies share their tables, and so the findings about them.
    return CheckResult(list(map(str, files)), list(dict.fromkeys(findings)))


def _without_fragments(files: list[Path], tables: str | None) -> Iterable[Path]:
    """A fragment is checked as a part of each policy that includes it, here or beside it."""
    folders = dict.fromkeys(path.parent for path in files)
    beside = (p for each in folders for p in _cedar_files(each) if is_defense(p, each))
    inclusions = Inclusions([*files, *beside], tables)
    fragments = set(filter(inclusions.is_fragment, files))
    found: dict[Path, Path] = {}
    for path in files:
        includers = inclusions.includers(path) if path in fragments else ()
        for policy in [p for p in includers if not inclusions.is_fragment(p)] or [path]:
            found.setdefault(policy.parent.resolve() / policy.name, policy)
    return found.values()


def _cedar_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.cedar"))


def _invalid(error: InputError, path: str) -> LintFinding:
    """Code scanning refuses a whole report if one finding has no place."""
    place = error.place or Place(path)
    place = place._replace(path=without_passwords(place.path))
    return LintFinding("error", "invalid", error.message, place, error.hint)


def _files(given: str, tables: str | None) -> list[Path]:
    """A table stands for its folder, and for the policies beside that."""
    path = Path(given)
    folder = path.parent if path.name == CATALOG else tables_holding(path)
    if folder and folder.is_dir() and path.exists():
        beside = [p for p in defense_files(folder.parent) if p.parent == folder.parent]
        return [folder, *beside]
    if not path.is_dir():
        return [policy_path(given)]
    shared = Path(tables).resolve() if tables else None
    found = [policy for policy in defense_files(path) if shared not in policy.resolve().parents]
    folders = dict.fromkeys([path, *(policy.parent for policy in found)])
    for each in folders:
        found += filter(holds_invariants, [*_cedar_files(each), *_cedar_files(each / INVARIANTS)])
    if not found:
        raise InputError("this folder holds no policy", Place(given), "their names end in .cedar")
    return found


def _findings(
    path: Path, tables: str | None, load: Callable[[Path], Tables], seconds: float
) -> Iterator[LintFinding]:
    if path.is_dir():
        yield from tools_in_no_table(load(path))
    elif holds_invariants(path):
        beside = path.parent if path.parent.name == INVARIANTS else path
        read_invariants(path, load(tables_folder(beside, tables)))
    else:
        defense = Defense(read_source(path, POLICY_BYTES), load(tables_folder(path, tables)))
        yield from lint(defense, seconds)
        yield from tools_in_no_table(defense.tables)
        if own_invariants(defense).is_file():
            yield from _unproved(defense, seconds)


def _unproved(defense: Defense, seconds: float) -> Iterator[LintFinding]:
    invariants = read_invariants(own_invariants(defense), defense.tables)
    for proof in prove(defense, invariants, seconds):
        if proof.status != "proved":
            rule = proof.invariant
            message = f"the invariant `{rule.id}` is {proof.status}"
            hint = f"see `policyeval prove {defense.source.path}`"
            yield LintFinding("warning", "unproved-invariant", message, rule.place(), hint, rule.id)
