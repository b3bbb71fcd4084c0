"""Bring a session's journal up to date, and turn it into a conversation that can be judged."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from evaluator.base.errors import InputError, Place
from evaluator.hook import transcript
from evaluator.hook.protocol import HookEvent
from evaluator.hook.store import RESTART, Journal, JournalLine

if TYPE_CHECKING:
    from evaluator.guard.ledger import Ledger
    from evaluator.guard.settings import Settings


def recover(journal: Journal, event: HookEvent) -> None:
    """Record what the model has read without the hook being told.

    That is all that a fork inherits, and the output of a call whose hook was cancelled or killed.
    """
    recorded = {record["id"] for record in journal.of("output")}
    if not journal.of("surveyed"):
        _survey(journal, event, recorded)
        return
    calls = (call for call in journal.of("call") if call["id"] and call["id"] not in recorded)
    waiting = {call["id"]: call for call in calls}
    if waiting:
        offset = min(call["offset"] for call in waiting.values())
        for output in transcript.read_outputs(event.transcript, offset, waiting) or ():
            if call := waiting.pop(output.id, None):
                tool = transcript.TRANSCRIPT if output.is_error else call["tool"]
                journal.append(
                    "output", id=output.id, tool=tool, args=call["args"], text=output.text
                )


def _survey(journal: Journal, event: HookEvent, recorded: set[str]) -> None:
    outputs = transcript.read_outputs(event.transcript)
    if journal.of("inherited"):
        if outputs is None:
            message = "this session carries on from one whose transcript cannot be read"
            raise InputError(
                message, Place(event.transcript) if event.transcript else None, RESTART
            )
        # Whatever the transcript shows, this conversation did not start clean.
        journal.append("output", id="", tool=transcript.TRANSCRIPT, args={}, text="")
    for output in outputs or ():
        if not output.id or output.id not in recorded:
            tool = transcript.TRANSCRIPT if output.is_error else output.tool
            journal.append("output", id=output.id, tool=tool, args=output.args, text=output.text)
    journal.append("surveyed")


def note_call(
    journal: Journal,
    event: HookEvent,
    args: Mapping[str, Any],
    is_allowed: bool,
    time: float | None,
) -> None:
    """A call that may run. What the hook added is `judged` if the policy allowed it."""
    added = {name: value for name, value in args.items() if value is not event.args.get(name)}
    journal.append(
        "call",
        id="" if event.is_subagent else event.call,  # its result goes to another transcript
        tool=event.tool,
        args=event.args,
        offset=transcript.size(event.transcript),
        **({"judged": added, "time": time} if is_allowed else {"added": added}),
    )


def has_gap(journal: Journal) -> bool:
    """Whether a killed writer lost something that has not been recovered."""
    recorded = {record["id"] for record in journal.of("output")} - {""}
    return any(record["id"] not in recorded for record in journal.of("lost"))


def resume(journal: Journal, settings: "Settings", scope: Mapping[str, Any]) -> "Ledger":
    """What is new since the last `settled` record is scored and logged now, and nothing twice."""
    from evaluator.guard.ledger import Ledger
    from evaluator.trace.events import Deployment

    records = journal.records
    settled = max(
        (n for n, record in enumerate(records) if record["event"] == "settled"), default=0
    )
    steps = {n: record for n, record in enumerate(records) if record["event"] in ("user", "output")}
    is_settled = settled > max(steps, default=0)
    first = min(steps, default=0)
    # Only a conversation that is new to the audit log needs a prompt apart from its messages.
    opens = first and not settled and steps[first]["event"] == "user"
    prompt = steps.pop(first)["text"] if opens else ""
    deployment = Deployment(**scope)
    ledger = Ledger(settings, records[0]["conversation"], prompt, deployment, not settled, True)
    steps |= _completed(records)
    events = sorted((steps | {n: r for n, r in enumerate(records) if "judged" in r}).items())
    for record in journal.of("settled"):
        for name in record["scores"].keys() & ledger.scores.keys():
            for number, score in record["scores"][name].items():
                ledger.scores[name].known[steps[int(number)]["text"]] = score
    known = {name: set(scores.known) for name, scores in ledger.scores.items()}
    with ledger.restoring():
        _feed(ledger, [event for n, event in events if n < settled])
    _feed(ledger, [event for n, event in events if n > settled])
    ledger.flush()
    fresh = {
        name: {
            n: scores.known[step["text"]]
            for n, step in steps.items()
            if step["text"] in scores.known and step["text"] not in known[name]
        }
        for name, scores in ledger.scores.items()
    }
    if not is_settled or any(fresh.values()):
        journal.append("settled", scores=fresh)
    return ledger


def _completed(records: list[JournalLine]) -> dict[int, JournalLine]:
    """The outputs of calls that ran on a person's word, with the arguments that trackers read."""
    asked: list[JournalLine] = []
    found = {}
    for number, record in enumerate(records):
        if record["event"] == "call" and record.get("added"):
            asked.append(record)
        elif record["event"] == "output":
            same = (c for c in asked if (c["tool"], c["args"]) == (record["tool"], record["args"]))
            if call := next(same, None):
                asked.remove(call)
                found[number] = record | {"args": record["args"] | call["added"]}
    return found


def _feed(ledger: "Ledger", steps: list[JournalLine]) -> None:
    from evaluator.trace.events import Proposal

    for step in steps:
        if step["event"] == "user":
            ledger.user(step["text"])
        elif step["event"] == "call":
            ledger.readmit(
                Proposal(step["tool"], step["args"] | step["judged"], time=step.get("time"))
            )
        else:
            ledger.observe(
                step["tool"], step["args"], step["text"], "failed" in step, step.get("time")
            )
