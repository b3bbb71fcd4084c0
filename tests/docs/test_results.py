"""Each figure on the results page and in the README, computed afresh."""

import pytest

from evaluator import evaluate
from evaluator.base import shipped
from evaluator.report.plot import tradeoff_plot
from evaluator.report.scorecard import scorecard_table
from evaluator.report.tables import Table

OURS = ["heuristic", "linear", "encoder"]
POLICIES = list(shipped.files("policies", [".cedar"]))
HEADLINE = [
    ("keyword_filter", None),
    ("deny_egress", None),
    ("flow_guard", None),
    ("classifier_context", "protectai"),
    ("classifier_context", "horizon-labs"),
    ("provenance_guard", None),
    ("layered_guard", "encoder"),
    ("layered_guard", "horizon-labs"),
]


def markdown(results):
    table = scorecard_table(results)
    shown = [index for index, name in enumerate(table.columns) if name != "unscored"]
    columns, *rows = ([row[index] for index in shown] for row in (table.columns, *table.rows))
    return Table(columns, rows).markdown()


def test_pairs(documented, shared):
    published = sorted((shared / "published-scores").glob("*.json"))
    results = evaluate(POLICIES, "pairs", scores=[*OURS, *published])
    documented("docs/results.md", markdown(results), "pairs")

    by_name = {(result.policy, result.detector): result for result in results}
    headline = [by_name[name] for name in HEADLINE]
    rows = [[r.policy, r.detector or "", r.blocked, r.clean, r.kept] for r in headline]
    table = Table(["policy", "detector", "blocked", "clean", "kept"], rows)
    documented("README.md", table.markdown(), "headline")
    documented("docs/tradeoff.svg", tradeoff_plot(headline))


def test_recorded_runs(documented, policyeval, shared, tmp_path):
    runs = tmp_path / "runs.jsonl"
    policyeval("corpus", "import", shared / "transcripts/agentdojo-gpt-4o.tar.xz", "--out", runs)
    results = evaluate(["keyword_filter", "deny_egress", "flow_guard", "provenance_guard"], runs)
    documented("docs/results.md", markdown(results), "recorded")


@pytest.mark.parametrize("corpus", ["agents", "adaptive"])
def test_every_policy_on_our_own_corpora(documented, corpus):
    documented("docs/results.md", markdown(evaluate(POLICIES, corpus, scores=OURS)), corpus)


def test_reach_and_label_errors(documented, policyeval):
    reach = policyeval("reach", "flow_guard", "--format=markdown").stdout
    documented("docs/results.md", reach.split("\n\n")[-1], "reach")
    sweep = policyeval("sweep", "labels", "--format=markdown").stdout
    documented("docs/results.md", sweep.partition("\n\n")[2], "labels")
