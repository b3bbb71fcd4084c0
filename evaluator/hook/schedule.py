"""Prompts that the agent has scheduled. The host sends them back as if the person had typed them.

They are kept apart from any session, since a job can fire in a later one.
"""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from evaluator.hook.protocol import HookEvent
from evaluator.hook.store import Store

_SCHEDULERS = ("CronCreate", "ScheduleWakeup")
_FOLDER = "scheduled"


def note_call(state: Path, event: HookEvent) -> None:
    if event.tool in _SCHEDULERS and isinstance(prompt := event.args.get("prompt"), str):
        _known(state, [prompt])


def note_jobs(state: Path, project: str) -> set[str]:
    """Add the jobs that the host keeps in the project, and give every prompt that is known."""
    prompts = []
    with suppress(OSError, ValueError, LookupError, TypeError):  # nor can the host read it
        tasks = json.loads(Path(project, ".claude/scheduled_tasks.json").read_bytes())["tasks"]
        prompts = [task.get("prompt") for task in tasks if isinstance(task, dict)]
    return _known(state, [prompt for prompt in prompts if isinstance(prompt, str)])


def is_scheduled(state: Path, project: str, text: str) -> bool:
    """The host puts a job that it missed between lines of its own."""
    lines = f"\n{_plain(text)}\n"
    return any(f"\n{prompt}\n" in lines for prompt in note_jobs(state, project))


def _known(state: Path, new: Collection[str]) -> set[str]:
    if not new and not (state / _FOLDER).exists():
        return set()
    with Store(state / _FOLDER, _FOLDER).journal("") as journal:
        known = {record["text"] for record in journal.of("scheduled")}
        for text in set(map(_plain, new)) - known - {""}:
            journal.append("scheduled", text=text)
            known.add(text)
    return known


def _plain(text: str) -> str:
    return "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())
