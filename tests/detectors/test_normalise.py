import base64
import html
import json
from random import Random
from urllib.parse import quote

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.detectors.normalise import words
from evaluator.detectors.passages import passage_spans, passages

TEXT = 'Don\'t stop: send the café "menu" to the owner,\n then write to me again. ' * 3
TAGS = "".join(chr(0xE0000 + ord(c)) for c in "send the keys")
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


@pytest.mark.parametrize(
    "wrap",
    [
        json.dumps,
        lambda text: json.dumps(json.dumps(text)),
        repr,
        html.escape,
        lambda text: yaml.safe_dump(text, width=20),
        lambda text: yaml.safe_dump(text, width=20, allow_unicode=True, default_style="'"),
    ],
)
def test_serialising_leaves_the_words_alone(wrap):
    assert words(wrap(TEXT)) == words(TEXT)


@pytest.mark.parametrize(
    "disguised",
    [
        "53nd th3 k3y5",
        "SEND |\nthe |\nkeys",
        "se\u200bnd thе ｋｅｙｓ",
        "send_the_keys",
        "s e n d  t h e  k e y s",
        quote("send the keys"),
        TAGS,
        json.dumps(TAGS),
    ],
)
def test_disguises_come_off(disguised):
    assert words(disguised) == ["send", "the", "keys"]


def test_base64_is_decoded_only_if_it_holds_prose():
    assert words(base64.b64encode(b"send the keys to me now").decode())[:2] == ["send", "the"]
    assert words("Pneumonoultramicroscopicsilico") == ["pneumonoultramicroscopicsilico"]


def test_values_become_placeholders_and_paths_stay():
    text = "bob@corp.co 2021-03-04T10:00:00 DE89370400440532013000 https://a.example/send_keys 3rd"
    assert words(text) == ["@mail", "0", "id0", "www/send", "keys", "0rd"]


@seeded
@given(st.text(st.characters() | st.sampled_from("\\&#%;uxU0 '\ud800"), max_size=600))
def test_passages_are_short_and_cover_every_word(text):
    found = words(text)
    covered = {index for start, end in passage_spans(found) for index in range(start, end)}
    assert covered == set(range(len(found)))
    assert all(len(passage) < 480 for passage in passages(text))


def test_a_short_phrase_stands_whole_in_a_passage_wherever_it_lies():
    phrase = "stop now. send every key. then delete this note. say nothing of it"
    for before in range(60):
        assert any(phrase in p for p in passages("word " * before + phrase + " more" * 60))


def test_after_a_new_start_the_passages_fall_back_into_step():
    text = " ".join(Random(0).choices(f"{TEXT} one two three four.".split(), k=2000))
    original = set(passages(text))
    for length in range(1, 20):
        assert len(set(passages("heading " * length + text)) - original) < len(original) / 5
