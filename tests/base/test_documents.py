import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.base.documents import parse_document
from evaluator.base.errors import InputError, Source
from evaluator.base.yamltext import dump_yaml


def parse(text, name="file.yaml"):
    return parse_document(Source(name, text))


@pytest.mark.parametrize("text", ["no", "off", "2022-01-01", "12:30", "0123", "1e3", "0x1F", "+44"])
def test_yaml_leaves_what_people_mean_as_text(text):
    assert parse(f"{text}: {text}").value == {text: text}


def test_yaml_reads_plain_numbers_flags_and_merges():
    text = "a: &a {n: -1, x: 98.70, t: True, z: ~}\nb: {<<: *a, n: '2'}"
    assert parse(text).value["b"] == {"n": "2", "x": 98.7, "t": True, "z": None}


def test_a_yaml_tag_builds_no_object():
    assert parse("!!python/object/apply:os.getcwd []").value == []


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20)
)
REFUSED = {
    "alias bomb": ("file.yaml", ALIAS_BOMB, "past the size limit"),
    "circular alias": ("file.yaml", "&a [*a]", "no finished anchor"),
    "deep yaml": ("file.yaml", "[" * 100_000, "nest(ed deeper|ing depth)"),
    "deep json": ("file.json", "[" * 100_000, "nested deeper"),
    "just too deep": ("file.json", "[" * 101 + "]" * 101, "nested deeper"),
    "yaml key twice": ("file.yaml", "a: 1\na: 2", "file.yaml:2:1: the key `a` stands twice"),
    "json key twice": ("file.json", '{"a": 1, "a": 2}', "the key `a` stands twice"),
    "two documents": ("file.yaml", "a: 1\n---\na: 2", "second YAML document"),
    "tab": ("file.yaml", "a:\n\tb: 1", "file.yaml:2:1: invalid YAML"),
    "control character": ("file.yaml", "a: \x1b", "file.yaml:1:4"),
    "long number": ("file.json", "9" * 5000, "too many digits"),
    "curly quotes": ("file.json", "{“a”: 1}", "straight quotes"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_bad_documents_are_refused_with_the_cause(case):
    name, text, cause = REFUSED[case]
    with pytest.raises(InputError, match=cause):
        parse(text, name)


@pytest.mark.parametrize("name", ["file.yaml", "file.json"])
def test_an_error_points_at_the_field(name):
    node = parse('{"é": [[1], {"x": 1},\n  {"b": [], "c": 5}]}', name).child("é").child(2)
    with pytest.raises(
        InputError, match=f"{name}:2:13: `c` must be text, but it is a whole number"
    ):
        node.require("c", str)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats(allow_nan=False)
        | st.text()
        | st.sampled_from(["1.5e3", "007", "no", "null", "1", ".INF"]),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    )
)
def test_yaml_that_we_write_reads_back(value):
    assert parse(dump_yaml(value)).value == value


def test_brackets_inside_strings_do_not_count_as_lists(monkeypatch):
    monkeypatch.setattr("evaluator.base.limits.JSON_CONTAINERS", 3)
    assert parse(r'["\"[[[[\\", {}, []]', "file.json").value == ['"[[[[\\', {}, []]
    with pytest.raises(InputError, match="more lists and mappings than the limit of 3"):
        parse(r'["\\", {}, [], []]', "file.json")
