import pytest

from tests.hook.host import Host, Judge


@pytest.fixture
def host(policyeval, tmp_path, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    return Host(policyeval, tmp_path)


@pytest.fixture
def custom(host, tmp_path, root):
    def use(forbid, *options):
        path = tmp_path / "policy.cedar"
        path.write_text(f"permit (principal, action, resource);\n{forbid}")
        host.args = [path, "--tables", root / "policies/coding/tables", *options]
        return path

    return use


@pytest.fixture
def judge(tmp_path, monkeypatch):
    home = tmp_path / "home"
    project = home / "project"
    for folder in ("my dir", "src", "scripts", "bin"):
        (project / folder).mkdir(parents=True)
    for name in (".env", "src/app.py", "scripts/test.sh", "bin/rails", "main"):
        (project / name).touch()
    (project / "innocent").symlink_to(home / ".ssh/id_rsa")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("TMPDIR", raising=False)
    monkeypatch.setenv("TEMP", str(tmp_path))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    return Judge(home)


@pytest.fixture
def rule_on(judge):
    return lambda tool, **args: judge.decide(tool, args).rules
