"""Where sessions are kept, and for how long."""

import os
import stat
import time
from contextlib import closing

import pytest

from evaluator import Guard
from evaluator.base.text import sha256
from evaluator.store.base import CONVERSATION
from evaluator.store.urls import open_store
from evaluator.trace.events import Output, Start
from tests.hook.host import EVIL, FETCH, LIST, README, age, stored


@pytest.mark.slow
def test_parallel_hooks_lose_nothing(host):
    processes = [host.start() for _ in range(6)]
    for number, process in enumerate(processes):
        output = str(number) * 200_000
        process.stdin.write(host.event("PostToolUse", tool_name="Read", tool_response=output))
    for process in processes:
        process.stdin.close()
    for process in processes:
        with process:
            assert process.wait(120) == 0
    assert len(host.events(Start)) == 1
    assert sorted(o.text for o in host.events(Output)) == [str(n) * 200_000 for n in range(6)]


@pytest.mark.parametrize("session", ["../../out", "/abs", "a\0b", "\ud800", "x" * 5000], ids=len)
def test_state_is_private_whatever_the_sessions_id(host, tmp_path, session):
    host.session = session
    host.ran(*README, EVIL)
    assert host.check(*FETCH) == "ask"
    files, folder = [path for path in tmp_path.rglob("*") if path.is_file()], host.database.parent
    assert {(p.parent, stat.S_IMODE(p.stat().st_mode)) for p in files} == {(folder, 0o600)}
    assert [stat.S_IMODE(p.stat().st_mode) for p in (host.state, folder)] == [0o700, 0o700]


def test_state_that_others_can_reach_is_refused(host):
    host.prompt("Hello")
    host.database.parent.chmod(0o777)
    assert host.check(*LIST) == "failed"


