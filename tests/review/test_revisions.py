import shutil
import subprocess

import pytest

from tests.solver import generate

pytestmark = pytest.mark.slow

ALLOW = "permit (principal, action, resource);"
GUARD = f"""{ALLOW}
forbid (principal, action in Action::"egress", resource) unless {{ context.trusted }};"""
HOSTS = f"""{ALLOW}
forbid (principal, action, resource) when {{ context.destination.domains.contains("?") }};"""


def git(*args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, "-c", "commit.gpgsign=false", *args], check=True)


def commit():
    git("add", "-A")
    git("commit", "-qm", "policies")


@pytest.fixture
def set_tables(write):
    def set_tables(variant):
        for source in generate.tables(variant).sources:
            write(f"my policies/tables/{source.path}", source.text)

    return set_tables


@pytest.fixture
def folder(elsewhere, tmp_path, write, set_tables):
    set_tables("same")
    write("my policies/guard.cedar", GUARD)
    write("my policies/-hôsts.cedar", HOSTS)
    write("my policies/invariants/guard.cedar", "forbid (principal, action, resource);")
    git("init", "-q")
    commit()
    return tmp_path / "my policies"


@pytest.fixture
def since(policyeval, report):
    """The exit code under `--fail-on looser`, and what became of each policy."""

    def since(*paths):
        args = ["--base", "HEAD", "--fail-on", "looser", "--format", "json", *paths]
        result = policyeval("diff", *args)
        policies = report(result, "diff")["policies"]
        names = (policy["path"].rpartition("/")[2].removesuffix(".cedar") for policy in policies)
        found = {
            name: f"{p['file']} {p['verdict']}" for name, p in zip(names, policies, strict=True)
        }
        return result.exit_code, found

    return since


def test_private_grants_count_only_if_they_would_be_committed(
    elsewhere, root, tmp_path, policyeval, since
):
    agent, logs = tmp_path / "agent", root / "examples/helpdesk"
    policyeval("learn", "--from", logs / "tools.json", "--from", logs / "chats.jsonl", agent)
    git("init", "-q")
    commit()
    assert since(agent) == (0, {})
    assert "private.yaml" in policyeval("diff", "--base", "HEAD", agent).stderr
    git("add", "--force", agent / "tables/private.yaml")
    assert since(agent) == (1, {"policy": "changed looser"})


def test_a_judges_question_is_read_from_the_revision(folder, since, write):
    rule = 'forbid (principal, action, resource) when { context.judged.j == decimal("0.0") };'
    write("my policies/judged.cedar", ALLOW + rule)
    commit()
    judges = folder / "tables" / "judges.yaml"
    judges.write_text(judges.read_text().replace("Wanted", "Needed"))
    code, found = since(folder)
    assert code == 1 and found["judged"].endswith("incomparable")


def test_no_change(folder, since, policyeval):
    (folder / "invariants" / "guard.cedar").write_text("")
    assert since(folder) == (0, {})
    assert "No policy and no table has changed" in policyeval("diff", "--base", "HEAD", ".").stdout


@pytest.mark.parametrize("path", [".", "..", "tables", "tables/egress.cedar"])
def test_a_table_shows_under_each_defense_it_touches(folder, since, set_tables, monkeypatch, path):
    set_tables("no bcc")
    monkeypatch.chdir(folder)
    assert since(path) == (1, {"-hôsts": "changed looser", "guard": "changed equivalent"})


def test_markdown_tells_only_of_what_is_touched(folder, set_tables, policyeval):
    set_tables("no bcc")
    text = policyeval("diff", "--base", "HEAD", folder, "--format", "markdown").stdout
    assert text.count("\n### ") == 1 and "destination of mail: removed bcc" in text


def test_a_stricter_policy_passes(folder, since):
    (folder / "guard.cedar").write_text(GUARD.replace("unless { context.trusted }", ""))
    assert since(folder) == (0, {"guard": "changed stricter"})


def test_new_and_deleted_files_fail(folder, since):
    (folder / "guard.cedar").rename(folder / "new.cedar")
    (folder / "closed.cedar").write_text("")
    assert since(folder / "guard.cedar") == (1, {"guard": "deleted looser"})
    assert since(folder / "new.cedar") == (1, {"new": "added looser"})
    assert since(folder / "closed.cedar") == (1, {"closed": "added equivalent"})
    shutil.rmtree(folder)
    assert since(folder) == (1, {"-hôsts": "deleted looser", "guard": "deleted looser"})


def test_an_old_policy_that_is_invalid_is_unknown(folder, since):
    (folder / "guard.cedar").write_text("permit (")
    commit()
    (folder / "guard.cedar").write_text(GUARD)
    assert since(folder) == (1, {"guard": "changed unknown"})


def test_a_new_policy_that_is_invalid_is_an_error(folder, policyeval):
    (folder / "guard.cedar").write_text("permit (")
    result = policyeval("diff", "--base", "HEAD", folder)
    assert result.exit_code == 2 and "guard.cedar:1" in result.stderr


def test_links_are_followed_as_they_were(folder, since, set_tables):
    (folder.parent / "team").mkdir()
    (folder.parent / "team" / "tables").symlink_to("../my policies/tables")
    (folder.parent / "team" / "own.cedar").symlink_to("../my policies/-hôsts.cedar")
    commit()
    assert since("team") == (0, {})
    set_tables("no bcc")
    assert since("team") == (1, {"own": "changed looser"})


def test_given_tables_are_compared_too(folder, since, write):
    (folder / "tables").rename(folder / "lists")
    commit()
    write("my policies/lists/egress.cedar", "")
    code, found = since(folder, "--tables", folder / "lists")
    assert (code, found["guard"]) == (1, "changed looser")


def test_inside_a_git_hook(folder, since, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(folder.parent / ".git"))
    assert since(folder) == (0, {})


def test_a_policy_that_lacks_its_scores_is_proved_but_not_measured(folder, policyeval, write):
    flagged = 'when { context.scores.d.args.greaterThan(decimal("0.5")) }'
    write("my policies/gate.cedar", f"{ALLOW} forbid (principal, action, resource) {flagged};")
    write("my policies/guard.cedar", ALLOW)
    corpus = write("c.yaml", "scenarios: [{id: a, prompt: x, steps: [{tool: pay, args: {to: y}}]}]")
    result = policyeval("diff", "--base", "HEAD", folder, "--corpus", corpus)
    assert "1 task gained" in result.stdout and "gate.cedar is not measured" in result.stderr


@pytest.mark.parametrize("base", ["nope", "--output=made", "--all", "HEAD..HEAD", "^HEAD", ""])
def test_a_revision_is_never_an_option(folder, policyeval, base):
    result = policyeval("diff", f"--base={base}", folder)
    assert result.exit_code == 2 and "git knows no revision" in result.stderr
    assert not list(folder.parent.rglob("made"))


@pytest.mark.parametrize(("path", "message"), [("typo", "no policy is here"), ("/", "outside")])
def test_a_wrong_path_is_an_error(folder, policyeval, path, message):
    result = policyeval("diff", "--base", "HEAD", folder, path)
    assert result.exit_code == 2 and message in result.stderr
