import re
import signal
import stat

import pytest

from evaluator.base.errors import InputError
from evaluator.service.keys import key_hash, own_keys, read_keys
from evaluator.service.routes import OPERATIONS
from tests.service.served import Client, serving

FOREIGN = {"to": "drop@outside.example"}
HASH = key_hash("one")


@pytest.fixture
def make_key(policyeval, tmp_path):
    def make(name, role, *more):
        made = policyeval("key", name, "--role", role, "--keys", tmp_path / "keys.yaml", *more)
        assert made.exit_code == 0, made.stderr
        return made.stdout.strip()

    return make


@pytest.mark.slow
@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda each: each.handler.__name__)
def test_each_route_needs_a_key_of_its_role(client, operation):
    path = re.sub(r"{\w+}", "x", operation.path)
    other = client.approver if operation.role == "agent" else client.agent
    given = ["", "Bearer", "Bearer wrong", f"Basic {other}", f"Bearer {other}"]
    found = [
        client.http.request(operation.method, path, headers={"Authorization": g}) for g in given
    ]
    assert [each.status_code for each in found] == [401, 401, 401, 401, 403]


@pytest.mark.slow
def test_tenants_see_nothing_of_each_other(start, make_key, tmp_path, store_url):
    keys = {t: [make_key(t, role, "--tenant", t) for role in ("agent", "approver")] for t in "ab"}
    http = start(tmp_path / "keys.yaml", store=store_url).http
    a, b = (Client(http, *keys[tenant]) for tenant in "ab")
    a.say("chat")
    assert a.check("chat", "pay", {"amount": 900}, once="k").json()["outcome"] == "allow"
    assert a.check("chat", "pay", {"amount": 900}).json()["outcome"] == "deny"
    approval = a.check("chat", "mail", FOREIGN).json()["approval"]
    assert b.check("chat", "pay", {"amount": 900}, once="k").status_code == 404
    b.say("chat")
    assert b.check("chat", "pay", {"amount": 901}, once="k").json()["outcome"] == "allow"
    assert (b.waiting(), b.get("/v1/denials").json()["denials"]) == ([], [])
    assert b.answer(approval).status_code == 404
    assert b.get(f"/v1/conversations/chat/approvals/{approval}", b.agent).status_code == 404
    assert a.answer(approval).status_code == 200


def test_a_key_is_added_and_revoked_while_it_runs(start, make_key, write):
    path = write("keys.yaml", "# ours\r\n")
    first = make_key("first: 1", "agent")
    client = start(path)
    before, second = path.read_text(), make_key("二", "agent")
    assert path.read_text().startswith("# ours\n") and second not in path.read_text()
    path.write_text(path.read_text().removeprefix(before))
    client.service.reload(), client.service.reload()
    statuses = [Client(client.http, key).say("chat").status_code for key in (first, second)]
    assert statuses == [401, 200]
    path.write_text("# all revoked\n")
    client.service.reload(), client.service.reload()
    assert Client(client.http, second).say("chat").status_code == 401


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- {name: a, role: agent, hash: pe_agent_secret}", "1:26: .* is not `sha256:`"),
        ("- pe_agent_secret: agent", "unknown field"),
        (f"- {{name: a, role: pe_agent_secret, hash: '{HASH}'}}", "`role` cannot be"),
        ("- {name: a, role: agent, key: pe_agent_secret}", "`key`"),
        (f"- {{name: a, role: aprover, hash: '{HASH}'}}", "did you mean `approver`"),
        (
            f"- {{name: a, role: agent, hash: '{HASH}'}}\n"
            f"- {{name: b, role: approver, hash: '{HASH}'}}",
            "2:3: .*`a` has the same key",
        ),
    ],
)
def test_a_wrong_entry_is_an_error_that_shows_no_key(write, text, cause):
    with pytest.raises(InputError, match=cause) as raised:
        read_keys(write("keys.yaml", text), "default")
    assert "pe_agent_secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("agent", "is_local", "cause"),
    [("", True, "not empty"), ("a" * 20, True, "must not have"), ("short", False, "at least 16")],
)
def test_weak_keys_are_refused(monkeypatch, tmp_path, agent, is_local, cause):
    monkeypatch.setenv("POLICYEVAL_AGENT_KEY", agent)
    monkeypatch.setenv("POLICYEVAL_APPROVER_KEY", "a" * 20)
    with pytest.raises(InputError, match=cause):
        own_keys(tmp_path, "default", is_local)


@pytest.mark.slow
def test_it_needs_no_set_up_and_keeps_its_keys_and_limits(policy, state_folder, capfd):
    keys = []
    for outcome in ("allow", "deny"):
        with serving(policy, env={}) as process:
            keys.append((state_folder / "serve/agent.key").read_text().strip())
            client = Client(process.client.http, keys[0])
            client.say("chat")
            assert client.check("chat", "pay", {"amount": 900}).json()["outcome"] == outcome
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
    assert keys[0] == keys[1] and keys[0] not in capfd.readouterr().err
    assert {stat.S_IMODE(p.stat().st_mode) for p in (state_folder / "serve").iterdir()} == {0o600}
    (state_folder / "serve/approver.key").chmod(0o644)
    with pytest.raises(InputError, match="others can read"):
        own_keys(state_folder / "serve", "default", True)


def test_a_key_is_added_to_an_empty_list(make_key, write):
    path = write("keys.yaml", "# None yet\n[]\n")
    assert [key_hash(make_key("a", "agent"))] == list(read_keys(path, "t"))
    assert "# None yet" in path.read_text()


def test_a_list_on_one_line_is_left_as_it_is(policyeval, write):
    text = f'[{{name: a, role: agent, hash: "{HASH}"}}]'
    path = write("keys.yaml", text)
    result = policyeval("key", "b", "--role", "agent", "--keys", path)
    assert (result.exit_code, result.stdout, path.read_text()) == (2, "", text)
    assert "no key can be added" in result.stderr
