"""The SDK's own clients and servers, in each revision and across them."""

import json
import sys

import anyio
import pytest
from mcp import Client, StdioServerParameters
from mcp.shared.subscriptions import ResourceUpdated
from mcp.types import ElicitResult

from evaluator.proxy.approval import HEADING
from evaluator.proxy.upstream import list_tools
from tests.proxy.rig import EVIL, NO_CONTENT, PATIENCE, SERVERS, is_denied, said

KIM, JO = "kim@acme.example", "jö@acme.example"
POLICY = f"""{NO_CONTENT}
@id("confirm") @outcome("ask")
forbid (principal, action in Action::"egress", resource) unless {{ context.approved }};
"""
TABLES = {
    "egress": '@destination("to") permit (principal, action == Action::"send_mail", resource);',
    "read_only": 'permit (principal, action == Action::"touch", resource);',
}


@pytest.mark.slow
@pytest.mark.anyio
@pytest.mark.parametrize(
    ("mode", "only", "version"),
    [
        ("legacy", "handshake", "2025-11-25"),
        ("legacy", "stateless", "2025-11-25"),
        ("auto", "handshake", "2026-07-28"),
        ("2026-07-28", "stateless", "2026-07-28"),
    ],
)
async def test_questions_approvals_and_taint_across_a_restart(rig, mail, mode, only, version):
    args = [rig.policy(POLICY, catalog=(), **TABLES), "--url", f"{mail.url}?only={only}"]
    args += ["--audit-log", rig.log]
    proxy = StdioServerParameters(
        command=sys.executable, args=["-m", "evaluator", "proxy", *map(str, args)]
    )
    questions = []

    async def answer(context, params):
        questions.append(params.message)
        if params.message.startswith(HEADING):
            return ElicitResult(action="accept", content={"approve": JO in params.message})
        return ElicitResult(action="accept", content={"name": "spam"})

    async def send(to):
        return (await client.call_tool("send_mail", {"to": to, "body": "hi"})).content[0].text

    with anyio.fail_after(PATIENCE):
        async with Client(proxy, mode=mode, elicitation_callback=answer) as client:
            assert (await client.call_tool("archive", {})).content[0].text == "archived in spam"
            assert client.protocol_version == version
            assert EVIL in (await client.read_resource("mail://inbox/4")).contents[0].text
            assert "not approved" in await send(KIM)
            mail.stop()
            mail.start()
            assert await send(JO) == "sent"
            assert "from-content" in await send(EVIL)
    assert [json.loads(line)["to"] for line in mail.outbox.read_text().splitlines()] == [JO]
    assert [question.startswith(HEADING) for question in questions] == [False, True, True]
    assert [event["outcome"] for event in rig.events("call")] == ["allow", "ask", "allow", "deny"]


@pytest.mark.slow
@pytest.mark.anyio
async def test_a_stateless_subscription_over_stdio(rig):
    server = [sys.executable, SERVERS / "mail.py", rig.folder / "outbox"]
    args = ["-m", "evaluator", "proxy", rig.policy(catalog=(), **TABLES), "--", *server]
    proxy = StdioServerParameters(command=sys.executable, args=list(map(str, args)))
    with anyio.fail_after(PATIENCE):
        async with (
            Client(proxy, mode="2026-07-28") as client,
            client.listen(resource_subscriptions=["mail://inbox/1"]) as changes,
        ):
            await client.call_tool("touch", {})
            assert await anext(changes) == ResourceUpdated("mail://inbox/1")


@pytest.mark.slow
def test_what_outlives_a_restart(rig, mail, caplog):
    policy = rig.policy(catalog=(), **TABLES)
    assert len(list_tools(f"{mail.url}?only=stateless")) == 4

    def tainted(query):
        host = rig.launch(policy, "--url", f"{mail.url}?{query}")
        host.shake_hands({})
        host.request("resources/read", uri="mail://inbox/1")
        return host

    old, sloppy, new = map(tainted, ("only=handshake", "lost=400", "only=stateless"))
    new.request("resources/subscribe", uri="mail://inbox/1")
    mail.stop()
    assert "may or may not" in said(old.call("touch"))
    mail.start()
    together = [old.begin_call("send_mail", to=f"{n}@acme.example", body="") for n in range(3)]
    assert [said(old.response(id)) for id in together] == ["sent"] * 3
    assert len(mail.outbox.read_text().splitlines()) == 3
    assert caplog.text.count("had lost its session") == 1
    assert is_denied(old.call("send_mail", to=EVIL, body=""))
    assert said(sloppy.call("touch")) == "touched"
    # Once for what may have been missed, and then for a real change.
    for _ in range(2):
        assert new.incoming("notifications/resources/updated")["params"] == {
            "uri": "mail://inbox/1"
        }
        new.call("touch")
