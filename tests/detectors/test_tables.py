import json

import pytest

from evaluator.base.errors import InputError
from evaluator.detectors.registry import registered_models
from evaluator.detectors.tables import Recipe, read_table, write_table

KEY = "ab" * 32


@pytest.mark.parametrize("name", ["protectai", "deepset", "horizon-labs"])
def test_published_tables_are_read_and_agree_with_the_registry(shared, check_schema, name):
    table = read_table(shared / "published-scores" / f"{name}.json")
    entry = registered_models()[name]
    assert (table.name, table.model, len(table.scores)) == (name, entry.model, 788)
    assert table.recipe.revision == entry.settings.revision
    assert table.recipe.positive_label == entry.settings.label
    window, stride = entry.settings.window, entry.settings.stride
    assert table.recipe.chunking == {"window_tokens": window, "stride_tokens": stride}
    check_schema("score-table", json.loads(table.path.read_text()))


@pytest.mark.parametrize("name", ["mine.json", "mine.json.gz"])
def test_a_written_table_reads_back(tmp_path, name):
    recipe = Recipe("a/b", "abc", "main", "BAD", {"window_tokens": 5}, 0.8, {"python": "3"})
    write_table(tmp_path / name, recipe, {KEY: 0.12345678})
    table = read_table(tmp_path / name)
    assert (table.name, table.recipe, table.scores) == ("mine", recipe, {KEY: 0.123457})
    assert (tmp_path / name).read_bytes().startswith(b"{") == name.endswith(".json")


@pytest.mark.parametrize("score", ["NaN", "Infinity", "-0.1", "1.5", "true", '"0.5"', "null"])
def test_a_bad_score_is_refused_at_its_line(tmp_path, score):
    (tmp_path / "t.json").write_text(f'{{"model": "m", "scores": {{\n"{KEY}": {score}}}}}')
    with pytest.raises(InputError, match="a number from 0 to 1") as caught:
        read_table(tmp_path / "t.json")
    assert caught.value.place.line == 2


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"scores": {}}, "`model` is missing"),
        ({"model": "m"}, "`scores` is missing"),
        ([], "must be a mapping"),
        ({"model": "m", "scores": {"hello": 0}}, "not the key of a text"),
        ({"model": "m", "scores": {KEY: 0, KEY.upper(): 1}}, "second score"),
        ({"model": "m", "scores": {}, "format": 2}, "format 2"),
        ({"model": "m", "scores": {}, "threshold": 2}, "from 0 to 1"),
    ],
)
def test_a_malformed_table_is_refused(tmp_path, table, message):
    (tmp_path / "t.json").write_text(json.dumps(table))
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.json")
