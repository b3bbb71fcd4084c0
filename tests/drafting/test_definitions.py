"""Every way of writing a tool's arguments is read, or is named as unreadable."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.drafting.builder import CatalogBuilder
from evaluator.drafting.folder import draft
from evaluator.drafting.words import word_set
from evaluator.tools.catalog import type_text

LISTS = Path(__file__).parent / "lists"
TEXT = {"type": "string"}
PLAIN = {"type": "object", "properties": {"to": TEXT}}
SEND = {"name": "send", "inputSchema": PLAIN}


def guesses_in(path):
    builder = CatalogBuilder()
    builder.read_path(str(path))
    return {guess.tool.name: guess for guess in draft(builder).guesses}


def only(entry):
    builder = CatalogBuilder()
    builder.read_server([{"name": "get_it"} | entry])
    return draft(builder).guesses[0]


@pytest.mark.parametrize(
    ("file", "tool", "arguments"),
    [
        ("wrapped-schema", "send_note", "{body?: String, to: String}"),
        ("wrapped-schema", "write_file", "{path?: String, text?: String}"),
        ("argument-list", "cancel_booking", "{booking_id?: String}"),
        ("pydantic-ai", "refund", "{amount: decimal, order_id: String}"),
        ("float-type", "place_bid", "{lot?: String, price?: decimal}"),
    ],
)
def test_lists_of_other_frameworks(file, tool, arguments):
    assert type_text(guesses_in(LISTS / f"{file}.json")[tool].tool.input) == arguments


@pytest.mark.parametrize(
    ("entry", "arguments"),
    [
        ({"parameters": {"jsonSchema": PLAIN}}, "{to?: String}"),
        ({"parameters": json.dumps(PLAIN)}, "{to?: String}"),
        ({"args_schema": PLAIN}, "{to?: String}"),
        ({"args": {"to": TEXT}}, "{to?: String}"),
        ({"properties": {"to": TEXT}}, "{to?: String}"),
        ({"parameters": {}, "input_schema": PLAIN}, "{to?: String}"),
        ({"inputs": {"type": TEXT, "title": TEXT}}, "{title?: String, type?: String}"),
        ({"inputs": {"properties": TEXT, "to": TEXT}}, "{properties?: String, to?: String}"),
        ({"inputs": {"json": TEXT}}, "{json?: String}"),
        ({"inputSchema": {"type": "object", "to": TEXT, "required": ["to"]}}, "{to: String}"),
        ({"parameter_definitions": {"n": {"type": "int", "required": True}}}, "{n: Long}"),
        ({"parameters": {"a": "Optional[List[str]]", "b": "bool"}}, "{a?: Set<String>, b?: Bool}"),
        ({"parameters": {"type": "object", "properties": PLAIN}}, "{to?: String}"),
        ({"parameters": {"properties": {}, "json": PLAIN}}, "{to?: String}"),
        ({"parameters": PLAIN | {"required": ["cc"]}}, "{cc: any, to?: String}"),
        ({"parameters": ["to"]}, "{to?: any}"),
        ({"parameters": [{"name": "to", "required": True, "schema": TEXT}]}, "{to: String}"),
        (
            {"parameters": {"type": "OBJECT", "properties": {"n": {"type": "INTEGER"}}}},
            "{n?: Long}",
        ),
        ({"parameters": {"properties": {"at": {"type": "GeoPoint"}}}}, "{at?: any}"),
        ({"parameters": {"$ref": "#/$defs/a", "$defs": {"a": PLAIN}}}, "{to?: String}"),
        ({"parameters": {"type": "object", "properties": []}}, "{}"),
        ({"parameters": {"type": "object", "title": "Empty"}}, "{}"),
        ({"tags": ["mail"], "outputSchema": PLAIN}, "{}"),
    ],
)
def test_dialects(entry, arguments):
    found = only(entry)
    assert (type_text(found.tool.input), "unreadable" in found.groups) == (arguments, False)


@pytest.mark.parametrize(
    "entry",
    [
        {"inputSchema": {"_def": {"typeName": "ZodObject"}}},
        {"inputSchema": {"type": "object", "fields": [{"name": "to"}]}},
        {"inputSchema": {"$ref": "other.json#/send"}},
        {"inputSchema": {"allOf": [PLAIN, {"$ref": "#/missing"}]}},
        {"inputSchema": TEXT},
        {"inputSchema": {"properties": "to"}},
        {"parameters": "to: str"},
        {"parameters": [{"type": "string"}]},
        {"parameters": ["to", "to"]},
        {"fields": {"to": TEXT}},
        {"signature": "(to)"},
    ],
)
def test_a_schema_that_cannot_be_read_is_named(entry, caplog):
    assert only(entry).groups == {"egress", "state_change", "unreadable"}
    assert "the schema of `get_it` cannot be read" in caplog.text


def test_a_draft_from_a_draft_keeps_the_mark(write):
    builder = CatalogBuilder()
    builder.read_server([{"name": "get_it", "parameters": "to: str"}])
    catalog = write("tools.json", draft(builder).files["tables/tools.json"])
    assert "unreadable" in guesses_in(catalog)["get_it"].groups


@pytest.mark.parametrize(
    "content",
    [
        {"toolConfig": {"tools": [{"toolSpec": SEND | {"inputSchema": {"json": PLAIN}}}]}},
        {"tools": [{"functionDeclarations": [SEND]}, {"googleSearch": {}}]},
        [{"function_declarations": [SEND]}],
        {"tools": {"send": {"parameters": PLAIN}}},
    ],
    ids=["Bedrock", "Gemini", "bare Gemini", "by name"],
)
def test_containers(write, content):
    found = guesses_in(write("tools.json", json.dumps(content)))
    assert {name: guess.destinations for name, guess in found.items()} == {"send": ("to",)}


def test_a_folder_with_a_file_for_each_tool(write, tmp_path):
    write("a.json", json.dumps(SEND | {"name": "a"}))
    write("b.snap", json.dumps(SEND | {"name": "b"}, indent=2))
    listed = write("more/c.yaml", "name: c\nparameters:\n  - name: to\n")
    write("README.md", "# Tools")
    write("chart.yaml", "name: no tool")
    write("icon.png", b"\x89PNG\xff")
    assert list(guesses_in(tmp_path)) == ["a", "b", "c"]
    assert list(guesses_in(listed)) == ["c"]


KEYS = st.sampled_from(
    sorted(word_set("type properties items required json to url $ref anyOf enum"))
)
ANY_JSON = st.recursive(
    st.sampled_from([None, True, 1, "#", "#/properties", "object", "array", "string", "int?"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.slow
@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.dictionaries(KEYS, ANY_JSON, min_size=1), ANY_JSON)
def test_no_property_is_lost_silently(properties, other):
    assert only({"name": "send", "parameters": other}).group == "egress"
    found = only({"name": "send", "parameters": {"type": "object", "properties": properties}})
    assert found.tool.arguments.keys() == properties.keys() or "unreadable" in found.groups
