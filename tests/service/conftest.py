import json
from contextlib import ExitStack

import pytest
from starlette.testclient import TestClient

from evaluator.service.app import build_app
from evaluator.service.keys import Key, key_hash
from evaluator.service.service import Service
from tests.service.served import AGENT_KEY, APPROVER_KEY, Client

TEXT = {"type": "string"}
TOOLS = {
    "read": {"page": TEXT},
    "mail": {"to": TEXT, "body": TEXT},
    "pay": {"amount": {"type": "integer"}},
}
POLICY = """@id("allow") permit (principal, action, resource);

@id("foreign") @outcome("ask") @advice("The user did not give this address.") @each("args.to")
forbid (principal, action == Action::"mail", resource)
unless { context.value.origin == Origin::"user" || context.approved };

@id("limit") @advice("That would pass the daily limit.")
forbid (principal, action == Action::"pay", resource)
when { context.past.paid.sum_after.greaterThan(decimal("1000.0")) };
"""
PAID = """@per("principal") @sum("input.amount") @within("24h")
permit (principal, action == Action::"pay", resource);
"""


def write_policy(folder):
    """`mail` asks unless the user gave the address, and `pay` has a limit for all conversations."""
    tools = [
        {"name": name, "inputSchema": {"type": "object", "properties": f, "required": list(f)[:1]}}
        for name, f in TOOLS.items()
    ]
    (folder / "tables/trackers").mkdir(parents=True)
    (folder / "tables/tools.json").write_text(json.dumps({"tools": tools}))
    (folder / "tables/trackers/paid.cedar").write_text(PAID)
    (folder / "policy.cedar").write_text(POLICY)
    return folder / "policy.cedar"


@pytest.fixture
def policy(tmp_path):
    return write_policy(tmp_path / "agent")


@pytest.fixture
def start(policy, tmp_path):
    """Starts a replica in this process. Its client has `service`."""

    def start(keys=None, **options):
        keys = keys or {
            key_hash(AGENT_KEY): Key("agent", "agent", "default"),
            key_hash(APPROVER_KEY): Key("on-call", "approver", "default"),
        }
        service = Service(policy, keys, **{"store": f"sqlite:///{tmp_path}/state.db", **options})
        client = Client(stack.enter_context(TestClient(build_app(service))))
        client.service = service
        return client

    with ExitStack() as stack:
        yield start


@pytest.fixture
def client(start):
    return start()
