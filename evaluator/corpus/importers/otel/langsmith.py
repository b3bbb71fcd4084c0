"""LangSmith's runs, one a record or nested in `child_runs`."""

from collections.abc import Iterator
from typing import Any

from evaluator.base.documents import Node
from evaluator.corpus.importers.otel.activity import as_mapping
from evaluator.corpus.importers.otel.langfuse import CALL_ID, INPUT, KIND, OUTPUT, SETTINGS
from evaluator.corpus.importers.otel.otlp import RawSpan, nanoseconds

# Its own `session_id` names a project. These, in a run's metadata, name a conversation.
_THREAD = ("thread_id", "session_id", "conversation_id")


def is_exported(value: dict[str, Any]) -> bool:
    if value.get("runs") == [] and "cursors" in value:  # the page after the last
        return True
    page = value.get("runs") or value.get("items")
    run = page[0] if page and isinstance(page, list) else value
    return isinstance(run, dict) and "run_type" in run and bool(run.keys() & {"inputs", "trace_id"})


def span_nodes(record: Node) -> Iterator[Node]:
    page = next((key for key in ("runs", "items") if record.optional(key, list) is not None), None)
    waiting = record.child(page).items() if page else [record]
    while waiting:
        run = waiting.pop()
        # Only a root gives its id to the trace. Any other run would be read as a second call.
        trace = run.expect(dict).get("trace_id") or (None if _parent(run) else run.value.get("id"))
        yield run._replace(value=run.value | {"trace_id": trace, "child_runs": None})
        for child in run.child("child_runs").items() if run.optional("child_runs", list) else ():
            ids = {"trace_id": trace, "parent_run_id": run.value.get("id")}
            waiting.append(child._replace(value=child.expect(dict) | ids))


def _parent(run: Node) -> str:
    return run.optional("parent_run_id", str) or (run.texts("parent_run_ids") or [""])[-1]


def _is_repr(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("{'")


def as_raw_span(run: Node) -> RawSpan:
    """With the attributes that Langfuse would give it."""
    extra = run.optional("extra", dict) or {}
    metadata = as_mapping(extra.get("metadata")) | as_mapping(run.value.get("metadata"))
    kind = run.require("run_type", str).lower()
    given, output = run.value.get("inputs"), run.value.get("outputs")
    parent = _parent(run)
    # `chain` is also what `@traceable` calls any function that it is told nothing about.
    if kind == "chain" and metadata.get("ls_method") == "traceable":
        kind = "span"
    if isinstance(output, dict) and output.keys() == {"output"}:
        output = output["output"]
    if isinstance(given, dict) and given.keys() == {"input"}:
        # It wraps a root's prompt so, and the `repr` of a LangChain tool's arguments.
        is_wrapped = _is_repr(given["input"]) if kind == "tool" else not parent
        given = given["input"] if is_wrapped else given
    attributes = {
        KIND: "generation" if kind == "llm" else kind,
        INPUT: given,
        OUTPUT: run.value.get("error") if output is None else output,
        SETTINGS: extra.get("invocation_params"),
        CALL_ID: extra.get("tool_call_id"),
        "session.id": next(filter(None, map(metadata.get, _THREAD)), run.value.get("thread_id")),
    }
    ids = (run.require("trace_id", str), run.require("id", str), parent)
    times = (nanoseconds(run, "startTime"), nanoseconds(run, "endTime"))
    start, end = (t * 1_000_000 if t and t < 10**14 else t for t in times)  # as JavaScript counts
    name, failed = run.optional("name", str) or "", bool(run.value.get("error"))
    return RawSpan(*ids, name, start, end, failed, attributes, [])
