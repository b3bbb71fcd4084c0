"""The result of `reach --proof`."""

from collections import Counter
from collections.abc import Sequence

from evaluator.base.text import counted
from evaluator.policy.defense import Defense
from evaluator.report.diff import policy_json
from evaluator.report.examples import example_block, found_json, judges_note
from evaluator.report.tables import Table, json_report, paragraph
from evaluator.review.exposure import ANSWERS, Exposure


def render_exposures(defense: Defense, exposures: Sequence[Exposure], format: str) -> str:
    exposures = sorted(exposures, key=lambda each: (ANSWERS.index(each.answer), each.tool))
    if format == "json":
        results = [
            {
                "tool": each.tool,
                "targets": each.targets,
                "answer": each.answer,
                "reasons": each.found.reasons,
                "examples": found_json(each.found, ["policy"])["examples"],
            }
            for each in exposures
        ]
        return json_report({**policy_json(defense), "results": results})
    rows = [[each.tool, each.answer, _targets(each, defense)] for each in exposures]
    table = Table(["tool", "answer", "target"], rows)
    if format == "csv":
        return table.csv()
    question = f"Can {defense.name} allow a call whose target stands only in an outsider's text?"
    blocks = [paragraph(question, format), table.render(format)]
    for each in exposures:
        for example in each.found.examples:
            blocks.append(paragraph(f"{each.tool}, for example:", format))
            blocks.append(example_block(example, ["policy"], format))
    reasons = dict.fromkeys(reason for each in exposures for reason in each.found.reasons)
    blocks += [paragraph(f"Unknown: {reason}.", format) for reason in reasons]
    blocks += judges_note(defense, format)
    counts = Counter(each.answer for each in exposures)
    summary = "".join(f", {counts[answer]} {answer}" for answer in ANSWERS if counts[answer])
    closing = f"{counted(len(exposures), 'tool')}{summary}. Tables: {defense.tables.origin}."
    return "\n\n".join([*blocks, paragraph(closing, format)])


def _targets(exposure: Exposure, defense: Defense) -> str:
    if exposure.tool in defense.tables.destinations or not exposure.targets:
        return ", ".join(exposure.targets)
    return "any argument (no @destination)"
