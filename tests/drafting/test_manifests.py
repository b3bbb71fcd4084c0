"""Files that are taken for lists of tools."""

import json

import pytest

GET = {"name": "get", "inputSchema": {"type": "object", "properties": {"key": {"type": "string"}}}}
ENTRY = {"name": "io.example/kv", "description": "kv", "version": "1.0.0"}
PUBLISHED = ENTRY | {"_meta": {"publisher": {"image": {"tools": ["get"], "definitions": [GET]}}}}
NAMESPACE = {"type": "namespace", "name": "crm", "tools": [GET | {"type": "function"}]}


@pytest.fixture
def init(policyeval, tmp_path):
    def run(document):
        (tmp_path / "list.json").write_text(json.dumps(document))
        return policyeval("init", "--from", tmp_path / "list.json", tmp_path / "agent")

    return run


@pytest.mark.parametrize(
    ("document", "name"),
    [
        (PUBLISHED, "get"),
        ({"server": PUBLISHED}, "get"),
        (GET | {"version": "2"}, "get"),
        ([NAMESPACE], "crm.get"),
        ({"input": "Go", "tools": [NAMESPACE]}, "crm.get"),
    ],
)
def test_the_tools_inside_are_read(init, tmp_path, document, name):
    assert init(document).exit_code == 0
    (tool,) = json.loads((tmp_path / "agent/tables/tools.json").read_text())["tools"]
    assert (tool["name"], list(tool["inputSchema"]["properties"])) == (name, ["key"])


@pytest.mark.parametrize(
    ("document", "kind"),
    [
        (ENTRY, "entry in the MCP registry"),
        ({"servers": [{"server": ENTRY}]}, "a list of MCP servers"),
        ({"openapi": "3.1.0", "servers": [], "paths": {}}, "an OpenAPI document"),
        ({"mcpServers": {"kv": {"command": "kv"}}}, "an MCP client's configuration"),
    ],
)
def test_anything_else_is_refused_by_name(init, document, kind):
    refused = init(document)
    assert (refused.exit_code, kind in refused.stderr) == (2, True)
