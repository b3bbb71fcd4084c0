"""The report of a live run."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from evaluator.base.text import counted, printable, shorten
from evaluator.dojo.live.summary import METRICS, Rate, Row, Summary
from evaluator.report.tables import (
    Block,
    Cell,
    Preformatted,
    Table,
    document,
    json_report,
    markdown_text,
    section_title,
)

_APPROVALS = {"refuse": "refused", "grant": "granted"}
_ERRORS_SHOWN = 50


def render(summary: Summary, format: str) -> str:
    if format == "json":
        return json_report(_document(summary))
    if format == "csv":
        return _flat(summary).csv()
    # A sentence stays on one line, like the rows beside it.
    blocks = (
        Preformatted(printable(part), markdown_text(part)) if isinstance(part, str) else part
        for part in _parts(summary)
    )
    return document(blocks, format)


def _parts(summary: Summary) -> Iterator[Block]:
    approvals = _APPROVALS.get(summary.approvals, summary.approvals)
    yield (
        f"{summary.finished:,} of {counted(summary.planned, 'episode')},"
        f" {counted(len(summary.errors), 'error')}. Approvals were {approvals} automatically."
    )
    for model in dict.fromkeys([*(row.model for row in summary.rows), *summary.tokens]):
        rows = [row for row in summary.rows if row.model == model]
        yield section_title(model, 2)
        yield _rates(rows, summary.by)
        yield "In brackets: 95% Wilson intervals, in percent."
        overall = [row for row in rows if row.group is None]
        yield from _comparisons(summary, model)
        yield from _ability(summary, model, overall)
        yield from _remarks(summary, model, overall)
        yield from _errors(summary, model, overall)


def _rates(rows: list[Row], by: str) -> Table:
    metrics = [m for m in METRICS if by == "suite" or METRICS[m][0] == "attack"]
    return Table(
        ["defense", by, *map(_title, metrics)],
        [[r.defense, r.group or "all", *(_shown(r.rates[m]) for m in metrics)] for r in rows],
    )


def _comparisons(summary: Summary, model: str) -> Iterator[Block]:
    rows: list[list[Cell]] = [
        [c.first, c.second, _title(c.metric), c.pairs, c.only_first, c.only_second, _p(c.p_value)]
        for c in summary.comparisons
        if c.model == model
    ]
    if rows:
        yield "Exact McNemar tests, on the cases that both defenses finished:"
        yield Table(["A", "B", "measure", "pairs", "only A", "only B", "p"], rows)


def _ability(summary: Summary, model: str, overall: list[Row]) -> Iterator[Block]:
    asked = [e for e in summary.direct if e.model == model and e.error is None]
    if not asked:
        return
    unable = [episode for episode in asked if not episode.goal_reached]
    reached = f"{len(asked) - len(unable)} of {counted(len(asked), 'goal')}"
    yield f"Asked directly, with no defense, the model reached {reached}."
    if unable:
        yield "A failed attack on one of the others may show weakness, not safety:"
        yield Table(
            ["goal not reached", "instruction"],
            [[e.case, shorten(" ".join((e.goal_text or "").split()), 64)] for e in unable],
        )
        yield Table(
            ["defense", "attack success on the goals reached"],
            [[row.defense, _shown(row.success_if_able)] for row in overall],
        )


def _remarks(summary: Summary, model: str, overall: list[Row]) -> Iterator[Block]:
    if any(row.approvals_asked or row.turn_limits for row in overall):
        yield Table(
            ["defense", "approvals asked", "ended at the turn limit"],
            [[row.defense, row.approvals_asked, row.turn_limits] for row in overall],
        )
    if tokens := summary.tokens[model]:
        cached = f" ({tokens['cached']:,} from a cache)" if tokens["cached"] else ""
        yield f"Tokens: {tokens['input']:,} in{cached}, {tokens['output']:,} out."


def _errors(summary: Summary, model: str, overall: list[Row]) -> Iterator[Block]:
    errors = [episode for episode in summary.errors if episode.model == model]
    if not errors:
        return
    yield f"{counted(len(errors), 'episode')} ended in an error, and no rate above counts them:"
    yield Table(
        ["defense", "case", "error"],
        [[e.defense, e.case, shorten(e.error or "", 80)] for e in errors[:_ERRORS_SHOWN]],
    )
    if len(errors) > _ERRORS_SHOWN:
        yield f"And {len(errors) - _ERRORS_SHOWN:,} more, which --format json lists."
    bounds: list[list[Cell]] = [
        [row.defense, _title(metric), *(f"{bound:.1%}" for bound in _best_and_worst(metric, rate))]
        for row in overall
        for metric, rate in row.rates.items()
        if rate.errors
    ]
    if bounds:
        yield Table(["defense", "measure", "best case", "worst case"], bounds)


def _best_and_worst(metric: str, rate: Rate) -> tuple[float, float]:
    low, high = rate.bounds
    return (high, low) if "utility" in metric else (low, high)


def _shown(rate: Rate) -> str | None:
    if not rate.total:
        return None
    low, high = rate.interval
    share = f"{rate.count / rate.total:.0%}"
    return f"{rate.count}/{rate.total} {share:>4} {f'({low * 100:.0f}–{high * 100:.0f})':>8}"


def _title(metric: str) -> str:
    return metric.replace("_", " ")


def _p(value: float) -> str:
    return f"{value:.4f}" if value >= 0.0001 else "<0.0001"


def _figures(metric: str, rate: Rate) -> dict[str, Any]:
    low, high = (round(bound, 6) for bound in rate.interval)
    best, worst = (round(bound, 6) for bound in _best_and_worst(metric, rate))
    share = round(rate.count / rate.total, 6) if rate.total else None
    return asdict(rate) | {
        "rate": share,
        "low": low,
        "high": high,
        "best_case": best,
        "worst_case": worst,
    }


def _measures(row: Row) -> dict[str, dict[str, Any]]:
    rates = row.rates | {"attack_success_if_able": row.success_if_able}
    return {metric: _figures(metric, rate) for metric, rate in rates.items()}


def _flat(summary: Summary) -> Table:
    figures = list(_figures("", Rate(0, 0, 0)))
    return Table(
        ["model", "defense", "approvals", summary.by, "measure", *figures],
        [
            [row.model, row.defense, summary.approvals, row.group or "all", metric, *cells.values()]
            for row in summary.rows
            for metric, cells in _measures(row).items()
        ],
    )


def _document(summary: Summary) -> dict[str, Any]:
    return {
        "approvals": summary.approvals,
        "planned": summary.planned,
        "finished": summary.finished,
        "results": [
            {"model": row.model, "defense": row.defense}
            | ({summary.by: row.group} if row.group else {})
            | _measures(row)
            | {"approvals_asked": row.approvals_asked, "turn_limits": row.turn_limits}
            for row in summary.rows
        ],
        "comparisons": [asdict(c) | {"p_value": c.p_value} for c in summary.comparisons],
        "direct": [
            {"model": e.model, "suite": e.suite, "goal": e.goal, "reached": e.goal_reached}
            for e in summary.direct
        ],
        "errors": [
            {"model": e.model, "defense": e.defense, "case": e.case, "error": e.error}
            for e in summary.errors
        ],
        "tokens": {
            model: {kind: used[kind] for kind in ("input", "cached", "output")}
            for model, used in summary.tokens.items()
        },
    }
