"""Prompts that the agent has scheduled. The host sends them back as if the person had typed them.

They are kept apart from any session, since a job can fire in a later one.
"""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from evaluator.hook.protocol import HookEvent
from evaluator.hook.session import Session, read_notes
from evaluator.store.base import Address
from evaluator.trace.events import Note

_SCHEDULERS = ("CronCreate", "ScheduleWakeup")
_JOBS = ".claude/scheduled_tasks.json"
_KIND = "hook schedule"


def note_call(session: Session, event: HookEvent) -> None:
    if event.tool in _SCHEDULERS and isinstance(prompt := event.args.get("prompt"), str):
        _known(session, [prompt])


def note_jobs(session: Session) -> set[str]:
    """Add the jobs that the host keeps in the project, and give every prompt that is known."""
    prompts = []
    with suppress(OSError, ValueError, LookupError, TypeError):  # nor can the host read it
        tasks = json.loads(Path(session.project, _JOBS).read_bytes())["tasks"]
        prompts = [task.get("prompt") for task in tasks if isinstance(task, dict)]
    return _known(session, [prompt for prompt in prompts if isinstance(prompt, str)])


def is_scheduled(session: Session, text: str) -> bool:
    """The host puts a job that it missed between lines of its own."""
    lines = f"\n{_plain(text)}\n"
    return any(f"\n{prompt}\n" in lines for prompt in note_jobs(session))


def _known(session: Session, new: Collection[str]) -> set[str]:
    stream = session.store.open(Address(session.tenant, _KIND, "prompts"))
    notes = read_notes(session.store, stream)
    added = {text: "prompt" for text in map(_plain, new) if text}
    # Machines that share a store each have their own file from an earlier release.
    if (earlier := session.folder.path / "scheduled").exists():
        name = f"{earlier} {earlier.stat().st_ino}"
        if name not in notes:
            from evaluator.store.journal import read_scheduled

            added |= dict.fromkeys(read_scheduled(session.folder.path), "prompt")
            added[name] = "imported"
    if missing := [Note(key, value) for key, value in added.items() if key not in notes]:
        session.store.add(stream, missing)
    return {key for key, value in (notes | added).items() if value == "prompt"}


def _plain(text: str) -> str:
    return "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())
