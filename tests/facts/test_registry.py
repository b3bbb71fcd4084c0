"""One declaration is all that a fact needs."""

from random import Random

import pytest

from evaluator.base.errors import InputError
from evaluator.cedar.values import EvaluationError
from evaluator.facts.matching.addresses import host
from evaluator.facts.registry import TREE, fact
from evaluator.facts.targets import destinations
from evaluator.facts.types import LONG, STRINGS
from evaluator.review.comparison import compare
from evaluator.review.proofs import prove
from evaluator.trace.values import flat_values
from tests.loops import check
from tests.solver import generate, soundness

ALLOW = "permit (principal, action, resource);"
MAIL = 'forbid (principal, action == Action::"mail", resource)'
ONLY_COM = f'{MAIL} unless {{ context.destination.suffixes.contains("com") }};'


@pytest.fixture(autouse=True)
def _new_facts(monkeypatch):
    for name in ("destination", "history"):
        monkeypatch.setitem(TREE, name, dict(TREE[name]))

    @fact("destination.suffixes", STRINGS)
    def suffixes(call, trace):
        values = flat_values([leaf.value for leaf in destinations(call, trace.tables)])
        return frozenset(host(value).rpartition(".")[2] for value in values)

    @fact("history.mood", LONG)
    def mood(call, trace):
        if call.tool == "order":
            raise EvaluationError("no mood")
        return 2 * len(call.args) - 5


def status(policy, invariant):
    (proof,) = prove(generate.defense(policy), generate.defense(invariant))
    return proof.status


def test_a_rule_can_read_it_and_a_misspelling_is_caught():
    policy = generate.defense(ALLOW + ONLY_COM)
    assert check(policy, "mail", {"cc": ["a@x.com"], "body": ""}).allowed
    assert check(policy, "mail", {"cc": ["a@x.org"], "body": ""}).rules == ("policy1",)
    with pytest.raises(InputError, match="did you mean `suffixes`"):
        generate.defense(ONLY_COM.replace("suffixes", "sufixes"))


def test_prove_and_diff_say_nothing_false_about_it():
    assert status(ALLOW + ONLY_COM, f"{MAIL};") in ("refuted", "unknown")
    assert status(ALLOW + ONLY_COM, ONLY_COM) == "proved"
    old, new = generate.defense(f"{ALLOW}{MAIL};"), generate.defense(ALLOW + ONLY_COM)
    assert compare(old, new).verdict in ("looser", "unknown")
    assert compare(new, generate.defense(ONLY_COM + ALLOW)).verdict == "equivalent"
    assert compare(generate.defense(ALLOW), new).verdict == "stricter"


def test_a_value_that_no_call_has_refutes_nothing():
    even = "forbid (principal, action, resource) when { context.history.mood == 2 };"
    assert status(ALLOW, even.replace("action,", 'action == Action::"pay",')) == "unknown"


def test_a_law_in_the_declaration_makes_the_solver_precise():
    fact("history.results", LONG, law="context.history.results <= context.history.calls")(
        lambda call, trace: len(trace.outputs)
    )
    always = f"{MAIL} when {{ context.history.results <= context.history.calls }};"
    assert status(ALLOW + always, f"{MAIL};") == "proved"
    assert status(ALLOW + always.replace("results", "mood"), f"{MAIL};") != "proved"


@pytest.mark.slow
def test_the_soundness_test_covers_it():
    seeds = [s for s in range(400) if any(w in text_of(s) for w in ("suffixes", "mood"))][:14]
    assert all(any(word in text_of(s) for s in seeds) for word in ("suffixes", "mood"))
    random = Random(0)
    conversations = [generate.conversation(random) for _ in range(150)]
    soundness.check_verdicts(seeds, conversations)
    soundness.check_proofs(seeds, conversations)
    soundness.check_encoding(seeds, conversations)


def text_of(seed):
    return "".join(generate.texts(Random(seed))[0])
