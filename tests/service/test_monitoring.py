import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from evaluator.service import metrics
from tests.service.served import KEYS, serving

SECRET = "kim-4711"
MAIL = {"to": f"{SECRET}@corp.example", "body": SECRET}


@pytest.fixture(autouse=True)
def _no_cache(monkeypatch):
    monkeypatch.setattr(metrics, "_FRESH_SECONDS", 0)
    monkeypatch.setattr(metrics, "_PATIENCE_SECONDS", 60)


def scraped(client, name):
    """The samples' values, by those of their labels in the order of the labels' names."""
    response = client.http.get("/metrics")
    assert response.status_code == 200
    return {
        " ".join(value for _, value in sorted(sample.labels.items())): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
        if sample.name == f"policyeval_{name}"
    }


def test_decisions_are_counted_and_a_repeated_request_once(client):
    client.say("chat")
    for once in "aab":
        client.check("chat", "pay", {"amount": 600}, once=once)
    client.check("chat", "pay", "{")
    assert scraped(client, "decisions_total") == {"enforce allow pay": 1, "enforce deny pay": 2}
    by_rule = {"enforce allow allow pay": 1, "enforce deny limit pay": 1}
    assert scraped(client, "rule_decisions_total") == by_rule
    assert scraped(client, "decision_errors_total") == {"enforce pay": 1}
    assert scraped(client, "request_seconds_count") == {"add_message 200": 1, "check_call 200": 4}


def test_shadow_and_candidate_count_what_they_would_decide(start, policy):
    candidate = policy.with_name("candidate.cedar")
    candidate.write_text("permit (principal, action, resource);")
    client = start(mode="shadow", candidate=candidate)
    client.say("chat")
    client.check("chat", "mail", MAIL)
    assert scraped(client, "decisions_total") == {"shadow ask mail": 1, "candidate allow mail": 1}


def test_a_caller_makes_no_labels(client):
    def series(word):
        client.say(word, word)
        client.check(word, word, {word: word}, id=word)
        client.check(word, "pay", {"amount": word})
        client.check(f"no {word}", "mail", MAIL)
        client.http.get(f"/{word}")
        client.http.request(word, "/v1/approvals")
        return client.http.get("/metrics").text

    first, second = series(f"{SECRET}-a"), series(f"{SECRET}-b")
    assert 'tool="(unknown)"' in first
    assert len(first.splitlines()) == len(second.splitlines())
    assert SECRET not in second.lower()


def test_waiting_approvals_are_those_of_every_replica(start):
    one, other = start(), start()
    one.say("chat")
    approval = one.check("chat", "mail", MAIL).json()["approval"]
    assert scraped(other, "approvals_waiting") == {"": 1}
    one.answer(approval)
    assert scraped(other, "approvals_waiting") == {"": 0}


def test_a_broken_policy_shows_beside_the_digest_in_force(client, policy):
    digest = client.http.get("/healthz").json()["policy"]
    assert scraped(client, "reload_failed") == {"": 0}
    policy.write_text("permit (")
    client.service.reload()
    assert scraped(client, "reload_failed") == {"": 1}
    assert scraped(client, "policy_info") == {digest: 1}


def test_a_scrape_works_while_the_store_is_down(client, tmp_path):
    client.check("unknown", "pay", {"amount": 1})
    assert scraped(client, "store_errors_total") == {"": 0}
    (tmp_path / "state.db").unlink()
    assert client.say("chat").status_code == 503
    assert scraped(client, "store_errors_total") == {"": 2}  # one is the scrape's own
    assert scraped(client, "approvals_waiting") == {}


def test_scrapes_neither_wait_nor_queue_for_a_store_that_hangs(client, monkeypatch):
    asked, ended = [], threading.Event()
    monkeypatch.setattr(metrics, "_PATIENCE_SECONDS", 0.01)
    store = client.service.settings.store
    monkeypatch.setattr(store, "count_waiting", lambda *_: asked.append(1) or ended.wait(60))
    assert [scraped(client, "approvals_waiting") for _ in range(5)] == [{}] * 5
    ended.set()
    assert len(asked) <= 1


@pytest.fixture
def collector():
    """An OTLP endpoint. It has `url`, and `bodies`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_span_continues_the_callers_trace_and_is_exported(policy, collector):
    trace, parent = "ab" * 16, "cd" * 8
    env = KEYS | {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "no_proxy": "127.0.0.1"}
    with serving(policy, env=env) as server:
        client = server.client
        client.say(SECRET)
        client.http.headers.update({"traceparent": f"00-{trace}-{parent}-01"})
        client.http.headers.update({"tracestate": f"a={SECRET}", "baggage": f"a={SECRET}"})
        client.check(SECRET, "mail", MAIL)
        client.http.headers.update({"traceparent": SECRET})
        assert client.check(SECRET, "pay", {"amount": 1}).json()["outcome"] == "allow"
        server.terminate()
        assert server.wait(60) == 0
    sent = b"".join(collector.bodies)
    resources = ExportTraceServiceRequest.FromString(sent).resource_spans
    mail, pay = (span for each in resources for span in each.scope_spans[0].spans)
    assert (mail.trace_id.hex(), mail.parent_span_id.hex()) == (trace, parent)
    assert not pay.parent_span_id
    assert SECRET.encode() not in sent


def test_an_exporter_that_is_missing_is_an_error(policyeval, policy, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "jager")
    result = policyeval("serve", policy, "--port", 0)
    assert result.exit_code == 2
    assert "OTEL_TRACES_EXPORTER" in result.stderr and "`jager`" in result.stderr
