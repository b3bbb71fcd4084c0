import json
import re
from pathlib import Path

import jsonschema
import pytest

from evaluator.base.errors import InputError
from evaluator.proxy.config import Server, read_config


@pytest.fixture
def schema(root):
    text = (root / "evaluator/schemas/proxy-config.schema.json").read_text()
    return jsonschema.Draft202012Validator(json.loads(text))


def test_the_example_in_the_docs(root, tmp_path, monkeypatch, schema):
    blocks = re.findall(
        r"```json\n(.*?)```", (root / "docs/hosts.md").read_text("utf-8"), re.DOTALL
    )
    (example,) = [block for block in blocks if "mcpServers" in block]
    schema.validate(json.loads(example))
    (tmp_path / "servers.json").write_text(example)
    monkeypatch.setenv("MAIL_TOKEN", "t0ken")
    config = read_config(tmp_path / "servers.json")
    git, mail = config.servers
    assert git == Server("git", ("mcp-server-git", "--repository", "/srv/repo"))
    assert (mail.headers, mail.prefix) == ({"Authorization": "Bearer t0ken"}, "mail_")
    assert "t0ken" not in repr(config)


def test_yaml_defaults_and_disabled_servers(tmp_path):
    (tmp_path / "servers.yaml").write_text(
        "mcpServers:\n"
        "  old: {disabled: true, type: sse}\n"
        "  a: {type: stdio, command: '${NOT_SET_ANYWHERE:-run}', args: [$HOME], cwd: .}\n"
    )
    servers = read_config(tmp_path / "servers.yaml").servers
    assert servers == (Server("a", ("run", "$HOME"), cwd=tmp_path),)


@pytest.mark.parametrize(
    ("entry", "reason", "is_in_schema"),
    [
        ({}, "either `command` or `url`", True),
        ({"command": "a", "url": "http://a.example"}, "either `command` or `url`", True),
        ({"command": "a", "prefx": "a_"}, "did you mean `prefix`", False),
        ({"comand": "a"}, "did you mean `command`", True),
        ({"command": "a", "disabledTool": ["b"]}, "did you mean `disabledTools`", True),
        ({"command": "a", "sandboxEnabled": True}, "cannot apply `sandboxEnabled`", True),
        ({"command": "a", "envFile": ".env"}, "cannot apply `envFile`", True),
        ({"command": "a", "tools": {"exclude": ["b"]}}, "must be a list", True),
        ({"command": "a", "enabled": "never"}, "true or false", True),
        ({"command": "a", "env": {"KEY": "${input:api-key}"}}, "cannot prompt", False),
        ({"command": "a", "headers": {}}, "does not go with `command`", True),
        ({"command": ""}, "is empty", True),
        ({"command": "a", "args": "b c"}, "must be a list", True),
        ({"command": "a", "env": {"PORT": 1}}, "put quotes round it", True),
        ({"command": "a", "type": "http"}, "needs `url`", True),
        ({"url": "http://a.example", "type": "sse"}, "`sse` is not supported", True),
        ("a", "must be a mapping", True),
        ({"command": "${NOT_SET_ANYWHERE}"}, "NOT_SET_ANYWHERE is not set", False),
        ({"command": "a", "cwd": "nowhere"}, "there is no folder", False),
        ({"url": "a.example"}, "must start with http", False),
        ({"url": "http://a.example:port"}, "must start with http", False),
        ({"url": "http://a.example", "headers": {"A": "b\nC: d"}}, "one line of ASCII", False),
    ],
)
def test_a_mistake_names_its_place_and_cause(rig, schema, entry, reason, is_in_schema):
    with pytest.raises(InputError, match=reason) as caught:
        read_config(rig.config({"a": entry}))
    assert "config.json:1:" in str(caught.value) and "server `a`" in str(caught.value)
    assert schema.is_valid({"mcpServers": {"a": entry}}) != is_in_schema


@pytest.mark.parametrize("name", ["bare-map.json", "host-fields.json"])
def test_a_hosts_file_is_read(schema, name):
    path = Path(__file__).parent / "configs" / name
    schema.validate(json.loads(path.read_text()))
    assert read_config(path).servers == (Server("notes", ("python3", "server.py")),)


def test_a_hosts_own_fields_are_named_in_one_warning(rig, caplog):
    local = {"command": "a", "timeout": 60, "alwaysAllow": ["b"], "tags": [], "comment": "c"}
    remote = {"httpUrl": "https://a.example", "env": {}, "timeout": 5, "sandboxEnabled": False}
    off = {"enabled": False, "type": "sse", "unread": 1}
    path = rig.config({"_note": "Ours.", "a": local, "b": remote, "c": off}, globalShortcut="")
    assert read_config(path).servers == (Server("a", ("a",)), Server("b", url="https://a.example"))
    (warning,) = caplog.messages
    assert re.findall("`(.*?)`", warning) == [
        *("globalShortcut", "timeout", "alwaysAllow", "tags", "comment", "env", "sandboxEnabled")
    ]


def test_an_editors_file(tmp_path):
    path = tmp_path / ".vscode" / "mcp.json"
    path.parent.mkdir()
    entry = {"type": "stdio", "command": "a", "args": ["${workspaceFolder}/src"]}
    path.write_text(json.dumps({"inputs": [], "servers": {"a": entry}}))
    assert read_config(path).servers == (Server("a", ("a", f"{tmp_path}/src")),)


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        ({"mcpserver": {"a": {"command": "a"}}}, "did you mean `mcpServers`"),
        ({"mcpServers": {"a": {"command": "a"}}, "trustedValues": []}, "mean `trusted_values`"),
        ({"a": {"args": []}}, "server `a`: give either"),
        ({"mcpServers": {"a": {"command": "a"}}, "servers": {"a": {"command": "b"}}}, "this name"),
        ({"a": {"command": "policyeval", "args": ["proxy", "p", "--config=c.json"]}}, "forever"),
        ({}, "names no server"),
        ([], "must be a mapping"),
    ],
)
def test_a_mistake_in_the_whole_file(tmp_path, monkeypatch, document, reason):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=reason):
        read_config("c.json")


@pytest.mark.parametrize(
    "limit", [{"disabledTools": ["send"]}, {"includeTools": ["read"]}, {"tools": ["r*"]}]
)
def test_a_tool_that_the_host_had_switched_off_stays_off(rig, limit):
    server = rig.server()
    host = rig.start({"a": server.entry(prefix="a_", **limit)})
    assert host.tools() == ["a_read"]
    assert host.call("a_send", to="kim")["error"]["code"] == -32602
    assert server.calls == []


def test_bad_usage_exits_2(rig, policyeval):
    empty = rig.config({})
    for args in (
        [],
        ["--config", empty],
        ["--url", "x"],
        ["--url", ""],
        ["--config", empty, "--", "a"],
    ):
        result = policyeval("proxy", "allow_all", *args)
        assert (result.exit_code, result.stdout) == (2, "")


def test_a_configured_server_gets_only_its_own_secrets(rig, monkeypatch):
    monkeypatch.setenv("SECRET", "s")
    configured, alone = rig.server("configured"), rig.server("alone")
    rig.start({"a": configured.entry(env={"OWN": "${SECRET}"})})
    rig.start(alone)
    assert {"OWN", "SECRET"} & set(configured.process["env"]) == {"OWN"}
    assert "SECRET" in alone.process["env"]
