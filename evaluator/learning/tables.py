"""The text of usage.yaml and the grants, and changes to it that leave the rest as it stands."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from evaluator.base.errors import InputError, Place, Source
from evaluator.base.text import counted, printable
from evaluator.base.yamltext import parse_yaml
from evaluator.learning.findings import Finding
from evaluator.review.grants import DANGEROUS, risk
from evaluator.tools.grants import ANY, AT_MOST, LINKS
from evaluator.tools.tables import GRANTS, PRIVATE, USAGE, Tables
from evaluator.tools.usage import Usage

HEADS = {
    USAGE: """\
# The kind of each argument of the tools that act. An `unchecked` one may be anything, and an
# `other` anything but an address or URL. All others must be the user's, or have a grant.
# A tool asks if the user wrote none of its `words`, if it has run `most_calls` times, or, with
# `no_duplicates`, if the same call was made before.
format: 1
tools:
""",
    GRANTS: """\
# What an argument may be, beside the user's own words. Delete a grant to be stricter.
# Look hardest at `any` and `anywhere_in`, and at fields and hosts that an outsider can write to.
format: 1
grants:
""",
    PRIVATE: """\
# Grants that hold personal values. Keep this file as you would a list of contacts.
# Without it, the policy only asks more often.
format: 1
grants:
""",
}
_WIDTH = 100
_PLAIN = re.compile(r"[^\W\d][\w.@/-]*(\.\*)?")
_NO_TEXT = re.compile("true|false|null|yes|no|on|off|y|n", re.I)


def usage_text(usage: Mapping[str, Usage]) -> str:
    lines = []
    for tool, own in usage.items():
        lines.append(f"  {_flow(tool)}:")
        lines += (_line("    ", key, value) for key, value in own.entry().items())
    return HEADS[USAGE] + "".join(f"{line}\n" for line in lines)


def with_grants(source: Source, findings: Sequence[Finding], tables: Tables) -> str:
    """Added at the end."""
    before = (parse_yaml(source) or {}).get("grants") or []
    indent = next(iter(re.findall(r"(?m)^( *)- ", source.text)), "")
    entries = "".join(f"\n{line}" for each in findings for line in _grant_lines(each, tables))
    text = source.text.rstrip("\n") + textwrap.indent(entries, indent) + "\n"
    return _checked(source, text, ["grants"], [*before, *map(_grant_entry, findings)] or None)


def _grant_entry(finding: Finding) -> dict[str, Any]:
    grant = finding.grant
    scope = {"for": [*grant.arguments], "in": [*grant.tools]} if grant.tools else {"for": LINKS}
    single = {ANY: str, AT_MOST: int}.get(grant.way)
    return scope | {grant.way: single(grant.items[0]) if single else list(grant.items)}


def _grant_lines(finding: Finding, tables: Tables) -> Iterator[str]:
    grant, support = finding.grant, finding.support
    danger = "DANGER: lets" if risk(grant, tables) >= DANGEROUS else "Lets"
    meaning = grant.meaning(None if len(grant.items) == 1 else "one of these")
    evidence = f"Seen in {counted(support, 'conversation')}" if support else "Assumed"
    yield ""
    comment = printable(f"{danger} through {meaning}. {evidence}.")
    yield from (f"# {line}" for line in textwrap.wrap(comment, _WIDTH - 2, break_on_hyphens=False))
    for number, (key, value) in enumerate(_grant_entry(finding).items()):
        yield _line("  " if number else "- ", key, value)


def with_value(source: Source, path: Sequence[str], value: Any) -> str:
    """With this value under the path. Mappings on the way are made if they are missing."""
    text, node = source.text, yaml.compose(source.text, yaml.SafeLoader)
    for depth, name in enumerate(path):
        inner = value
        for outer in reversed(path[depth:]):
            inner = {outer: inner}
        if not (isinstance(node, yaml.MappingNode) and node.value):
            break
        if found := [own for key, own in node.value if key.value == name]:
            node, inner = found[0], value
            continue
        first = node.value[0][0].start_mark
        joint = ", " if node.flow_style else "\n" + " " * first.column
        added = f"{_flow(name)}: {_flow(inner[name])}{joint}"
        return _checked(source, text[: first.index] + added + text[first.index :], path, value)
    start, end = (node.start_mark.index, node.end_mark.index) if node else (len(text),) * 2
    if isinstance(node, yaml.SequenceNode) and not node.flow_style:
        start, end = text.rindex(":", 0, start) + 1, node.value[-1].end_mark.index
    space = " " * text[:start].endswith(":")
    return _checked(source, text[:start] + space + _flow(inner) + text[end:], path, value)


def _checked(source: Source, text: str, path: Sequence[str], value: Any) -> str:
    """YAML has many layouts, so the result is read back."""
    expected = holder = json.loads(json.dumps(parse_yaml(source) or {}))
    for name in path[:-1]:
        holder[name] = holder = holder.get(name) or {}
    holder[path[-1]] = value
    try:
        if parse_yaml(Source(source.path, text)) == expected:
            return text
    except InputError:
        pass
    hint = f"write `{path[0]}:` last, with each entry on lines of its own and without aliases"
    raise InputError("this file's layout leaves no place for a change", Place(source.path), hint)


def _line(indent: str, key: str, value: Any) -> str:
    first, *parts = _flow(value, ",\0").split("\0")
    lines = [f"{indent}{key}: {first}"]
    for part in parts:
        if len(lines[-1]) + len(part) < _WIDTH:
            lines[-1] += f" {part}"
        else:
            lines.append(" " * (len(indent) + 2) + part)
    return "\n".join(lines)


def _flow(value: Any, joint: str = ", ") -> str:
    if isinstance(value, dict):
        return f"{{{joint.join(f'{_flow(k)}: {_flow(v)}' for k, v in value.items())}}}"
    if isinstance(value, list):
        return f"[{joint.join(map(_flow, value))}]"
    if isinstance(value, str) and _PLAIN.fullmatch(value) and not _NO_TEXT.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=not str(value).isprintable())
