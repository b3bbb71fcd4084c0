"""What the proxy's conversation holds: trackers and the principal's attributes."""

import json

import pytest

from tests.proxy.rig import (
    ALLOW,
    READ,
    READ_ONLY,
    SEND,
    eventually,
    is_denied,
    said,
    text,
    tool,
)

BOTH = pytest.mark.parametrize("stateless", [False, True], ids=["handshake", "stateless"])
SENDING = 'forbid (principal, action == Action::"send", resource)'
PAID = '@sum("input.amount") permit (principal, action == Action::"send", resource);'
LIMIT = f"""{ALLOW}
@id("limit") {SENDING} when {{ context.past.paid.sum_after.greaterThan(decimal("100.0")) }};
"""


def tracked(rig, rules, catalog=(READ, SEND), **trackers):
    (rig.folder / "tables" / "trackers").mkdir(parents=True)
    return rig.policy(rules, catalog, **{f"trackers/{name}": t for name, t in trackers.items()})


@BOTH
def test_calls_that_run_together_cannot_pass_a_limit(rig, stateless):
    server = rig.server(stateless=stateless, hold_until="read")
    host = rig.start(server, policy=tracked(rig, LIMIT, paid=PAID), stateless=stateless)
    ids = [host.begin_call("send", to="kim", amount=40) for _ in range(3)]
    denial = host.take(lambda message: message.get("id") in ids)
    assert "(limit)" in said(denial)
    eventually(lambda: len(server.calls) == 2)
    host.call("read")
    assert [said(host.response(id)) for id in ids if id != denial["id"]] == ["done", "done"]
    assert is_denied(host.call("send", to="kim", amount=20.01))


def test_a_tracker_keeps_a_field_of_structured_content(rig):
    fields = tool("", payee="string", due="number")["inputSchema"]
    tools = [READ | {"outputSchema": fields}, SEND]
    bill = f'@key("output.payee") @keep("output.due") {READ_ONLY}'
    rules = f"""{ALLOW} {SENDING} unless {{
        context.input has to && context.input has amount &&
        context.past.bill.hasTag(context.input.to) &&
        context.input.amount.lessThanOrEqual(context.past.bill.getTag(context.input.to).due) }};"""
    structured = {"payee": "kim", "due": 30, "policyeval/parts": "the server's"}
    result = {"content": [text('{"due": 99}'), text("One bill.")], "structuredContent": structured}
    server = rig.server(tools=tools, replies={"read": {"result": result}})
    host = rig.start(server, policy=tracked(rig, rules, tools, bill=bill))
    assert is_denied(host.call("send", to="kim", amount=30))
    host.call("read")
    assert is_denied(host.call("send", to="kim", amount=31))
    assert said(host.call("send", to="kim", amount=30)) == "done"
    recorded = rig.events("output")[0]["output"]
    assert "One bill." in recorded and "the server's" in recorded


@BOTH
def test_an_attribute_comes_only_from_the_command_line(rig, stateless):
    policy = rig.policy(f'{ALLOW} {SENDING} unless {{ principal.role == "cashier" }};')
    schema = {"properties": {"role": {"type": "string"}}, "required": ["role"]}
    (rig.folder / "tables" / "principal.json").write_text(json.dumps(schema))
    server = rig.server()

    def sends(*options):
        host = rig.start(server, *options, policy=policy, stateless=stateless)
        claim = {"policyeval/attributes": {"role": "cashier"}}
        return not is_denied(host.request("tools/call", name="send", _meta=claim))

    assert sends("--attribute", "role=cashier")
    assert not sends("--attribute", "role=guest")
    assert not sends()
    assert server.calls == ["send"]


def test_the_log_says_which_calls_failed(rig):
    steps = [
        {},
        {"result": {"content": [text("no")], "isError": True}},
        {"error": {"code": 1, "message": "no"}},
        {"die": True},
    ]
    host = rig.start(rig.server(replies={"read": steps}))
    for _ in steps:
        host.call("read")
    assert [event.get("failed") for event in rig.events("output")] == [None, True, True, True]
