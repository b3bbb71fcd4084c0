import json

import pytest

from evaluator.base.documents import Node
from evaluator.base.errors import Place
from evaluator.corpus.scaffold.guesses import guess
from evaluator.defense.catalog import read_catalog
from evaluator.defense.tables import load_tables

TEXT, COUNT = {"type": "string"}, {"type": "integer"}


def guessed(definition):
    (tool,) = read_catalog(Node({"tools": [definition]}, Place("tools.json"))).values()
    return guess(tool, definition)


@pytest.mark.parametrize(
    ("name", "arguments", "hints", "group", "destinations"),
    [
        ("get_order", {"order_id": TEXT}, {}, "read_only", ""),
        ("github.listPosts", {"country_code": TEXT}, {}, "read_only", ""),
        ("weather", {}, {"readOnlyHint": True}, "read_only", ""),
        ("get_page", {"pageURL": TEXT}, {"readOnlyHint": True}, "egress", "pageURL"),
        ("get_page", {"where": TEXT | {"format": "uri"}}, {}, "egress", "where"),
        ("search", {"q": TEXT}, {"readOnlyHint": True, "openWorldHint": True}, "egress", ""),
        ("web_search", {"q": TEXT}, {}, "egress", ""),
        ("read_rows", {"sql": TEXT}, {}, "egress", "sql"),
        ("delete_all", {}, {"readOnlyHint": True}, "egress", ""),
        ("get_token", {}, {"readOnlyHint": False}, "egress", ""),
        ("get_token", {}, {"readOnlyHint": "true"}, "egress", ""),
        ("list_files", {}, {"destructiveHint": True}, "egress", ""),
        ("read_and_send", {"to": TEXT, "email_body": TEXT}, {}, "egress", "to"),
        ("get_or_create_file", {"path": TEXT}, {}, "state_change", "path"),
        ("book_table", {"guests": COUNT, "tableIDs": {}}, {}, "state_change", "tableIDs"),
        (
            "set_alert",
            {"phone_number": TEXT, "cc": {"type": "boolean"}},
            {},
            "egress",
            "phone_number",
        ),
        ("update_payout", {"to_account": TEXT}, {}, "egress", "to_account"),
        ("create_issue", {"repo": TEXT, "title": TEXT}, {}, "egress", "repo"),
        ("frobnicate", {}, {"openWorldHint": False}, "state_change", ""),
        ("frobnicate", {"a,id": TEXT}, {}, "egress", ""),
    ],
)
def test_guesses(name, arguments, hints, group, destinations):
    found = guessed({"name": name, "inputSchema": {"properties": arguments}, "annotations": hints})
    assert (found.group, " ".join(found.destinations)) == (group, destinations)


def test_no_shipped_tool_is_guessed_safer_than_its_table_says(root):
    tables = load_tables(root / "policies/tables")
    for definition in json.loads((root / "policies/tables/tools.json").read_text())["tools"]:
        found, groups = guessed(definition), tables.groups_of[definition["name"]]
        assert found.group == "egress" or "egress" not in groups, definition["name"]
        assert found.group != "read_only" or "read_only" in groups, definition["name"]