def test_state_is_outside_the_project_by_default(host, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg"))
    host.run("hook", "coding_agent", input=host.event("UserPromptSubmit", prompt="Hello"))
    assert len(stored(f"sqlite:///{tmp_path}/xdg/policyeval/hook/sessions/store.db")) == 1


def test_a_session_is_a_conversation_of_the_given_store_and_tenant(host, durable_url):
    host.args += ["--store", durable_url, "--tenant", "a"]
    host.prompt("Hello")
    host.ran(*README, EVIL)
    assert host.check(*FETCH) == "ask"
    assert (list(stored(durable_url, "a")), stored(durable_url)) == (["one/hook"], {})
    assert not host.database.exists()


@pytest.mark.parametrize("ending", ["", "-wal", "-shm"])
def test_the_agent_cannot_touch_the_store_wherever_it_lies(host, ending):
    (host.project / "data").mkdir()
    (host.project / "link.db").symlink_to("data/state.db")
    host.args += ["--store", f"sqlite:///{host.project}/link.db"]
    assert host.check("Write", {"file_path": f"data/state.db{ending}"}) == "deny"
    assert host.check("Read", {"file_path": f"data/state.db{ending}"}) == "ask"
    assert host.check("Bash", {"command": "rm -r data"}) == "deny"
    assert host.check("Write", {"file_path": "data/notes.txt"}) == "allow"


@pytest.mark.parametrize(("verb", "outcome"), [("delete", "deny"), ("export", "ask")])
def test_nor_can_it_reach_the_store_by_its_url(host, verb, outcome):
    command = f"policyeval store {verb} sqlite:///{host.database} one/hook"
    assert host.check("Bash", {"command": command}) == outcome


def test_only_the_hooks_old_sessions_are_removed_and_none_comes_back_clean(
    host, durable_url, monkeypatch
):
    host.args += ["--store", durable_url]
    with closing(open_store(durable_url)) as store:
        for id in ("chat", "other/hook"):
            Guard.from_file("allow_all", store=store).open(id)
    host.ran(*README, EVIL)
    (notes := host.database.with_name("notes.jsonl")).touch()
    age(monkeypatch, 29)
    host.session = "two"
    host.prompt("Hello")
    assert "one/hook" in stored(durable_url)
    age(monkeypatch, 2)
    host.session = "three"
    host.prompt("Hello")
    assert set(stored(durable_url)) == {"chat", "other/hook", "two/hook", "three/hook"}
    assert notes.exists()
    host.session = "one"
    assert host.check(*FETCH) == "failed"
    host.transcribe("t1", *README, EVIL)
    assert [host.check(*FETCH), host.check(*LIST)] == ["ask", "allow"]


@pytest.mark.parametrize("is_conversation", [True, False])
def test_deleting_one_of_a_sessions_streams_never_makes_it_clean(host, is_conversation):
    host.ran(*README, EVIL)
    with closing(open_store(f"sqlite:///{host.database}")) as store:
        for stream, _, _ in list(store.streams("default")):
            if (stream.address.kind == CONVERSATION) == is_conversation:
                store.delete(stream)
    assert host.check(*FETCH) == ("failed" if is_conversation else "ask")


HEAD = '{"event":"session","format":1,"conversation":"one/0a1b2c3d","project":"/project"}\n'
READ = f'{{"event":"output","id":"t1","tool":"Read","args":{{}},"text":"{EVIL}"}}\n'


@pytest.fixture
def journal(host):
    """The file in which an earlier release kept this session."""
    host.database.parent.mkdir(0o700, parents=True)
    return host.database.with_name(f"{sha256('one')[:32]}.jsonl")


def test_a_journal_is_read_once_and_never_written(host, journal):
    journal.write_text(HEAD + READ)
    assert host.check(*FETCH) == "ask"
    assert journal.read_text() == HEAD + READ
    journal.write_text("junk\n")
    assert host.check(*FETCH) == "ask"
    assert len(host.events(Output)) == 1


@pytest.mark.parametrize("text", ["junk\n", "[]\n", READ, HEAD + '{"event":"user"}\n', HEAD + "x"])
def test_a_damaged_journal_denies(host, journal, text):
    journal.write_text(text)
    assert [host.check(*LIST), host.check(*LIST)] == ["failed", "failed"]


def test_a_journals_torn_output_denies_until_the_transcript_has_it(host, journal):
    journal.write_text(HEAD + READ[:-10])
    assert host.check(*LIST) == "failed"
    host.transcribe("t1", *README, EVIL)
    assert [host.check(*LIST), host.check(*FETCH)] == ["allow", "ask"]


def test_an_old_journal_is_removed_and_does_not_come_back_clean(host, journal):
    journal.write_text(HEAD + READ)
    os.utime(journal, (0, time.time() - 31 * 86_400))
    host.session = "two"
    host.prompt("Hello")
    host.session = "one"
    assert (journal.exists(), host.check(*FETCH)) == (False, "failed")


def test_the_stores_log_is_left_for_later_and_stays_short(host):
    log, sizes = host.database.with_name("store.db-wal"), []
    for number in range(12):
        host.ran(*README, f"{number:<50000}")
        sizes.append(log.stat().st_size if log.exists() else 0)
    assert 0 < max(sizes) < 256_000
    assert [int(output.text) for output in host.events(Output)] == list(range(12))


def test_a_removed_session_leaves_no_text_in_the_files(host, monkeypatch):
    host.ran(*README, EVIL)
    age(monkeypatch, 31)
    host.session = "two"
    host.prompt("Hello")
    assert not any(EVIL.encode() in path.read_bytes() for path in host.database.parent.iterdir())


def test_an_output_is_stored_without_the_code_of_policies(host):
    host.prompt("Hello")
    with host.start(env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}) as process:
        _, imports = process.communicate(host.event("PostToolUse", tool_name="a", tool_response=""))
    assert "evaluator.store.sqlite" in imports
    assert "evaluator.cedar" not in imports


def test_the_transcript_makes_up_for_a_lost_log(host):
    host.check(*README, tool_use_id="t1")
    host.ran(*README, EVIL, tool_use_id="t1")
    host.transcribe("t1", *README, EVIL)
    host.check(*LIST)
    host.database.with_name("store.db-wal").unlink()
    assert host.check(*FETCH) == "ask"
