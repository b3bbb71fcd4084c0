import os
import shutil
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
from click.testing import CliRunner

from evaluator.base.errors import Source
from evaluator.cli.main import cli
from evaluator.policy.defense import Defense
from evaluator.store.memory import MemoryStore
from evaluator.tools.tables import load_tables, tables_folder

pytest.register_assert_rewrite("tests.solver.soundness")

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keep the parser's table, and what a wider fixture stores, out of the developer's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.delenv("POLICYEVAL_STORE", raising=False)
        yield


@pytest.fixture(autouse=True)
def state_folder(_own_cache):
    """Each test has its own default store, which no `monkeypatch.undo` takes away."""
    home = Path(os.environ["XDG_STATE_HOME"], os.urandom(8).hex())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(home))
        if stdio := sys.modules.get("mcp.client.stdio"):  # it gives a child only these variables
            inherited = [*stdio.DEFAULT_INHERITED_ENV_VARS, "XDG_STATE_HOME", "XDG_CACHE_HOME"]
            patch.setattr(stdio, "DEFAULT_INHERITED_ENV_VARS", inherited)
        yield home / "policyeval"


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """Other people's data, which lies beside the checkout and is never copied into it."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder} is missing")
    return folder


@pytest.fixture(scope="session")
def cluster():
    """A real PostgreSQL server. A test that stops it must start it again."""
    from tests.store.cluster import Cluster, binaries

    if not binaries():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with Cluster() as running:
        yield running


@pytest.fixture
def postgres_url(cluster):
    """An empty database. The URL holds `cluster.password`."""
    with cluster.database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def sql_url(request, tmp_path):
    return _store_url(request, tmp_path)


@pytest.fixture(params=["sqlite", "postgres"])
def durable_url(request, tmp_path):
    """An empty store that processes can share."""
    return _store_url(request, tmp_path)


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store_url(request, tmp_path):
    """What `store=` takes. For memory that is an object, so that guards can share it."""
    return MemoryStore() if request.param == "memory" else _store_url(request, tmp_path)


def _store_url(request, folder):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return f"sqlite:///{quote(str(folder))}/state.db"


@pytest.fixture(scope="session")
def policyeval():
    """Run the command line in this process. The result has exit_code, stdout and stderr."""

    def run(*args, input=None):
        return CliRunner().invoke(cli, [str(a) for a in args], input=input, catch_exceptions=False)

    return run


@pytest.fixture
def write(tmp_path):
    """Write a file in the test's own folder, and give its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def own_tables(tmp_path):
    """A copy of the shipped tables, which a policy in the test's folder then uses."""
    return Path(shutil.copytree(ROOT / "policies" / "tables", tmp_path / "tables"))


@pytest.fixture(scope="session")
def tables():
    return load_tables(tables_folder())


@pytest.fixture(scope="session")
def defense(tables):
    """A defense that allows everything but what the given rules forbid."""

    def build(rules="", **settings):
        text = f'@id("allow") permit (principal, action, resource);\n{rules}'
        return Defense(Source("p.cedar", text), tables, settings)

    return build
