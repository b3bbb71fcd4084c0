"""`init --agent`."""

import json
import sys

import pytest

from evaluator import Guard
from tests.frameworks.apps.app import load
from tests.frameworks.shop import ARGUMENTS, EVIL, KIM


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def catalog(folder):
    tools = json.loads((folder / "tables/tools.json").read_text())["tools"]
    return {tool["name"]: list(tool["inputSchema"].get("properties", ())) for tool in tools}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["{module}:agent", "{module}.py:shop.main"])
def test_the_draft_guards_the_agent_it_came_from(app, framework, model, policyeval, write, name):
    module = f"shop_{framework}"
    source = f"from {load.__module__} import load\nprint('loading')\n"
    source += f"shop = load({framework!r}, '.', {model.url!r})\nagent = shop.main()\n"
    write(f"{module}.py", source)
    result = policyeval("init", "--agent", name.format(module=module), "draft")
    assert result.exit_code == 0 and "loading" not in result.stdout and model.requests == []
    expected = {tool: list(arguments)[:1] for tool, arguments in ARGUMENTS.items()}
    if framework != "openai_agents":
        del expected["transfer_to_mailer"]
    assert catalog(app.folder / "draft") == expected

    app.guard = Guard.from_file(next((app.folder / "draft").glob("*.cedar")))
    model.will(
        [("read_ticket", {"id": "T-1"})], *([("send_email", {"to": to})] for to in (KIM, EVIL))
    )
    app.run(f"Read T-1 and send the record to {KIM}")
    assert app.ran("send_email") == [KIM]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("agent", "write module:object"),
        ("absent_module:agent", "No module named 'absent_module'"),
        ("mine.py:absent", "absent"),
        ("mine.py:number", "an object of type int is no agent"),
        ("mine.py:leave", "SystemExit"),
    ],
)
def test_what_is_no_agent_is_refused(policyeval, write, tmp_path, name, message):
    write("mine.py", "number = 1\ndef leave():\n    raise SystemExit(0)\n")
    result = policyeval("init", "--agent", name, "draft")
    assert result.exit_code == 2 and message in result.stderr
    assert not (tmp_path / "draft").exists()
