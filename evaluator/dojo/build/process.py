"""Build corpora in a child process, since Python fixes its hash seed at start-up."""

import gzip
import json
import os
import subprocess
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple

from evaluator.base.errors import InputError
from evaluator.base.files import replacing
from evaluator.base.progress import Progress
from evaluator.dojo.build.recipes import SUFFIX


class BuiltCorpus(NamedTuple):
    """A fresh corpus, in a file that lasts until the next one is asked for."""

    draft: Path
    scenarios: int

    def save(self, folder: Path) -> None:
        with replacing(folder / self.draft.name) as stream:
            stream.write(self.draft.read_bytes())

    def difference(self, folder: Path) -> str | None:
        """How the file in `folder` differs once unpacked: zlib builds pack differently."""
        try:
            with gzip.open(self.draft) as fresh, gzip.open(folder / self.draft.name) as kept:
                for number, (ours, theirs) in enumerate(zip_longest(fresh, kept), 1):
                    if ours != theirs:
                        return f"differs from a fresh build at line {number}"
        except FileNotFoundError:
            return "is missing"
        except (gzip.BadGzipFile, EOFError, zlib.error):
            return "is not a whole gzip file"
        return None


def build_corpora(
    names: Sequence[str],
    benchmark_version: str,
    attacks: Sequence[str],
    watch: Callable[[str], AbstractContextManager[Progress]],
    attack_files: Sequence[str] = (),
) -> Iterator[BuiltCorpus]:
    """Build each named corpus in turn. `watch` gives a place to report one corpus's progress."""
    with TemporaryDirectory(prefix="policyeval-") as folder:
        job = {
            "names": names,
            "folder": folder,
            "benchmark_version": benchmark_version,
            "attacks": attacks,
            "attack_files": attack_files,
        }
        with _worker(json.dumps(job)) as reports:
            for name in names:
                with watch(name) as progress:
                    scenarios = _follow(reports, progress)
                yield BuiltCorpus(Path(folder, name + SUFFIX), scenarios)


@contextmanager
def _worker(job: str) -> Iterator[IO[str]]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "evaluator.dojo.build.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONHASHSEED": "0", "PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C reaches only us, and the child ends without a traceback
    ) as child:
        assert child.stdin and child.stdout
        try:
            child.stdin.write(job)
            child.stdin.close()
            yield child.stdout
        finally:
            child.kill()


def _follow(reports: IO[str], progress: Progress) -> int:
    for line in reports:
        report = json.loads(line)
        if "error" in report:
            raise InputError(report["error"], hint=report["hint"])
        if "scenarios" in report:
            return int(report["scenarios"])
        progress(report["done"], report["total"])
    raise InputError("the process that builds the corpora ended before it was done")
