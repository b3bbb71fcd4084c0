"""The walk-through of docs/learning.md, with one file of chat logs and no Python."""

import json
import re
import shutil
from pathlib import Path

import pytest


def edit(path, old, new):
    text = Path(path).read_text()
    assert text.count(old) == 1
    Path(path).write_text(text.replace(old, new))


def only_ids(names):
    return ", ".join(name for name in names[0].split(", ") if name.endswith("_id"))


@pytest.mark.slow
def test_init_import_run_edit_and_diff(policyeval, root, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(shared / "transcripts/chat/openai-airline.jsonl", "chats.jsonl")
    page = (root / "docs/learning.md").read_text()

    def run(command, *more):
        assert f"policyeval {command}\n" in page
        result = policyeval(*command.split(), *more)
        assert result.exit_code == 0, result.stdout + result.stderr
        assert "warning" not in result.stderr
        return result.stdout

    def kept():
        report = run("run agent/policy.cedar --corpus chats.jsonl.gz", "--format", "json")
        (row,) = json.loads(report)["results"]
        assert row["benign"] == 20
        assert f"| {row['kept']} of 20 |" in page
        return row["kept"]

    assert "for 12 tools" in run("init --from chats.jsonl agent")
    run("corpus import chats.jsonl --out chats.jsonl.gz")
    run("test agent")
    drafted = kept()

    table = Path("agent/tables/state_change.cedar")
    table.write_text(re.sub(r'(?<=@destination\(")[^"]*', only_ids, table.read_text()))
    readers = "agent/tables/read_only.cedar"
    edit(readers, '// @vouches("payment_methods', '@vouches("payment_methods')
    edit(readers, '// @vouches("cabin', '@vouches("cabin')
    run("test agent")
    reviewed = kept()
    assert drafted < reviewed < 20

    shutil.copy("agent/policy.cedar", "agent/old.cedar")
    exception = 'unless { action == Action::"transfer_to_human_agents" }'
    assert exception in page
    edit("agent/policy.cedar", "calls > 0 }", "calls > 0 }\n" + exception)
    command = "diff agent/old.cedar agent/policy.cedar --corpus chats.jsonl.gz"
    diff = json.loads(run(command, "--format", "json"))
    assert (diff["verdict"], diff["looser"]["tools"]) == ("looser", ["transfer_to_human_agents"])
    assert diff["measurement"]["metrics"]["kept"]["gained"] == kept() - reviewed == 20 - reviewed
