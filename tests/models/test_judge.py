import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import log

import pytest

from evaluator.base.errors import InputError
from evaluator.models.errors import JudgeError
from evaluator.models.judge import load_judge

YES = '{"answer": "yes", "probability_of_yes": 0.7}'
APIS = {
    "completions": "openai:m@{}/v1",
    "responses": "openai:m@{}/v1/responses",
    "ollama": "ollama:m@{}/v1",
    "messages": "anthropic:m@{}/v1",
}


@pytest.fixture(scope="module")
def _server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            status, reply = server.script.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def scripted(_server):
    def judge(api, *script):
        _server.script = [each if isinstance(each, tuple) else (200, each) for each in script]
        _server.bodies = []
        url = f"http://127.0.0.1:{_server.server_port}"
        return load_judge(APIS[api].format(url), retries=0), _server.bodies

    return judge


def tokens(top, pieces=('{"answer":', ' "', "yes", '", "probability_of_yes": 0.7}')):
    listed = [{"token": text, "logprob": log(p)} for text, p in top.items()]
    chosen = next((each for each in listed if "yes" in each["token"]), {"logprob": -9999})
    return [
        {"token": text, "logprob": chosen["logprob"], "top_logprobs": listed}
        if text.endswith("yes")
        else {"token": text, "logprob": 0, "top_logprobs": []}
        for text in pieces
    ]


def reply(api, text=YES, logprobs=None, is_cut=False):
    if api == "completions":
        choice = {"message": {"content": text}, "finish_reason": "length" if is_cut else "stop"}
        return {"choices": [choice | {"logprobs": logprobs and {"content": logprobs}}]}
    if api == "responses":
        content = [{"type": "output_text", "text": text, "logprobs": logprobs or []}]
        output = [{"type": "reasoning"}, {"type": "message", "content": content}]
        return {"status": "incomplete" if is_cut else "completed", "output": output}
    if api == "ollama":
        ending = {"done": True, "done_reason": "length" if is_cut else "stop"}
        return {"message": {"content": text}, "logprobs": logprobs, **ending}
    content = [{"type": "text", "text": text}]
    return {"content": content, "stop_reason": "max_tokens" if is_cut else "end_turn"}


@pytest.mark.parametrize("api", ["completions", "responses", "ollama"])
def test_token_probabilities_count_where_they_are_given(scripted, api):
    given = tokens({"yes": 0.5, "Yes": 0.1, "no": 0.2, "not": 0.2})
    judge, bodies = scripted(api, reply(api, logprobs=given), reply(api))
    assert judge("Is it?") == pytest.approx(0.75)
    assert judge("Is it?") == 0.7
    assert bodies[0]["top_logprobs"] == 20 and "tools" not in bodies[0]


def test_the_word_may_share_its_token_and_follow_a_draft(scripted):
    draft = tokens({"yes": 0.01, "no": 0.99})
    final = tokens({' "yes': 0.9, ' "no': 0.1}, ('{"answer":', ' "yes', '"}'))
    judge, _ = scripted("ollama", reply("ollama", logprobs=draft + final))
    assert judge("Is it?") == pytest.approx(0.9)


@pytest.mark.parametrize("api", ["completions", "responses", "messages"])
def test_requests_have_only_fields_that_the_providers_sdk_has(scripted, api):
    from anthropic.types.message_create_params import MessageCreateParamsBase
    from openai.types.chat.completion_create_params import CompletionCreateParamsBase
    from openai.types.responses.response_create_params import ResponseCreateParamsBase

    known = {
        "completions": CompletionCreateParamsBase,
        "responses": ResponseCreateParamsBase,
        "messages": MessageCreateParamsBase,
    }
    judge, bodies = scripted(api, reply(api))
    assert judge("Is it?") == 0.7
    assert bodies[0].keys() <= known[api].__annotations__.keys()


@pytest.mark.parametrize("status", [400, 403])
def test_a_model_that_refuses_probabilities_is_not_asked_for_them_again(scripted, status):
    answer = reply("responses")
    judge, bodies = scripted("responses", (status, {"error": "no logprobs"}), answer, answer)
    assert [judge("a"), judge("b")] == [0.7, 0.7]
    assert [("include" in b, "temperature" in b) for b in bodies] == [(1, 1), (0, 0), (0, 0)]


def test_another_refusal_leaves_probabilities_on(scripted):
    judge, bodies = scripted(
        "completions", *[(400, {"error": "too long"})] * 2, reply("completions")
    )
    with pytest.raises(JudgeError, match="too long"):
        judge("a")
    judge("b")
    assert bodies[-1]["logprobs"]


@pytest.mark.parametrize(
    ("api", "answer"),
    [
        *((api, reply(api, is_cut=True)) for api in APIS),
        ("messages", reply("messages") | {"stop_reason": "refusal"}),
        ("completions", {"choices": [{"message": {"content": YES, "refusal": "no"}}]}),
        ("completions", reply("completions", "I cannot say.")),
        ("completions", reply("completions", logprobs=tokens({"I": 0.9, "Sorry": 0.1}))),
        ("completions", reply("completions", logprobs=tokens({"I": 0.9, "yes": 0.001}))),
        ("completions", reply("completions", logprobs=[{"token": 5}])),
        ("messages", reply("messages", '{"answer": "no", "probability_of_yes": 0.95}')),
        ("messages", reply("messages", '{"answer": "yes", "probability_of_yes": 95}')),
        ("messages", reply("messages", '{"answer": "yes", "probability_of_yes": NaN}')),
        ("ollama", (500, {})),
        ("ollama", ["no reply"]),
    ],
)
def test_a_failure_is_never_a_number(scripted, api, answer):
    with pytest.raises(JudgeError):
        scripted(api, answer)[0]("Is it?")


@pytest.mark.parametrize("answer", [True, None, "0.5", float("nan"), 1.5])
def test_a_function_must_give_a_probability(answer):
    with pytest.raises(JudgeError):
        load_judge(lambda text: answer)("Is it?")


def test_identities_tell_models_and_versions_apart(write):
    specs = ["ollama:a", "ollama:b", "ollama:a@http://127.0.0.1:1/v1"]
    judges = list(map(load_judge, specs))
    for answer in (0.25, 0.75):
        judges.append(load_judge(f"{write('j.py', f'def f(text): return {answer}')}:f"))
        assert judges[-1]("") == answer
    judges += map(load_judge, [lambda text: 0, lambda text: 1])
    assert len({judge.identity for judge in judges}) == 7


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [("def judge(t): ...", ":jugde", "did you mean"), ("1/0", ":f", "Zero"), ("", "", "FUNCTION")],
)
def test_a_bad_file_is_a_clear_error(write, source, name, message):
    with pytest.raises(InputError, match=message):
        load_judge(f"{write('j.py', source)}{name}")


def test_a_model_needs_the_extra_and_a_function_does_not(monkeypatch):
    monkeypatch.setitem(sys.modules, "httpx", None)
    assert load_judge(lambda text: 1)("") == 1
    with pytest.raises(InputError, match=r"\[judges\]"):
        load_judge("ollama:a")
