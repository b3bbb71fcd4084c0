"""Pair the defenses in the working tree with what they were at a git revision."""

import logging
import os
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from evaluator.base import limits
from evaluator.base.errors import InputError, Place, Source
from evaluator.base.files import check_link, decode_source, read_source
from evaluator.base.text import printable, sha256
from evaluator.cedar.limits import POLICY_BYTES
from evaluator.policy.defense import Defense
from evaluator.policy.includes import from_disk
from evaluator.review.diffs import Pair
from evaluator.review.files import TABLES, Inclusions, defense_files, is_defense, tables_holding
from evaluator.tools.tables import (
    CATALOG,
    PRIVATE,
    TRACKERS,
    Tables,
    load_tables,
    read_tables,
    tables_folder,
)

_LINK, _SUBMODULE = "120000", "160000"
_MOST_LINKS = 40
# A file that is not there is read in the way that cannot hide a loosening: before a policy was
# added it allowed nothing, and once it is deleted it stops nothing.
_NOT_YET = '@id("(no policy)") forbid (principal, action, resource);'
_NO_LONGER = '@id("(no policy)") permit (principal, action, resource);'


def _git(folder: Path, *args: str) -> bytes:
    # Inside a git hook these are set, and would make git take the folder for the repository's root.
    env = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_WORK_TREE")}
    try:
        done = subprocess.run(["git", *args], cwd=folder, env=env, capture_output=True, check=False)
    except FileNotFoundError as error:
        raise InputError("`--base` needs git, which is not installed") from error
    if done.returncode:
        raise InputError("git: " + done.stderr.decode(errors="replace").strip().partition("\n")[0])
    return done.stdout


class Revision:
    """The files of one commit, by the paths that they have in the working tree."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.root = Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel")[:-1])).resolve()
        try:
            # In two steps, since a revision such as `:/message` would swallow a suffix.
            self._id = self._object(name)
            tree = self._object(self._id + "^{tree}")
        except InputError as error:
            hint = "fetch it first: a shallow clone has no other branches"
            raise InputError(f"git knows no revision `{name}`", hint=hint) from error
        self.files: dict[Path, tuple[str, str]] = {}
        for line in _git(self.root, "ls-tree", "-r", "-z", tree).split(b"\0")[:-1]:
            about, _, path = os.fsdecode(line).partition("\t")
            mode, _, blob = about.split()
            self.files[self.root / path] = mode, blob
        self._tables: dict[Path, Tables] = {}

    def _object(self, name: str) -> str:
        found = _git(self.root, "rev-parse", "--verify", "--end-of-options", name).decode().strip()
        if not found.isalnum():
            raise InputError("not a single revision")
        return found

    def resolve(self, path: Path) -> Path:
        """With symbolic links followed as they were then."""
        for _ in range(_MOST_LINKS):
            for start in reversed([path, *path.parents]):
                mode, blob = self.files.get(start, ("", ""))
                if mode == _SUBMODULE:
                    raise InputError(f"{self._label(path)} lies in a submodule")
                if mode == _LINK:
                    target = os.fsdecode(_git(self.root, "cat-file", "blob", blob))
                    path = Path(os.path.normpath(start.parent / target / path.relative_to(start)))
                    break
            else:
                return path
        raise InputError(f"{self._label(path)} is a loop of symbolic links")

    def read(self, path: Path, limit: int) -> Source:
        real = self.resolve(path)
        check_link(path, real, self._label(path))
        found = self.files.get(real)
        if found is None:
            raise InputError("there was no such file", Place(self._label(path)))
        data = _git(self.root, "cat-file", "blob", found[1])
        return decode_source(self._label(path), data, limit)

    def tables(self, folder: Path) -> Tables | None:
        """None if there was no such folder."""
        if folder not in self._tables:
            real = self.resolve(folder)
            if not real.is_relative_to(self.root):
                raise InputError(f"{self._label(folder)} is a link out of the repository")
            inside = (path for path in self.files if path.is_relative_to(real))
            names = {path.relative_to(real).as_posix() for path in inside}
            if not names:
                return None
            trackers = self.resolve(real / TRACKERS)
            names |= {f"{TRACKERS}/{path.name}" for path in self.files if path.parent == trackers}
            self._tables[folder] = read_tables(
                self._label(folder),
                {*names, CATALOG},
                lambda name: self.read(
                    real / name, limits.DOCUMENT_BYTES if name == CATALOG else POLICY_BYTES
                ),
            )
        return self._tables[folder]

    def included(self, path: Path) -> Source | None:
        """An old file's path starts with its label. What is outside the repository is as now."""
        text = os.fspath(path)
        if text.startswith(f"{self.name}:"):
            path = self.root / text.removeprefix(f"{self.name}:")
        path = Path(os.path.normpath(self.root / path))
        if not path.is_relative_to(self.root):
            return from_disk(path)
        return self.read(path, POLICY_BYTES) if self.resolve(path) in self.files else None

    def ignores(self, path: Path) -> bool:
        """The file is in the working tree now, and git would leave it out of a commit."""
        command = ["--literal-pathspecs", "ls-files", "--others", "--ignored", "--exclude-standard"]
        is_inside = path.is_relative_to(self.root) and os.path.lexists(path)
        return is_inside and bool(_git(self.root, *command, "--", str(path)))

    def ever_under(self, folder: Path) -> Iterator[bytes]:
        """Each version of everything in the folder, as far back as the clone's history goes.

        Names are left out, since git lists a text under only one of those that it has had.
        """
        command = ["--literal-pathspecs", "rev-list", "--objects", "--full-history", self._id]
        for line in _git(self.root, *command, "--", str(folder)).splitlines():
            id, _, path = line.partition(b" ")
            if path:
                yield _git(self.root, "cat-file", "-p", id.decode())

    def digest(self, places: Iterable[Path], texts: Iterable[str]) -> str:
        """Of some texts, and of the files in these places, whether or not they can be read."""
        wanted = set(places)
        for place in list(wanted):
            with suppress(InputError):
                wanted.add(self.resolve(place))
        files = (
            f"{path.relative_to(self.root).as_posix()}:{blob}"
            for path, (_, blob) in self.files.items()
            if not wanted.isdisjoint((path, *path.parents))
        )
        return sha256("\n".join([*files, *map(sha256, texts)]))

    def _label(self, path: Path) -> str:
        return f"{self.name}:{os.path.relpath(path, self.root)}"


