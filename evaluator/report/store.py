"""The results of `store list` and `store delete`."""

from collections import Counter
from collections.abc import Iterable

from evaluator.base.text import counted
from evaluator.base.times import time_text
from evaluator.corpus.sources import StoreSource
from evaluator.report.tables import Table, json_report, paragraph
from evaluator.store.base import Summary

_FIELDS = ("id", "events", "last_used")


def render_streams(streams: Iterable[Summary], kind: str, source: StoreSource, format: str) -> str:
    rows = [(each.stream.address.name, each.records, time_text(each.updated)) for each in streams]
    if format == "json":
        results = [dict(zip(_FIELDS, row, strict=True)) for row in rows]
        about = {"store": str(source), "tenant": source.tenant, "kind": kind}
        return json_report({**about, "results": results})
    if format == "csv":
        return Table(_FIELDS, rows).csv()
    if not rows:
        return paragraph(f"The store has no {kind} of the tenant `{source.tenant}`.", format)
    return Table([kind, "events", "last used"], rows).render(format)


def deletion_report(deleted: Counter[str], kind: str) -> str:
    others = deleted.total() - deleted[kind]
    indexes = f", and {others:,} of the front ends' indexes" if others else ""
    return f"Deleted {counted(deleted[kind], kind)}{indexes}."
