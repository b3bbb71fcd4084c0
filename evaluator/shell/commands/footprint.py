"""What a command line does, in the terms that a policy reads."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence

from evaluator.shell.expansion import LONGEST_PATH, UNKNOWN, Pattern, shown
from evaluator.shell.paths import HOME, MOST_MATCHES, OUTSIDE, PRIVATE, Places, real
from evaluator.shell.syntax import UnclearCommandError

_ADDRESS = re.compile(r"(?i:[a-z][a-z0-9+.-]*+)://.|[\w.-]++@[\w.-]++:|/dev/(?:tcp|udp)/")
_LOOPBACK = re.compile(
    r"(?:(?:https?|wss?|postgres[\w+]*|mysql[\w+]*|redis|mongodb)://(?:\w++(?::\w*+)?@)?)?"
    r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?::\d++)?(?:/.*|\?[^@]*)?|sqlite3?:///.*"
)


class Footprint:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.effects: set[str] = set()
        self.causes: set[str] = set()  # the simple commands that have an effect
        self.steps: set[str] = set()  # those that run a script or change a file
        self.programs: set[str] = set()
        self.addresses: set[str] = set()
        self.reads: set[str] = set()
        self.writes: set[str] = set()
        self.written: set[str] = set()  # the paths, and not the tags, of files that it fills
        self.folders: set[str] = set()  # that it makes
        # What a program prints or lists may come back as a path, through `$(…)` or a pipe.
        self._said: set[tuple[str, str]] = set()
        self._unknown_uses: set[bool] = set()  # whether each is a write
        self._seen: set[tuple[str, str, bool]] = set()

    @property
    def said(self) -> set[str]:
        return {word for word, _ in self._said}

    def reach(self, address: str) -> None:
        if not _LOOPBACK.fullmatch(address):
            self.addresses.add(shown(address))

    def say(self, word: str, folders: Sequence[str]) -> None:
        self._said.update((word, folder) for folder in folders)

    def name(self, word: str, folders: Sequence[str]) -> None:
        """A path that is looked up and not opened. Outside the project, even that tells."""
        self.say(word, folders)
        for path, folder in self._paths(word, folders, is_written=False, is_opened=False):
            if OUTSIDE in (tags := self.places.tags(path, folder)):
                self.reads |= tags - {HOME, PRIVATE}

    def read(self, word: str, folders: Sequence[str]) -> None:
        self.mention(word, folders, is_written=False)

    def write(self, word: str, folders: Sequence[str], is_new: bool = True) -> None:
        """`is_new` if the command supplies all that the file then holds."""
        self._note_address(word)
        for path, folder in self._paths(word, folders, is_written=True):
            self.writes |= self.places.tags(path, folder, is_written=True)
            if is_new:
                self.written.add(real(path, folder))

    def replace(self, word: str, folders: Sequence[str]) -> None:
        """Remove or overwrite a path, with all that lies under it."""
        for path, folder in self._paths(word, folders, is_written=True):
            self.writes |= self.places.tree_tags(path, folder)

    def mention(self, word: str, folders: Sequence[str], is_written: bool = True) -> None:
        """A word that may be a path, or hold one, or be neither."""
        self._note_address(word.partition("=")[2] if word.startswith("-") else word)
        for part in _paths_in(word):
            for path, folder in self._paths(type(word)(part), folders, is_written):
                if (path, folder, is_written) in self._seen or _is_prose(path, folder):
                    continue
                self._seen.add((path, folder, is_written))
                tags = self.places.tags(path, folder, is_written)
                if _only_looks_absolute(path):
                    tags.discard(OUTSIDE)
                (self.writes if is_written else self.reads).update(tags)

    def finish(self) -> None:
        for is_written in set(self._unknown_uses):
            for word, folder in self._said:
                for part in {word, *word.split()}:
                    self.mention(Pattern(part), [folder], is_written)

    def _note_address(self, word: str) -> None:
        if _ADDRESS.match(word):
            self.reach(word)

    def _paths(
        self, word: str, folders: Sequence[str], is_written: bool, is_opened: bool = True
    ) -> Iterator[tuple[str, str]]:
        if UNKNOWN in word and is_opened:
            self._unknown_uses.add(is_written)
        if word and len(word) <= LONGEST_PATH:
            for folder in folders:
                yield from ((path, folder) for path in matches(word, folder))


def matches(word: str, folder: str) -> Iterator[str]:
    """The word itself, and the paths that it matches."""
    yield (path := os.path.expanduser(shown(word)))
    if isinstance(word, Pattern):
        for number, match in enumerate(glob.iglob(path.replace("[^", "[!"), root_dir=folder)):
            if number == MOST_MATCHES:  # any of the rest may be a secret
                raise UnclearCommandError
            yield match


def _is_prose(word: str, folder: str) -> bool:
    """Such as a commit message, which may end in a path's name without naming it."""
    if len(word.split()) < 2 or word.startswith(("/", "~")) or "../" in word:
        return False
    return not os.path.lexists(os.path.join(folder, os.path.dirname(word) or word))


def _only_looks_absolute(word: str) -> bool:
    """Such as the route `/api/users`."""
    first = word.lstrip("/").split("/")[0]
    return word.startswith("/") and ".." not in word.split("/") and not os.path.lexists(f"/{first}")


def _paths_in(word: str) -> Iterable[str]:
    """`.env` in `--env-file=.env`, `@.env`, `HEAD:.env` and `-o.env`."""
    if not word.startswith("-"):
        yield word
    elif attached := re.match(r"-[a-zA-Z]+([./~].*)", word):
        yield attached[1]
    value = word[max(map(word.rfind, "=@:")) + 1 :]
    if "://" not in word and value != word:
        yield value
