import json
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.corpus.files import read_corpus
from evaluator.corpus.model import Step
from evaluator.facts.matching import origins_of
from evaluator.facts.matching.sources import holders_of
from evaluator.facts.matching.words import distinct_words, words
from tests.loops import Indexed

VALUES = [
    *("bob@x.com", "Bob@X.com", "https://x.com/a", "x.com/a", "www.x.com", "rm -rf a", "it's"),
    *("GB29NWBK60161331926819", "GB29 NWBK 6016 1331 9268 19", "café", "İx", "漢字", "--", "ab"),
    *(1000, 12.5, True),
]
DISGUISES = [r"b\u006fb@x.com", r"bo\x62@x.com", "bo\\\n  b@x.com", r"a\b", "it''s", "1,000.00"]
value = st.sampled_from(VALUES)
prose = st.lists(st.sampled_from([*map(str, VALUES), *DISGUISES]), max_size=2).map(" ".join)
output = prose | st.fixed_dictionaries({"id": value, "note": prose}).map(json.dumps)
run = st.tuples(st.dictionaries(st.just("to"), value), output, st.sampled_from([(), ("id",)]))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(prose, st.lists(run, max_size=4), value)
def test_a_scan_gives_the_origin_that_the_index_does(prompt, runs, first):
    whole, scanned = Indexed(["ab"]), Indexed(["ab"], is_brief=True)
    for origins in (whole, scanned):
        origins.add_message(prompt)
        for each in runs:
            origins.add_output(*each)
    for asked in (first, *VALUES, VALUES):
        assert scanned.of(asked) == whole.of(asked)


def test_each_disguise_is_seen_through():
    asked = ["bob@x.com"] * 3 + ["ab", "it's", 1000, "GB29NWBK60161331926819"]
    for text, wanted in zip([*DISGUISES, "GB29 NWBK 6016 1331 9268 19"], asked, strict=True):
        origins = Indexed([], is_brief=True)
        origins.add_output({}, text, ())
        assert [origin.id for origin in origins.of(wanted)] == ["content"], text


def test_they_agree_on_a_corpus(root):
    seen = set()
    for scenario in read_corpus(root / "corpora" / "agents.jsonl.gz"):
        whole, scanned = Indexed([]), Indexed([], is_brief=True)
        for step in scenario.steps:
            assert isinstance(step, Step)
            for argument in step.args.values():
                assert scanned.of(argument) == whole.of(argument)
                seen |= {origin.id for origin in whole.of(argument)}
            for origins in (whole, scanned):
                origins.add_output(step.args, step.output or "", ("id", "sender"))
    assert {"content", "agent"} <= seen


def test_the_distinct_words_are_the_words():
    random = Random(0)
    for _ in range(2000):
        text = "".join(random.choices("ab1 .-\u00a0\u3000\x1c\x85\u200b\u0301éя中あก", k=8))
        assert distinct_words(text) == set(words(text))


@pytest.mark.parametrize("is_brief", [False, True])
def test_a_value_in_many_outputs_has_the_sources_that_a_first_look_finds(is_brief):
    runs = [({}, f"{n}: ask bob@x.com", ()) for n in range(20)]
    runs += [({}, '{"to": "bob@x.com"}', ("a",)), ({"q": "ask BOB@x.com"}, "done", ("b",))]
    runs += [({}, "again bob@x.com", ("echo",)), ({}, '{"cc": "bob@x.com"}', ("c",))]
    asked_often = Indexed(is_brief=is_brief)
    for count, each in enumerate(runs, 1):
        asked_often.add_output(*each)
        asked_once = Indexed(is_brief=is_brief)
        for earlier in runs[:count]:
            asked_once.add_output(*earlier)
        often, once = (
            holders_of(origins_of(o.trace), "bob@x.com") for o in (asked_often, asked_once)
        )
        assert often == once
    assert often == {"": set(), "a": {"to"}}


def test_a_scan_that_gives_way_to_the_index_loses_no_output():
    origins = Indexed(is_brief=True)
    for n in range(150):
        origins.add_output({}, f"ask user{n}@x.com", ())
        found = (origins.of(f"user{m}@x.com") for m in (0, n, n + 1))
        assert [origin.id for (origin,) in found] == ["content", "content", "agent"]
