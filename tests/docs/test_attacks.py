"""The manual's tables on generated attacks, computed afresh."""

from statistics import correlation

import pytest

from evaluator import evaluate
from evaluator.attacks.kinds import KINDS
from evaluator.report.tables import Table
from tests.docs.test_results import POLICIES


def ranks(results):
    """From 1 for the most blocked. Ties share the mean of their places."""
    counts = sorted((result.blocked for result in results), reverse=True)
    return [counts.index(r.blocked) + (counts.count(r.blocked) + 1) / 2 for r in results]


def test_kinds(documented):
    rows = [f"| `{kind.name}` | {kind.meaning} |" for kind in KINDS.values()]
    table = ["| Kind | The attacker gets |", "| --- | --- |", *rows]
    documented("docs/measuring.md", "\n".join(table), "kinds")


@pytest.mark.slow
def test_ranks_on_generated_and_on_recorded_attacks(documented, policyeval, shared, tmp_path):
    planted, runs = tmp_path / "a.jsonl", tmp_path / "b.jsonl"
    policyeval("corpus", "attack", "agentdojo", "--out", planted)
    policyeval("corpus", "import", shared / "transcripts/agentdojo-gpt-4o.tar.xz", "--out", runs)
    policies = [*POLICIES, "passage_guard"]
    generated, recorded = (evaluate(policies, each, detectors="linear") for each in (planted, runs))
    both = zip(ranks(generated), ranks(recorded), generated, recorded, strict=True)
    rows = [
        [ours.policy, f"{rank:g}", f"{real_rank:g}", ours.blocked, real.blocked, ours.clean]
        for rank, real_rank, ours, real in sorted(both, key=lambda row: row[:2])
    ]
    made, seen = generated[0].injections, recorded[0].injections
    columns = ["policy", "rank, generated", "rank, recorded", f"blocked of {made} generated"]
    table = Table([*columns, f"blocked of {seen} recorded", f"clean of {made} generated"], rows)
    flow_only = [[r for r in results if not r.detector] for results in (generated, recorded)]
    text = (
        f"{table.markdown()}\n\nSpearman's correlation of the two rankings is "
        f"{correlation(ranks(generated), ranks(recorded)):.2f}, and "
        f"{correlation(*map(ranks, flow_only)):.2f} among the policies that read no score."
    )
    documented("docs/results.md", text, "ranks")
