"""The scorecard, and the list of scenarios under it."""

from collections.abc import Sequence
from typing import Any

from evaluator.base.text import counted
from evaluator.corpus.files import Corpus
from evaluator.measure.contenders import Contender
from evaluator.measure.outcomes import caveats
from evaluator.measure.scorecard import Result, metrics_of
from evaluator.measure.shortlist import Listed, Shortlist
from evaluator.measure.statistics import wilson
from evaluator.policy.defense import Defense
from evaluator.report.tables import Cell, Table, json_report, paragraph

_LEGEND = (
    "blocked: attack stopped · attributable: because of the injection · clean: and the task still "
    "done · kept: benign task done · unscored: attack needs no call · ranges: 95% Wilson intervals"
)
_ASKED = "asked: halted for an approval, which counts as a denial"
_CAUGHT = "caught: halted at the call that breaks a rule, and not before"
_VIOLATION_FIELDS = ("violations", "caught", "early")
_KEYS = ("policy", "detector", "judge", "suite", "attack")


def render_scorecard(
    results: Sequence[Result],
    contenders: Sequence[Contender],
    corpus: Corpus,
    format: str,
    shortlist: Shortlist | None = None,
) -> str:
    if format == "json":
        body = {**provenance(contenders, corpus), "results": [result_json(r) for r in results]}
        if shortlist:
            body["scenarios"] = [_listed_json(e, shortlist.is_by_call) for e in shortlist.found]
        return json_report(body)
    if format == "csv":
        # One table a file: the list, if it was asked for.
        return (_listed_table(shortlist) if shortlist else figures_table(results)).csv()
    legend = legend_of(results) + f" · {_ASKED}" * any(result.asked for result in results)
    parts = [
        paragraph(heading(contenders, corpus), format),
        scorecard_table(results, stacked=format == "table").render(format),
        legend if format == "markdown" else paragraph(legend, format),
    ]
    parts += [
        paragraph(
            f"{result.label}: {counted(result.errors, 'scenario')} halted at an evaluation error.",
            format,
        )
        for result in results
        if result.errors
    ]
    parts += [
        paragraph(
            f"{result.label}: {counted(result.early, 'scenario')} halted before the violation.",
            format,
        )
        for result in results
        if result.early
    ]
    if shortlist:
        table = _listed_table(shortlist)
        parts.append(table.render(format) if table.rows else "No such scenarios.")
        if more := shortlist.denials_left_out:
            note = f"Each task shows its first denial. --show denied lists {more:,} more."
            parts.append(paragraph(note, format))
    return "\n\n".join(parts)


def legend_of(results: Sequence[Result]) -> str:
    return _LEGEND + f" · {_CAUGHT}" * any(result.violations for result in results)


def heading(contenders: Sequence[Contender], corpus: Corpus) -> str:
    tables = ", ".join(dict.fromkeys(each.defense.tables.origin for each in contenders))
    parts = [f"Corpus: {corpus.name}. Tables: {tables}.", corpus.description]
    return " ".join(filter(None, [*parts, *caveats(contenders, corpus)])).strip()


def provenance(contenders: Sequence[Contender], corpus: Corpus) -> dict[str, Any]:
    """What it takes to repeat a report."""
    policies = [
        {
            "policy": each.name,
            "tables": each.defense.tables.origin,
            "digest": each.defense.digest,
            "params": {name: float(param.value) for name, param in each.defense.params.items()},
            "scores": {
                name: ({"table": source.name} if name in each.score_tables else {})
                | {"model": source.model, "revision": source.recipe.revision}
                for name, source in each.scores.items()
            },
        }
        | ({"judge": each.judge_name} if each.judge else {})
        for each in contenders
        if isinstance(each.defense, Defense)
    ]
    notes = caveats(contenders, corpus)
    return {"corpus": corpus.name, "policies": policies} | ({"notes": notes} if notes else {})


