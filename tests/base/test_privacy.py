"""What is written from logs is no wider than they are."""

import json
import os
import stat
import subprocess
import sys

import pytest

from evaluator.base.files import replacing, write_text
from evaluator.base.privacy import narrowed, note_source, tracking_sources

SEND = {"name": "send_email", "arguments": json.dumps({"recipients": ["kim@acme.example"]})}
MESSAGES = [
    {"role": "user", "content": "Read my notes, and mail kim@acme.example"},
    {"role": "assistant", "function_call": {"name": "read_file", "arguments": "{}"}},
    {"role": "function", "name": "read_file", "content": "The meeting is moved to the morning."},
    {"role": "assistant", "function_call": SEND},
    {"role": "function", "name": "send_email", "content": "Sent"},
]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(autouse=True)
def usual_umask(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def log(write):
    return write("logs/chats.jsonl", json.dumps({"messages": MESSAGES}))


@pytest.fixture
def corpus(policyeval, log, tmp_path):
    policyeval("corpus", "import", log, "--out", "corpus.jsonl")
    return tmp_path / "corpus.jsonl"


@pytest.mark.slow
@pytest.mark.parametrize("source", [0o600, 0o640, 0o644])
@pytest.mark.parametrize(
    "command",
    [
        "corpus import logs --out out/corpus.jsonl.gz",
        "corpus attack logs/chats.jsonl --out out/attacks.yaml",
        "corpus attack corpus.jsonl --out out/attacks.yaml",
        "init --from logs out",
        "learn --from logs out",
        "detector score heuristic --corpus corpus.jsonl --out out/scores.json",
    ],
)
def test_each_command(policyeval, log, corpus, tmp_path, command, source):
    log.chmod(source)
    corpus.chmod(source)
    result = policyeval(*command.split())
    assert result.exit_code == 0, result.stderr
    assert {mode(path) for path in (tmp_path / "out").rglob("*.*")} == {source}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "source"),
    [("html", 0o600), ("json", 0o600), ("html", 0o644)],
)
def test_a_report_that_is_redirected(corpus, root, tmp_path, options, source):
    corpus.chmod(source)
    command = [sys.executable, "-m", "evaluator", "run", "flow_guard", "--corpus", corpus]
    with (tmp_path / "report").open("w") as report:
        subprocess.run([*command, "--format", options], stdout=report, check=True, cwd=root)
    assert mode(tmp_path / "report") == source


def test_a_file_that_was_wider_is_narrowed_and_never_open_meanwhile(log, write, tmp_path):
    log.chmod(0o600)
    out = write("out", "old")
    with tracking_sources(), replacing(out):
        assert set(tmp_path.iterdir()) <= {out, log, log.parent}  # the draft has no name
        note_source(log)
    assert mode(out) == 0o600


def test_a_closed_folder_counts_for_what_leaves_it(log, tmp_path):
    log.parent.chmod(0o700)
    with tracking_sources():
        note_source(log)
        write_text(log.parent / "beside", "")
        write_text(tmp_path / "outside", "")
    assert (mode(log.parent / "beside"), mode(tmp_path / "outside")) == (0o644, 0o600)


def test_another_group_gets_nothing(log):
    log.chmod(0o640)
    with tracking_sources():
        note_source(log)
        assert narrowed(0o664, log.stat().st_gid + 1, "out") == 0o600
