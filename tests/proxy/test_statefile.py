"""`--state FILE`."""

import shutil
import sys

import pytest

from evaluator import Guard
from evaluator.base.system import lock
from tests.proxy.rig import EVIL, is_denied, said, text

INJECTED = {
    "read": {"result": {"content": [text(EVIL)]}},
    "resources/read": {"error": {"code": 1, "message": EVIL}},
}


@pytest.fixture
def state(rig):
    return rig.folder / "private" / "state.json"


@pytest.fixture
def saved(rig, state):
    """A saved conversation, as the proxy of an earlier release kept it."""
    conversation = Guard.from_file(rig.policy()).conversation(id="old")
    conversation.observe("read", {}, EVIL)
    state.parent.mkdir()
    state.write_text(conversation.save())
    return state.read_text()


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
    assert sorted(path.name for path in state.parent.iterdir()) == ["state.json", "state.json.lock"]
    second = start()
    assert is_denied(second.call("send", to=EVIL))
    assert len(rig.events("start")) == len(rig.events("user")) == 1
    assert sys.platform == "win32" or state.stat().st_mode & 0o077 == 0
    second.close()
    state.unlink()
    assert said(start().call("send", to=EVIL)) == "done"


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be deleted")
def test_the_journal_of_a_deleted_file_is_not_taken_for_the_new_ones(rig, state):
    server = rig.server(replies=INJECTED)
    first = rig.start(server, "--state", state)
    first.call("read")
    assert state.with_name("state.json-wal").stat().st_size
    state.unlink()
    second = rig.start(server, "--state", state)
    assert said(second.call("send", to=EVIL)) == "done"
    assert "the store" in said(first.call("send", to="kim"))
    second.call("read")
    first.close()
    assert is_denied(rig.start(server, "--state", state).call("send", to=EVIL))


def test_a_saved_conversation_is_imported_once(rig, state, saved, monkeypatch):
    monkeypatch.setenv("POLICYEVAL_STORE", "sqlite:///unused.db")
    hosts = [rig.start(rig.server(), "--state", state) for _ in range(2)]
    assert all(is_denied(host.call("send", to=EVIL)) for host in hosts)
    assert state.read_bytes().startswith(b"SQLite")
    assert {event["conversation"] for event in rig.events("call")} == {"old"}


def test_an_import_that_fails_leaves_the_file_as_it_was(rig, state, saved, monkeypatch, capsys):
    def full(*_):
        raise OSError(28, "No space left")

    monkeypatch.setattr("evaluator.store.sqlite.SqliteStore.add", full)
    assert rig.launch(rig.policy(), "--state", state, "--", *rig.server().command).close() == 2
    assert "No space left" in capsys.readouterr().err
    assert state.read_text() == saved
    assert len(list(state.parent.iterdir())) == 2


def test_a_file_that_does_not_fit_stops_the_start(rig, state, saved, monkeypatch, capsys):
    monkeypatch.setattr("evaluator.proxy.statefile.HANDOVER_SECONDS", 0.1)

    def refusal(file, *options):
        host = rig.launch(rig.policy(), "--state", file, *options, "--", *rig.server().command)
        assert host.close() == 2
        return capsys.readouterr().err

    with open(f"{state}.lock", "ab") as marker:
        lock(marker.fileno())
        assert "another proxy" in refusal(state)
    assert "ordinary file" in refusal(rig.folder)
    damaged = rig.folder / "damaged.json"
    damaged.write_text(saved.replace("mallory", "malloy"))
    assert f"{damaged}: this saved conversation is damaged" in refusal(damaged)
    assert "other trusted values" in refusal(state, "--trust", "kim")
    copy = shutil.copy(state, rig.folder / "copy")
    copy.write_bytes(copy.read_bytes().replace(b"mallory", b"mellory"))
    assert "damaged" in refusal(copy)


@pytest.mark.parametrize("option", ["--store", "--tenant", "--conversation"])
def test_it_stands_alone(policyeval, option):
    result = policyeval("proxy", "allow_all", "--state", "a", option, "b", "--", "server")
    assert result.exit_code == 2 and "takes the place" in result.stderr
