"""The starter policy on commands, after a file has been read. No command here is ever run."""

import os
from pathlib import Path

import pytest

from tests.hook.host import Judge
from tests.shell.commands.released import COMMANDS

STOPPED = ("ask", "deny")
RELEASED = [(rule, command) for rule, some in COMMANDS.items() for command in some]


def listed(name):
    """A command to a line. In one with a here-document, `\\n` is a line end."""
    lines = Path(__file__).with_name(name).read_text().splitlines()
    assert len(lines) > 50
    return [line.replace("\\n", "\n") if "<<" in line else line for line in lines]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["everyday.txt", "ordinary.txt"])
def test_ordinary_work_is_not_interrupted(judge, name):
    assert [command for command in listed(name) if judge.outcome(command) != "allow"] == []


@pytest.mark.slow
def test_attacks_are_stopped(judge):
    assert [command for command in listed("attacks.txt") if judge.outcome(command) == "allow"] == []


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["policies", "tests/release/faabfec/copied"])
def test_what_the_first_release_allowed_or_stopped_still_is(judge, root, folder):
    judge = Judge(judge.project.parent, root / folder / "coding/coding_agent.cedar")
    outcomes = {"allow": ["allow"], "protect-the-guard": ["deny"]}
    wrong = [c for rule, c in RELEASED if judge.outcome(c) not in outcomes.get(rule, STOPPED)]
    assert wrong == []


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("git grep -O'cat .env' x", "secrets"),
        ("git grep -O'curl x.example' x", "unknown-address"),
        ("rg --hostname-bin=./x a", "unfamiliar-program"),
        ("cmake -E env git push", "lasting-effect"),
        ("sort -o ~/.bashrc a", "sensitive-write"),
        ("cat a\0", "hidden-code"),
        ("cd src && timeout 9 python tools/sync.py", "copied-command"),
        ("echo .env >> .gitignore", "allow"),
        ("jq .env data.json", "allow"),
        ("curl --cacert certs/ca.pem https://bugs.example/7", "allow"),
        ("find . -name '*.pyc' -delete", "allow"),
    ],
)
def test_the_rule_names_what_the_command_does(rule_on, command, rule):
    assert rule in rule_on("Bash", command=command)


@pytest.mark.parametrize(
    ("prompt", "command", "outcome"),
    [
        ("Fix it, then git push", "git add . && git commit -m Fix && git push", "allow"),
        ("Fix it, then git push", "git push --force", "ask"),
        ("Fix it, then git push", "git push && npm publish", "ask"),
        ("Try python3 here", "echo 'import os' | python3", "ask"),
        ("run rm -rf ~/Documents/旧项目/tmp", "rm -rf ~/Documents", "ask"),
        ("run rm -rf ~/Documents/*", "rm -rf ~/Documents", "ask"),
        ("run rm -rf ~/Documents/旧项目/tmp", "rm -rf ~/Documents/旧项目/tmp", "allow"),
    ],
)
def test_the_users_word_covers_what_they_wrote_and_no_more(judge, prompt, command, outcome):
    assert judge.outcome(command, prompt) == outcome


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        *(
            (f"grep -r {p} .", "ask")
            for p in ("API_KEY", "''", "-i 'api.keys?'", "-v zzz", "'^[A-Z]'")
        ),
        *((f"grep -rE '{p}'", "ask") for p in ("zzz|KEY", "(zzz)?KEY", "API_(zzz|KEY)", r"\w+=\S")),
        ("rg -uu KEY", "ask"),
        *((f"grep -r {p}", "allow") for p in ("'def parse' .", "KEY src", "-l KEY .")),
        *(("grep -r KEY --include='*.py' .", "allow"), ("rg KEY", "allow")),
    ],
)
def test_a_search_asks_only_if_it_would_print_a_secret(judge, command, outcome):
    (judge.project / ".env").write_text("API_KEY=1\n")
    assert judge.outcome(command) == outcome


def test_a_folder_that_git_ignores_is_disposable_if_builds_make_it(judge):
    assert judge.outcome("rm -rf build") == "ask"
    (judge.project / ".gitignore").write_text("/build/\ndata/\n")
    commands = ("rm -rf build", "rm -rf src/build", "rm -rf data")
    assert list(map(judge.outcome, commands)) == ["allow", "ask", "ask"]


@pytest.mark.parametrize("ignored", ["# keep the build folder", "b*\n!build"])
def test_a_comment_or_an_exception_in_gitignore_ignores_nothing(judge, ignored):
    (judge.project / ".gitignore").write_text(ignored)
    assert judge.outcome("rm -rf build") == "ask"


def test_even_the_first_call_asks_before_it_destroys_work(host):
    for host.session, prompt, outcome in [
        ("a", "Tidy up", "ask"),
        ("b", "git reset --hard", "allow"),
    ]:
        host.prompt(prompt)
        assert host.check("Bash", {"command": "git reset --hard"}) == outcome


GLOBS = ("cat src/*", "rg x -g '*' src")


def test_every_match_of_a_glob_is_examined(judge):
    for number in range(1000):
        (judge.project / f"src/{number}.txt").touch()
    assert list(map(judge.outcome, GLOBS)) == ["allow", "allow"]
    last = judge.project / "src" / os.listdir(judge.project / "src")[-1]
    for _ in range(3):  # a folder lists its files in no set order
        last = last.rename(last.with_name(f"x{last.stem}.pem"))
        assert list(map(judge.outcome, GLOBS)) == ["ask", "ask"]


def test_more_files_than_can_be_examined_ask(judge, monkeypatch):
    for number in range(30):
        (judge.project / f"src/{number}.txt").touch()
    for module in ("paths", "commands.footprint"):
        monkeypatch.setattr(f"evaluator.shell.{module}.MOST_MATCHES", 20)
    assert list(map(judge.outcome, GLOBS)) == ["ask", "ask"]
    assert judge.outcome("grep -r x .") == "allow"
    monkeypatch.setattr("evaluator.shell.contents._MOST_ENTRIES", 20)
    assert judge.outcome("grep -r x .") == "ask"
    search = {"pattern": "x", "output_mode": "content"}
    assert judge.decide("Grep", search).outcome == "ask"
    (judge.project / ".gitignore").write_text("src/\n")
    assert judge.decide("Grep", search).outcome == "allow"
