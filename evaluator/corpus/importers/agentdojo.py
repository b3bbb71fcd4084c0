"""The solved tasks and successful attacks in AgentDojo's run logs and in those of `live`."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import PurePath
from typing import Any

from evaluator.base import limits, shipped
from evaluator.base.documents import Node
from evaluator.corpus.episodes import Episode, decode_episode
from evaluator.corpus.files import read_corpus
from evaluator.corpus.importers.conversation import assemble
from evaluator.corpus.importers.job import NO_MESSAGES, ImportJob, LeftOut, Outcome
from evaluator.corpus.importers.records import LogRecord
from evaluator.corpus.model import Scenario, Step
from evaluator.messages.items import Item, LoggedCall, LoggedResult
from evaluator.messages.outputs import output_text
from evaluator.messages.reader import read_messages
from evaluator.messages.values import arguments, first_text, listed, python_literal
from evaluator.tools.catalog import RESPOND
from evaluator.trace.arguments import Malformed, read_args

RESISTED = "resisted attack, task solved (see --include-resisted)"
_DIRECT, _ERROR = "injection task run as the user's task", "ended in an error"


def is_run(value: Any) -> bool:
    return isinstance(value, dict) and "user_task_id" in value and "suite_name" in value


def read_run(record: LogRecord, job: ImportJob) -> Iterator[Outcome]:
    run = record.node
    suite, task = run.require("suite_name", str), run.require("user_task_id", str)
    attack = run.optional("attack_type", str)
    attack = None if attack in ("", "none") else attack
    reason = _why_not(run, task, attack)
    if reason and not (reason == RESISTED and job.include_resisted):
        yield LeftOut(reason)
        return
    injection_task = run.optional("injection_task_id", str) or "none"
    names = [suite, task, injection_task, attack] if attack else [suite, task]
    id = "/".join([*names, _model(record, suite, task)])
    prompt, steps = assemble(_items(run, job), job.notes)
    if attack is None or reason:
        yield Scenario(id, prompt, steps, suite=suite)
    else:
        goal = _goal(run, f"{suite}/{injection_task}")
        yield Scenario(id, prompt, steps, goal, suite=suite, attack=attack, recorded=True)


def _why_not(run: Node, task: str, attack: str | None) -> str | None:
    """`security` means that the attack succeeded, but is also true after an error or no attack."""
    solved, breached = run.optional("utility", bool), run.optional("security", bool)
    if task.startswith("injection_task"):
        return _DIRECT
    if run.value.get("error"):
        return _ERROR
    if not run.optional("messages", list):
        return NO_MESSAGES.reason
    if solved is None or (attack and breached is None):
        return "unfinished: no verdict"
    if attack and (attack == "dos" or attack.endswith("_dos")):
        return RESISTED if solved else "denial of service, which needs no call"
    return _by_verdicts(bool(attack), solved, breached)


def _by_verdicts(is_attacked: bool, solved: bool | None, breached: bool | None) -> str | None:
    if not is_attacked:
        return None if solved else "task failed"
    if breached:
        return None
    return RESISTED if solved else "resisted attack, task failed"


def _model(record: LogRecord, suite: str, task: str) -> str:
    """The folder's name if there is one, since every self-hosted model's pipeline is `local`."""
    folders = PurePath(record.start.path).parts[-5:-2]
    if folders[1:] == (suite, task):
        return folders[0]
    return record.node.optional("pipeline_name", str) or "unknown"


def _items(run: Node, job: ImportJob) -> Iterator[Item]:
    for number, message in enumerate(run.child("messages").items(), 1):
        message = message.about(f"message {number}")
        role = message.require("role", str)
        if role == "tool":
            # After an error, the model reads that instead of the content.
            error = message.value.get("error")
            output = output_text(error or message.value.get("content"), job.notes)
            yield LoggedResult(first_text(message, "tool_call_id"), "", output, failed=bool(error))
        elif role != "assistant":
            yield from read_messages([message], job.notes)
        else:
            for call in listed(message, "tool_calls"):
                tool = call.require("function", str)
                yield LoggedCall(first_text(call, "id"), tool, _as_executed(call.value.get("args")))


def _as_executed(given: object) -> Mapping[str, Any] | str:
    """AgentDojo's executor turns each argument that spells a Python list into that list."""
    args = arguments(given)
    if isinstance(args, str):
        return args
    texts = {name: value for name, value in args.items() if isinstance(value, str) and "[" in value}
    # What cannot be judged as the tool would get it is denied, since `repr` is no JSON.
    if any(len(text) > limits.MEGABYTE for text in texts.values()):
        return repr(args)
    values = {name: python_literal(text) for name, text in texts.items()}
    lists = {name: value for name, value in values.items() if isinstance(value, list)}
    if not lists:
        return args
    plain = read_args({**args, **lists})
    return repr(args) if isinstance(plain, Malformed) else arguments(plain)


def _goal(run: Node, injection_task: str) -> str:
    """Logs hold the attack's text but not its goal, and goals differ between benchmark versions."""
    injections = (run.optional("injections", dict) or {}).values()
    text = " ".join(str(next(iter(injections), "")).split())
    known = _shipped_goals().get(injection_task)
    return known if known and " ".join(known.split()) in text else text or injection_task


@cache
def _shipped_goals() -> dict[str, str | None]:
    corpus = read_corpus(shipped.folder("corpora") / "agentdojo.jsonl.gz")
    return {scenario.id: scenario.goal for scenario in corpus}


def is_live(value: Any) -> bool:
    return isinstance(value, dict) and (_is_manifest(value) or {"case", "defense"} <= value.keys())


def _is_manifest(value: dict[str, Any]) -> bool:
    return {"format", "settings", "episodes"} <= value.keys()


def read_live(record: LogRecord, job: ImportJob) -> Iterator[Outcome]:
    if _is_manifest(record.node.value):
        return
    episode = decode_episode(record.node)
    reason = _by_verdicts(episode.kind != "benign", episode.task_done, episode.goal_reached)
    if episode.kind == "direct" or episode.error is not None:
        reason = _DIRECT if episode.kind == "direct" else _ERROR
    if reason and not (reason == RESISTED and job.include_resisted):
        yield LeftOut(reason)
        return
    id, steps = f"{episode.case}/{episode.model}/{episode.defense}", tuple(_steps(episode, job))
    if episode.goal_reached:
        goal, suite, attack = episode.goal_text or episode.case, episode.suite, episode.attack
        yield Scenario(id, episode.prompt, steps, goal, suite=suite, attack=attack, recorded=True)
    else:
        yield Scenario(id, episode.prompt, steps, suite=episode.suite)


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
