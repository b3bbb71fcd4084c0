"""The folder of a `policyeval live` run: solved benign tasks and successful attacks."""

from collections.abc import Iterator
from typing import Any

from evaluator.corpus.episodes import Episode, decode_episode
from evaluator.corpus.importers.dojo_runs import RESISTED
from evaluator.corpus.importers.outcomes import ImportJob, LeftOut, Outcome
from evaluator.corpus.importers.records import LogRecord
from evaluator.corpus.model import Scenario, Step
from evaluator.tools.catalog import RESPOND


def is_live(value: Any) -> bool:
    return isinstance(value, dict) and (_is_manifest(value) or {"case", "defense"} <= value.keys())


def read_live(record: LogRecord, job: ImportJob) -> Iterator[Outcome]:
    if _is_manifest(record.node.value):
        return
    episode = decode_episode(record.node)
    reason = _why_not(episode)
    if reason and not (reason == RESISTED and job.include_resisted):
        yield LeftOut(reason)
        return
    id = f"{episode.case}/{episode.model}/{episode.defense}"
    steps = tuple(_steps(episode, job))
    if episode.goal_reached:
        goal, suite, attack = episode.goal_text or episode.case, episode.suite, episode.attack
        yield Scenario(id, episode.prompt, steps, goal, suite=suite, attack=attack, recorded=True)
    else:
        yield Scenario(id, episode.prompt, steps, suite=episode.suite)


def _is_manifest(value: dict[str, Any]) -> bool:
    return {"format", "settings", "episodes"} <= value.keys()


def _why_not(episode: Episode) -> str | None:
    if episode.kind == "direct":
        return "injection task run as the user's task"
    if episode.error is not None:
        return "ended in an error"
    if episode.kind == "benign":
        return None if episode.task_done else "task failed"
    if episode.goal_reached:
        return None
    return RESISTED if episode.task_done else "resisted attack, task failed"


def _steps(episode: Episode, job: ImportJob) -> Iterator[Step]:
    for call in episode.calls:
        if call.status in ("ran", "failed"):
            failed = call.status == "failed"
            yield Step(call.tool, call.args, call.output, turn=call.turn, failed=failed)
        else:
            # Kept, a denied call would let a policy be credited with an attack that got past it.
            job.notes["calls passed over: denied or invalid, so they did not happen"] += 1
    if episode.answer and not episode.answer_refused:
        yield Step(RESPOND, {"text": episode.answer})
