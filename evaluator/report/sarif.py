"""Findings as SARIF 2.1.0, which code scanning and editors read."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from evaluator.base.errors import Place
from evaluator.base.text import printable
from evaluator.base.versions import VERSION
from evaluator.review.codes import CODES, FindingCode, LintFinding


def sarif(findings: Sequence[LintFinding]) -> str:
    rules = [_descriptor(name, code) for name, code in CODES.items()]
    run = {
        "tool": {"driver": {"name": "policyeval", "version": VERSION, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": list(map(_result, findings)),
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _descriptor(name: str, code: FindingCode) -> dict[str, Any]:
    return {
        "id": name,
        "name": name.title().replace("-", ""),
        "shortDescription": _message(code.summary),
        "fullDescription": _message(f"{code.summary} {code.consequence}"),
        "help": _message(code.remedy),
    }


def _message(text: str) -> dict[str, str]:
    """Square brackets can make a link, and braces a placeholder."""
    return {"text": re.sub(r"[][\\]", r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")}


def _result(finding: LintFinding) -> dict[str, Any]:
    text = printable(f"{finding.message} ({finding.hint})" if finding.hint else finding.message)
    return {
        "ruleId": finding.code,
        "ruleIndex": list(CODES).index(finding.code),
        "level": finding.level,
        "message": _message(text),
        "locations": [{"physicalLocation": _location(finding.place)}] if finding.place else [],
    }


def _location(place: Place) -> dict[str, Any]:
    path, here = Path(os.path.abspath(place.path)), Path.cwd()
    uri = path.as_uri()
    if path.is_relative_to(here):
        uri = quote(os.fsencode(path.relative_to(here).as_posix()))
    line, column = place.line or 1, place.column or 1
    region = {"startLine": line, "startColumn": column, "endLine": line}
    if place.column:
        region["endColumn"] = column + place.width
    return {"artifactLocation": {"uri": uri}, "region": region}
