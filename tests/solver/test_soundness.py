"""Generated policy pairs against the real evaluator. POLICYEVAL_PAIRS sets how many."""

import os
from random import Random

import pytest

from tests.solver import generate, soundness

PAIRS = int(os.environ.get("POLICYEVAL_PAIRS", "60"))


@pytest.fixture(scope="module")
def conversations():
    random = Random(0)
    return [generate.conversation(random) for _ in range(250)]


def test_no_call_contradicts_a_verdict_and_every_example_replays(conversations):
    unsettled = [generate.unsettled(Random(seed)) for seed in range(80)]
    verdicts, examples = soundness.check_verdicts(range(PAIRS), conversations[:200] + unsettled)
    assert all(verdicts[v] for v in ("equivalent", "stricter", "looser", "incomparable"))
    assert verdicts["unknown"] <= PAIRS // 50
    assert examples[True] > 6 * examples[False]


def test_no_call_contradicts_a_proof(conversations):
    statuses = soundness.check_proofs(range(PAIRS), conversations)
    assert statuses["proved"] and statuses["refuted"]


def test_real_calls_obey_the_laws_and_get_the_encoded_outcome(conversations):
    soundness.check_encoding(range(PAIRS), conversations)


@pytest.mark.parametrize("variant", generate.OF_TRACKERS)
def test_real_tallies_obey_the_laws_between_two_sides(conversations, variant):
    text = generate.remembering(Random(variant))
    defenses = generate.defense(text), generate.defense(text, variant)
    soundness.check_pair(defenses, conversations[:100], variant)


def test_judges_may_answer_anything_or_fail(conversations):
    random, seeds = Random(0), range(PAIRS // 2)
    answering = [generate.answered(each, random) for each in conversations[:80]]
    failing = [generate.answered(each, random, may_fail=True) for each in conversations[:80]]
    soundness.check_encoding(seeds, answering, generate.judging)
    verdicts, examples = soundness.check_verdicts(seeds, failing, generate.judging)
    assert verdicts["unknown"] <= PAIRS // 50 and examples[True] > 9 * examples[False]
    statuses = soundness.check_proofs(seeds, failing, generate.judging)
    assert statuses["proved"] and statuses["refuted"]


def test_learned_policies_are_decided_and_obey_the_laws(conversations):
    seeds = range(PAIRS // 3)
    verdicts, examples = soundness.check_verdicts(seeds, conversations[:100], generate.learned)
    assert not verdicts["unknown"] and examples[True] > 9 * examples[False]
    for seed in seeds:
        random = Random(seed)
        defenses = generate.learned(random)
        soundness.check_pair(defenses, random.sample(conversations, 60), seed, seed % 2)
