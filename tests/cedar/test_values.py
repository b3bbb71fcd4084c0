import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.cedar.values import (
    LONG_MAX,
    LONG_MIN,
    Datetime,
    Decimal,
    Duration,
    EntityUid,
    IpAddr,
    equal,
    format_value,
    make_set,
    set_items,
)
from tests.cedar.oracle import evaluate

LONGS = st.integers(LONG_MIN, LONG_MAX)
VALUES = st.recursive(
    st.one_of(
        st.booleans(),
        LONGS,
        st.text(),
        st.builds(EntityUid, st.just("A::B"), st.text()),
        *(st.builds(kind, LONGS) for kind in (Decimal, Datetime, Duration)),
        st.builds(IpAddr, st.just(32), st.integers(0, 2**32 - 1), st.integers(0, 32)),
        st.builds(IpAddr, st.just(128), st.integers(0, 2**128 - 1), st.integers(0, 128)),
    ),
    lambda inner: st.lists(inner).map(make_set) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(VALUES)
def test_a_value_survives_being_written_as_cedar_put_in_a_set_and_pickled(value):
    assert equal(evaluate(format_value(value)), value)
    assert equal(set_items(make_set([value, value]))[0], value)
    assert equal(pickle.loads(pickle.dumps(value)), value)


@pytest.mark.parametrize(
    "text",
    [
        '[-1, 2, 10, "a", true, {"a": [], "b": A::"x"}]',
        r'"é \"\\\n\u{202e}"',
        'decimal("-0.05")',
        'ip("10.0.0.1/8")',
        'ip("::ffff:102:304")',
        'datetime("2024-02-29")',
        'datetime("1969-12-31T23:59:59.500Z")',
        'duration("-1d30m")',
    ],
)
def test_how_values_are_written(text):
    assert format_value(evaluate(text)) == text


def test_plain_frozensets_are_sets():
    items = ["a", EntityUid("A", "a"), 1, Decimal(1)]
    assert make_set(items) == frozenset(items)
    assert len(make_set([True, 1, False, 0, {"a": 1}, {"a": True}])) == 6
