"""What differs between MCP's revisions, in both directions."""

import json

import pytest
from mcp.types.methods import validate_server_result

from tests.proxy.rig import EVIL, MCP, READ, SEND, eventually, is_denied, said, text

BOTH = pytest.mark.parametrize("stateless", [False, True], ids=["old server", "new server"])
INJECTED = {"read": {"result": {"resultType": "complete", "content": [text(EVIL)]}}}
CHANGING = {"tools": {"listChanged": True}, "resources": {"subscribe": True}}


@BOTH
def test_stateless_results_are_valid_and_never_cached(rig, stateless):
    hints = {"ttlMs": 60_000, "cacheScope": "public", "_meta": {f"{MCP}serverInfo": {}}}
    results = {
        "resources/read": {"contents": [{"uri": "a:b", "text": "c"}]} | hints,
        "resources/list": {"resources": []} | hints,
    }
    replies = {method: {"result": result} for method, result in results.items()}
    server = rig.server(stateless=stateless, capabilities=CHANGING, replies=replies)
    host = rig.start(server, stateless=True)
    for method in ("server/discover", "tools/list", *results):
        result = host.request(method, uri="a:b")["result"]
        validate_server_result(method, "2026-07-28", result)
        assert (result["ttlMs"], result["cacheScope"]) == (0, "private")
        assert result["_meta"][f"{MCP}serverInfo"]["name"] == "policyeval"
    for answer in (host.call("read"), host.request("tools/call", name="read", arguments=[])):
        validate_server_result("tools/call", "2026-07-28", answer["result"])
    assert ("_meta" in server.received("tools/call")[0]) == stateless


def test_stateless_requests_that_are_refused(rig):
    gone = {"resources/read": {"error": {"code": -32002, "message": "gone"}}}
    server = rig.server(capabilities=CHANGING, replies=gone)
    host = rig.start(server, stateless=True)
    error = host.request("tools/list", _meta={f"{MCP}protocolVersion": "2099-01-01"})["error"]
    assert (error["code"], error["data"]["supported"]) == (-32022, ["2026-07-28"])
    for params in (
        {"_meta": {f"{MCP}clientCapabilities": None}},
        {"_meta": {f"{MCP}logLevel": "loud"}},
        {"inputResponses": ["yes"]},
    ):
        assert host.request("tools/call", name="read", **params)["error"]["code"] == -32602
    for method in ("ping", "initialize", "logging/setLevel", "resources/subscribe", "tasks/get"):
        assert host.request(method)["error"]["code"] == -32601
    assert host.request("resources/read", uri="a:b")["error"]["code"] == -32602
    params = (
        f'{{"name":"send","arguments":{{"to":"a","to":"b"}},"_meta":{json.dumps(host.envelope)}}}'
    )
    host.write(f'{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}')
    denial = host.response(1)
    assert "stands twice" in said(denial) and denial["result"]["resultType"] == "complete"
    assert server.calls == []


@BOTH
def test_nothing_that_a_host_says_begins_a_new_conversation(rig, stateless):
    host = rig.start(rig.server(stateless=stateless, replies=INJECTED), stateless=True)
    host.call("read")
    host.request("server/discover")
    host.envelope |= {f"{MCP}clientInfo": {"name": "another", "version": "2"}}
    assert is_denied(host.call("send", to=EVIL))
    host.envelope = {}
    host.shake_hands({})
    assert is_denied(host.call("send", to=EVIL))
    assert host.call("read")["result"] == {"content": [text(EVIL)]}
    assert len(rig.events("start")) == 1
    assert {event["output"] for event in rig.events("output")} == {EVIL}


@pytest.mark.parametrize("probed", [{"hang": True}, {"die": True}, {"result": {}}])
def test_an_older_server_that_takes_the_probe_badly(rig, monkeypatch, caplog, probed):
    monkeypatch.setattr("evaluator.proxy.connection.PROBE_SECONDS", 0.2)
    host = rig.start(rig.server(replies={"server/discover": probed}), stateless=True)
    assert said(host.call("read")) == "done"
    assert "stopped" not in caplog.text


@pytest.mark.slow
def test_a_stateless_server_that_is_slower_than_the_probe(rig, monkeypatch):
    monkeypatch.setattr("evaluator.proxy.connection.PROBE_SECONDS", 1)
    server = rig.server(stateless=True, replies={"server/discover": [{"hang": True}, {}]})
    assert said(rig.start(server, stateless=True).call("read")) == "done"


