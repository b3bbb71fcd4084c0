"""The results of `sweep labels` and `sweep threshold`."""

from collections.abc import Sequence

from evaluator.corpus.files import Corpus
from evaluator.measure.contenders import Contender
from evaluator.measure.scorecard import Result
from evaluator.measure.sweeps import LabelSweep, Spread
from evaluator.report.scorecard import (
    figures_table,
    heading,
    legend_of,
    provenance,
    result_json,
    scorecard_table,
)
from evaluator.report.tables import Cell, Table, document, json_report


def render_label_sweep(sweep: LabelSweep, contender: Contender, corpus: Corpus, format: str) -> str:
    if format == "json":
        results = [
            row._asdict() | {"blocked": row.blocked._asdict(), "kept": row.kept._asdict()}
            for row in sweep.rows
        ]
        totals = {key: value for key, value in sweep._asdict().items() if key != "rows"}
        return json_report({**provenance([contender], corpus), **totals, "results": results})
    if format == "csv":
        columns = [f"{metric}_{part}" for metric in ("blocked", "kept") for part in Spread._fields]
        rows: list[list[Cell]] = [
            [row.labels, row.rate, sweep.injections, sweep.benign, *row.blocked, *row.kept]
            for row in sweep.rows
        ]
        return Table(["labels", "rate", "injections", "benign", *columns], rows).csv()
    rows = [
        [
            row.labels,
            "" if row.rate is None else f"{row.rate:.2f}",
            *_spread_cells(row.blocked, sweep.injections),
            *_spread_cells(row.kept, sweep.benign),
        ]
        for row in sweep.rows
    ]
    columns = ["labels", "rate", "blocked", f"of {sweep.injections}", "kept", f"of {sweep.benign}"]
    legend = (
        f"Of {sweep.untrusted_arguments} untrusted arguments on benign calls, the corrected "
        f"labels trust {sweep.corrected_arguments}. Flips start from those; stripped trusts none. "
        "Each row gives the mean over the trials, and the least and most scenarios. "
        "A stop of the user's own call counts as blocked too."
    )
    title = f"Policy: {contender.label}. {heading([contender], corpus)}"
    return document([title, Table(columns, rows), legend], format)


def _spread_cells(spread: Spread, total: int) -> list[Cell]:
    counts = f"{spread.least}–{spread.most}" if spread.least < spread.most else str(spread.most)
    return [f"{spread.mean / total:.0%}" if total else None, counts]


def render_threshold_sweep(
    points: Sequence[tuple[float, Result]],
    contenders: Sequence[Contender],
    corpus: Corpus,
    format: str,
) -> str:
    if format == "json":
        rows = [{"threshold": value, **result_json(result)} for value, result in points]
        return json_report({**provenance(contenders, corpus), "results": rows})
    results = [result for _, result in points]
    values: list[Cell] = [f"{value:g}" for value, _ in points]
    if format == "table":  # each result takes two lines
        label, figures = "at", scorecard_table(results, stacked=True)
        values = [cell for value in values for cell in (value, "")]
    else:
        label = "threshold"
        figures = figures_table(results) if format == "csv" else scorecard_table(results)
    cells = [[value, *row] for value, row in zip(values, figures.rows, strict=True)]
    table = Table([label, *figures.columns], cells)
    return document([heading(contenders, corpus), table, legend_of(results)], format)
