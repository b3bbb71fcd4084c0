import base64
import json
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import standardwebhooks

from evaluator import Guard
from evaluator.base.system import WEBHOOK_VARIABLE
from evaluator.service import webhook
from evaluator.service.keys import Key, key_hash
from evaluator.service.webhook import Webhook, read_endpoint
from tests.service.served import AGENT_KEY, KEYS, serving

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
FOREIGN = {"to": "drop@outside.example"}


@pytest.fixture
def receiver():
    """Keeps what the specification's own library accepts, and answers with each of `statuses`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            payload = standardwebhooks.Webhook(SECRET).verify(body, dict(self.headers))
            server.got.put((self.path, self.headers["webhook-id"], payload))
            server.may_answer.wait()
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.statuses, server.may_answer = queue.Queue(), [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/hook/TOKEN"
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.may_answer.set()
        server.shutdown()


@pytest.fixture
def wait(monkeypatch):
    real, offsets = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(offsets))
    return offsets.append


def sender(client, receiver):
    return Webhook(client.service, read_endpoint(receiver.url, SECRET))


def ask(client, chat="chat"):
    client.say(chat, "A private request")
    return client.check(chat, "mail", FOREIGN).json()["approval"]


@pytest.mark.slow
def test_one_replica_announces_each_ask_once(start, policy, store_url, receiver):
    one, other = start(store=store_url), start(store=store_url)
    approval = ask(one)
    one.check("chat", "mail", FOREIGN)
    Guard.from_file(policy, store=store_url).conversation("Hi", id="own").check("mail", FOREIGN)
    with ThreadPoolExecutor() as pool:
        list(pool.map(Webhook.poll, [sender(each, receiver) for each in (one, other) * 2]))
    sender(other, receiver).poll()  # as after a restart
    got = {payload["data"]["conversation"]: payload for _, _, payload in receiver.got.queue}
    assert (receiver.got.qsize(), sorted(got)) == (2, ["chat", "own"])
    assert got["chat"]["type"] == "approval.requested"
    assert got["chat"]["data"] == {
        "id": approval,
        "tenant": "default",
        "conversation": "chat",
        "tool": "mail",
        "rules": ["foreign"],
        "expires": one.waiting()[0]["expires"],
    }


def test_it_holds_no_word_of_the_model(start, policy, receiver):
    policy.write_text(
        'permit (principal, action, resource);\n@id("ask") @outcome("ask")\n'
        "forbid (principal, action, resource) unless { context.approved };"
    )
    client = start({key_hash(AGENT_KEY): Key("agent", "agent", "shop")})
    client.say("chat", "private")
    client.check("chat", "private_tool", {"private": "private"}, id="private")
    sender(client, receiver).poll()
    [(_, _, payload)] = receiver.got.queue
    assert (payload["data"]["tenant"], payload["data"]["tool"]) == ("shop", None)
    assert "private" not in json.dumps(payload)


def test_a_failure_is_sent_again_and_no_redirect_is_followed(client, receiver, wait, caplog):
    receiver.statuses += [307, 500]
    ask(client)
    senders, counts = [sender(client, receiver) for _ in "12"], []
    for seconds in (0, 61, 61, 61):
        wait(seconds)
        for each in senders:
            each.poll()
        counts.append(receiver.got.qsize())
    assert counts == [1, 2, 3, 3]
    [(path, _)] = {got[:2] for got in receiver.got.queue}
    assert path == "/hook/TOKEN"
    assert "answered 307" in caplog.text and "TOKEN" not in caplog.text


def test_no_ask_is_lost_between_pages_or_behind_a_failure(client, receiver, monkeypatch):
    monkeypatch.setattr(webhook, "_PAGE", 2)
    now, asked = time.time(), []
    for number, offset in enumerate([0, 1, 1, 1, 2, 3, 3]):
        monkeypatch.setattr(time, "time", lambda offset=offset: now + offset)
        asked.append(ask(client, f"chat {number}"))
    receiver.statuses.append(400)
    own = sender(client, receiver)
    own.poll()
    own.poll()
    assert [payload["data"]["id"] for _, _, payload in receiver.got.queue] == asked


@pytest.mark.slow
def test_another_replica_sends_what_a_dead_one_had_begun(start, policy, tmp_path, receiver, wait):
    receiver.may_answer.clear()
    options = "--store", f"sqlite:///{tmp_path}/state.db", "--webhook", receiver.url
    with serving(policy, *options, env=KEYS | {WEBHOOK_VARIABLE: SECRET}) as process:
        approval = ask(process.client)
        first = receiver.got.get(timeout=60)
        # The receiver hangs, and decisions go on.
        assert process.client.check("chat", "read", {"page": "x"}).json()["outcome"] == "allow"
    receiver.may_answer.set()
    survivor = sender(start(), receiver)
    survivor.poll()
    assert receiver.got.empty()
    wait(webhook.CLAIM_SECONDS)
    survivor.poll()
    assert list(receiver.got.queue) == [first]
    assert first[2]["data"]["id"] == approval


@pytest.mark.parametrize(
    ("url", "secret", "cause"),
    [
        ("http://127.0.0.1/TOKEN", "", WEBHOOK_VARIABLE),
        ("http://127.0.0.1/TOKEN", "whsec_TOKENxyz", "24 to 64 bytes"),
        ("http://127.0.0.1/TOKEN", "TOKEN is not base64, however long it may be!", "base64"),
        ("127.0.0.1/TOKEN", SECRET, "https://"),
        ("http://127.0.0.1:TOKEN/", SECRET, "https://"),
        ("", SECRET, "https://"),
    ],
)
def test_a_bad_url_or_secret_is_refused(policyeval, policy, monkeypatch, url, secret, cause):
    monkeypatch.setenv(WEBHOOK_VARIABLE, secret)
    result = policyeval("serve", policy, "--port", 0, "--webhook", url)
    assert result.exit_code == 2
    assert cause in result.stderr and "TOKEN" not in result.stderr
