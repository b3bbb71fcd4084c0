"""Whatever is within the limits works everywhere, cedarpy included. The rest is refused early."""

import pickle

import cedarpy
import pytest

from evaluator.base.errors import InputError
from evaluator.cedar import limits
from evaluator.cedar.compiler import specialise
from evaluator.cedar.entities import Entities
from evaluator.cedar.policyset import PolicySet
from evaluator.cedar.values import EntityUid
from tests.cedar import oracle

SCHEMA = "entity User, Doc; action read appliesTo {principal: User, resource: Doc};"


def nested(form, core="context.a"):
    def grow(levels):
        before, after = form.split("…")
        return oracle.rule_when(before * levels + core + after * levels)

    return grow


GROWING = {
    "parentheses": nested("(…)"),
    "sets": nested("[…]"),
    "records": nested("{a: …}"),
    "calls": nested("decimal(…)"),
    "arguments": nested("context.a.offset(…)"),
    "and in or": nested("(context.a || context.a && …)"),
    "negations": nested("!!!!(…)"),
    "minus signs": nested("----(…)"),
    "else if": nested("if context.a then 1 else …"),
    "if if": nested("if … then true else false"),
    "sums": nested("… + context.a"),
    "attributes": nested("….a", "principal"),
    "methods": nested("….containsAny(context.a)"),
    "tags": nested('….getTag("a")'),
    "and": nested("… && context.a"),
    "or": nested("… || context has b"),
    "chains in chains": nested("(…" + " && true" * 99 + ")"),
    "has": nested("….a", "context has a"),
    "has in has": nested("({a: {b: …}} has a.b)"),
    "is in": nested("(… is User in principal)", "principal"),
    "conditions": lambda n: "permit (principal, action, resource)" + " when { true }" * n + ";",
}


def largest(grow):
    low, high = 1, 1024
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if oracle.we_parse(grow(middle)) else (low, middle)
    return low


@pytest.mark.slow
@pytest.mark.parametrize("kind", GROWING)
def test_the_largest_policy_works_everywhere(kind):
    size = largest(GROWING[kind])
    with pytest.raises(InputError, match="limit"):
        oracle.parse(GROWING[kind](size + 1))

    text = GROWING[kind](size)
    request = {**oracle.REQUEST, "context": {"a": True}}
    assert oracle.ours(PolicySet.parse(text), request) == oracle.theirs(text, request)
    assert "recursion" not in str(cedarpy.validate_policies(text, SCHEMA).errors)
    assert oracle.parse(cedarpy.format_policies(text)) == oracle.parse(text)

    (rule,) = oracle.parse(text)
    assert "def decide" in specialise([rule], EntityUid("Action", "read"), Entities()).python()
    assert hash(pickle.loads(pickle.dumps(rule))) == hash(rule)


@pytest.mark.parametrize(
    ("kind", "size"),
    [
        ("parentheses", limits.NESTING - 1),
        ("attributes", limits.DEPTH - 1),
        ("conditions", limits.CHAIN),
        ("has", limits.COPIES - 1),
    ],
)
def test_the_limits_are_the_stated_ones(kind, size):
    assert largest(GROWING[kind]) == size


@pytest.mark.parametrize(
    ("start", "piece"),
    [
        *[("", piece) for piece in ("(", "[", "{a:", "if ", "if true then 1 else ", "!", "A::")],
        *[("1", piece) for piece in ("+1", "&&true", ".a", " } when { 1")],
        ("context has a", ".a"),
    ],
)
def test_an_endless_policy_is_refused_near_its_start(start, piece):
    with pytest.raises(InputError) as caught:
        # A parser that read on would stop at the last character instead.
        oracle.parse(oracle.rule_when(start + piece * 50_000 + "\0"))
    assert caught.value.place.column < 20_000


def test_size():
    assert oracle.parse("//" + "x" * (limits.POLICY_BYTES - 2)) == ()
    with pytest.raises(InputError, match="larger than the limit of 2 MB"):
        oracle.parse("//" + "é" * (limits.POLICY_BYTES // 2))


def test_very_long_numbers():
    with pytest.raises(InputError, match="does not fit"):
        oracle.parse_expression("9" * 10_000)
    zeros = "0" * 10_000
    assert oracle.evaluate(f'{zeros}1 == 1 && decimal("{zeros}1.0") == decimal("1.0")') is True


def test_a_long_allowlist_is_no_chain():
    names = ", ".join(f'"host{n}"' for n in range(5000))
    assert oracle.evaluate(f'[{names}].contains("host4999")') is True
