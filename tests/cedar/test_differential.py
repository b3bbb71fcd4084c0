"""Our engine against Cedar's own, on generated cases.

POLICYEVAL_CASES sets how many cases each test tries.
"""

import json
import os
import random

import cedarpy
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evaluator.cedar.compiler import specialise
from evaluator.cedar.entities import Entities
from evaluator.cedar.jsonvalues import read_context, read_request_uid
from evaluator.cedar.policyset import PolicySet
from evaluator.cedar.tree import walk
from evaluator.cedar.values import EvaluationError, format_value
from tests.cedar import oracle
from tests.cedar.generate import EXTENSION_TEXTS, KINDS, Generator, quoted

pytestmark = pytest.mark.slow

CASES = int(os.environ.get("POLICYEVAL_CASES", "600"))
SIZE = 1024


def generated(test):
    seeded = settings(
        max_examples=CASES,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    return seeded(given(st.binary(min_size=SIZE, max_size=SIZE))(test))


@generated
def test_decisions_agree(data):
    make = Generator(data)
    text, first, entities_json = make.policies(), make.request(), json.dumps(make.entities())
    policies, entities = PolicySet.parse(text), Entities.from_json(entities_json)
    their_policies = cedarpy.PolicySet.from_str(text)
    their_entities = cedarpy.Entities.from_json_str(entities_json)

    # The first request meets the code for its shape, and the others that or the general code.
    for request in (make.similar(first), make.similar(first), first):
        expected = oracle.theirs(their_policies, request, their_entities)
        assert oracle.ours(policies, request, entities) == expected, (text, request, entities_json)

    principal, action, resource = (
        read_request_uid(first, name) for name in ("principal", "action", "resource")
    )
    specialised = specialise(oracle.parse(text), action, entities)
    answer = specialised.decide(entities, principal, resource, read_context(first))
    assert oracle.summary(answer) == expected, (text, first, entities_json)
    assert answer == policies.authorize(first, entities), "the messages differ"


def assert_same_value(expression, request, entities):
    try:
        value = format_value(oracle.evaluate(expression, request, entities))
        expected = (True, ("policy0",), ())
    except EvaluationError:
        value, expected = "0", (False, (), ("policy0",))
    text = oracle.rule_when(f"({expression}) == {value}")
    assert oracle.theirs(text, request, entities) == expected, (text, request, entities)


@generated
def test_values_agree(data):
    make = Generator(data)
    expression = make.expr(make.pick([*KINDS, "bool", "bool", "long"]), 1 + make.below(3))
    assert_same_value(expression, make.request(), make.entities())


@generated
def test_extension_literals_agree(data):
    make = Generator(data)
    kind = make.pick(list(EXTENSION_TEXTS))
    assert_same_value(f"{kind}({quoted(make.extension_text(kind, 2))})", oracle.REQUEST, [])


@generated
def test_the_same_texts_parse(data):
    make = Generator(data)
    text = make.damaged(make.rule())
    parses = oracle.cedarpy_parses(text)
    assert oracle.we_parse(text) == parses, text
    if parses:
        request = make.request()
        assert oracle.ours(PolicySet.parse(text), request) == oracle.theirs(text, request), text


def test_the_text_of_each_span_parses_to_its_node():
    for seed in range(100):
        for rule in oracle.parse(Generator(random.Random(seed).randbytes(SIZE)).policies()):
            assert oracle.parse(rule.text())[0].conditions == rule.conditions
            for condition in rule.conditions:
                for node in walk(condition.body):
                    assert oracle.parse_expression(rule.text(node)) == node


def test_the_generator_reaches_every_outcome():
    outcomes = []
    for seed in range(300):
        make = Generator(random.Random(seed).randbytes(SIZE))
        answer = oracle.theirs(make.policies(), make.request(), make.entities())
        outcomes.append((answer[0], bool(answer[1]), bool(answer[2])))
    for allowed, determined in [(True, True), (False, True), (False, False)]:
        assert outcomes.count((allowed, determined, False)) >= 5
        assert outcomes.count((allowed, determined, True)) >= 5
