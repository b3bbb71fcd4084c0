import time

import pytest

from evaluator.store.base import StoreError
from tests.service.served import serving

NO_READING = '\n@id("no-reading") forbid (principal, action == Action::"read", resource);'


def read(client):
    return client.check("chat", "read", {"page": "x"}).json()


def settle(client):
    for _ in range(3):
        client.service.reload()
    return client.http.get("/healthz")


def test_a_running_conversation_gets_the_new_policy_and_keeps_its_limits(start, policy, store_url):
    client = start(store=store_url)
    client.say("chat")
    client.check("chat", "pay", {"amount": 900})
    before = read(client)
    policy.write_text(policy.read_text() + NO_READING)
    health = settle(client).json()
    assert (before["outcome"], read(client)["outcome"]) == ("allow", "deny")
    assert before["policy"] != read(client)["policy"] == health["policy"]
    assert client.check("chat", "pay", {"amount": 900}).json()["outcome"] == "deny"


def test_tables_and_included_files_are_watched(start, policy, write):
    policy.write_text(policy.read_text().replace("@id", '@include("more.cedar") @id', 1))
    more = write("agent/more.cedar", 'forbid (principal, action in Action::"off", resource);')
    table = write(
        "agent/tables/off.cedar", 'permit (principal, action == Action::"pay", resource);'
    )
    client = start()
    client.say("chat")
    digests = {settle(client).json()["policy"]}
    for change, outcome in [
        (lambda: table.write_text(table.read_text().replace("pay", "read")), "deny"),
        (lambda: more.write_text(more.read_text().replace("forbid", "permit")), "allow"),
        (lambda: write("agent/tables/new.cedar", table.read_text()), "allow"),
        (lambda: write("agent/tables/trackers/new.cedar", table.read_text()), "allow"),
    ]:
        change()
        digests.add(settle(client).json()["policy"])
        assert read(client)["outcome"] == outcome
    assert len(digests) == 5


@pytest.mark.parametrize(
    "text",
    [
        "permit (",
        'permit (principal, action, resource) when { context.scores.x.args == decimal("0.0") };',
        None,
    ],
)
def test_a_broken_policy_leaves_the_old_in_force(client, policy, caplog, text):
    client.say("chat")
    good, digest = policy.read_text(), read(client)["policy"]
    policy.unlink() if text is None else policy.write_text(text)
    health = settle(client)
    assert (health.status_code, health.json()["status"]) == (200, "degraded")
    assert read(client)["policy"] == digest
    assert caplog.text.count("a change is not in force") == 1
    policy.write_text(good)
    assert settle(client).json()["status"] == "ok"


def test_half_of_a_policy_is_never_in_force(client, policy):
    client.say("chat")
    whole = policy.read_text()
    policy.write_text(whole.partition("\n")[0])
    client.service.reload()
    assert client.check("chat", "pay", {"amount": 2000}).json()["outcome"] == "deny"
    policy.write_text(whole + NO_READING)
    client.service.reload()
    assert client.check("chat", "pay", {"amount": 2000}).json()["outcome"] == "deny"


def test_missing_tables_do_not_give_way_to_the_shipped_ones(start, policy):
    policy.write_text("permit (principal, action, resource);")
    client = start()
    digest = settle(client).json()["policy"]
    (policy.parent / "tables").rename(policy.parent / "moved")
    health = settle(client).json()
    assert (health["policy"], health["reload"]) == (digest, "failed")


def test_health_is_down_with_the_store(client, monkeypatch):
    def fail(address):
        raise StoreError("no")

    monkeypatch.setattr(client.service.settings.store, "find", fail)
    health = settle(client)
    assert (health.status_code, health.json()["status"]) == (503, "down")


@pytest.mark.slow
def test_the_command_reloads_by_itself(policy):
    with serving(policy) as process:
        process.client.say("chat")
        policy.write_text(policy.read_text() + NO_READING)
        for _ in range(600):
            if read(process.client)["outcome"] == "deny":
                return
            time.sleep(0.1)
        pytest.fail("the change never came into force")
