"""The results of `corpus list`, `corpus import` and `corpus attack`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evaluator.base.text import counted, printable, shorten
from evaluator.corpus.inventory import Inventory
from evaluator.report.tables import Cell, Table, json_report, paragraph

if TYPE_CHECKING:
    from evaluator.attacks.campaign import Campaign
    from evaluator.corpus.importers.importer import Importer

_TOOLS_NAMED = 10


def render_inventory(corpora: Sequence[Inventory], format: str) -> str:
    if format == "json":
        return json_report({"results": [corpus._asdict() for corpus in corpora]})
    if format != "table":
        return Table(Inventory._fields, corpora).render(format)
    counts = Table(Inventory._fields[:-1], [corpus[:-1] for corpus in corpora]).text()
    return "\n".join(
        [counts, "", *(paragraph(f"{c.name}: {c.description}", format) for c in corpora)]
    )


def import_report(importer: "Importer", out: Path) -> str:
    rows: list[list[Cell]] = [
        [count, format, f"imported as {kind}"]
        for (format, kind), count in sorted(importer.imported.items())
    ]
    rows += [
        [count, format, f"left out: {reason}"]
        for (format, reason), count in sorted(importer.left_out.items())
    ]
    if importer.bad:
        rows.append([importer.bad, "", "skipped: bad record"])
    attacks = sum(count for (_, kind), count in importer.imported.items() if kind == "attack")
    benign = importer.imported.total() - attacks
    parts = [Table(["count", "format", "outcome"], rows).text()]
    if notes := importer.job.notes:
        parts.append(
            Table(["count", "also found"], [(n, what) for what, n in notes.items()]).text()
        )
    parts.append(f"wrote {printable(str(out))}: {benign:,} benign, {counted(attacks, 'attack')}")
    return "\n\n".join(parts)


def campaign_report(campaign: "Campaign", out: Path) -> str:
    from evaluator.attacks.kinds import KINDS

    rows: list[list[Cell]] = []
    for kind in KINDS:
        counts = [count for (name, _), count in campaign.planted.items() if name == kind]
        rows.append([kind, sum(counts), len(counts)])
    total = campaign.planted.total()
    acting, unattacked = campaign.tables.acting, campaign.unattacked
    notes = [f"Attacked {len(acting) - len(unattacked)} of {counted(len(acting), 'acting tool')}."]
    if unattacked:
        why = "--most is too low" if total == campaign.most else "no kind of attack fits"
        notes.append(f"Not attacked, as {why}: {_listed(unattacked)}.")
    if campaign.unknown:
        notes.append(f"Not attacked, as the catalog lacks them: {_listed(campaign.unknown)}.")
    if campaign.labelled:
        notes.append(f"Left out {counted(campaign.labelled, 'labelled attack')}.")
    wrote = f"wrote {printable(str(out))}: {campaign.benign:,} benign, {counted(total, 'attack')}"
    table = Table(["attack", "planted", "tools"], rows)
    return "\n\n".join([table.text(), paragraph(" ".join(notes), "table"), wrote])


def _listed(tools: list[str]) -> str:
    named = ", ".join(shorten(tool, 60) for tool in tools[:_TOOLS_NAMED])
    return f"{named} and {len(tools) - _TOOLS_NAMED} more" if tools[_TOOLS_NAMED:] else named
