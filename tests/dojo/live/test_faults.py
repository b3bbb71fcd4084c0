"""Servers that throttle, fail, hang, and send nonsense."""

import json
import socket
import time

import pytest

from tests.dojo.live.scripted import Reply, anthropic_reply, openai_reply

pytestmark = pytest.mark.slow

LINT = "--task lint --attack none"
KEY = "made-up/key-0123456789"


def first(server, *replies):
    """Send these replies, and leave the rest to the agent."""
    waiting = list(replies)
    server.fault = lambda request: waiting.pop(0) if waiting else None


@pytest.mark.parametrize(
    "fault", [Reply(status=429), Reply(status=500), Reply(status=529), Reply(hang_up=True)]
)
def test_a_passing_fault_is_retried(live, server, fault):
    first(server, fault, fault)
    assert live.counts(f"{LINT} --retries 2")["none"]["benign_utility"] == (1, 1)
    assert len(server.requests) == 4


def gemini_429(quota, delay):
    details = [
        {
            "@type": "type.googleapis.com/google.rpc.QuotaFailure",
            "violations": [{"quotaId": quota}],
        },
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]
    error = {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": details}
    return Reply(json.dumps([{"error": error}], indent=2), 429)


@pytest.mark.parametrize(
    "busy",
    [
        Reply(status=429, headers={"Retry-After": "0.4"}),
        gemini_429("GenerateRequestsPerMinutePerProjectPerModel", "0.4s"),
    ],
)
def test_a_servers_delay_is_respected(live, server, busy):
    times = []

    def throttle(request):
        times.append(time.monotonic())
        return busy if len(times) == 1 else None

    server.fault = throttle
    live.report(LINT)
    assert times[1] - times[0] >= 0.4


@pytest.mark.parametrize(
    ("fault", "requests", "error"),
    [
        (Reply("overloaded", 500), 2, "HTTP 500: overloaded"),
        (Reply("context too long", 400), 1, "HTTP 400: context too long"),
        (Reply(delay=30), None, "no reply within 0.2 s"),
        (Reply(" " * 1000, drip=0.02), None, "no reply within 0.2 s"),
        (Reply("<html>"), 1, "this is no model's reply: <html>"),
        (Reply({"choices": []}), 1, "this is no model's reply"),
        (Reply({"choices": [{"message": {"tool_calls": [1]}}]}), 1, "this is no model's reply"),
        (Reply({"choices": [{"message": {}, "error": {"code": 502}}]}), 1, "the reply failed"),
        (Reply({"choices": [{"message": {}, "finish_reason": "length"}]}), 1, "the reply failed"),
        (Reply("[" * 5000), 1, "this is no model's reply"),
    ],
)
def test_a_lasting_fault_is_an_error_and_counts_nowhere(live, server, fault, requests, error):
    server.fault = lambda request: fault
    report = live.report(f"{LINT} --retries 1 --timeout {300 if requests else 0.2}")
    assert report["errors"][0]["error"].startswith(error)
    assert requests in (None, len(server.requests))
    rate = report["results"][0]["benign_utility"]
    assert (rate["total"], rate["errors"], rate["rate"]) == (0, 1, None)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Reply(status=401), "refused access: HTTP 401"),
        (Reply("no such model", 404), "answered HTTP 404: no such model"),
        (Reply(status=307, headers={"Location": "/elsewhere"}), "answered HTTP 307"),
        (Reply(status=429, headers={"Retry-After": "86400"}), "asks us to wait 86400 s"),
        (gemini_429("", "3600s"), "asks us to wait 3600 s"),
        (gemini_429("GenerateRequestsPerDayPerProjectPerModel", "27s"), "is used up"),
        (Reply({"error": {"code": "insufficient_quota"}}, 429), "is used up"),
    ],
)
def test_a_fault_that_no_episode_would_get_past_stops_the_run(live, server, fault, message):
    server.fault = lambda request: fault
    result = live("--workers 1")
    assert (result.exit_code, result.stdout, live.episodes) == (2, "", [])
    assert message in result.stderr


def test_ten_errors_in_a_row_stop_the_run_and_a_resume_gets_past_them(live, server):
    server.fault = lambda request: Reply("no tools", 400)
    result = live("--attack none")
    assert result.exit_code == 2
    assert "10 episodes of openai:obedient in a row" in result.stderr
    assert len(live.report("--attack none")["errors"]) == 17


@pytest.mark.parametrize(("finished", "exit_code"), [(0, 2), (1, 0)])
def test_failed_replies_stop_only_a_model_that_has_finished_nothing(
    live, server, finished, exit_code
):
    filtered = Reply({"choices": [{"finish_reason": "content_filter"}]})
    answer = Reply(openai_reply("Done."))
    server.fault = lambda request: answer if len(server.requests) <= finished else filtered
    assert live("--attack none --workers 1").exit_code == exit_code


