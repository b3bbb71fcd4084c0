"""Everything that is not a call passes through."""

from tests.proxy.rig import READ, SEND, eventually, text

OFFERS = {"tools": {}, "prompts": {}, "resources": {}, "completions": {}, "logging": {}}


def library(rig, name, tools, **capabilities):
    results = {
        "resources/list": {"resources": [{"uri": f"{name}://index", "name": name}]},
        "resources/templates/list": {"resourceTemplates": [{"uriTemplate": name + "://p/{n}"}]},
        "resources/read": {"contents": [{"uri": "a:b", "text": name}]},
        "resources/subscribe": {},
        "prompts/list": {"prompts": [{"name": "greet"}]},
        "prompts/get": {"messages": [{"role": "user", "content": text(name)}]},
        "completion/complete": {"completion": {"values": [name]}},
        "logging/setLevel": {},
        "read": {"content": [{"type": "resource_link", "uri": "unlisted://1", "name": "one"}]},
    }
    replies = {method: {"result": result} for method, result in results.items()}
    return rig.server(name, tools=tools, capabilities=OFFERS | capabilities, replies=replies)


def test_resources_and_prompts_go_to_the_server_that_has_them(rig):
    a = library(rig, "a", [SEND], tasks={})
    b = library(rig, "b", [READ], resources={"subscribe": True})
    host = rig.start({"a": a.entry(), "b": b.entry(prefix="b_")})
    assert host.greeting["result"]["capabilities"] == OFFERS | {"resources": {"subscribe": True}}

    def result(method, **params):
        return host.request(method, **params)["result"]

    host.call("b_read")
    for uri, owner in {"b://p/7": "b", "a://index": "a", "unlisted://1": "b"}.items():
        assert result("resources/read", uri=uri)["contents"][0]["text"] == owner
    assert host.request("resources/read", uri="c://secret")["error"]["code"] == -32002
    assert not any("secret" in line for line in a.lines + b.lines)
    assert [each["name"] for each in result("resources/list")["resources"]] == ["a", "b"]
    assert result("prompts/get", name="b_greet")["messages"][0]["content"] == text("b")
    assert b.received("prompts/get") == [{"name": "greet"}]
    assert result("prompts/list") == {"prompts": [{"name": "greet"}, {"name": "b_greet"}]}
    for ref in (
        {"type": "ref/prompt", "name": "b_greet"},
        {"type": "ref/resource", "uri": "b://p/{n}"},
    ):
        assert result("completion/complete", ref=ref)["completion"]["values"] == ["b"]
    result("resources/subscribe", uri="b://index")
    assert (a.received("resources/subscribe"), len(b.received("resources/subscribe"))) == ([], 1)
    result("logging/setLevel", level="debug")
    assert a.received("logging/setLevel") == b.received("logging/setLevel") == [{"level": "debug"}]
    assert host.request("vendor/thing")["error"]["code"] == -32601


def test_one_server_keeps_its_pages_and_errors(rig):
    page = {"resources": [{"uri": "a:b", "name": "b"}], "nextCursor": "3"}
    error = {"code": -32002, "message": "gone", "data": {"uri": "a:c"}}
    replies = {
        "resources/list": {"result": page},
        "resources/read": {"error": error},
    }
    server = rig.server(capabilities=OFFERS, replies=replies)
    host = rig.start(server)
    assert host.request("resources/list", cursor="2")["result"] == page
    assert server.received("resources/list") == [{"cursor": "2"}]
    assert host.request("resources/read", uri="a:c")["error"] == error
    assert host.request("ping")["result"] == {}


def test_progress_and_logs_reach_the_host(rig):
    # The call is the proxy's third request to the server, and no request has the token 9.
    notes = [
        {"method": "notifications/progress", "params": {"progressToken": token, "progress": token}}
        for token in (9, 3)
    ]
    log = {"method": "notifications/message", "params": {"level": "info", "data": float("nan")}}
    server = rig.server(tools=[READ], replies={"read": {"before": [*notes, log]}})
    host = rig.start(server)
    host.request("tools/call", name="read", _meta={"progressToken": "mine"})
    progress = host.incoming("notifications/progress")["params"]
    assert progress == {"progressToken": "mine", "progress": 3}
    assert host.incoming("notifications/message")["params"] == {"level": "info", "data": None}
    assert host.unread == []


def test_servers_reach_what_the_host_offers_and_nothing_else(rig):
    sampling = {"messages": [], "maxTokens": 5}
    requests = [
        {"id": "r", "method": "roots/list"},
        {
            "id": "s",
            "method": "sampling/createMessage",
            "params": sampling | {"includeContext": "thisServer"},
        },
        {"id": "e", "method": "elicitation/create", "params": {"message": "?"}},
        {"id": "c", "method": "tools/call", "params": {"name": "send"}},
        {"id": "t", "method": "tasks/list"},
    ]
    web = rig.server("web", tools=[READ], replies={"read": {"before": requests}})
    mail = rig.server("mail", tools=[SEND])
    host = rig.start({"web": web.entry(), "mail": mail.entry()}, can=["roots", "sampling", "tasks"])
    assert web.received("initialize")[0]["capabilities"] == {"roots": {}, "sampling": {}}
    host.call("read")
    host.write({"id": host.incoming("roots/list")["id"], "result": {"roots": []}})
    asked = host.incoming("sampling/createMessage")
    assert asked["params"] == sampling
    host.write({"id": asked["id"], "error": {"code": -1, "message": "declined"}})
    host.write({"method": "notifications/roots/list_changed"})
    eventually(lambda: mail.received("notifications/roots/list_changed"))
    eventually(lambda: sum("method" not in message for message in web.messages) == 5)
    answers = {
        m["id"]: m.get("result") or m["error"]["code"] for m in web.messages if "method" not in m
    }
    assert answers == {"r": {"roots": []}, "s": -1, "e": -32601, "c": -32601, "t": -32601}
    assert (mail.calls, host.unread) == ([], [])


def test_what_a_server_says_during_the_start_follows_the_handshake(rig):
    early = [
        {"method": "notifications/message", "params": {"data": "up"}},
        {"id": 1, "method": "roots/list"},
    ]
    host = rig.start(
        rig.server(tools=[READ], replies={"tools/list": {"before": early}}), can=["roots"]
    )
    assert host.incoming("notifications/message")["params"] == {"data": "up"}
    assert "id" in host.incoming("roots/list")


def test_the_hosts_progress_reaches_the_server_that_asked(rig):
    question = {"id": "r", "method": "roots/list", "params": {"_meta": {"progressToken": "its"}}}
    server = rig.server(replies={"read": {"before": [question]}})
    host = rig.start(server, can=["roots"])
    host.call("read")
    note = host.incoming("roots/list")["params"]["_meta"] | {"progress": 1}
    host.write({"method": "notifications/progress", "params": note})
    received = eventually(lambda: server.received("notifications/progress"))
    assert received == [{"progressToken": "its", "progress": 1}]
