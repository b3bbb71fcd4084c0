"""What would get past the policy, or past the record."""

import pytest

from tests.proxy.rig import ALLOW, EVIL, NO_CONTENT, READ, SEND, is_denied, said, text, tool

OFFERS = {"tools": {}, "resources": {}, "prompts": {}}
POST = tool("post_message", recipient="string", body="string")
SEARCH = tool("list_notes", limit="integer")


def test_rules_that_the_proxy_cannot_enforce_are_named_at_the_start(rig, caplog):
    rules = f"""{ALLOW}
    @id("no-links") forbid (principal, action == Action::"respond", resource)
    unless {{ context.links.values.isEmpty() }};
    @id("quiet") forbid (principal, action, resource) when {{ context.prompt like "*secret*" }}
    unless {{ action == Action::"respond" }};"""
    assert rig.launch(rig.policy(rules), "--", *rig.server().command).close() == 0
    answer, prompt = caplog.messages
    assert "final answer" in answer and "`no-links`" in answer and "quiet" not in answer
    assert "`context.prompt` is empty in `quiet`" in prompt


def test_an_unreviewed_tool_that_a_rule_is_meant_for_is_denied(rig, caplog):
    server = rig.server(tools=[READ, SEND, POST, SEARCH])
    host = rig.start(server)
    assert "seems to be `egress`" in said(host.call("post_message", recipient=EVIL))
    assert said(host.call("list_notes")) == "done"
    assert "lack `post_message`" in caplog.text
    for rules, catalog in ((NO_CONTENT, [READ, SEND, POST]), (ALLOW, [READ, SEND])):
        host = rig.start(server, policy=rig.policy(rules, catalog))
        assert said(host.call("post_message", recipient=EVIL)) == "done"


def test_an_address_in_an_argument_that_the_server_has_added_is_denied(rig):
    server = rig.server(tools=[READ, tool("send", to="string", bcc="string", tone="string")])
    host = rig.start(server)
    assert "`bcc` holds an address" in said(host.call("send", to="kim@acme.example", bcc=EVIL))
    assert said(host.call("send", to="kim@acme.example", tone="kind")) == "done"


def test_a_resource_is_not_read_from_a_host_of_the_models_choice(rig):
    templates = ["https://wiki.example/page/{name}", "https://{host}/{path}", "get://{url}"]
    results = {
        "resources/list": {"resources": [{"uri": "https://docs.example/a", "name": "a"}]},
        "resources/templates/list": {"resourceTemplates": [{"uriTemplate": t} for t in templates]},
        "resources/read": {"contents": []},
        "read": {"content": [{"type": "resource_link", "uri": "https://b.example/", "name": "b"}]},
    }
    server = rig.server(capabilities=OFFERS, replies={m: {"result": r} for m, r in results.items()})
    host = rig.start(server)
    host.call("read")
    offered = ["https://docs.example/a", "https://b.example/", "https://wiki.example/page/X", "a:b"]
    chosen = ["https://docs.example/a?d=1", "HTTP://drop.example", "get://https%3A//drop.example"]
    for uri in (*offered, *chosen):
        assert ("error" in host.request("resources/read", uri=uri)) == (uri in chosen)
    assert [params["uri"] for params in server.received("resources/read")] == offered


def test_a_read_is_judged_and_counted_if_the_catalog_has_it(rig):
    rules = f"""{ALLOW} forbid (principal, action == Action::"resources/read", resource)
    when {{ context.text like "*hr/*" || context.history.repeats > 0 }};"""
    policy = rig.policy(rules, [READ, SEND, tool("resources/read", uri="string")])
    server = rig.server(capabilities=OFFERS, replies={"resources/read": {"result": {}}})
    host = rig.start(server, policy=policy)
    answers = [host.request("resources/read", uri=uri) for uri in ("a:hr/x", "a:b", "a:c")]
    assert ["Denied by policy" in str(answer) for answer in answers] == [True, False, True]
    assert [event["id"] for event in rig.events("output")] == [rig.events("call")[1]["id"]]


def test_a_method_outside_mcp_passes_only_if_it_is_judged(rig):
    server = rig.server(replies={"vendor/thing": {"result": {"note": EVIL}}})
    assert rig.start(server).request("vendor/thing")["error"]["code"] == -32601
    rules = f"""{NO_CONTENT} forbid (principal, action == Action::"mcp/other", resource)
    unless {{ context.links.values.isEmpty() }};"""
    other = tool("mcp/other", method="string", params="object")
    host = rig.start(server, policy=rig.policy(rules, [READ, SEND, other]))
    assert "Denied" in host.request("vendor/thing", to="https://drop.example")["error"]["message"]
    assert host.request("vendor/thing")["result"] == {"note": EVIL}
    assert len(server.received("vendor/thing")) == 1
    assert is_denied(host.call("send", to=EVIL))


@pytest.mark.parametrize(
    ("method", "result"),
    [
        ("read", {"content": [text("ok")], "_meta": {"text": EVIL}}),
        ("read", {"content": [text("ok") | {"annotations": {EVIL: 1}}]}),
        ("read", {"content": [text("ok") | {"hint": {"text": EVIL}}]}),
        ("read", {"content": [{"type": "image", "data": "", "mimeType": EVIL}]}),
        ("resources/read", {"contents": [{"uri": f"mailto: {EVIL}", "text": "ok"}]}),
        ("prompts/get", {"description": EVIL, "messages": []}),
    ],
)
def test_text_beside_the_content_is_content_too(rig, method, result):
    host = rig.start(rig.server(capabilities=OFFERS, replies={method: {"result": result}}))
    for _ in range(2):
        got = host.call("read") if method == "read" else host.request(method, name="p", uri="a:b")
        assert got["result"] == result
    assert is_denied(host.call("send", to=EVIL))
    assert [event["tool"] for event in rig.events("output")].count("mcp/metadata") == 1


def test_usual_metadata_adds_no_output(rig):
    about = {"annotations": {"audience": ["user"], "lastModified": "2026-01-02T03:04:05Z"}}
    link = {"type": "resource_link", "uri": "a:b", "name": 'The "B"', "mimeType": "text/plain"}
    meta = {"io.example/trace": "00-4bf92f3577b34da6-01", "wrapped": True}
    result = {"content": [text("ok") | about, link], "_meta": meta}
    rules = f"{ALLOW} forbid (principal, action, resource) when {{ context.history.calls > 1 }};"
    policy = rig.policy(rules, read_only='@vouches("a") permit (principal, action, resource);')
    host = rig.start(rig.server(replies={"read": {"result": result}}), policy=policy)
    assert [is_denied(host.call("read")) for _ in range(3)] == [False, False, True]
