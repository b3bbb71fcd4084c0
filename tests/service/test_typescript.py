"""The TypeScript client, and the real `ai` package, against a real service."""

import os
import re
import shutil
import subprocess
import tarfile

import pytest

from tests.conftest import ROOT
from tests.service.served import KEYS, serving

pytestmark = pytest.mark.slow

CLIENT = ROOT / "clients" / "typescript"
PATH = f"{ROOT / 'build' / 'tools' / 'bin'}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    if not (shutil.which("node", path=PATH) and (CLIENT / "node_modules").is_dir()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run `make client`, with Node 22")
    folder = tmp_path_factory.mktemp("typescript")
    parts = ROOT / "policies" / "provenance_guard.cedar", CLIENT / "test" / "policy.cedar"
    (folder / "policy.cedar").write_text("\n".join(part.read_text() for part in parts))
    with serving(folder / "policy.cedar", "--store", f"sqlite:///{folder}/state.db") as process:
        yield process


def run(service, *command, cwd=CLIENT, input=None):
    env = {**os.environ, **KEYS, "PATH": PATH, "POLICYEVAL_URL": service.url}
    done = subprocess.run(
        command, cwd=cwd, env=env, input=input, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ["client", "ai"])
def test_the_clients_own_tests(service, name):
    report = run(service, "node", "--test", "--test-reporter=tap", f"test/{name}.test.ts")
    assert int(re.search(r"^# pass (\d+)", report, re.MULTILINE)[1]) > 1


def test_the_types_follow_the_description(service):
    described = service.client.http.get("/openapi.json").text
    types = run(service, "npm", "run", "--silent", "types", input=described)
    assert (CLIENT / "src" / "openapi.ts").read_text() == types, "run `make client-types`"


def test_the_manuals_example_runs_on_the_packed_client_alone(service, tmp_path):
    packed = run(service, "npm", "pack", "--silent", "--pack-destination", tmp_path).split()[-1]
    with tarfile.open(tmp_path / packed) as archive:
        assert "package/dist/ai.d.ts" in archive.getnames()
    (tmp_path / "package.json").write_text('{"type": "module"}')
    run(service, "npm", "install", "--offline", f"./{packed}", cwd=tmp_path)
    page = (ROOT / "docs" / "service.md").read_text()
    (tmp_path / "example.ts").write_text(re.search(r"```ts\n(.*?)```", page, re.DOTALL)[1])
    assert run(service, "node", "example.ts", cwd=tmp_path) == "Lunch is at noon.\n"
