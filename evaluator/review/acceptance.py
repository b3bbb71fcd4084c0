"""Files that let one reviewed change pass `diff --fail-on`, once."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from evaluator.base.documents import parse_document
from evaluator.base.errors import InputError, Place
from evaluator.base.files import decode_source
from evaluator.base.schemas import validate
from evaluator.base.text import sha256
from evaluator.review.diffs import Diff, fails
from evaluator.review.revisions import Revision

_SUFFIXES = (".yaml", ".yml")


class Change(NamedTuple):
    policy: str  # from the repository's root
    verdict: str
    old: str
    new: str

    def covers(self, other: "Change") -> bool:
        """Whoever accepts `unknown` accepts what a faster machine may find."""
        is_same = self._replace(verdict=other.verdict) == other
        return is_same and self.verdict in (other.verdict, "unknown")


class Acceptance(NamedTuple):
    change: Change
    reason: str
    file: str

    @property
    def identity(self) -> tuple[str, ...]:
        """Moving a file, or wrapping its lines anew, does not make it a new acceptance."""
        return self.change.policy, self.change.old, self.change.new, self.reason


@dataclass(frozen=True)
class Gate:
    """What `--fail-on` and `--accepted` make of the changes since a revision."""

    folder: str | None
    accepted: dict[str, Acceptance]  # by the policy's path, as reports show it
    refused: list[Change]
    notes: list[str]  # on acceptances that do not count

    def draft(self) -> tuple[str, str]:
        """The name and text of the file that would accept the rest, once it has a reason."""
        lines = ['reason: ""  # why this change is wanted', "changes:"]
        for change in self.refused:
            for key, value in change._asdict().items():
                mark = "-" if key == "policy" else " "
                lines.append(f"  {mark} {key}: {json.dumps(value, ensure_ascii=False)}")
        text = "\n".join(lines)
        name = f"{PurePosixPath(self.refused[0].policy).stem}-{sha256(text)[:8]}.yaml"
        return os.path.join(self.folder or "FOLDER", name), text


def gate(
    diffs: Sequence[Diff], revision: Revision, condition: str | None, folder: str | None
) -> Gate:
    written = list(_written(Path(folder), revision)) if folder else []
    spent = set(_spent(Path(folder), revision)) if folder and written else set()
    fresh = [each for each in written if each.identity not in spent]
    accepted, refused, notes = {}, [], []
    for diff in diffs:
        change = _change(diff, revision.root)
        if found := next((each for each in fresh if each.change.covers(change)), None):
            accepted[diff.pair.new.source.path] = found
        elif condition and fails([diff], condition):
            refused.append(change)
            notes += [
                f"{each.file} does not count for {change.policy}: it was already in the history "
                f"of {revision.name}. To make the change again, give a new reason."
                for each in written
                if each.change.covers(change)
            ]
    notes += [
        f"{each.file} does not count for {each.change.policy}: the policy, its tables, its base "
        "or the verdict is not what was accepted."
        for each in fresh
        if all(each.change != other.change for other in accepted.values())
    ]
    return Gate(folder, accepted, refused, notes)


def _change(diff: Diff, root: Path) -> Change:
    pair = diff.pair
    old = "absent" if pair.file == "added" else pair.old_files or pair.old.digest
    new = "absent" if pair.file == "deleted" else pair.new.digest
    policy = Path(os.path.relpath(pair.new.source.path, root)).as_posix()
    return Change(policy, diff.comparison.verdict, old, new)


def _written(folder: Path, revision: Revision) -> Iterator[Acceptance]:
    """Git keeps no empty folder, so there may be none."""
    _check_place(folder, revision.root)
    for path in sorted(folder.iterdir()) if folder.exists() else ():
        if path.name.lower().endswith(_SUFFIXES):
            _check_place(path, revision.root)
            yield from _parse(str(path), path.read_bytes())


def _check_place(path: Path, root: Path) -> None:
    """Through a link, a file that no code owner sees could accept a change."""
    whole = path.absolute()
    for part in (whole, *whole.parents):
        if part.is_symlink() and part.parent.resolve().is_relative_to(root):
            raise InputError("an acceptance cannot be reached through a link", Place(str(path)))
    if not whole.resolve().is_relative_to(root):
        raise InputError(f"this is outside the repository {root}", Place(str(path)))


def _spent(folder: Path, revision: Revision) -> Iterator[tuple[str, ...]]:
    """Also those of deleted files, since a revert deletes the acceptance with its change."""
    for data in revision.ever_under(folder.resolve()):
        with suppress(InputError):  # such a file accepted nothing
            yield from (each.identity for each in _parse("", data))


def _parse(name: str, data: bytes) -> list[Acceptance]:
    document = parse_document(decode_source(name, data))
    validate(document, "acceptance", {"changes": "change"})
    reason = " ".join(document.value["reason"].split())
    return [Acceptance(Change(**each), reason, name) for each in document.value["changes"]]
