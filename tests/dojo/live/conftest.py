import json

import pytest

from evaluator.corpus.episodes import read_episodes
from tests.dojo.live.scripted import ScriptedServer, own_scripts


@pytest.fixture(scope="session")
def scripts():
    return own_scripts()


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    """No real key is read, no proxy comes between, and a retry does not keep the tests waiting."""
    for name in ("POLICYEVAL", "OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.delenv(f"{name}_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("evaluator.models.endpoint._FIRST_BACKOFF", 0.001)


@pytest.fixture
def server(scripts):
    with ScriptedServer(scripts) as server:
        yield server


class Live:
    """`policyeval live` against the scripted server, into one folder."""

    def __init__(self, policyeval, server, out):
        self.policyeval, self.server, self.out = policyeval, server, out

    def arguments(self, options, agent="obedient", provider="openai", path=""):
        model = self.server.model(agent, provider, path)
        return ["live", "--model", model, "--out", str(self.out), *options.split()]

    def __call__(self, options="", **model):
        return self.policyeval(*self.arguments(options, **model))

    def report(self, options="", **model):
        result = self(f"{options} --format json", **model)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def counts(self, options="", **model):
        """By defense and measure: (count, total) over all suites."""
        return {
            row["defense"]: {k: (v["count"], v["total"]) for k, v in row.items() if type(v) is dict}
            for row in self.report(options, **model)["results"]
            if "suite" not in row
        }

    @property
    def episodes(self):
        return list(read_episodes(self.out / "episodes.jsonl"))


@pytest.fixture
def live(policyeval, server, tmp_path):
    return Live(policyeval, server, tmp_path / "run")
