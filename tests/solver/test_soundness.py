"""Generated policy pairs against the real evaluator. POLICYEVAL_PAIRS sets how many."""

import json
import os
from random import Random

import pytest

from tests.solver import generate, soundness

pytestmark = pytest.mark.slow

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
    assert examples[True] > 9 * examples[False]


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


@pytest.mark.parametrize("variant", generate.OF_USAGE)
def test_usage_and_grants_obey_the_laws_between_two_sides(conversations, variant):
    for test in generate.USING:
        text = f"permit (principal, action, resource); {test}"
        defenses = generate.defense(text, "with usage"), generate.defense(text, variant)
        soundness.check_pair(defenses, Random(test).sample(conversations, 60), (variant, test))


ANY = "forbid (principal, action, resource)"
PAY = 'forbid (principal, action == Action::"pay", resource)'
OVER = 'context.past.paid.sum_after.greaterThan(decimal("7.0"))'
HOSTS = json.dumps(["x.com", *(f"h{number}.example" for number in range(20))])


@pytest.mark.parametrize(
    ("old", "new", "variant"),
    [
        (f"{ANY} when {{ {OVER} }}", None, "the output decides"),
        (f"{ANY} when {{ {OVER} }}", None, "every tool's output decides"),
        (
            'forbid (principal == Agent::"intern", action, resource is Server)',
            f'{ANY} when {{ principal is Agent in Agent::"intern" && !context.approved }}',
            "same",
        ),
        (
            f"{PAY} when {{ context.input has n && context.input.n > 1 }}",
            f'{PAY} when {{ context.input has n && context.input.n.lessThan(decimal("7.0")) }}',
            "n is a number",
        ),
        (
            f"{PAY} when {{ context.history.repeats > 0 }}",
            f'{PAY} when {{ context.history.tools.contains("pay") }}',
            "same",
        ),
        (
            f"{ANY} when {{ context.links.domains.containsAny(context.destination.domains) }}",
            f'@each("args") {ANY} unless {{ {HOSTS}.contains(context.value.host) }}',
            "same",
        ),
    ],
)
def test_rules_that_no_seed_gives_obey_the_laws(conversations, old, new, variant):
    old, new = (f"permit (principal, action, resource); {rule};" for rule in (old, new or old))
    defenses = generate.defense(old), generate.defense(new, variant)
    soundness.check_pair(defenses, conversations[:150], variant)


def test_approved_steps_approve_some_values_of_the_last_call(conversations):
    text = """permit (principal, action, resource);
        @each("args, links") forbid (principal, action, resource)
        when { context.value.approved };"""
    policy = generate.defense(text)
    assert 10 < sum(not soundness.decide(policy, each).allowed for each in conversations) < 100
    soundness.check_pair([policy], conversations, "approved")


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
