"""A run's folder: the manifest of its settings, and the episodes as they finish."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

from evaluator.base.documents import read_document
from evaluator.base.errors import InputError, Place
from evaluator.base.files import write_text
from evaluator.base.privacy import narrow, note_source
from evaluator.base.schemas import validate
from evaluator.base.system import lock
from evaluator.base.versions import versions
from evaluator.corpus.episodes import EPISODES_FILE, Episode, read_episodes

MANIFEST_FILE = "manifest.json"


@dataclass(frozen=True)
class Run:
    settings: Mapping[str, Any]
    planned: int
    # In the order of their keys, so that nothing depends on which worker finished first.
    episodes: list[Episode]


def read_run(folder: Path) -> Run:
    """What a folder holds so far, without the texts that no figure needs."""
    if not (folder / MANIFEST_FILE).is_file():
        message = f"this is not the folder of a run: it has no {MANIFEST_FILE}"
        raise InputError(message, Place(str(folder)), "to start a run, give --model")
    manifest = read_document(folder / MANIFEST_FILE)
    validate(manifest, "live-manifest")
    latest = {}
    if (folder / EPISODES_FILE).exists():
        note_source(folder / EPISODES_FILE)
        latest = {e.key: _without_texts(e) for e in read_episodes(folder / EPISODES_FILE)}
    episodes = [latest[key] for key in sorted(latest)]
    return Run(manifest.value["settings"], manifest.value["episodes"], episodes)


@contextmanager
def recording(
    folder: Path, settings: Mapping[str, Any], planned: int
) -> Iterator[tuple[Run, Callable[[Episode], None]]]:
    """Start or resume a run. Gives what is there already, and a function that appends."""
    manifest, episodes = folder / MANIFEST_FILE, folder / EPISODES_FILE
    if episodes.exists() and episodes.stat().st_size and not manifest.exists():
        message = f"the folder has episodes but no {MANIFEST_FILE}, so their settings are unknown"
        raise InputError(message, Place(str(folder)), "choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    with episodes.open("a+b") as stream:
        try:
            lock(stream.fileno(), wait=False)
        except BlockingIOError:
            raise InputError("another run is writing to this folder", Place(str(folder))) from None
        narrow(stream.fileno(), episodes)
        # A run that failed before its first episode, on a misspelled model say, binds nothing.
        if not episodes.stat().st_size:
            if manifest.exists():
                read_run(folder)  # refuses a file of that name that is not ours
            body = {"settings": settings, "episodes": planned, "versions": versions("agentdojo")}
            write_text(manifest, json.dumps({"format": 1, **body}, indent=2) + "\n")
        run = read_run(folder)
        if changed := _differences(run.settings, json.loads(json.dumps(settings))):
            message = f"this run was made with other settings: {'; '.join(changed[:5])}"
            raise InputError(message, Place(str(manifest)), "repeat them, or choose another --out")
        _end_on_a_whole_line(stream)

        def append(episode: Episode) -> None:
            stream.write(episode.line().encode())
            stream.flush()

        yield run, append


def _end_on_a_whole_line(stream: BinaryIO) -> None:
    """Cut off a line that a killed run left unfinished, or end one that lacks only its end."""
    stream.seek(0)
    last = b"".join(deque(stream, maxlen=1))
    if last and not last.endswith(b"\n"):
        try:
            json.loads(last)
        except ValueError:
            stream.truncate(stream.seek(-len(last), os.SEEK_END))
        else:
            stream.write(b"\n")


def _differences(old: Any, new: Any, path: str = "") -> list[str]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        if old == new:
            return []
        if path.endswith("digest"):
            return [f"{path.removesuffix('digest')}changed"]
        return [f"{path} was {json.dumps(old)}, and is now {json.dumps(new)}"]
    found = [f"{path} {key} is left out".strip() for key in old if key not in new]
    for key in new:
        inner = f"{path} {key}".strip()
        found += _differences(old[key], new[key], inner) if key in old else [f"{inner} is new"]
    return found


def _without_texts(episode: Episode) -> Episode:
    calls = tuple(replace(call, args="", output="") for call in episode.calls)
    return replace(episode, calls=calls, prompt="", answer="")
