"""Tables and prose, as terminal text, Markdown or CSV. Whatever they hold stays text in each."""

import io
import json
import os
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import click

from evaluator.base.text import printable
from evaluator.report.fitting import lay_out, terminal_width

Cell = str | int | float | None

_LINE_WIDTH = 80
_FIGURE = re.compile(r"[-+<]?[\d.][\d\s.,/%()–-]*|n/a|")
# An underscore inside a word is not emphasis; `@`, `www.` and `://` would become links.
_MARKDOWN_SPECIAL = r"(?i)[\\`*\[\]|~#$!]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|:(?=//)"
# A spreadsheet would run a cell that starts like a formula, and in many places `;` starts a cell.
_FORMULA = r'(?:^|(?<=;))(?=[ "]*+[-=+@＝＋－＠])'
_MARKDOWN_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;"})


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def render(self, format: str) -> str:
        """`table`, `markdown` or `csv`, with no line end after the last row."""
        return {"table": self.text, "markdown": self.markdown, "csv": self.csv}[format]()

    def text(self) -> str:
        lines = [[printable(_shown(cell)) for cell in row] for row in (self.columns, *self.rows)]
        header, *rows = lay_out(lines, self._figure_columns(), terminal_width())
        return "\n".join([bold(header), *rows])

    def markdown(self) -> str:
        lines = [
            [markdown_text(_shown(cell)) for cell in row] for row in (self.columns, *self.rows)
        ]
        lines.insert(1, ["---:" if is_figure else "---" for is_figure in self._figure_columns()])
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)

    def csv(self) -> str:
        import csv

        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        writer.writerows([_csv_cell(cell) for cell in row] for row in (self.columns, *self.rows))
        return buffer.getvalue().removesuffix("\n")

    def _figure_columns(self) -> list[bool]:
        return [
            all(_FIGURE.fullmatch(_shown(row[index])) for row in self.rows)
            for index in range(len(self.columns))
        ]


class Preformatted(NamedTuple):
    """Text that is neither wrapped nor escaped any further."""

    text: str
    markdown: str

    def render(self, format: str) -> str:
        return self.markdown if format == "markdown" else self.text


Block = str | Table | Preformatted  # a plain string is a paragraph


def render_block(block: Block, format: str) -> str:
    return paragraph(block, format) if isinstance(block, str) else block.render(format)


def document(blocks: Iterable[Block], format: str) -> str:
    """A CSV file holds just the first table."""
    if format == "csv":
        return next(block for block in blocks if isinstance(block, Table)).csv()
    return "\n\n".join(render_block(block, format) for block in blocks)


def bold(text: str) -> str:
    """Bold on a terminal, unless NO_COLOR is set. `click.echo` strips it elsewhere."""
    return text if os.environ.get("NO_COLOR") else click.style(text, bold=True)


def section_title(text: str, level: int) -> Preformatted:
    return Preformatted(bold(printable(text)), f"{'#' * level} {markdown_text(text)}")


def paragraph(text: str, format: str, indent: int = 0) -> str:
    if format == "markdown":
        return markdown_text(text)
    filled = textwrap.fill(
        printable(text), _LINE_WIDTH - indent, break_long_words=False, break_on_hyphens=False
    )
    return textwrap.indent(filled, " " * indent)


def markdown_text(text: str) -> str:
    """Text that renders as itself: no markup, link or mention."""
    return re.sub(_MARKDOWN_SPECIAL, r"\\\g<0>", printable(text)).translate(_MARKDOWN_ENTITIES)


def markdown_block(text: str, language: str = "") -> str:
    """A fenced block that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence + language, *map(printable, text.split("\n")), fence])


def json_report(body: Mapping[str, Any]) -> str:
    """A report with its format number and the versions that made it."""
    from evaluator.base.versions import versions

    return json.dumps({"format": 1, **body, "versions": versions()}, indent=2)


def _shown(cell: Cell) -> str:
    return "n/a" if cell is None else str(cell)


def _csv_cell(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    return re.sub(_FORMULA, "'", printable(cell))
