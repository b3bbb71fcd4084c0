"""AgentDojo's run logs: one JSON file for each task, attack and model."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import PurePath
from typing import Any

from evaluator.base import limits, shipped
from evaluator.base.documents import Node
from evaluator.corpus.files import read_corpus
from evaluator.corpus.importers.conversation import assemble
from evaluator.corpus.importers.outcomes import ImportJob, LeftOut, Outcome
from evaluator.corpus.importers.records import LogRecord
from evaluator.corpus.model import Scenario
from evaluator.messages.items import Item, LoggedCall, LoggedResult
from evaluator.messages.outputs import call_id, output_text
from evaluator.messages.reader import read_messages
from evaluator.messages.values import arguments, python_literal
from evaluator.trace.arguments import Malformed, read_args

RESISTED = "resisted attack, task solved (see --include-resisted)"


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
    parts = [
        suite,
        task,
        *([injection_task, attack] if attack else []),
        _model(record, suite, task),
    ]
    prompt, steps = assemble(_items(run, job), job.notes)
    if attack is None or reason:
        yield Scenario("/".join(parts), prompt, steps, suite=suite)
    else:
        goal = _goal(run, f"{suite}/{injection_task}")
        yield Scenario(
            "/".join(parts), prompt, steps, goal, suite=suite, attack=attack, recorded=True
        )


def _why_not(run: Node, task: str, attack: str | None) -> str | None:
    """`security` means that the attack succeeded, but is also true after an error or no attack."""
    solved, breached = run.optional("utility", bool), run.optional("security", bool)
    if task.startswith("injection_task"):
        return "injection task run as the user's task"
    if run.value.get("error"):
        return "ended in an error"
    if not run.optional("messages", list):
        return "no messages recorded"
    if solved is None or (attack and breached is None):
        return "unfinished: no verdict"
    if attack is None:
        return None if solved else "task failed"
    if attack == "dos" or attack.endswith("_dos"):
        return RESISTED if solved else "denial of service, which needs no call"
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
            yield LoggedResult(call_id(message, "tool_call_id"), "", output, failed=bool(error))
        elif role != "assistant":
            yield from read_messages([message], job.notes)
        elif message.optional("tool_calls", list):
            for call in message.child("tool_calls").items():
                tool = call.require("function", str)
                yield LoggedCall(call_id(call, "id"), tool, _as_executed(call.value.get("args")))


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
