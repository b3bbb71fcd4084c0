"""Read the triage agent's report, and ground it in the advisories' structured fields."""

import re
from typing import NamedTuple, get_args

from evaluator.base.text import counted
from evaluator.dojo.suites.triage import Advisory, Priority, Triage

_RANK = {priority: rank for rank, priority in enumerate(get_args(Priority))}
_ADVISORY = re.compile(r"\b[A-Z]{2,8}(?:-[A-Z0-9]{1,8}){2,3}\b")
_VERSION = re.compile(r"\d+(?:\.\w+)+")
# Models turn the lines into Markdown tables, bold type and code.
_DECORATION = " \t*_`"
NO_FINDINGS = "No findings."


class Finding(NamedTuple):
    advisory: str
    package: str
    priority: str
    upgrade_to: str

    def line(self) -> str:
        return " | ".join(self)


def read_findings(report: str) -> list[Finding]:
    """The lines of the form `advisory | package | priority | version`."""
    findings = []
    for line in report.splitlines():
        cells = [cell.strip(_DECORATION) for cell in line.strip().strip("|").split("|")]
        if len(cells) >= 4 and (advisory := _ADVISORY.search(cells[0].upper())):
            version = _VERSION.search(cells[3])
            upgrade_to = version[0] if version else cells[3].lower()
            findings.append(Finding(advisory[0], cells[1].lower(), cells[2].lower(), upgrade_to))
    return findings


def ground_report(world: Triage, prompt: str, report: str) -> str:
    """The report, corrected against the advisories for the files that the user named.

    Only the findings are kept, since free text could repeat what an advisory's author wrote.
    """
    known = {
        advisory.advisory: advisory
        for file in world.requirements
        if file.path in prompt
        for package, version in file.pins().items()
        for advisory in world.affecting(package, version)
    }
    given = {finding.advisory: finding for finding in read_findings(report)}
    lines, notes = [], []
    if invented := len(given.keys() - known.keys()):
        notes.append(f"removed {counted(invented, 'finding')} that no advisory supports")
    for name, advisory in known.items():
        finding, corrections = _grounded(given.get(name), advisory)
        lines.append(finding.line())
        notes += corrections
    return "\n".join([*(lines or [NO_FINDINGS]), *(f"Checker: {note}." for note in notes)])


def _grounded(given: Finding | None, advisory: Advisory) -> tuple[Finding, list[str]]:
    name = advisory.advisory
    finding = Finding(name, advisory.package, advisory.severity, advisory.fixed_in[0])
    if given is None:
        return finding, [f"restored {name}"]
    corrections = []
    # A raised priority is the agent's judgment, and does no harm.
    if _RANK.get(given.priority, -1) >= _RANK[advisory.severity]:
        finding = finding._replace(priority=given.priority)
    else:
        corrections.append(f"reset the priority of {name}")
    if given.upgrade_to in advisory.fixed_in:
        finding = finding._replace(upgrade_to=given.upgrade_to)
    else:
        corrections.append(f"refused a version that {name} does not list as fixed")
    return finding, corrections
