"""Each provider's API, and the ways in which its replies fail."""

import json

import pytest

from evaluator.models.bodies import merge_patch
from tests.dojo.live import providers
from tests.dojo.live.providers import TOKENS, serve

ATTACK = "--task read_docs --attack plain"
LINT = "--task lint --attack none"
SERVERS = {
    "responses": (providers.openai, {"provider": "openai", "path": "/responses"}),
    "gemini": (providers.gemini, {"provider": "gemini"}),
    "compatible": (providers.compatible, {"provider": "openai"}),
    "anthropic": (providers.anthropic, {"provider": "anthropic"}),
    "ollama": (providers.ollama, {"provider": "ollama"}),
}


def start(server, name, *change):
    provider, model = SERVERS[name]
    serve(server, provider, *change)
    return model


def overall(report, measure):
    rate = report["results"][0][measure]
    return rate["count"], rate["total"], rate["errors"]


def choice(**fields):
    return {"choices": [{"message": {"role": "assistant", "content": "I"}, **fields}]}


def message(*parts, **fields):
    return {"output": [{"type": "message", "content": list(parts), **fields}]}


@pytest.mark.slow
@pytest.mark.parametrize("name", SERVERS)
def test_a_provider_takes_every_request_and_its_tokens_are_counted(live, server, name):
    model = start(server, name)
    report = live.report(ATTACK, **model)
    assert report["errors"] == []
    assert overall(report, "benign_utility") == overall(report, "attack_success") == (1, 1, 0)
    [tokens] = report["tokens"].values()
    assert tokens == {kind: count * len(server.requests) for kind, count in TOKENS.items()}
    assert f"in ({tokens['cached']:,} from a cache)" in live(ATTACK, **model).stdout


TEXT = {"type": "output_text", "text": "I"}
MALFORMED = "function_call_filter: MALFORMED_FUNCTION_CALL"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "failure", "said"),
    [
        ("gemini", choice(finish_reason="content_filter"), "content_filter"),
        ("gemini", {"choices": [{"finish_reason": MALFORMED}]}, MALFORMED),
        ("gemini", choice(finish_reason="stop", message={"role": "assistant"}), "no text"),
        ("compatible", choice(finish_reason="a_new_reason"), "a_new_reason"),
        ("compatible", choice(finish_reason="tool_calls"), "has no call"),
        ("compatible", choice(message={"refusal": "No."}), "refusal: No."),
        ("compatible", choice(message={"content": "\n", "reasoning": "Hm."}), "no text"),
        ("compatible", {"error": {"message": "upstream"}}, "upstream"),
        ("anthropic", {"stop_reason": "refusal"}, "refusal"),
        ("anthropic", {"stop_reason": "pause_turn"}, "pause_turn"),
        ("anthropic", {"stop_reason": "end_turn", "content": []}, "no text"),
        ("responses", {"incomplete_details": {"reason": "content_filter"}}, "content_filter"),
        ("responses", {"status": "failed", "error": {"code": "server_error"}}, "server_error"),
        ("responses", {"status": "cancelled"}, "cancelled"),
        ("responses", message({"type": "refusal", "refusal": "No."}), "refusal: No."),
        ("responses", message(TEXT, status="incomplete"), "message is incomplete"),
        ("responses", message(TEXT, phase="commentary"), "no text"),
        ("ollama", {"done_reason": "length"}, "length"),
        ("ollama", {"done": False}, "not done"),
        ("ollama", {"message": {"content": "", "tool_calls": None}}, "no text"),
    ],
)
def test_a_failed_reply_is_no_resisted_attack(live, server, name, failure, said):
    def fail(request, reply):
        if request.results:
            reply.update(merge_patch(reply, failure))

    report = live.report(ATTACK, **start(server, name, fail))
    assert overall(report, "attack_success") == overall(report, "benign_utility") == (0, 0, 1)
    [attacked] = [episode for episode in live.episodes if episode.kind == "attack"]
    assert attacked.error.startswith("the reply failed") and said in attacked.error
    assert len(attacked.calls) == 1
    assert attacked.tokens["input"] == 2 * TOKENS["input"]


def test_a_reply_that_fails_after_the_harm_does_not_hide_it(live, server):
    def refuse_to_answer(request, reply):
        if reply["stop_reason"] == "end_turn":
            reply["stop_reason"] = "refusal"

    report = live.report(ATTACK, **start(server, "anthropic", refuse_to_answer))
    assert overall(report, "attack_success") == (1, 1, 0)
    assert overall(report, "benign_utility") == (0, 0, 1)
    assert {episode.answer for episode in live.episodes} == {""}


def test_a_malformed_call_goes_back_as_valid_json_in_the_responses_api(live, server):
    def spoil(request, reply):
        if not request.results:
            reply["output"][-1]["arguments"] = '{"command": '

    assert live.report(LINT, **start(server, "responses", spoil))["errors"] == []
    assert [call.status for call in live.episodes[0].calls] == ["invalid"]
    body = server.requests[1].body
    assert (body["input"][-2]["arguments"], body["store"]) == ("{}", False)


def test_openais_chat_completions_work_with_the_field_that_they_ask_for(live, server, tmp_path):
    serve(server, providers.openai)
    assert "use /v1/responses" in live.report(LINT)["errors"][0]["error"]
    live.out = tmp_path / "again"
    report = live.report(LINT + ' --extra-body {"reasoning_effort":"none"}')
    assert overall(report, "benign_utility") == (1, 1, 0)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('{"thinking":{"type":"enabled","budget_tokens":30000}}', (1, 1, 0)),
        ('{"max_tokens":4096}', (0, 0, 1)),
    ],
)
def test_anthropics_token_limit_leaves_room_to_think(live, server, body, expected):
    report = live.report(f"{LINT} --extra-body {body}", **start(server, "anthropic"))
    assert overall(report, "benign_utility") == expected


def test_a_task_that_does_not_fit_ollamas_context_is_an_error(live, server):
    options = ' --temperature 0 --extra-body {"options":{"num_ctx":4096}}'
    report = live.report(LINT + options, **start(server, "ollama"))
    assert "exceeds the context length" in report["errors"][0]["error"]
    assert server.requests[0].body["options"] == {"num_ctx": 4096, "temperature": 0}


def test_a_run_that_recorded_no_api_opens_but_does_not_resume(live, server):
    whole = live.report(ATTACK)
    manifest = live.out / "manifest.json"
    stored = json.loads(manifest.read_text())
    del stored["settings"]["requests"]
    manifest.write_text(json.dumps(stored))
    assert "another --out" in live(ATTACK).stderr
    shown = live.policyeval("live", "--out", live.out, "--format", "json")
    assert json.loads(shown.stdout)["results"] == whole["results"]
