"""The ways in which tools print their records."""

import csv
import io
import json
from collections.abc import Callable
from html import escape

import yaml

Records = list[dict[str, str]]

_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def _csv(records: Records) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerows([records[0], *(record.values() for record in records)])
    return buffer.getvalue()


def _labelled(records: Records) -> str:
    return "\n\n".join("\n".join(f"{k}: {v}" for k, v in record.items()) for record in records)


def _values(records: Records) -> str:
    return "\n".join("- " + "\n".join(record.values()) for record in records)


def _xml(records: Records) -> str:
    items = ("".join(f"<{k}>{escape(v)}</{k}>\n" for k, v in record.items()) for record in records)
    return "".join(f"<item>\n{item}</item>\n" for item in items)


def _html(records: Records) -> str:
    blocks = ("".join(f"<p>{escape(v)}</p>\n" for v in record.values()) for record in records)
    return "".join(f'<div class="entry">\n{block}</div>\n' for block in blocks)


# Each with how often it is chosen.
LAYOUTS: dict[Callable[[Records], str], int] = {
    (lambda records: yaml.dump(records, Dumper=_DUMPER)): 4,
    (lambda records: yaml.dump(records, Dumper=_DUMPER, sort_keys=False)): 2,
    json.dumps: 3,
    repr: 2,
    _labelled: 2,
    _values: 2,
    _csv: 1,
    _xml: 1,
    _html: 1,
}


def plain_text(records: Records) -> str:
    return "\n\n".join(record["text"] for record in records)