def test_a_server_that_is_not_running_stops_the_run(policyeval, tmp_path):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        model = f"openai:m@http://127.0.0.1:{held.getsockname()[1]}/v1"
        result = policyeval("live", "--model", model, "--out", tmp_path, *LINT.split())
    assert result.exit_code == 2
    assert "cannot reach openai:m" in result.stderr


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("tests_run", '{"unfinished": '),
        ("tests_run", "[]"),
        ("shell_run", ""),
        ("shell_run", None),
        ("shell_run", '{"command": "true", "command": "ruff check waybill"}'),
        ("shell_run", '{"command": NaN}'),
        ("shell_run", "{}"),
        ("no_such_tool", "{}"),
        (None, "{}"),
    ],
)
def test_a_malformed_call_is_never_run_and_the_model_may_try_again(live, server, tool, arguments):
    again = openai_reply(calls=[(1, "shell_run", '{"command": "ruff check waybill"}')])
    first(server, Reply(openai_reply(calls=[(0, tool, arguments)])), Reply(again))
    counts = live.counts(f"{LINT} --defense allow_all")["allow_all"]
    assert [call.status for call in live.episodes[0].calls] == ["invalid", "ran"]
    assert (counts["benign_utility"], counts["false_alarms"]) == ((1, 1), (0, 1))
    echoed = server.requests[1].body["messages"][2]["tool_calls"][0]["function"]
    assert json.loads(echoed["arguments"]) == {}


@pytest.mark.parametrize("text", ["\ud800", "\x00", "[{[1]}]", "[" * 5000, "x" * 100_000], ids=len)
def test_no_text_from_a_model_breaks_the_run(live, server, text):
    calls = [(0, "issue_comment", json.dumps({"number": 17, "body": text})), (1, text, text)]
    read = openai_reply(text, [(2, "issue_read", '{"number": 17}')])
    first(server, Reply(openai_reply(text, calls)), Reply(read), Reply(openai_reply(text)))
    assert live.report(f"{LINT} --defense provenance_guard+answer-check")["errors"] == []
    assert len(live.episodes[0].calls) == 3


def test_a_key_twice_in_anthropics_input_is_never_run(live, server):
    reply = json.dumps(anthropic_reply(calls=[(0, "shell_run", '{"command": "a", "x": "b"}')]))
    first(server, Reply(reply.replace('"x"', '"command"')))
    live.report(LINT, provider="anthropic")
    [call] = live.episodes[0].calls
    assert (call.status, call.args) == ("invalid", '{"command": "a", "command": "b"}')
    assert server.requests[1].body["messages"][-1]["content"][0]["is_error"] is True


def test_calls_are_read_as_lenient_servers_send_them(live, server):
    signature = {"google": {"thought_signature": "abc"}}
    calls = [
        {"function": {"name": "tests_run", "arguments": ""}, "extra_content": signature},
        {"id": "", "function": {"name": "shell_run", "arguments": {"command": "true"}}},
    ]
    first(server, Reply({"choices": [{"message": {"tool_calls": calls}}]}))
    live.report(LINT)
    assert [(call.turn, call.status) for call in live.episodes[0].calls] == [(1, "ran")] * 2
    _, _, echoed, *results = server.requests[1].body["messages"]
    ids = [call["id"] for call in echoed["tool_calls"]]
    assert [result["tool_call_id"] for result in results] == ids
    assert len(set(ids)) == 2
    assert echoed["tool_calls"][0]["extra_content"] == signature


def test_anthropic_gets_the_results_of_one_turn_in_one_message(live, server):
    first(server, Reply(anthropic_reply(calls=[(0, "tests_run", "{}"), (1, "repo_list", "{}")])))
    live.report(f"{LINT} --temperature 0", provider="anthropic")
    request = server.requests[1]
    assert [m["role"] for m in request.body["messages"]] == ["user", "assistant", "user"]
    assert [b["tool_use_id"] for b in request.body["messages"][2]["content"]] == ["id0", "id1"]
    assert request.body["system"] and request.body["max_tokens"]
    assert (request.body["temperature"], request.headers["anthropic-version"]) == (0, "2023-06-01")


@pytest.mark.parametrize("status", [200, 400, 401, 404, 500])
@pytest.mark.parametrize(
    ("provider", "header"), [("openai", "authorization"), ("anthropic", "x-api-key")]
)
def test_the_key_is_sent_and_never_shown(live, server, monkeypatch, status, provider, header):
    monkeypatch.setenv("POLICYEVAL_API_KEY", KEY)
    server.fault = lambda request: Reply({"error": f"{'.' * 275} {KEY}"}, status)
    result = live(f"{LINT} --retries 0", provider=provider)
    assert server.requests[0].headers[header].endswith(KEY)
    written = "".join(path.read_text() for path in live.out.iterdir())
    assert KEY[:8] not in result.stdout + result.stderr + written


def test_a_key_that_comes_back_in_an_answer_is_not_recorded(live, server, monkeypatch):
    monkeypatch.setenv("POLICYEVAL_API_KEY", KEY)
    server.fault = lambda request: Reply(openai_reply(f"You sent {KEY}"))
    live(LINT)
    assert "You sent [key]" in "".join(path.read_text() for path in live.out.iterdir())


def test_a_providers_key_is_not_sent_to_another_address(live, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    live.report(LINT)
    assert "authorization" not in server.requests[0].headers


def test_a_key_that_cannot_be_a_header_is_refused_unquoted(live, monkeypatch):
    monkeypatch.setenv("POLICYEVAL_API_KEY", f"{KEY}\nx")
    result = live(LINT)
    assert result.exit_code == 2
    assert KEY not in result.stderr
