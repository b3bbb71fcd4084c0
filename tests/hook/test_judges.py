"""`--judge`. No command here is ever run."""

import json
import shutil

import pytest

from tests.hook.host import CODING, LIST

RULE = """
@id("unwanted") @outcome("ask") forbid (principal, action == Action::"Bash", resource)
when { context.judged.wanted.lessThan(decimal("0.5")) } unless { context.approved };
"""
# It answers yes only if the session's lock is free.
JUDGE = """import fcntl, pathlib, time
def judge(text):
    print("thinking")
    here = pathlib.Path(__file__).parent
    with (here / "asked").open("a") as file:
        file.write(text)
    for path in here.glob("state/sessions/*.lock"):
        with path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    time.sleep(60 * ("slowly" in text))
    return float("Yes" in text)
"""


@pytest.fixture
def judged(host, write, tmp_path):
    shutil.copytree(CODING, tmp_path / "rules")
    write("rules/tables/judges.yaml", "wanted: {question: Agreed, sees: [messages, replies]}")
    policy = write("rules/coding_agent.cedar", (CODING / "coding_agent.cedar").read_text() + RULE)
    host.args = [policy, "--judge", f"{write('judge.py', JUDGE)}:judge"]
    return host


def test_it_is_asked_once_outside_the_lock_and_sees_replies(judged, tmp_path):
    judged.prompt("Look around")
    assert judged.check(*LIST) == "ask"
    judged.quietly("Stop", last_assistant_message="Shall I list it?")
    judged.prompt("Yes")
    assert [judged.check(*LIST), judged.check(*LIST)] == ["allow", "allow"]
    asked = (tmp_path / "asked").read_text()
    assert asked.count("Question:") == 2 and 'AGENT: "Shall I list it?"\nUSER: "Yes"' in asked
    judged.prompt("Go")
    for name in ("judge.py", "rules/tables/judges.yaml"):
        assert judged.check("Write", {"file_path": str(tmp_path / name), "content": ""}) == "deny"
    (tmp_path / "rules/tables/judges.yaml").write_text("wanted: {question: Other}")
    assert judged.check(*LIST) == "ask"


def test_a_late_judge_leaves_the_hook_time_to_decide(judged, monkeypatch):
    monkeypatch.setattr("evaluator.cli.hook._FOR_JUDGES", 0.02)
    judged.args += ["--judge-seconds", "100"]
    judged.prompt("Yes, but slowly")
    assert judged.check(*LIST) == "ask"


def test_the_printed_command_names_the_judges_file_in_full(
    judged, policyeval, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    given = judged.args[0], "--judge=judge.py:judge", "--timeout", "4", "--print-settings"
    result = policyeval("hook", *given)
    command = json.loads(result.stdout)["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    assert f"--judge={tmp_path}/judge.py:judge" in command and "get 3 s in all" in result.stderr
