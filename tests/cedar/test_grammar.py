"""The saved parse table speeds start-up, and nothing depends on it."""

import os

import pytest

from evaluator.cedar import grammar


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "policyeval"


@pytest.fixture
def builds(monkeypatch):
    """Load the parser as a new process would, and tell whether its table had to be built."""
    build, calls = grammar._build, []
    monkeypatch.setattr(grammar, "_build", lambda text: calls.append(text) or build(text))

    def load():
        calls.clear()
        (rule,) = grammar.load_parser.__wrapped__().parse("forbid (principal, action, resource);")
        assert rule["effect"] == "forbid"
        return bool(calls)

    return load


def test_the_table_is_built_once_and_kept_privately(folder, builds):
    assert [builds(), builds()] == [True, False]
    assert folder.stat().st_mode & 0o777 == 0o700 and len(list(folder.iterdir())) == 1


@pytest.mark.slow
def test_a_damaged_table_is_replaced(folder, builds):
    builds()
    (path,) = folder.iterdir()
    good = path.read_bytes()
    for damaged in (b"", good[:-100], good.replace(b"FORBID", b"FORBIT")):
        path.write_bytes(damaged)
        assert [builds(), builds()] == [True, False]


@pytest.mark.slow
def test_a_table_that_others_could_have_written_is_not_loaded(folder, builds, monkeypatch):
    builds()
    folder.chmod(0o777)
    assert builds()
    folder.chmod(0o700)
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    assert builds()


def test_nowhere_to_keep_the_table(folder, builds):
    folder.write_text("a file is in the way")
    assert builds()


@pytest.mark.slow
def test_the_table_cannot_be_written(folder, builds):
    builds()
    (path,) = folder.iterdir()
    path.unlink()
    path.mkdir()
    assert builds()
