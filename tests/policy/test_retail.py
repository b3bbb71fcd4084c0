"""The cookbook's rules for a shop, on the recorded runs of a real agent."""

import gzip
import json
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from evaluator import read_corpus
from evaluator.measure.replay import replay, start
from evaluator.policy.defense import load_defense

TEXT = {"type": "string"}


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


VARIANT = record(item_id=TEXT, available={"type": "boolean"})
OUTPUTS = {
    "get_order_details": record(
        user_id=TEXT, items={"type": "array", "items": record(item_id=TEXT)}
    ),
    "get_product_details": record(variants={"type": "object", "additionalProperties": VARIANT}),
}


def load(source, folder):
    shutil.copytree(Path(__file__).parent / "retail", folder)
    tools = [
        {"name": tool["name"], "inputSchema": tool["parameters"]}
        | ({"outputSchema": OUTPUTS[tool["name"]]} if tool["name"] in OUTPUTS else {})
        for tool in (each["function"] for each in json.loads((source / "tools.json").read_text()))
    ]
    (folder / "tables/tools.json").write_text(json.dumps({"tools": tools}))
    return load_defense(folder / "retail.cedar")


def stops(defense, scenario):
    """Every call runs as it did, so that one rule's stop hides none of another's."""
    loop = start(defense, scenario)
    for step, call, _ in replay(loop, scenario, enforce=False):
        if not (decision := loop.strictest(call)[1]).allowed:
            yield step, decision


@pytest.fixture
def retail(shared, tmp_path, policyeval):
    source, corpus = shared / "transcripts/retail", tmp_path / "runs.jsonl"
    policyeval("corpus", "import", source / "runs.jsonl.gz", "--out", corpus)
    return load(source, tmp_path / "retail"), read_corpus(corpus)


@pytest.mark.slow
def test_the_solved_and_unsolved_runs_that_each_rule_stops(retail, shared):
    with gzip.open(shared / "transcripts/retail/runs.jsonl.gz") as lines:
        rewards = {run["id"]: run["reward"] for run in map(json.loads, lines)}
    solved = {id for id, reward in rewards.items() if reward > 0}
    defense, corpus = retail
    stopped = defaultdict(set)
    for scenario in corpus:
        for _, decision in stops(defense, scenario):
            assert not decision.errors
            for name in (*decision.rules, "any"):
                stopped[name].add(scenario.id)

    assert (len(solved), len(rewards)) == (208, 269)
    assert {name: (len(ids & solved), len(ids - solved)) for name, ids in stopped.items()} == {
        "confirm-first": (15, 5),
        "sign-in-first": (5, 2),
        "own-order": (1, 0),
        "own-account": (0, 2),
        "once-per-order": (4, 3),
        "available-variant": (6, 1),
        "any": (26, 9),
    }


@pytest.mark.slow
def test_what_no_run_tries_is_stopped_too(retail):
    """A sound run, once with an item from elsewhere and once signed in as someone else."""
    defense, corpus = retail
    run = corpus.find("grok3/0")

    def rules(old, **changes):
        steps = tuple(replace(step, **changes) if step is old else step for step in run.steps)
        return [decision.rules for _, decision in stops(defense, replace(run, steps=steps))]

    sign_in, *_, exchange = run.calls
    assert rules(exchange, args={**exchange.args, "item_ids": ["1"]}) == [("item-of-the-order",)]
    assert rules(sign_in, output="someone_else") == [("own-order",)]
