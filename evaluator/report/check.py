"""The reports of `check`: its findings, and what a policy is compiled against and to."""

import textwrap
from typing import Any

from evaluator.base.errors import describe
from evaluator.base.text import counted, printable
from evaluator.policy.defense import Defense
from evaluator.report.sarif import sarif
from evaluator.report.tables import json_report
from evaluator.review.checks import CheckResult
from evaluator.review.codes import LintFinding
from evaluator.solver.unknowns import OUTSIDE

_LEVELS = ("error", "warning", "note")


def render_check(checked: CheckResult, format: str) -> str:
    if format == "sarif":
        return sarif(checked.findings)
    if format == "json":
        return json_report({"files": checked.files, "findings": list(map(_json, checked.findings))})
    counts = [counted(count, level) for level in _LEVELS if (count := checked.count(level))]
    summary = f"{counted(len(checked.files), 'file')} checked: {', '.join(counts) or 'no findings'}"
    return "\n".join([*map(_text, checked.findings), summary])


def _text(finding: LintFinding) -> str:
    place = finding.place
    if place and finding.rule is not None:
        place = place._replace(excerpt=None)  # its first line would show only the `@id`
    return describe(f"{finding.level}: {finding.message} [{finding.code}]", place, finding.hint)


def _json(finding: LintFinding) -> dict[str, Any]:
    path, line, column = finding.place[:3] if finding.place else (None, None, None)
    fields = {name: value for name, value in finding._asdict().items() if name != "place"}
    return fields | {"path": path, "line": line, "column": column}


def compiled_python(defense: Defense) -> str:
    """One function for each set of tools that meet the same rules."""
    sharing: dict[tuple[str, ...], list[str]] = {}
    for tool in [*defense.tables.actions, OUTSIDE]:
        sharing.setdefault(tuple(rule.id for rule in defense.program(tool).rules), []).append(tool)
    blocks = []
    for tools in sharing.values():
        names = ", ".join(printable(tool) or "tools outside the catalog" for tool in tools)
        comment = textwrap.fill(f"For {names}", 100, initial_indent="# ", subsequent_indent="# ")
        blocks.append(f"{comment}\n{defense.program(tools[0]).python()}")
    return "\n\n".join(blocks)
