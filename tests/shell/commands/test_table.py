"""The table of programs is the user's to change."""

import re
import shutil

import pytest

from evaluator.base.errors import InputError
from evaluator.shell.commands.table import load_table
from evaluator.shell.commands.vocabulary import PATTERNS, PLACES, ROLES, TRAITS
from tests.hook.host import CODING, PROGRAMS, README


def test_a_table_beside_the_policy_counts_at_once_and_is_protected(host):
    shutil.copytree(CODING, host.project / "sec")
    table = host.project / "sec/tables/programs.yaml"
    host.args = [host.project / "sec/coding_agent.cedar"]
    host.ran(*README, "Hello")

    def outcomes():
        commands = ("frob a.txt", "frob .env", "frob --up a.txt", f"touch {table}")
        return [host.check("Bash", {"command": command}) for command in commands]

    assert outcomes() == ["ask", "ask", "ask", "deny"]
    with table.open("a") as stream:
        stream.write("  frob: {operands: read, when: {--up: {does: remote}}}\n")
    assert outcomes() == ["allow", "ask", "ask", "deny"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("frob: {operand: read}", "operands"),
        ("frob: {operands: raed}", "`read`"),
        ("frob: {does: [remote]}", "must be"),
        ("frob: {options: {run: -x}}", "`run`"),
        ("frob: {verbs: {go: {when: {-x: {does: remot}}}}}", "`remote`"),
        ("frob: {harmless: '('}", "not a regular expression"),
        ("frob: {harmless: '(?:ab)*+'}", "possessive group"),
        ("frob: {words: {a: ''}}", "cannot be"),
        ("frob cat: {}", "`cat` has two entries"),
        ("frob:", "must be"),
    ],
)
def test_a_mistake_is_refused_with_its_line(write, monkeypatch, entry, message):
    monkeypatch.setattr("sys.hexversion", 0x030B02F0)
    text = PROGRAMS.read_text()
    with pytest.raises(InputError) as caught:
        load_table(write("programs.yaml", f"{text}  {entry}\n"))
    assert message in str(caught.value)
    assert f"programs.yaml:{text.count(chr(10)) + 1}:" in str(caught.value)


def test_every_term_is_documented(root):
    documented = set(re.findall(r"`([\w-]+)`", (root / "docs/hosts.md").read_text()))
    assert {*ROLES, *TRAITS, *PATTERNS, *PLACES} - documented == set()
