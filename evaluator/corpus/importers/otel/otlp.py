"""Spans as OTLP's JSON, an SDK's console exporter, Phoenix or Jaeger writes them."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from evaluator.base.documents import Node
from evaluator.base.times import parse_time
from evaluator.corpus.importers.otel.span import RawSpan
from evaluator.messages.values import listed

_BATCHES = (
    ("resourceSpans", ("scopeSpans", "instrumentationLibrarySpans"), "spans"),
    ("batches", ("scopeSpans", "instrumentationLibrarySpans"), "spans"),  # Grafana Tempo
    ("resourceLogs", ("scopeLogs", "instrumentationLibraryLogs"), "logRecords"),
)
_WRAPPERS = ("trace", "data", "spans")


def is_otlp(value: Any) -> bool:
    if not isinstance(value, dict) or "messages" in value:
        return False
    if any(isinstance(value.get(_key(value, batch[0])), list) for batch in _BATCHES):
        return True
    inner = (value[key] for key in _WRAPPERS if value.get(key))
    return _is_span(value) or any(is_otlp(v[0] if isinstance(v, list) else v) for v in inner)


def span_nodes(record: Node) -> Iterator[Node]:
    """The spans and log events of a batch, or the one span that the record is."""
    if _is_span(record.expect(dict)):
        yield record
        return
    for inner in map(record.child, _WRAPPERS):
        if isinstance(inner.value, dict | list):
            for node in inner.items() if isinstance(inner.value, list) else [inner]:
                yield from span_nodes(node) if node is inner or is_otlp(node.value) else [node]
    for resources, scopes, spans in _BATCHES:
        for resource in _listed(record, resources):
            for scope in (scope for key in scopes for scope in _listed(resource, key)):
                yield from _listed(scope, spans)


def raw_span(node: Node) -> RawSpan:
    if "operationName" in node.expect(dict):
        return _from_jaeger(node)
    if "context.trace_id" in node.value:
        node = node._replace(value=_from_row(node.value))
    attributes = _attributes(node)
    if kind := node.value.get("span_kind"):  # Phoenix moves it out of the attributes
        attributes.setdefault("openinference.span.kind", kind)
    events = [(_text(event, "name"), _attributes(event)) for event in _listed(node, "events")]
    holder = node.child("context") if node.optional("context", dict) else node
    status = node.value.get("status")
    codes = [*(status.values() if isinstance(status, dict) else ()), node.value.get("status_code")]
    id, parent = _text(holder, "spanId"), _text(node, "parentSpanId") or _text(node, "parentId")
    if not nanoseconds(node, "startTimeUnixNano", "startTime") and not parent:
        id, parent = "", id  # a log record, which stands inside the span that it names
    return RawSpan(
        _text(holder, "traceId"),
        id,
        parent,
        _text(node, "name") or _text(node, "eventName") or str(attributes.get("event.name", "")),
        nanoseconds(node, "startTimeUnixNano", "startTime", "timeUnixNano", "observedTimeUnixNano"),
        nanoseconds(node, "endTimeUnixNano", "endTime"),
        any(code in (2, "STATUS_CODE_ERROR", "ERROR") for code in codes),
        attributes,
        events,
    )


def _is_span(value: dict[str, Any]) -> bool:
    has_ids = isinstance(value.get("context"), dict) or _key(value, "traceId") in value
    is_jaegers = {"traceID", "operationName"} <= value.keys()
    return (has_ids and "attributes" in value) or is_jaegers or "context.trace_id" in value


def _from_row(row: dict[str, Any]) -> dict[str, Any]:
    """A row of Phoenix's table of spans, with a column for each attribute."""
    columns = {key: value for key, value in row.items() if value is not None}
    for group in ("context", "attributes"):
        inside = [key for key in columns if key.startswith(f"{group}.")]
        columns[group] = {key.removeprefix(f"{group}."): columns[key] for key in inside}
    for key in columns.keys() & {"start_time", "end_time"}:
        if isinstance(columns[key], int):  # pandas writes milliseconds
            columns[key] *= 1_000_000
    return columns


def _from_jaeger(node: Node) -> RawSpan:
    tags = {tag.require("key", str): tag.value.get("value") for tag in _listed(node, "tags")}
    parent = next((_text(link, "spanID") for link in _listed(node, "references")), "")
    start = 1000 * node.require("startTime", int)
    end = start + 1000 * (node.optional("duration", int) or 0)
    ids = (_text(node, "traceID"), _text(node, "spanID"), parent, _text(node, "operationName"))
    return RawSpan(*ids, start, end, tags.get("error") is True, tags)


def _text(node: Node, camel: str) -> str:
    return (node.optional(_key(node.expect(dict), camel), str) or "").removeprefix("0x")


def _key(mapping: dict[str, Any], camel: str) -> str:
    """OTLP's JSON is in camel case, and Python's exporters write snake case."""
    return camel if camel in mapping else _snake(camel)


@cache
def _snake(camel: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", camel)


def _listed(node: Node, camel: str) -> list[Node]:
    return listed(node, _key(node.expect(dict), camel))


def _attributes(node: Node) -> dict[str, Any]:
    given = node.expect(dict).get("attributes")
    return dict(given) if isinstance(given, dict) else _pairs(_listed(node, "attributes"))


def _pairs(entries: list[Node]) -> dict[str, Any]:
    found = {entry.require("key", str): _any_value(entry.child("value")) for entry in entries}
    if len(found) < len(entries):
        raise entries[0].error("a key stands twice in one list of attributes")
    return found


def _any_value(node: Node) -> Any:
    if node.value is None or not node.expect(dict):
        return None
    if (key := next(iter(node.value))) == "stringValue":  # as nearly all are
        return node.value[key]
    kind, inner = key.lower().replace("_", ""), node.child(key)
    if kind == "arrayvalue":
        return [_any_value(item) for item in _listed(inner, "values")]
    if kind == "kvlistvalue":
        return _pairs(_listed(inner, "values"))
    if kind in ("intvalue", "doublevalue") and isinstance(inner.value, str):
        try:
            return int(inner.value) if kind == "intvalue" else float(inner.value)
        except ValueError as error:
            raise inner.error(f"`{key}` is not a number") from error
    return inner.value


def nanoseconds(span: Node, *keys: str) -> int:
    """From the first of these fields that is set, or 0."""
    for key in (_key(span.value, camel) for camel in keys):
        value = span.value.get(key)
        if value in (None, 0, "0"):
            continue
        try:
            if not isinstance(value, str) or value.isdigit():
                return int(value)
            return round(parse_time(value) * 1e6) * 1000
        except (ValueError, TypeError, OverflowError) as error:
            raise span.child(key).error(f"`{key}` is not a time") from error
    return 0
