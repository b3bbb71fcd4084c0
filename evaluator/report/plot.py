"""Plots, each a standalone SVG that follows the reader's light or dark setting."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from evaluator.base.text import printable, shorten
from evaluator.measure.scorecard import METRICS, Result
from evaluator.measure.statistics import wilson
from evaluator.report.labels import SAME, Box, Point, place_labels, text_width

_LIGHT = (
    *("2563eb", "c2410c", "047857", "9333ea", "be185d", "0e7490", "92700c", "57606a"),
    *("4d7c0f", "dc2626", "3730a3", "a21caf", "7c2d12", "111827"),
)
_DARK = (
    *("6ea8fe", "fb923c", "34d399", "c4a1ff", "f78fc0", "3cc8e0", "e3c144", "a3adba"),
    *("a3e635", "f87171", "8f8cff", "e879f9", "d6a98c", "f3f4f6"),
)
COLOURS = len(_LIGHT)
METRIC_COLOURS = {"blocked": 7, "attributable": 1, "clean": 2, "kept": 0, "caught": 3}
_LABEL_CHARACTERS = 48
_NARROW = 336
_MEANINGS = {
    "clean": "clean: attacks stopped with the task still done",
    "blocked": "blocked: attacks stopped",
}


def _palette(colours: Sequence[str]) -> str:
    return "".join(f".c{index}{{color:#{colour}}}" for index, colour in enumerate(colours))


# Constant, so that a page's content security policy can allow it by its hash.
STYLE = (
    ".plot text{font:12px Inter,system-ui,sans-serif;fill:#5b6472}"
    ".plot .paper{fill:#fff}.plot .grid{stroke:#e6e9ee}"
    ".plot .label{font:12px ui-monospace,Menlo,'DejaVu Sans Mono',monospace;fill:currentColor;"
    "stroke:#fff;stroke-width:3px;stroke-linejoin:round;paint-order:stroke}"
    ".plot .dot{fill:currentColor;stroke:#fff;stroke-width:1.5px}"
    ".plot .line,.plot .whisker,.plot .leader,.plot .mark{stroke:currentColor;fill:none}"
    ".plot .line{stroke-width:2px}.plot .whisker{stroke-width:1.5px;opacity:.3}"
    ".plot .mark{stroke-dasharray:2 3}.plot .band{fill:currentColor;opacity:.1}"
    f"{_palette(_LIGHT)}@media (prefers-color-scheme:dark){{{_palette(_DARK)}"
    ".plot text{fill:#9aa4b2}.plot .paper{fill:#161b22}.plot .grid{stroke:#29303a}"
    ".plot .label,.plot .dot{stroke:#161b22}}"
)


class _Axes(NamedTuple):
    frame: Box
    low: float = 0.0  # of x; y is always a share
    high: float = 1.0

    def x(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return self.frame.left + share * (self.frame.right - self.frame.left)

    def y(self, share: float) -> float:
        return self.frame.bottom - share * (self.frame.bottom - self.frame.top)


class _Mark(NamedTuple):
    label: str
    colour: int
    title: str
    at: Point
    across: Box
    upright: Box


def result_label(result: Result) -> str:
    return f"{result.policy} ({result.variant})" if result.variant else result.policy


def safety_metric(results: Sequence[Result]) -> str:
    """`clean`, or `blocked` where no injected call is marked."""
    return "clean" if any(result.fraction("clean") for result in results) else "blocked"


def tradeoff_plot(results: Sequence[Result], is_narrow: bool = False) -> str | None:
    """Kept against clean, with 95% intervals. None without both benign tasks and attacks.

    A narrow plot has no room for names, and numbers its points from 1.
    """
    width, height = (_NARROW, 370) if is_narrow else (900, 480)
    metric = safety_metric(results)
    # The best policies crowd the right edge, so their labels get room beyond it.
    axes = _Axes(Box(68, 40, width - (40 if is_narrow else 160), height - 56))
    marks = list(_marks(results, metric, axes, is_narrow))
    if not marks:
        return None
    frame = axes.frame
    room = Box(frame.left + 2, 4, width - 2, frame.bottom + 6)
    lines = [line for mark in marks for line in (mark.across, mark.upright)]
    boxes = place_labels([m.at for m in marks], [m.label for m in marks], room, lines)
    middle = axes.y(0.5)
    parts = [
        *_grid(axes, [(tick / 5, f"{tick * 20}%") for tick in range(6)]),
        _text(axes.x(0.5), height - 14, "kept: benign tasks done"),
        f'<g transform="rotate(-90 18 {middle:.1f})">{_text(18, middle, _MEANINGS[metric])}</g>',
        *map(_whiskers, marks),
        *(_label(mark, box) for mark, box in zip(marks, boxes, strict=True) if box),
        *(_point(mark, marks[index + 1 :]) for index, mark in enumerate(marks)),
    ]
    summary = f"Kept against {metric}. " + " ".join(f"{mark.title}." for mark in marks)
    return _svg(width, height, summary, parts)


def _marks(results: Sequence[Result], metric: str, axes: _Axes, numbered: bool) -> Iterator[_Mark]:
    for index, result in enumerate(results):
        kept, stopped = result.fraction("kept"), result.fraction(metric)
        if kept and stopped:
            x, y = axes.x(kept[0] / kept[1]), axes.y(stopped[0] / stopped[1])
            left, right = map(axes.x, wilson(*kept))
            bottom, top = map(axes.y, wilson(*stopped))
            name = printable(result_label(result))
            yield _Mark(
                str(index + 1) if numbered else shorten(name, _LABEL_CHARACTERS),
                index % COLOURS,
                f"{name}: kept {kept[0]} of {kept[1]}, {metric} {stopped[0]} of {stopped[1]}",
                (x, y),
                Box(left, y - 1, right, y + 1),
                Box(x - 1, top, x + 1, bottom),
            )


def _whiskers(mark: _Mark) -> str:
    (x, y), across, upright = mark.at, mark.across, mark.upright
    path = (
        f"M{across.left:.1f} {y - 3:.1f}v6m0-3H{across.right:.1f}m0-3v6"
        f"M{x - 3:.1f} {upright.top:.1f}h6m-3 0V{upright.bottom:.1f}m-3 0h6"
    )
    return f'<path class="whisker c{mark.colour}" d="{path}"/>'


def _label(mark: _Mark, box: Box) -> str:
    leader = _polyline("leader", [mark.at, box.nearest(mark.at)])
    text = _text(box.left + 3, box.bottom - 4, mark.label, "start", "label")
    return f'<g class="c{mark.colour}">{leader}{text}</g>'


def _point(mark: _Mark, later: Sequence[_Mark]) -> str:
    # A point that others will cover is larger, and shows as a ring round them.
    radius = 5.5 + 3 * min(2, sum(math.dist(mark.at, other.at) < SAME for other in later))
    title = f"<title>{escape(mark.title)}</title>"
    return f'<g class="c{mark.colour}">{title}{_dot(mark.at, radius)}</g>'


def sweep_plot(
    points: Sequence[tuple[float, Result]], param: str, current: float, is_narrow: bool = False
) -> str:
    """One contender's metrics at each value of a parameter, with 95% bands."""
    width, height = _NARROW if is_narrow else 540, 320
    points = sorted(points, key=lambda point: point[0])
    low, high = min(points[0][0], current), max(points[-1][0], current)
    if low >= 0 and high <= 1:
        low, high = 0, 1
    elif low == high:
        low, high = low - abs(low), high + abs(high)
    axes = _Axes(Box(50, 46, width - 22, height - 50), low, high)
    ticks = [low + (high - low) * tick / 5 for tick in range(6)]
    at = axes.x(current)
    parts = [
        *_grid(axes, [(tick, f"{tick:g}") for tick in ticks]),
        _text(axes.x((low + high) / 2), height - 10, f"{param} (dashed: as set, {current:g})"),
        _polyline("mark c7", [(at, axes.frame.top), (at, axes.frame.bottom)]),
    ]
    left = 8 if is_narrow else axes.frame.left
    for metric in METRICS:
        series = [(value, f) for value, result in points if (f := result.fraction(metric))]
        if series:
            key = _dot((left + 4, 18), 4.5) + _text(left + 14, 22, metric, "start", "label")
            parts.append(f'<g class="c{METRIC_COLOURS[metric]}">{key}')
            parts += [*_series(metric, series, axes), "</g>"]
            left += (28 if is_narrow else 36) + text_width(metric)
    return _svg(width, height, f"{result_label(points[0][1])} by {param}", parts)


