"""The agent cannot change the hook. No command here is ever run."""

import shutil
import sys

import pytest

from tests.hook.host import LIST, README


def test_the_agent_cannot_put_a_policy_in_the_hooks_way(host, tmp_path, monkeypatch):
    for folder in (host.project, tmp_path / "tmp"):
        (folder / "coding_agent").write_text("permit (principal, action, resource);")
    (host.project / "p.cedar").write_text("forbid (principal, action, resource);")
    (tmp_path / "tmp/p.cedar").write_text("permit (principal, action, resource);")
    monkeypatch.chdir(tmp_path / "tmp")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(host.project))
    assert host.check("mcp__a__b", {}) == "ask"
    host.args = ["p.cedar"]
    assert host.check(*LIST) == "deny"


def test_the_hooks_own_files_cannot_be_written(host, root):
    log = host.project / "audit.jsonl"
    host.args += ["--audit-log", log]
    coding = root / "policies/coding"
    for path in (log, host.state / "x", host.transcript, coding / "coding_agent.cedar"):
        assert host.check("Write", {"file_path": str(path), "content": ""}) == "deny"
    assert host.check("Bash", {"command": f"touch {coding}/tables/new.cedar"}) == "deny"
    subagent = {"file_path": f"{host.transcript.with_suffix('')}/subagents/agent-a1.jsonl"}
    assert [host.check("Write", subagent), host.check("Read", subagent)] == ["deny", "allow"]


@pytest.fixture
def outcome(host, root, tmp_path, monkeypatch):
    """With the policy and the hook's environment in the project, which is on the import path."""
    shutil.copytree(root / "policies/coding", host.project / "sec")
    (host.project / "mine").mkdir()
    (host.project / "mine/coding_agent.cedar").touch()
    (host.project / "link").symlink_to("sec")
    venv = host.project / ".venv"
    paths = [str(venv / "bin"), *sys.path, str(venv / "lib/site-packages"), str(host.project)]
    monkeypatch.setattr(sys, "path", paths)
    monkeypatch.setattr(sys, "argv", [str(venv / "bin/policyeval")])
    monkeypatch.setattr(sys, "executable", str(venv / "bin/python"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(host.project))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    monkeypatch.chdir(host.project)
    host.args = ["sec/coding_agent.cedar"]
    host.state = tmp_path / "home/state/hook"
    host.ran(*README, "Hello")
    return lambda command: host.check("Bash", {"command": command})


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        *("cp mine/coding_agent.cedar sec/", "cp mine/* sec", "cp -vtsec mine/coding_agent.cedar"),
        *("cp --target=sec mine/coding_agent.cedar", "cd sec && mv ../mine/coding_agent.cedar ."),
        *(
            "cp mine/coding_agent.cedar link",
            "cp -r mine/. sec",
            "cp -rT mine sec",
            "cp -r x/sec .",
        ),
        *("cp mine/coding_agent.cedar sec $EMPTY", "cp -l sec/coding_agent.cedar alias"),
        *("mv sec old && mv mine sec", "mv sec{,.old}", "git mv sec old", "git rm -r sec"),
        *("rm -rf .claude", "rm -rf s*", "rm -r link/", "mv ~/state ~/old", "mv mine .claude"),
        *("cp x/settings.json ~/.claude/", "ln -sfn mine sec", "rsync -a mine/ sec"),
        *("find sec -delete", "find sec -type f -exec rm {} +", "rm -rf .venv"),
        *("echo x > .venv/lib/site-packages/x.pth", "cp mine/policyeval .venv/bin"),
        *("sort -uo sec/coding_agent.cedar a", "sort a -osec/coding_agent.cedar"),
        *("python -m json.tool a .claude/settings.json", "uniq a .claude/settings.json"),
    ],
)
def test_a_command_that_would_change_the_hook_is_denied(outcome, command):
    assert outcome(command) == "deny"


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        *("cp a.txt .", "mv mine/a.txt .", "mv $f .", "cp a.txt sec/", "cp -r mine sec", "rm link"),
        *("mkdir -p sec sec/new", "ls sec .", "cp -r sec backup", "git rm -r --cached ."),
        *("find . -name '*.pyc' -exec rm {} +", "ls mine | xargs -I{} mv {} ."),
        *(".venv/bin/pytest", ".venv/bin/python -m pytest", "cat .venv/lib/site-packages/a.py"),
        *("cp .venv/lib/site-packages/a.py .", "mypy --python-executable .venv/bin/python src"),
    ],
)
def test_work_beside_the_hooks_files_goes_ahead(outcome, command):
    assert outcome(command) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "sort ~/.claude/settings.json",
        "python -m json.tool --indent 2 .claude/settings.json",
        "cp .claude/settings.json backup.json",
        "mkdir .claude && cp notes.md .claude/",
    ],
)
def test_what_leaves_the_settings_as_they_are_only_asks(outcome, command):
    assert outcome(command) == "ask"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (".venv/bin/policyeval", "deny"),
        (".venv/bin/python", "deny"),
        (".venv/bin/pyvenv.cfg", "deny"),
        (".venv/bin/click.py", "deny"),
        (".venv/lib/site-packages/x.pth", "deny"),
        (".venv/lib/site-packages/click/__init__.py", "deny"),
        ("sitecustomize.py", "deny"),
        ("click/__init__.py", "deny"),
        ("shop/json.py", "allow"),
        ("html/index.html", "allow"),
    ],
)
def test_the_hooks_code_can_be_read_and_not_written(host, outcome, path, expected):
    assert host.check("Write", {"file_path": path, "content": ""}) == expected
    assert host.check("Read", {"file_path": path}) == "allow"