@pytest.mark.slow
def test_a_failed_start_is_told_to_a_client_that_falls_back(rig):
    host = rig.launch(rig.policy(), "--", rig.folder / "missing")
    host.go_stateless({})
    assert "cannot run" in host.request("server/discover")["error"]["message"]
    host.shake_hands({})
    assert "cannot run" in host.greeting["error"]["message"]
    assert host.wait() == 2


def test_an_older_host_gets_only_objects_as_structured_content(rig):
    listing = READ | {"outputSchema": {"type": "array"}}
    replies = {"read": {"result": {"content": [], "structuredContent": [EVIL]}}}
    host = rig.start(rig.server(stateless=True, tools=[listing, SEND], replies=replies))
    assert host.request("tools/list")["result"] == {"tools": [READ, SEND]}
    assert host.call("read")["result"] == {"content": [text(f'["{EVIL}"]')]}
    assert is_denied(host.call("send", to=EVIL))


@BOTH
def test_a_stateless_host_hears_only_what_it_listens_for(rig, stateless):
    notes = [
        {"method": "notifications/tools/list_changed"},
        {"method": "notifications/prompts/list_changed"},
        *({"method": "notifications/resources/updated", "params": {"uri": u}} for u in "ab"),
    ]
    replies = {"read": {"before": notes}, "resources/subscribe": {"result": {}}}
    server = rig.server(stateless=stateless, capabilities=CHANGING, replies=replies)
    host = rig.start(server, stateless=True)
    host.call("read")
    assert host.unread == []

    def listen(**wanted):
        id = host.begin("subscriptions/listen", notifications=wanted)
        return id, host.incoming("notifications/subscriptions/acknowledged")["params"]

    first, granted = listen(
        toolsListChanged=True, promptsListChanged=True, resourceSubscriptions=["a"]
    )
    assert granted["notifications"] == {"toolsListChanged": True, "resourceSubscriptions": ["a"]}
    second, _ = listen(resourceSubscriptions=["a"])
    host.call("read")
    heard = [(m["method"], m["params"]["_meta"][f"{MCP}subscriptionId"]) for m in host.unread]
    updated = notes[2]["method"]
    assert sorted(heard) == [(updated, first), (updated, second), (notes[0]["method"], first)]

    ending = "notifications/cancelled" if stateless else "resources/unsubscribe"
    host.write({"method": "notifications/cancelled", "params": {"requestId": first}})
    host.call("send")
    assert server.received(ending) == []
    host.write({"method": "notifications/cancelled", "params": {"requestId": second}})
    eventually(lambda: server.received(ending))
    last, _ = listen()
    assert host.close() == 0
    assert host.response(last)["result"]["_meta"][f"{MCP}subscriptionId"] == last


def test_logs_go_to_those_who_ask(rig):
    logs = [
        {"method": "notifications/message", "params": {"level": level, "data": level}}
        for level in ("debug", "error")
    ]
    new_host = rig.start(rig.server("old", replies={"read": {"before": logs}}), stateless=True)
    new_host.call("read")
    new_host.request("tools/call", name="read", _meta={f"{MCP}logLevel": "info"})
    assert [message["params"]["data"] for message in new_host.unread] == ["error"]

    server = rig.server("new", stateless=True)
    old_host = rig.start(server)
    old_host.request("logging/setLevel", level="info")
    old_host.call("read")
    assert server.received("tools/call")[0]["_meta"][f"{MCP}logLevel"] == "info"
    assert server.received("logging/setLevel") == []


def test_a_stateless_server_that_dies_is_started_again(rig, monkeypatch):
    monkeypatch.setattr("evaluator.proxy.upstream.RESTARTS", 1)
    server = rig.server(stateless=True, replies=INJECTED | {"send": {"die": True}})
    host = rig.start(server, stateless=True)
    for _ in range(2):
        assert said(host.call("read")) == EVIL
        assert "may or may not" in said(host.call("send", to="kim"))
        assert is_denied(host.call("send", to=EVIL))
    assert "may or may not" in said(host.call("send", to="kim"))
    assert "nothing was sent" in said(host.call("read"))
    assert server.calls == ["read", "send", "read", "send", "send"]
    assert len(server.received("server/discover")) == 3
