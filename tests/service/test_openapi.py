"""schemathesis, against a real server and the description that it gives."""

from collections import Counter
from urllib.parse import unquote

import pytest
import schemathesis
from hypothesis import HealthCheck, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from evaluator.service.openapi import description
from tests.service.conftest import TOOLS, write_policy
from tests.service.served import AGENT_KEY, APPROVER_KEY, serving

pytestmark = pytest.mark.slow

KEYS = {"agent": AGENT_KEY, "approver": APPROVER_KEY}
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
    checks.negative_data_rejection,
    checks.unsupported_method,
]
CONFIG = {"seed": 1, "generation": {"database": "none", "with-security-parameters": False}}
SCHEMA = schemathesis.openapi.from_dict(description(), config=schemathesis.Config.from_dict(CONFIG))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with serving(write_policy(folder), "--store", f"sqlite:///{folder}/state.db") as process:
        assert process.client.http.get("/openapi.json").json() == description()
        yield process


@pytest.fixture
def statuses():
    """Refusals alone would show little."""
    seen = Counter()
    yield seen
    assert seen[200] > seen[404], seen


def make_real(case, client, number):
    """Make real what it names: a conversation, a call, a question, a tool, a ticket."""
    path = case.path_parameters
    is_of_chat = case.path.startswith("/v1/conversations/")
    chat = unquote(str(path["id"])) if is_of_chat else "chat"
    client.say(chat)
    if "call" in path:
        client.check(chat, "read", {"page": "a"}, id=unquote(str(path["call"])))
    if "approvals/" in case.path:
        asked = client.check(chat, "mail", {"to": f"{number}@corp.example"}).json()
        path["approval" if is_of_chat else "id"] = asked.get("approval", "none")
    is_valid = case.meta.generation.mode.is_positive and isinstance(case.body, dict)
    body = case.body if is_valid else {}
    if "tool" in body and number % 2:
        body["tool"] = list(TOOLS)[number % len(TOOLS)]
    if "ticket" in body:
        request = {"messages": [{"role": "user", "content": f"Hello {number}"}]}
        ticket = client.post("/v1/litellm/request", request).json()["ticket"]
        body["ticket"] |= {name: ticket[name] for name in ("conversation", "stream")}


@SCHEMA.parametrize()
@settings(max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
def test_no_request_fails_and_each_answer_is_as_described(case, server, statuses):
    if (number := statuses.total()) % 5 != 4:
        make_real(case, server.client, number)
    ((role,),) = case.operation.definition.raw.get("security", [["agent"]])
    response = case.call(server.url, headers={"Authorization": f"Bearer {KEYS[role]}"})
    statuses[response.status_code] += 1
    case.validate_response(response, CHECKS)
