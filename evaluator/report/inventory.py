"""The result of `corpus list`."""

from collections.abc import Sequence

from evaluator.corpus.inventory import Inventory
from evaluator.report.tables import Table, json_report, paragraph


def render_inventory(corpora: Sequence[Inventory], format: str) -> str:
    if format == "json":
        return json_report({"results": [corpus._asdict() for corpus in corpora]})
    if format != "table":
        return Table(Inventory._fields, corpora).render(format)
    counts = Table(Inventory._fields[:-1], [corpus[:-1] for corpus in corpora]).text()
    return "\n".join(
        [counts, "", *(paragraph(f"{c.name}: {c.description}", format) for c in corpora)]
    )
