"""Every format that `corpus import` reads. To add one, add it to FORMATS."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from evaluator.base.errors import InputError
from evaluator.corpus.importers import adk, agentdojo, chats, claude_code, codex
from evaluator.corpus.importers.job import ImportJob, Outcome, Piece
from evaluator.corpus.importers.otel import reader, traces
from evaluator.corpus.importers.records import LogRecord


class Format(NamedTuple):
    name: str
    # Given any JSON value.
    recognises: Callable[[Any], bool]
    # Raises InputError for a bad record, or yields one for a bad part of it.
    read: Callable[[LogRecord, ImportJob], Iterable[Outcome | Piece | InputError]]
    # Given the values of the pieces that belong together, once all files are read.
    join: Callable[[list[Any], ImportJob], Iterable[Outcome]] | None = None


TELEMETRY = Format("OpenTelemetry", reader.is_telemetry, reader.read_spans, traces.join_spans)
# The first that recognises a record reads it. Anything with `messages` passes for a chat.
FORMATS = (
    TELEMETRY,
    Format("AgentDojo", agentdojo.is_run, agentdojo.read_run),
    Format("live", agentdojo.is_live, agentdojo.read_live),
    Format("ADK", adk.is_adk, adk.read_adk, adk.join_events),
    Format("Claude Code", claude_code.is_entry, claude_code.read_entry, claude_code.join_session),
    Format("Codex", codex.is_codex, codex.read_codex, codex.join_rollouts),
    Format("Agents SDK run", chats.is_run_state, chats.read_run_state),
    Format("chat", chats.is_chat, chats.read_chat),
)


def format_of(value: Any) -> Format | None:
    return next((format for format in FORMATS if format.recognises(value)), None)
