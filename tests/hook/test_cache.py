"""A policy is validated once, and no change to its files goes unseen."""

import os
import shutil

import pytest

from evaluator.base import cache
from tests.hook.host import CODING, LIST

NO_SHELL = 'forbid (principal, action == Action::"Bash", resource);'


@pytest.fixture
def validations(host, write, tmp_path, monkeypatch):
    """Of a policy that includes a file. It has allowed one call."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    shutil.copytree(CODING / "tables", tmp_path / "tables")
    write("more.cedar", 'forbid (principal, action == Action::"LSP", resource);')
    rule = "forbid (principal, action, resource) when { context.history.calls >= 9 };"
    text = f'@include("more.cedar") permit (principal, action, resource);\n@param("most") {rule}'
    host.args = [write("p.cedar", text)]
    assert host.check(*LIST) == "allow"
    seen = []
    monkeypatch.setattr("evaluator.policy.defense.validate", lambda *args: seen.append(args))
    return seen


def test_a_later_event_validates_nothing(host, validations):
    assert (host.check(*LIST), validations) == ("allow", [])


@pytest.mark.slow
def test_a_later_event_imports_neither_parser_nor_validator(host, validations):
    event = host.event("PreToolUse", tool_name=LIST[0], tool_input=LIST[1])
    process = host.start(env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = set(process.communicate(event)[1].split())
    assert process.returncode == 0
    assert imported & {"sqlite3", "lark", "cedarpy"} == {"sqlite3"}


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("p.cedar", "deny"),
        ("more.cedar", "deny"),
        ("tables/tools.json", "failed"),
        ("tables/Bash.cedar", "failed"),
        ("tables/patterns.yaml", "failed"),
        ("tables/trackers/new one.cedar", "failed"),
    ],
)
def test_a_changed_or_new_file_counts_whatever_its_date(host, validations, write, name, outcome):
    os.utime(write(name, NO_SHELL), (0, 0))
    assert host.check(*LIST) == outcome


def test_another_parameter_is_another_policy(host, validations):
    host.args += ["--set", "most=0"]
    assert host.check(*LIST) == "deny"


@pytest.mark.parametrize("fault", ["damaged", "writable by others", "from other code"])
def test_a_copy_that_cannot_be_trusted_is_not_used(host, validations, tmp_path, monkeypatch, fault):
    folder = tmp_path / "cache/policyeval"
    if fault == "damaged":
        for path in folder.glob("hook-*"):
            path.write_bytes(path.read_bytes().replace(b"LSP", b"PSL"))
    elif fault == "writable by others":
        folder.chmod(0o777)
    else:
        monkeypatch.setattr(cache, "_code_stamp", lambda _: 0)
    assert host.check(*LIST) == "allow"
    assert validations


def test_the_agent_cannot_write_the_copy(host, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(host.project / "cache"))
    assert host.check("Write", {"file_path": "cache/policyeval/hook-0.pickle"}) == "deny"
