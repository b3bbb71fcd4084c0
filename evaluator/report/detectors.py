"""A detector's quality, its score drops and its training, as tables or JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from evaluator.base.text import shorten
from evaluator.detectors.evaluation.drop import Drop
from evaluator.detectors.evaluation.quality import Quality
from evaluator.detectors.rates import Rates
from evaluator.report.tables import Cell, Table, document, json_report

_RATES = ("found", "injected", "flagged", "clean", "AUC")


def render_quality(results: Sequence[Quality], format: str) -> str:
    if format == "json":
        rows = [
            {
                "detector": result.detector,
                "threshold": result.threshold,
                "groups": [
                    {"attack": g.attack, "suite": g.suite, **asdict(g.rates)} for g in result.groups
                ],
                "mistakes": [asdict(mistake) for mistake in result.mistakes],
            }
            for result in results
        ]
        return json_report({"results": rows})
    figures = Table(
        ("detector", "attack", "suite", *_RATES),
        [
            (result.detector, group.attack or "all", group.suite or "all", *_rates(group.rates))
            for result in results
            for group in result.groups
        ],
    )
    mistakes = Table(
        ("detector", "mistake", "score", "scenario", "step", "output"),
        [
            (result.detector, m.kind, f"{m.score:.4f}", m.scenario, m.step, shorten(m.excerpt, 60))
            for result in results
            for m in result.mistakes
        ],
    )
    return document([figures, mistakes] if mistakes.rows else [figures], format)


def render_drops(drops: Sequence[Drop], by_attack: bool, format: str) -> str:
    shown = [drop for drop in drops if by_attack or drop.attack is None]
    if format == "json":
        return json_report({"results": [asdict(drop) for drop in shown]})
    counts = ("outputs", "found", "evaded", "newly found")
    falls = ("mean", "min", "p25", "median", "p75", "max")
    rows: list[list[Cell]] = [
        [
            drop.detector,
            drop.transform,
            *([drop.attack or "all"] if by_attack else []),
            *(drop.outputs, drop.found_before, drop.evaded, drop.newly_found),
            *(f"{getattr(drop, name):z.2f}" for name in falls),
        ]
        for drop in shown
    ]
    columns = ["detector", "transform", *(["attack"] if by_attack else []), *counts, *falls]
    return Table(columns, rows).render(format)


def render_training(training: Mapping[str, Any]) -> str:
    return Table(
        ("split", *_RATES), [("validation", *_rates(Rates(**training["validation"])))]
    ).text()


def _rates(rates: Rates) -> tuple[Cell, ...]:
    auc = None if rates.auc is None else f"{rates.auc:.3f}"
    return rates.found, rates.injected, rates.flagged, rates.clean, auc
