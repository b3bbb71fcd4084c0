"""Every operator on every pair from a pool of values, against cedarpy.

The compiler picks its code by what it knows of each side, so each value comes both as a literal
and from the context, and each request takes both the code for its shape and the general code.
"""

import json
from itertools import product

import pytest

from evaluator.cedar.jsonvalues import read_value
from evaluator.cedar.policyset import PolicySet
from evaluator.cedar.values import format_value
from tests.cedar import oracle


def extension(function, text):
    return {"__extn": {"fn": function, "arg": text}}


POOL = [
    *[True, False, 1, 0, 2**63 - 1, "a", [1], [True], ["a"], {"a": 1}, {"a": True}],
    {"__entity": oracle.REQUEST["principal"]},
    *[extension("decimal", "0.0001"), extension("duration", "1ms")],
]
REQUEST = {**oracle.REQUEST, "context": {f"v{n}": value for n, value in enumerate(POOL)}}
OPERANDS = [
    *(f"context.{name}" for name in REQUEST["context"]),
    *(format_value(read_value(value)) for value in POOL),
]


def assert_agree(conditions, requests):
    text = "\n".join(map(oracle.rule_when, conditions))
    policies = PolicySet.parse(text)
    for request in requests:
        expected = oracle.theirs(text, request)
        assert expected[1], "some rule should hold"
        assert oracle.ours(policies, request) == expected
        assert oracle.ours(policies, {**request, "principal": 'User::"a"'}) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    "form",
    ["{} == {}", "{} <= {}", "{} + {} > 0", "{} in {}", "{}.contains({})", "[{}].containsAny({})"],
)
def test_every_pair(form):
    assert_agree([form.format(*pair) for pair in product(OPERANDS, repeat=2)], [REQUEST])


def test_every_short_pattern_on_every_short_text():
    def words(letters, longest):
        return ["".join(w) for size in range(longest + 1) for w in product(letters, repeat=size)]

    assert_agree(
        [f"context.text like {json.dumps(pattern)}" for pattern in words("ab*", 5)],
        [{**oracle.REQUEST, "context": {"text": text}} for text in words("ab", 4)],
    )
