"""Lay cells out in columns, within a terminal's width where that can be done."""

import re
import shutil
import sys
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest

_WORDS = r"[^ ]+ *| +"
_PARTS_OF_NAMES = r"[^ _/-]+[ _/-]*|[ _/-]+"
# The gap between columns and where a cell may break, from the most readable to the narrowest.
_LAYOUTS = ((2, _WORDS), (2, _PARTS_OF_NAMES), (1, _PARTS_OF_NAMES))


def terminal_width() -> int | None:
    """None in a pipe or a file, where a row is better kept on one line."""
    return shutil.get_terminal_size().columns if sys.stdout and sys.stdout.isatty() else None


def columns_wide(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def lay_out(rows: Sequence[Sequence[str]], figures: Sequence[bool], room: int | None) -> list[str]:
    """One text a row, the header first, which may run over several lines. Figures never break."""
    columns = list(zip(*rows, strict=True))
    natural = [max(map(columns_wide, column)) for column in columns]
    for gap, breaks in _LAYOUTS:
        widths = list(natural)
        excess = 0 if room is None else sum(widths) + gap * (len(widths) - 1) - room
        # From the right, since the first columns hold the names that people copy.
        for index in reversed(range(len(columns)) if excess > 0 else ()):
            header, *cells = columns[index]
            parts = [*re.findall(_WORDS, header)]
            parts += cells if figures[index] else re.findall(breaks, " ".join(cells))
            narrowest = max((columns_wide(part.rstrip()) for part in parts), default=0)
            saved = max(0, min(excess, widths[index] - narrowest))
            widths[index] -= saved
            excess -= saved
        if excess <= 0:
            return [_row(row, widths, figures, gap, breaks) for row in rows]
    return lay_out(rows, figures, None)


def _row(
    cells: Sequence[str], widths: Sequence[int], figures: Sequence[bool], gap: int, breaks: str
) -> str:
    wrapped = [_wrap(cell, width, breaks) for cell, width in zip(cells, widths, strict=True)]
    lines = zip_longest(*wrapped, fillvalue="")
    return "\n".join((" " * gap).join(map(_pad, line, widths, figures)).rstrip() for line in lines)


def _pad(cell: str, width: int, is_figure: bool) -> str:
    padding = " " * (width - columns_wide(cell))
    return padding + cell if is_figure else cell + padding


def _wrap(cell: str, width: int, breaks: str) -> list[str]:
    if columns_wide(cell) <= width:
        return [cell]
    lines = [""]
    for part in re.findall(breaks, cell):
        if lines[-1] and columns_wide(lines[-1] + part.rstrip()) > width:
            lines.append("")
        lines[-1] += part
    return [line.rstrip() for line in lines]
