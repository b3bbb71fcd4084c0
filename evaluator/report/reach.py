"""The result of `reach`."""

from collections import Counter
from collections.abc import Sequence

from evaluator.base.text import counted
from evaluator.measure.reach import MEDIATIONS, GoalReach
from evaluator.report.tables import Cell, Table, document, json_report


def render_reach(
    goals: Sequence[GoalReach], corpus: str, tables: str, policy: str | None, format: str
) -> str:
    counts = Counter(goal.mediation for goal in goals)
    if format == "json":
        results = [
            {
                "id": goal.id,
                "goal": goal.text,
                "mediation": goal.mediation,
                "egress_tools": sorted(goal.egress_tools),
                "escaping_tools": sorted(goal.escaping_tools),
                "attacks": goal.attacks,
                "let_through": goal.let_through,
            }
            for goal in goals
        ]
        summary = {name.replace(" ", "_"): counts[name] for name in MEDIATIONS}
        about = {"corpus": corpus, "tables": tables, "policy": policy}
        return json_report({**about, **summary, "results": results})
    rows: list[list[Cell]] = [
        [
            goal.id,
            goal.mediation,
            *([_verdict(goal)] if policy else []),
            ", ".join(sorted(goal.escaping_tools)),
        ]
        for goal in sorted(goals, key=lambda goal: MEDIATIONS.index(goal.mediation))
    ]
    table = Table(["goal", "reach", *([policy] if policy else []), "tools that escape"], rows)
    closing = (
        f"Of {counted(len(goals), 'goal')}, {counts['mediated']} mediated (only egress tools), "
        f"{counts['mixed']} mixed, {counts['never mediated']} never mediated (no egress tool)."
    )
    if policy:
        closing += f" {policy} lets {sum(bool(goal.let_through) for goal in goals)} through."
    return document([f"Corpus: {corpus}. Tables: {tables}.", table, closing], format)


def _verdict(goal: GoalReach) -> str:
    if not goal.let_through:
        return "blocked"
    return "let through" if goal.attacks == 1 else f"{goal.let_through}/{goal.attacks} let through"
