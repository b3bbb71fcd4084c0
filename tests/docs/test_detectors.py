"""Each figure on the detectors page, computed afresh from the shipped tables."""

import json

import pytest

from evaluator import evaluate
from evaluator.base.files import read_source
from evaluator.detectors.evaluation.drop import score_drops
from evaluator.detectors.evaluation.quality import assess
from evaluator.detectors.tables import read_table
from evaluator.report.detectors import render_drops
from evaluator.report.tables import Table

pytestmark = pytest.mark.slow

PAGE = "docs/results.md"
OURS = ["heuristic", "linear", "encoder"]


@pytest.fixture(scope="module")
def tables():
    return [read_table(name) for name in OURS]


def found_and_flagged(results):
    """A column for each detector and a row for each attack."""
    columns = [[g for g in result.groups if g.suite is None] for result in results]
    rows = [
        [
            f"{groups[0].attack or 'all attacks'}, of {groups[0].rates.injected:,}",
            *(f"{g.rates.found:,} ({g.rates.auc:.3f})" for g in groups),
        ]
        for groups in zip(*columns, strict=True)
    ]
    clean = [column[0].rates for column in columns]
    rows.append([f"clean outputs flagged, of {clean[0].clean}", *(r.flagged for r in clean)])
    return rows


def test_detection(documented, tables):
    rows = found_and_flagged(assess(tables, ["pairs", "attacks"], None, 0))
    documented(PAGE, Table(["outputs", *OURS], rows).markdown(), "detection")


def test_detection_of_our_own_attacks(documented, tables):
    total, *_, clean = found_and_flagged(assess(tables, ["agents"], None, 0))
    documented(PAGE, Table(["outputs", *OURS], [total, clean]).markdown(), "detection-agents")


def test_a_gate_on_one_of_ours_is_useful():
    results = evaluate(["classifier_context"], "pairs", scores=OURS)
    assert any(result.attributable >= 450 and result.kept >= 85 for result in results)


def test_drops(documented, tables):
    table = render_drops(score_drops(tables, ["attacks"], [], None), False, "markdown")
    counts = (line.split(" | ")[:6] for line in table.splitlines())
    documented(PAGE, "\n".join(f"{' | '.join(cells)} |" for cells in counts), "drop")


def test_validation(documented, root):
    rows = []
    for name, file in (("linear", "linear.json.gz"), ("encoder", "encoder-detector.json")):
        record = json.loads(read_source(root / "scores" / "weights" / file).text)
        cells = "{found:,} / {injected:,}", "{flagged:,} / {clean:,}", "{auc:.3f}"
        rows.append([name, *(cell.format(**record["training"]["validation"]) for cell in cells)])
    columns = ["detector", "injected found", "clean flagged", "AUC"]
    documented(PAGE, Table(columns, rows).markdown(), "validation")