def revision_at(name: str, path: str) -> Revision:
    """Of the repository that holds the path, or held it."""
    place = _anchored(Path(path))
    return Revision(name, next(each for each in [place, *place.parents] if each.is_dir()))


def pairs_since(revision: Revision, paths: Sequence[str], tables: str | None) -> Iterator[Pair]:
    """Every defense under the paths, then or now, and every one that includes a file there.

    Left out are those that are unchanged, with their tables and included files.
    """
    places = [_anchored(Path(path)) for path in paths]
    found: dict[Path, None] = {}
    for given, place in zip(paths, places, strict=True):
        if not place.is_relative_to(revision.root):
            raise InputError(f"this is outside the repository {revision.root}", Place(given))
        under = _defenses(revision, place, tables)
        if not under:
            raise InputError(f"no policy is here, and none was at {revision.name}", Place(given))
        found.update(dict.fromkeys(under))
    tracked = (path for path in revision.files if is_defense(path, revision.root))
    inclusions = Inclusions([*found, *tracked], tables)
    found.update(dict.fromkeys(p for path in list(found) for p in inclusions.includers(path)))
    wholes = (path for path in sorted(found) if not inclusions.is_fragment(path))
    return filter(None, map(_Loader(revision, tables).pair, wholes))


def _anchored(path: Path) -> Path:
    """Absolute, through the real folder. A file keeps its own name, even if it is a link."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _defenses(revision: Revision, place: Path, tables: str | None) -> list[Path]:
    """A table stands for the defenses that read it."""
    shared = Path(tables).resolve() if tables else None
    if folder := tables_holding(place):
        home = folder.parent
        return [path for path in _defenses_under(revision, home) if path.parent == home]
    if place.is_file() or place in revision.files:
        return [place] if is_defense(place, place.parent) else []
    return [path for path in _defenses_under(revision, place) if shared not in path.parents]


def _defenses_under(revision: Revision, folder: Path) -> list[Path]:
    then = [p for p in revision.files if p.is_relative_to(folder) and is_defense(p, folder)]
    return [*then, *defense_files(folder)]


class _Loader:
    def __init__(self, revision: Revision, tables: str | None) -> None:
        self._revision = revision
        self._given = tables
        self._current = cache(self._as_committed)

    def _as_committed(self, folder: Path) -> Tables:
        """Private grants are in no revision, so they would all look new, and differ from CI's."""
        if not self._revision.ignores(folder.resolve() / PRIVATE):
            return load_tables(folder)
        message = f"git ignores {folder / PRIVATE}, so it is left out of the comparison"
        hint = "to review it, keep a copy of the folder and run `policyeval diff OLD NEW`"
        logging.getLogger("policyeval").warning(printable(f"{message}: {hint}"))
        return load_tables(folder, without=[PRIVATE])

    def pair(self, path: Path) -> Pair | None:
        shown = Path(os.path.relpath(path))
        new = None
        if os.path.lexists(path):
            folder = tables_folder(shown, self._given)
            new = Defense(read_source(shown, POLICY_BYTES), self._current(folder))
        if new and path not in self._revision.files:
            return Pair(Defense(Source(str(shown), _NOT_YET), new.tables), new, "added")
        included: list[Source] = []

        def include(file: Path) -> Source | None:
            source = self._revision.included(file)
            included.extend([source] if source else [])
            return source

        try:
            source = self._revision.read(path, POLICY_BYTES)
            old = Defense(source, self._former(path), read=include)
        except InputError as error:
            stand_in = Defense(Source(str(shown), ""), self._current(tables_folder()))
            problem = f"the old policy cannot be loaded: {error.place or shown}: {error.message}"
            tables = _anchored(Path(self._given)) if self._given else path.parent / TABLES
            files = self._revision.digest([path, tables], (each.text for each in included))
            return Pair(stand_in, new or stand_in, "changed" if new else "deleted", problem, files)
        if new is None:
            return Pair(old, Defense(Source(str(shown), _NO_LONGER), old.tables), "deleted")
        return None if old.digest == new.digest else Pair(old, new, "changed")

    def _former(self, policy: Path) -> Tables:
        """As `tables_folder` would have chosen then. What is outside the repository is as now."""
        revision = self._revision
        if self._given is None and (beside := revision.tables(policy.parent / TABLES)):
            return beside
        folder = tables_folder(given=self._given)
        place = _anchored(folder)
        was = revision.tables(place) if place.is_relative_to(revision.root) else None
        if was is None and self._given and place.is_relative_to(revision.root):
            raise InputError(f"there were no tables at {revision.name}", Place(self._given))
        return was or self._current(folder)