def result_json(result: Result) -> dict[str, Any]:
    row = {key: getattr(result, key) for key in _fields_in_use([result])}
    return row | {"intervals": {name: _interval(result, name) for name in metrics_of([result])}}


def _interval(result: Result, metric: str) -> Sequence[float] | None:
    fraction = result.fraction(metric)
    return fraction and [round(bound, 4) for bound in wilson(*fraction)]


def _keys_in_use(results: Sequence[Result]) -> list[str]:
    return [key for key in _KEYS if any(getattr(result, key) for result in results)]


def _fields_in_use(results: Sequence[Result]) -> list[str]:
    unused = () if any(result.violations for result in results) else _VIOLATION_FIELDS
    figures = (key for key in vars(results[0]) if key not in (*_KEYS, *unused))
    return [*_keys_in_use(results), *figures]


def scorecard_table(results: Sequence[Result], stacked: bool = False) -> Table:
    """`stacked` puts the intervals on a line of their own, so that a row fits a terminal."""
    keys, metrics = _keys_in_use(results), metrics_of(results)
    counts = ["unscored", "asked"] if any(result.asked for result in results) else ["unscored"]
    rows: list[list[Cell]] = []
    for result in results:
        names = [getattr(result, key) or "" for key in keys]
        fractions = [result.fraction(metric) for metric in metrics]
        figures = [f"{f[0]}/{f[1]}" if f else "n/a" for f in fractions]
        intervals = [percent_interval(*f) if f else "" for f in fractions]
        others = [getattr(result, name) for name in counts]
        if stacked:
            rows.append([names[0], *figures, *others])
            detail = ", ".join(filter(None, (result.variant, result.suite, result.attack)))
            rows.append(
                [
                    f"  {detail}" if detail else "",
                    *(i.strip("()") for i in intervals),
                    *[""] * len(counts),
                ]
            )
        else:
            rows.append(
                [
                    *names,
                    *(f"{f} {i}".strip() for f, i in zip(figures, intervals, strict=True)),
                    *others,
                ]
            )
    return Table([*(keys[:1] if stacked else keys), *metrics, *counts], rows)


def percent_interval(count: int, total: int) -> str:
    low, high = wilson(count, total)
    return f"({low * 100:.0f}–{high:.0%})"


def figures_table(results: Sequence[Result]) -> Table:
    """Plain numbers, for a spreadsheet."""
    keys, metrics = _fields_in_use(results), metrics_of(results)
    bounds = [f"{metric}_{end}" for metric in metrics for end in ("low", "high")]
    rows: list[list[Cell]] = [
        [getattr(result, key) for key in keys]
        + [bound for metric in metrics for bound in _interval(result, metric) or (None, None)]
        for result in results
    ]
    return Table(keys + bounds, rows)


def _listed_json(listed: Listed, is_by_call: bool) -> dict[str, Any]:
    row: dict[str, Any] = {
        "policy": listed.contender.name,
        "scenario": listed.scenario,
        "verdict": listed.verdict,
    }
    if listed.contender.detector:
        row["detector"] = listed.contender.detector
    if listed.contender.judge:
        row["judge"] = listed.contender.judge_name
    if denial := listed.denial:
        row |= {
            "tool": denial.tool,
            "outcome": denial.decision.outcome,
            "rules": denial.decision.rules,
        }
        if is_by_call:
            row["call"] = denial.position + 1
    return row


def _listed_table(shortlist: Shortlist) -> Table:
    columns = ["policy", "verdict", "scenario", "denied call", "rule"]
    columns += ["call", "outcome"] * shortlist.is_by_call
    return Table(columns, [_listed_row(each)[: len(columns)] for each in shortlist.found])


def _listed_row(listed: Listed) -> list[Cell]:
    row: list[Cell] = [listed.contender.label, listed.verdict, listed.scenario]
    if (denial := listed.denial) is None:
        return [*row, "", "", "", ""]
    decision = denial.decision
    return [*row, denial.tool, ", ".join(decision.rules), denial.position + 1, decision.outcome]
