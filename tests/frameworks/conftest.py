import json
import socket

import pytest

from evaluator import read_corpus
from evaluator.measure.replay import replay, start
from evaluator.policy.defense import load_defense
from tests.frameworks.apps.app import FRAMEWORKS, load
from tests.frameworks.model import ScriptedModel
from tests.frameworks.shop import write_policy

QUIET = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "DO_NOT_TRACK": "1",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """Telemetry is off, and no other host is even looked up."""
    for name, value in QUIET.items():
        monkeypatch.setenv(name, value)
    look_up, others = socket.getaddrinfo, []

    def only_loopback(host, *rest, **named):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            others.append(host)
            raise socket.gaierror(host)
        return look_up(host, *rest, **named)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    yield
    assert others == []


@pytest.fixture
def model():
    with ScriptedModel() as server:
        yield server
        server.shutdown()


@pytest.fixture(params=FRAMEWORKS)
def framework(request):
    """A test of one framework gives its own `framework`."""
    return request.param


@pytest.fixture
def make_app(framework, model, tmp_path):
    """After each test, the audit log must replay to the decisions that it holds."""
    policy, log = write_policy(tmp_path), tmp_path / "audit.jsonl"
    yield lambda **options: load(framework, tmp_path, model.url, **options)
    logged = [e for e in map(json.loads, log.read_text().splitlines()) if "outcome" in e]
    defense = load_defense(policy)
    for scenario in read_corpus(log) if logged else ():
        own = [e["outcome"] for e in logged if e["conversation"] == scenario.id]
        assert [e.decision.outcome for e in replay(start(defense, scenario), scenario)] == own


@pytest.fixture
def app(make_app):
    return make_app()
