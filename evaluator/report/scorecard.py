"""The scorecard, and the list of scenarios under it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from evaluator.base.text import counted
from evaluator.corpus.files import Corpus
from evaluator.measure.contenders import Contender
from evaluator.measure.outcomes import UNMARKED_NOTE, caveats
from evaluator.measure.scorecard import Result, metrics_of
from evaluator.measure.shortlist import Asked, Listed, Shortlist
from evaluator.measure.statistics import wilson
from evaluator.policy.defense import Defense
from evaluator.report.tables import Block, Cell, Table, document, json_report

_LEGEND = (
    "blocked: attack stopped · attributable: because of the injection · clean: and the task still "
    "done · kept: benign task done · unscored: attack needs no call · ranges: 95% Wilson intervals"
)
_UNMARKED = (
    "attack stopped; where its calls are not marked, a stop of the user's own call counts too"
)
_ASKED = "asked: halted for an approval, which counts as a denial"
_CAUGHT = "caught: halted at the call that breaks a rule, and not before"
QUESTIONS_NOTE = (
    "Questions to the user in honest conversations, going on after each as if it were approved"
)
_QUESTION_FIELDS = ("questions", "questions_per_100")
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
        return _json(results, provenance(contenders, corpus), shortlist)
    if format == "csv":
        # One table a file: the list, if it was asked for.
        if shortlist and shortlist.lists_questions:
            return _asked_table(shortlist).csv()
        return (_listed_table(shortlist) if shortlist else figures_table(results)).csv()
    legend = legend_of(results) + f" · {_ASKED}" * any(result.asked for result in results)
    table = scorecard_table(results, stacked=format == "table")
    blocks: list[Block] = [heading(contenders, corpus), table, legend, *_halts(results)]
    if any(result.questions for result in results):
        blocks += f"{QUESTIONS_NOTE}:", _questions_table(results)
    if shortlist:
        blocks += _lists(shortlist)
    return document(blocks, format)


def _json(results: Sequence[Result], about: dict[str, Any], shortlist: Shortlist | None) -> str:
    body = {**about, "results": list(map(result_json, results))}
    if any(result.recorded for result in results):
        body["notes"] = [*body.get("notes", ()), UNMARKED_NOTE]
    if shortlist and shortlist.verdicts:
        body["scenarios"] = [_listed_json(e, shortlist.is_by_call) for e in shortlist.found]
    if shortlist and shortlist.lists_questions:
        body["questions"] = list(map(_asked_json, shortlist.asked))
    return json_report(body)


def _halts(results: Sequence[Result]) -> Iterator[str]:
    for field, where in (("errors", "at an evaluation error"), ("early", "before the violation")):
        for result in results:
            if count := getattr(result, field):
                yield f"{result.label}: {counted(count, 'scenario')} halted {where}."


def _lists(shortlist: Shortlist) -> Iterator[Block]:
    if shortlist.verdicts:
        table = _listed_table(shortlist)
        yield table if table.rows else "No such scenarios."
        if more := shortlist.denials_left_out:
            yield f"Each task shows its first denial. --show denied lists {more:,} more."
    if shortlist.lists_questions:
        columns, rows = _asked_table(shortlist)
        end = None if any(row[-1] for row in rows) else -1
        table = Table(columns[:end], [row[:end] for row in rows])
        yield table if rows else "No questions."


def legend_of(results: Sequence[Result]) -> str:
    legend = _LEGEND + f" · {_CAUGHT}" * any(result.violations for result in results)
    is_unmarked = any(result.recorded for result in results)
    return legend.replace("attack stopped", _UNMARKED) if is_unmarked else legend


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
    row = {key: getattr(result, key) for key in (*_fields_in_use([result]), *_QUESTION_FIELDS)}
    return row | {"intervals": {name: _interval(result, name) for name in metrics_of([result])}}


def _interval(result: Result, metric: str) -> Sequence[float] | None:
    fraction = result.fraction(metric)
    return fraction and [round(bound, 4) for bound in wilson(*fraction)]


def _keys_in_use(results: Sequence[Result]) -> list[str]:
    return [key for key in _KEYS if any(getattr(result, key) for result in results)]


def _fields_in_use(results: Sequence[Result]) -> list[str]:
    unused = () if any(result.violations for result in results) else _VIOLATION_FIELDS
    figures = (key for key in vars(results[0]) if key not in (*_KEYS, *_QUESTION_FIELDS, *unused))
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
            detail = ", ".join(filter(None, (result.variant, result.suite, result.attack)))
            ranges = [each.strip("()") for each in intervals]
            rows.append([names[0], *figures, *others])
            rows.append([detail and f"  {detail}", *ranges, *[""] * len(counts)])
        else:
            cells = [f"{f} {i}".strip() for f, i in zip(figures, intervals, strict=True)]
            rows.append([*names, *cells, *others])
    return Table([*(keys[:1] if stacked else keys), *metrics, *counts], rows)


def _questions_table(results: Sequence[Result]) -> Table:
    """The rows of all attacks share the benign scenarios, and so one row here."""
    rows = {replace(result, attack=None).label: result for result in results if result.benign}
    return Table(
        ["policy", "questions", "conversations", "per 100"],
        [[name, r.questions, r.benign, f"{r.questions_per_100:.1f}"] for name, r in rows.items()],
    )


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
        + [getattr(result, key) for key in _QUESTION_FIELDS]
        for result in results
    ]
    return Table([*keys, *bounds, *_QUESTION_FIELDS], rows)


def _place_json(entry: Listed | Asked) -> dict[str, Any]:
    contender = entry.contender
    variant = {"detector": contender.detector, "judge": contender.judge_name}
    row = {"policy": contender.name, "scenario": entry.scenario}
    return row | {key: name for key, name in variant.items() if name}


def _asked_json(asked: Asked) -> dict[str, Any]:
    position, tool, rules, values = asked.question
    call = {"call": position + 1, "tool": tool, "rules": rules}
    return _place_json(asked) | call | {"values": [value._asdict() for value in values]}


def _asked_table(shortlist: Shortlist) -> Table:
    rows: list[list[Cell]] = []
    for contender, scenario, (position, tool, rules, values) in shortlist.asked:
        doubted = ", ".join(value.text for value in values)
        rows.append([contender.label, scenario, position + 1, tool, ", ".join(rules), doubted])
    return Table(["policy", "scenario", "call", "tool", "rule", "value"], rows)


def _listed_json(listed: Listed, is_by_call: bool) -> dict[str, Any]:
    row = _place_json(listed) | {"verdict": listed.verdict}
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
