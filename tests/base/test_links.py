"""A policy's folder cannot make a command quote another file."""

import subprocess

import pytest

from tests.policy.shop import ALLOW, Shop

SECRET = "hunter2-0123456789"
CASES = "cases: [{name: a, expect: allow, steps: [{tool: edit}]}]"


@pytest.fixture
def folder(write, tmp_path, monkeypatch):
    write(".env", f"PASSWORD={SECRET}: [\n")
    write(".config/auth.json", f'{{"token": "{SECRET}"}}')
    Shop(lambda name, text: write(f"agent/{name}", text)).policy("")
    write("agent/policy.test.yaml", CASES)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "agent"


def refusal(result):
    assert result.exit_code != 0
    assert SECRET not in result.output
    return " ".join(result.output.split())


def link(path, target):
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


@pytest.mark.parametrize("name", ["../.env", "tables/../../.env", "../.missing"])
def test_only_cedar_files_are_included(policyeval, folder, name):
    (folder / "policy.cedar").write_text(f'@include("{name}") {ALLOW}')
    assert "only .cedar files are included" in refusal(policyeval("check", folder))


def test_a_test_names_only_a_cedar_file(policyeval, folder):
    (folder / "policy.test.yaml").write_text(f"policy: ../.env\n{CASES}")
    assert "no .cedar file" in refusal(policyeval("test", folder))


@pytest.mark.parametrize("target", [".env", ".config/auth.json"])
@pytest.mark.parametrize(
    ("verb", "name"),
    [
        ("check", ".included.cedar"),
        ("check", "policy.cedar"),
        ("fmt", "policy.cedar"),
        ("check", "invariants/policy.cedar"),
        ("check", "tables/egress.cedar"),
        ("check", "tables/trackers/paid.cedar"),
        ("check", "tables/tools.json"),
        ("check", "tables/patterns.yaml"),
        ("check", "tables/principal.json"),
        ("test", "policy.test.yaml"),
    ],
)
def test_a_link_to_another_kind_of_file_is_not_read(policyeval, folder, verb, name, target):
    (folder / "policy.cedar").write_text(f'@include(".included.cedar") {ALLOW}')
    (folder / ".included.cedar").touch()
    link(folder / name, folder.parent / target)
    assert "this is a link to a file" in refusal(policyeval(verb, folder))


def test_nor_is_it_in_an_earlier_revision(policyeval, folder):
    link(folder / "policy.cedar", "../.env")
    for command in ("init", "add .", "-c user.name=a -c user.email=a@example.com commit -m a"):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    (folder / "policy.cedar").unlink()
    (folder / "policy.cedar").write_text(ALLOW)
    output = " ".join(policyeval("diff", "--base", "HEAD", folder).output.split())
    assert "this is a link to a file" in output and "PASSWORD" not in output


def test_a_link_to_the_same_kind_is_read(policyeval, folder):
    for name, moved in {"policy.cedar": "v2.cedar", "tables/tools.json": "v2-tools.json"}.items():
        link(folder / name, (folder / name).rename(folder.parent / moved))
    assert policyeval("test", folder).exit_code == 0
