import errno
import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from evaluator.guard.record.audit import AuditLog
from tests.proxy.rig import (
    ALLOW,
    PATIENCE,
    READ,
    SEND,
    eventually,
    is_denied,
    said,
    tool,
)

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}}


def test_a_server_that_dies_in_mid_call(rig, caplog):
    web = rig.server("web", tools=[READ])
    mail = rig.server("mail", tools=[SEND], replies={"send": {"die": True}})
    host = rig.start({"web": web.entry(), "mail": mail.entry()})
    response = host.call("send", to="kim")
    assert response["result"]["isError"] and "may or may not have taken effect" in said(response)
    assert "nothing was sent" in said(host.call("send", to="kim"))
    assert [event["tool"] for event in rig.events("output")] == ["send"]
    assert [event["id"] for event in rig.events("cancel")] == [rig.events("call")[1]["id"]]
    assert said(host.call("read")) == "done"
    assert host.tools() == ["read"]
    assert "`mail` has stopped" in caplog.text


def test_a_server_that_prints_to_its_output(rig, caplog):
    host = rig.start(rig.server(replies={"read": {"before": ["Loading\x1b[2J", "[1]"]}}))
    assert said(host.call("read")) == "done"
    assert host.unread == []
    assert "not JSON-RPC" in caplog.text


def test_a_detector_that_hangs_scores_one(rig, caplog):
    rules = (
        ALLOW
        + """forbid (principal, action, resource)
    when { context.scores.injection.context.greaterThanOrEqual(decimal("1.0")) };"""
    )
    server = rig.server()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        options = ["--detector", url, "--detector-seconds", "0.2"]
        host = rig.start(server, *options, policy=rig.policy(rules))
        assert said(host.call("read")) == "done"
        assert is_denied(host.call("send", to="kim"))
    assert server.calls == ["read"]
    assert "gave no answer in 0.2 s" in caplog.text


def test_a_full_disk_denies_until_there_is_room(rig, monkeypatch):
    def full(log, line):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    server = rig.server()
    host = rig.start(server)
    with monkeypatch.context() as patch:
        patch.setattr(AuditLog, "append", full)
        assert "No space left" in said(host.call("send", to="kim"))
        assert server.calls == []
    assert said(host.call("send", to="kim")) == "done"
    assert len(rig.events("call")) - len(rig.events("cancel")) == 1


@pytest.mark.parametrize(
    ("rules", "options", "reason"),
    [
        ("permit (", [], "policy.cedar:1"),
        ('permit (principal, action == Action::"sned", resource);', [], "did you mean `send`"),
        (ALLOW, ["--audit-log", "."], "cannot open the audit log"),
        (ALLOW, ["--redact"], "needs a detector"),
        (ALLOW, ["--tables", "nowhere"], "no such folder"),
    ],
)
def test_a_mistake_stops_the_start_with_no_host_there(rig, capsys, rules, options, reason):
    assert rig.launch(rig.policy(rules), *options, "--", *rig.server().command).close() == 2
    assert reason in capsys.readouterr().err


def test_a_mistake_is_reported_to_a_silent_terminal(rig, capsys, monkeypatch):
    monkeypatch.setattr("evaluator.proxy.serve._QUIET_SECONDS", 0.01)
    assert rig.launch(rig.policy(), "--", rig.folder / "missing").wait() == 2
    assert "cannot run" in capsys.readouterr().err


def test_a_late_host_is_served_after_the_trial_start(rig, monkeypatch):
    monkeypatch.setattr("evaluator.proxy.serve._QUIET_SECONDS", 0.01)
    server = rig.server()
    host = rig.launch(rig.policy(), "--", *server.command)
    eventually(server.path.with_suffix(".received").exists)
    eventually(lambda: server.received("initialize"))
    host.shake_hands({"roots": {}})
    assert said(host.call("read")) == "done"
    assert [hello["capabilities"] for hello in server.received("initialize")] == [{}, {"roots": {}}]


def test_a_tool_that_only_shares_a_shipped_name_points_to_init(rig):
    host = rig.start(rig.server(tools=[tool("send_email", to="string")]), policy="flow_guard")
    assert "policyeval init" in host.greeting["error"]["message"]
    assert host.wait() == 2


def test_nothing_is_served_before_the_handshake(rig):
    server = rig.server()
    host = rig.launch(rig.policy(), "--", *server.command)
    assert "error" in host.call("send", to="kim")
    host.shake_hands({})
    assert "error" in host.request("initialize", **HELLO)
    assert server.calls == []


def command(rig, server, *options):
    policy = rig.policy()
    return [sys.executable, "-m", "evaluator", "proxy", policy, *options, "--", *server.command]


def lines(*messages):
    return "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the size of files")
def test_a_real_process_with_no_room_for_its_log_writes_only_protocol(rig, monkeypatch):
    server = rig.server(tools=[READ, tool("stray")], replies={"initialize": {"before": ["Hello"]}})
    requests = lines(
        {"id": 1, "method": "initialize", "params": HELLO},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "read"}},
    )
    rig.log.write_text("\n" * 100_000)
    no_room = ["sh", "-c", 'ulimit -f 64 && exec "$@"', "sh"]
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    args = no_room + command(rig, server, "--audit-log", rig.log, "--store", "memory")
    run = subprocess.run(args, input=requests, capture_output=True, text=True, timeout=PATIENCE)
    greeting, denial = map(json.loads, run.stdout.splitlines())
    assert greeting["result"]["protocolVersion"] == "2025-06-18"
    assert "the audit log cannot be written" in said(denial)
    assert run.returncode == 0
    assert all(line.startswith(("warning: ", "note: ")) for line in run.stderr.splitlines())
    assert "`stray`" in run.stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_terminated_proxy_stops_its_servers(rig):
    server = rig.server(linger=True)
    with subprocess.Popen(
        command(rig, server), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as proxy:
        proxy.stdin.write(lines({"id": 1, "method": "initialize", "params": HELLO}).encode())
        proxy.stdin.flush()
        assert "result" in json.loads(proxy.stdout.readline())
        proxy.send_signal(signal.SIGTERM)
        assert proxy.wait(PATIENCE) == 0
    with pytest.raises(ProcessLookupError):
        os.kill(server.process["pid"], 0)


def test_a_servers_overlong_messages_are_dropped(rig, monkeypatch, caplog):
    monkeypatch.setattr("evaluator.base.limits.LINE_BYTES", 1000)
    long = {"message": "é" * 500}
    before = [
        {"method": "notifications/message", "params": long},
        {"id": "q", "method": "elicitation/create", "params": long},
    ]
    replies = {"read": {"before": before, "result": long}, "send": {"error": long | {"code": 1}}}
    server = rig.server(replies=replies)
    host = rig.start(server, can=["elicitation"])
    for name in ("read", "send"):
        assert "over 1,000 bytes" in host.call(name)["error"]["message"]
    eventually(lambda: any(m.get("id") == "q" and "error" in m for m in server.messages))
    assert host.unread == []
    assert caplog.text.count("which was dropped") == 4
    assert len(rig.events("output")) == 2
