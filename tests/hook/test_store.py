"""The files in which sessions are kept."""

import json
import os
import stat
import time

import jsonschema
import pytest

from tests.hook.host import EVIL, FETCH, LIST, README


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
    assert len(host.records("session")) == 1
    assert {r["text"] for r in host.records("output")} == {str(n) * 200_000 for n in range(6)}


@pytest.mark.parametrize("session", ["../../out", "/abs", "a\0b", "\ud800", "x" * 5000], ids=len)
def test_state_is_private_whatever_the_sessions_id(host, tmp_path, session):
    host.session = session
    host.ran(*README, EVIL)
    assert host.check(*FETCH) == "ask"
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [host.journal]
    modes = [
        stat.S_IMODE(p.stat().st_mode) for p in (host.state, host.journal.parent, host.journal)
    ]
    assert modes == [0o700, 0o700, 0o600]


def test_state_that_others_can_reach_is_refused(host, tmp_path):
    host.prompt("Hello")
    host.journal.parent.chmod(0o777)
    assert host.check(*LIST) == "failed"
    host.journal.parent.chmod(0o700)
    journal = host.journal
    journal.unlink()
    journal.symlink_to(tmp_path / "victim")
    assert host.check(*LIST) == "failed"
    assert not (tmp_path / "victim").exists()


def test_state_is_outside_the_project_by_default(host, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg"))
    host.run("hook", "coding_agent", input=host.event("UserPromptSubmit", prompt="Hello"))
    assert len(list(tmp_path.glob("xdg/policyeval/hook/sessions/*.jsonl"))) == 1


def test_old_sessions_are_removed_and_other_files_are_not(host):
    host.prompt("Hello")
    old, other = host.journal, host.journal.with_name("notes.jsonl")
    other.touch()
    for path in (old, other):
        os.utime(path, (0, time.time() - 31 * 86_400))
    host.session = "two"
    host.prompt("Hello")
    assert (old.exists(), other.exists()) == (False, True)


def test_the_state_has_its_schema(host, root):
    host.transcript.write_text('{"message": {}}\n')
    host.args += ["--detector", "heuristic"]
    host.quietly("SessionStart", source="fork")
    host.prompt("Hello")
    with host.journal.open("a") as stream:
        stream.write('{"event":"output","id":"t1"')
    host.ran(*README, EVIL, tool_use_id="t1")
    assert host.check(*LIST, tool_use_id="t2") == "allow"
    assert host.check("CronCreate", {"prompt": "Go on"}, tool_use_id="t3") == "ask"
    (jobs,) = host.state.glob("scheduled/*/*.jsonl")
    records = [*host.records(), *map(json.loads, jobs.read_text().splitlines())]
    schema = json.loads((root / "evaluator/schemas/hook-state.schema.json").read_text())
    for record in records:
        jsonschema.validate(record, schema)
    assert {r["event"] for r in records} == set(schema["properties"]["event"]["enum"])
