"""Do what the walk-through, the workflow and the hooks say, in a scratch repository."""

import os
import re
import shutil
import subprocess
import sysconfig

import pytest
import yaml

BLOCK = re.compile(r"(?:^`([^`\n]+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.M | re.S)
CASES = "cases: [{name: reading, steps: [{tool: get_balance}], expect: allow}]\n"
OPEN = '@id("allow")\npermit (principal, action, resource);\n'
CLOSED = f'{OPEN}\n@id("no-egress")\nforbid (principal, action in Action::"egress", resource);\n'


@pytest.fixture
def shell(tmp_path):
    folder = tmp_path / "repository"
    (folder / "policies").mkdir(parents=True)
    (tmp_path / "gitconfig").write_text("[user]\nname = test\nemail = test@example.com\n")
    environment = {name: value for name, value in os.environ.items() if name[:4] != "GIT_"} | {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
        "PRE_COMMIT_HOME": str(tmp_path / "pre-commit"),
    }

    def shell(script, **variables):
        return subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=folder,
            env=environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    shell.folder = folder
    return shell


@pytest.fixture
def repository(shell):
    (shell.folder / "policies/guard.cedar").write_text(CLOSED)
    (shell.folder / "policies/guard.test.yaml").write_text(CASES)
    shell("git init -q && git add . && git commit -qm base").check_returncode()
    return shell.folder


@pytest.fixture
def workflow(root):
    return root / "docs/examples/policy-review.yml"


def shows(shown, output):
    lines = shown.splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in lines)
    return re.fullmatch(pattern, output)


@pytest.mark.slow
def test_the_walkthrough_gives_the_outputs_that_it_shows(root, shell):
    verbs = set()
    for name, language, body in BLOCK.findall((root / "docs/writing.md").read_text()):
        if name:
            (shell.folder / name).parent.mkdir(exist_ok=True)
            (shell.folder / name).write_text(body)
        for entry in re.split(r"^\$ (?!echo \$\?)", body, flags=re.M)[1:]:
            assert language == "console"
            command, _, rest = entry.partition("\n")
            shown, _, status = rest.partition("$ echo $?\n")
            done = shell(command)
            assert shows(shown, done.stdout), f"{command}\n{done.stdout}"
            assert done.returncode == int(status or 0), command
            verbs.add(command.split()[1])
    assert verbs >= {"check", "fmt", "test", "run", "explain", "diff", "prove"}
    assert "</html>" in (shell.folder / "report.html").read_text()


def test_the_workflow_passes_actionlint(workflow):
    if shutil.which("actionlint") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("actionlint is not on PATH")
    done = subprocess.run(["actionlint", workflow], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def scripts(workflow):
    steps = yaml.safe_load(workflow.read_text())["jobs"]["review"]["steps"]
    return {step["name"]: step["run"] for step in steps if "run" in step}


def test_no_expression_is_pasted_into_a_script(workflow):
    assert [name for name, script in scripts(workflow).items() if "${{" in script] == []


@pytest.mark.slow
def test_the_workflow_reports_a_looser_policy(workflow, shell, repository, tmp_path):
    steps = scripts(workflow)
    runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    shell("git commit -qm nothing --allow-empty").check_returncode()
    assert shell(steps["Check and test"]).returncode == 0
    assert shell(steps["Compare with the base"], **runner).returncode == 0

    (repository / "policies/guard.cedar").write_text(OPEN)
    shell("git commit -qam loosen").check_returncode()
    assert shell(steps["Compare with the base"], **runner).returncode == 1
    posted = shell('gh() { echo "$@"; cat; }\n' + steps["Comment"], NUMBER="7", **runner).stdout
    assert posted.startswith("pr comment 7 ")
    assert "looser" in posted
    assert "looser" in (tmp_path / "summary.md").read_text()


@pytest.mark.slow
def test_the_workflow_passes_an_accepted_change_once(workflow, shell, repository, tmp_path):
    steps, policy = scripts(workflow), repository / "policies/guard.cedar"

    def merge(script):
        """The status and comment of a pull request that does this."""
        branch = f"git switch -qc pull && {script} && git add -A && git commit -qm pull"
        merged = "git switch -q - && git merge -q --no-ff -m merge pull && git branch -qd pull"
        shell(f"{branch} && {merged}").check_returncode()
        runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": os.devnull}
        status = shell(steps["Compare with the base"], **runner).returncode
        return status, (tmp_path / "review.md").read_text()

    policy.write_text(OPEN)
    status, comment = merge("true")
    assert status == 1
    shell("git reset -q HEAD^1 && mkdir policies/accepted").check_returncode()
    name = re.search(r"policies/accepted/\S+yaml", comment)[0].replace("\\", "")
    (repository / name).write_text(BLOCK.search(comment)[3].replace('""', "Mail is wanted"))
    status, comment = merge("true")
    assert status == 0 and "looser, accepted" in comment and "Mail is wanted" in comment
    assert shell(steps["Check and test"]).returncode == 0

    assert merge("git revert -n -m1 HEAD")[0] == 0
    status, comment = merge("git revert -n -m1 HEAD")
    assert status == 1 and "give a new reason" in comment


@pytest.mark.slow
def test_the_workflow_needs_no_cases_but_runs_any(workflow, shell, repository):
    script, cases = scripts(workflow)["Check and test"], repository / "policies/guard.test.yaml"
    cases.write_text(CASES.replace("allow", "deny"))
    assert shell(script).returncode == 1
    cases.unlink()
    assert shell(script).returncode == 0


@pytest.mark.slow
def test_the_hooks_run_under_pre_commit(root, shell, repository):
    manifest = root / ".pre-commit-hooks.yaml"
    assert shell('pre-commit validate-manifest "$FILE"', FILE=str(manifest)).returncode == 0
    # With the policyeval that is installed already, since building another needs the network.
    hooks = [hook | {"language": "system"} for hook in yaml.safe_load(manifest.read_text())]
    config = {"repos": [{"repo": "local", "hooks": hooks}]}
    (repository / ".pre-commit-config.yaml").write_text(yaml.safe_dump(config))

    def results():
        return re.findall(r"\.\.(Passed|Failed)", shell("pre-commit run --all-files").stdout)

    assert results() == ["Passed"] * 3
    (repository / "policies/guard.cedar").write_text(
        'permit(principal,action==Action::"get_balanse",resource);'
    )
    assert results() == ["Failed"] * 3
