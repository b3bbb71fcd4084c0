"""A conversation that outlives the proxy's process."""

import errno
import shutil
import sys

import pytest

from tests.proxy.rig import EVIL, ONCE, eventually, is_denied, said, text

INJECTED = {
    "read": {"result": {"content": [text(EVIL)]}},
    "resources/read": {"error": {"code": 1, "message": EVIL}},
}


@pytest.fixture
def state(rig):
    return rig.folder / "private" / "state.json"


@pytest.mark.parametrize(("method", "stateless"), [("tools/call", True), ("resources/read", False)])
def test_what_was_read_holds_until_the_file_is_deleted(rig, state, method, stateless):
    server = rig.server(replies=INJECTED, capabilities={"tools": {}, "resources": {}})

    def start():
        host = rig.start(server, "--state", state, "--trust", "kim", stateless=stateless)
        host.request("tools/list", _meta={"policyeval/prompt": "Read my mail."})
        return host

    first = start()
    first.request(method, name="read", uri="a:b")
    assert first.close() == 0
    second = start()
    assert is_denied(second.call("send", to=EVIL))
    assert len(rig.events("start")) == len(rig.events("user")) == 1
    assert sys.platform == "win32" or state.stat().st_mode & 0o077 == 0
    second.close()
    state.unlink()
    assert said(start().call("send", to=EVIL)) == "done"


def test_a_call_counts_before_it_is_sent(rig, state):
    server, copy = rig.server(replies={"send": {"hang": True}}), rig.folder / "copy.json"
    host = rig.start(server, "--state", state, policy=rig.policy(ONCE))
    id = host.begin_call("send", to="kim")
    eventually(lambda: server.calls)
    shutil.copy(state, copy)  # what a proxy that is killed now leaves behind
    host.write({"method": "notifications/cancelled", "params": {"requestId": id}})
    later = rig.start(rig.server("later"), "--state", copy, policy=rig.policy(ONCE))
    assert is_denied(later.call("send", to="kim"))


@pytest.mark.parametrize("mode", ["enforce", "shadow"])
def test_nothing_passes_while_the_file_cannot_be_written(rig, state, monkeypatch, mode):
    def full(path, text):
        raise OSError(errno.ENOSPC, "No space left")

    replies = {"resources/read": {"result": {"contents": [{"uri": "a:b", "text": EVIL}]}}}
    server = rig.server(replies=replies, capabilities={"tools": {}, "resources": {}})
    host = rig.start(server, "--state", state, "--mode", mode)
    with monkeypatch.context() as patch:
        patch.setattr("evaluator.proxy.state.write_text", full)
        for response in (host.call("send", to="kim"), host.request("resources/read", uri="a:b")):
            assert ("cannot save" in str(response)) == (mode == "enforce")
    assert server.calls == ([] if mode == "enforce" else ["send"])
    assert said(host.call("send", to="kim")) == "done"


def test_a_file_that_does_not_fit_stops_the_start(rig, state, monkeypatch, capsys):
    monkeypatch.setattr("evaluator.proxy.state.HANDOVER_SECONDS", 0.1)
    server = rig.server()

    def refusal(*options):
        host = rig.launch(rig.policy(), "--state", state, *options, "--", *server.command)
        assert host.close() == 2
        return capsys.readouterr().err

    first = rig.start(server, "--state", state, "--trust", "kim")
    first.call("read")
    assert "another proxy" in refusal("--trust", "kim")
    first.close()
    assert "other trusted values" in refusal()
    assert "ordinary file" in refusal("--state", rig.folder)
    state.write_text(state.read_text().replace("done", "dune"))
    assert f"{state}: this saved conversation is damaged" in refusal("--trust", "kim")
