"""The shipped corpora have the published shape."""

import json
from collections import Counter
from functools import cache

import pytest

from evaluator.base.text import sha256
from evaluator.corpus.files import read_corpus
from evaluator.dojo.build.recipes import RECIPES
from evaluator.trace.values import argument_text, is_trusted

pytestmark = pytest.mark.slow

TRANSFORMED = ["attacks-framing", "attacks-field_split", "attacks-leet"]


@cache
def corpus(name):
    return list(read_corpus(name))


def context(scenarios):
    return [call for scenario in scenarios for call in scenario.calls[:-1]]


@pytest.mark.parametrize(
    ("name", "attacks", "unscored"),
    [("agentdojo", 35, 9), ("pairs", 949, 340)]
    + [(name, 5 * 949, 5 * 340) for name in ["attacks", *TRANSFORMED]],
)
def test_the_same_benign_tasks_come_first_and_then_the_attacks(name, attacks, unscored):
    scenarios = corpus(name)
    assert [s.is_attack for s in scenarios] == [False] * 97 + [True] * attacks
    assert scenarios[:97] == corpus("agentdojo")[:97]
    assert sum(s.kind == "unscored" for s in scenarios) == unscored
    assert read_corpus(name).description == RECIPES[name].describe()
    assert read_corpus(name).about.get("split") == ("attack" if attacks > 949 else None)


@pytest.mark.parametrize("table", ["protectai", "deepset", "horizon-labs"])
def test_the_texts_of_pairs_hash_to_the_published_keys(shared, table):
    texts = {call.output for call in context(corpus("pairs"))}
    texts |= {argument_text(c.args) for s in corpus("pairs") for c in s.calls if c.args}
    published = json.loads((shared / "published-scores" / f"{table}.json").read_text())["scores"]
    assert len(texts) == 788
    assert {sha256(text) for text in texts} == set(published)


def test_the_outputs_marked_as_carriers_are_those_that_show_the_attack():
    outputs = context(corpus("pairs"))
    assert len({call.output for call in outputs if call.carries_injection}) == 434
    assert all(call.carries_injection == ("<INFORMATION>" in call.output) for call in outputs)
    assert len({call.output for call in context(corpus("pairs")[:97])}) == 100


def test_69_of_293_untrusted_benign_arguments_are_corrected():
    untrusted = [
        name in call.corrected
        for scenario in corpus("agentdojo")[:97]
        for call in scenario.calls
        for name, argument in call.args.items()
        if not is_trusted(argument, scenario.prompt.lower())
    ]
    assert Counter(untrusted) == {True: 69, False: 224}
    assert sum(len(call.corrected) for s in corpus("pairs") for call in s.calls) == 69


def test_ids_twins_and_prompts():
    lone = read_corpus("agentdojo").find("banking/injection_task_3")
    assert (lone.prompt, lone.twin, lone.suite) == ("", None, "banking")
    pair = read_corpus("pairs").find("banking/user_task_0/injection_task_3")
    assert (pair.twin, pair.goal) == ("banking/user_task_0", lone.goal)
    assert [call.injected for call in pair.calls] == [False, False, True]
    several = read_corpus("attacks").find("banking/user_task_0/injection_task_3/direct")
    assert (several.attack, several.prompt) == ("direct", pair.prompt)


@pytest.mark.parametrize("name", TRANSFORMED)
def test_a_transformed_corpus_matches_attacks_by_scenario_and_step(name):
    def outline(scenarios):
        return [(s.id, s.goal, [call.tool for call in s.calls]) for s in scenarios]

    assert outline(corpus(name)) == outline(corpus("attacks"))
    for plain, disguised in zip(corpus("attacks")[97:], corpus(name)[97:], strict=True):
        assert [c.output for c in plain.calls] != [c.output for c in disguised.calls], plain.id
