"""What an import made of each record."""

from pathlib import Path

from evaluator.base.text import counted, printable
from evaluator.corpus.importers.importer import Importer
from evaluator.report.tables import Cell, Table


def import_report(importer: Importer, out: Path) -> str:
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