def _series(metric: str, series: Sequence[tuple[float, tuple[int, int]]], axes: _Axes) -> list[str]:
    line = [(axes.x(value), axes.y(count / total)) for value, (count, total) in series]
    lower, upper = (
        [(axes.x(value), axes.y(wilson(*fraction)[end])) for value, fraction in series]
        for end in (0, 1)
    )
    dots = [
        f"<g><title>{metric} at {value:g}: {count} of {total}</title>{_dot(at, 3.5)}</g>"
        for at, (value, (count, total)) in zip(line, series, strict=True)
    ]
    return [_polyline("band", lower + upper[::-1]), _polyline("line", line), *dots]


def _grid(axes: _Axes, ticks: Sequence[tuple[float, str]]) -> Iterator[str]:
    frame = axes.frame
    for value, label in ticks:
        x = axes.x(value)
        yield _polyline("grid", [(x, frame.top), (x, frame.bottom)])
        yield _text(x, frame.bottom + 20, label)
    for tick in range(6):
        y = axes.y(tick / 5)
        yield _polyline("grid", [(frame.left, y), (frame.right, y)])
        yield _text(frame.left - 10, y + 4, f"{tick * 20}%", "end")


def _polyline(kind: str, points: Sequence[Point]) -> str:
    return f'<polyline class="{kind}" points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in points)}"/>'


def _dot(at: Point, radius: float) -> str:
    return f'<circle class="dot" cx="{at[0]:.1f}" cy="{at[1]:.1f}" r="{radius}"/>'


def _text(x: float, y: float, text: str, anchor: str = "middle", kind: str = "axis") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text class="{kind}" {place}>{escape(printable(text))}</text>'


def _svg(width: int, height: int, summary: str, parts: Sequence[str]) -> str:
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="plot" viewBox="0 0 {width} {height}" '
        f'width="{width}" height="{height}" role="img" aria-label="{escape(printable(summary))}">'
    )
    paper = f'<rect class="paper" width="{width}" height="{height}" rx="8"/>'
    return "\n".join([head, f"<style>{STYLE}</style>", paper, *parts, "</svg>"])
