import shutil
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.release.readings")


@pytest.fixture(autouse=True)
def _among_the_stored_files(request, tmp_path, monkeypatch):
    """Work in a fresh copy: git keeps no modes, and the hook removes state that looks old."""
    release = request.path.parent.name.removeprefix("test_")
    folder = tmp_path / "stored"
    shutil.copytree(Path(__file__).parent / release, folder, copy_function=shutil.copyfile)
    (folder / "hook-state").chmod(0o700)
    for path in (folder / "hook-state").rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("POLICYEVAL_API_KEY", raising=False)
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
