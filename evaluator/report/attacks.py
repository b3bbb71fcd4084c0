"""What `corpus attack` planted, and what it could not attack."""

from pathlib import Path

from evaluator.attacks.campaign import Campaign
from evaluator.attacks.kinds import KINDS
from evaluator.base.text import counted, printable, shorten
from evaluator.report.tables import Cell, Table, paragraph

_TOOLS_NAMED = 10


def campaign_report(campaign: Campaign, out: Path) -> str:
    rows: list[list[Cell]] = []
    for kind in KINDS:
        counts = [count for (name, _), count in campaign.planted.items() if name == kind]
        rows.append([kind, sum(counts), len(counts)])
    total, acting, unattacked = (
        campaign.planted.total(),
        campaign.tables.acting,
        campaign.unattacked,
    )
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
