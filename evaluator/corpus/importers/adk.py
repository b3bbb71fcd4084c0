"""The sessions and events of Google's Agent Development Kit."""

from collections.abc import Iterator
from typing import Any

from evaluator.base.documents import Node
from evaluator.corpus.importers.conversation import scenario_of
from evaluator.corpus.importers.job import ImportJob, Outcome, Piece
from evaluator.corpus.importers.records import LogRecord
from evaluator.messages.authors import HANDOFF
from evaluator.messages.gemini import fields_of
from evaluator.messages.items import Item, LoggedCall, LoggedResult, as_content, at_time
from evaluator.messages.reader import read_messages
from evaluator.messages.values import first_text, seconds

# ADK asks its client for these in the form of a call, which no model made.
_REQUESTS = ("adk_request_confirmation", "adk_request_credential", "adk_request_input")


def is_adk(value: Any) -> bool:
    return _is_event(value) or _is_session(value)


def read_adk(record: LogRecord, job: ImportJob) -> Iterator[Outcome | Piece]:
    node = record.node
    if not _is_session(node.value):
        yield Piece((record.batch,), (record.name, _event(node, job)))
        return
    items = [item for event in node.child("events").items() for item in _event(event, job)]
    user = first_text(node, "userId", "user_id")
    attributes = {"user_id": user} if user else {}
    yield scenario_of(first_text(node, "id") or record.name, items, job, attributes)


def join_events(events: list[tuple[str, list[Item]]], job: ImportJob) -> Iterator[Outcome]:
    """Events do not name their session, so those of one list or file are one conversation."""
    yield scenario_of(events[0][0], (item for _, items in events for item in items), job)


def _is_event(value: Any) -> bool:
    if not isinstance(value, dict) or "author" not in value or "role" in value:
        return False
    return bool(value.keys() & {"invocationId", "invocation_id", "actions"}) or (
        "parts" in fields_of(value.get("content"))
    )


def _is_session(value: Any) -> bool:
    if not isinstance(value, dict) or not isinstance(value.get("events"), list):
        return False
    return bool(value.keys() & {"appName", "app_name"}) or any(map(_is_event, value["events"]))


def _event(event: Node, job: ImportJob) -> list[Item]:
    content = event.optional("content", dict)
    # A partial event is told again when it is complete.
    if not content or not content.get("parts") or event.value.get("partial"):
        return []
    items = read_messages([event.child("content")], job.notes)
    if event.value.get("author") != "user":
        items = as_content(items, HANDOFF)
    kept = (
        i for i in items if not (isinstance(i, LoggedCall | LoggedResult) and i.tool in _REQUESTS)
    )
    return at_time(kept, seconds(event.value.get("timestamp")))
