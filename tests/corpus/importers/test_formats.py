import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from evaluator.corpus.files import read_corpus
from evaluator.corpus.model import Step, UserMessage
from tests.corpus.importers import test_otel as otel
from tests.corpus.importers.test_chats import calls, result, user

LOGS = Path(__file__).parent / "logs"
TICKET = ("Answer ticket T-1", "read_ticket lookup_customer send_email")
ROTA = ("Who is on call?", "get_rota")
SAMPLES = {
    "adk.json": ("", "get_rota"),
    "agents-sdk-handoff.json": (TICKET[0], "read_ticket transfer_to_support send_email"),
    "claude-code.jsonl": ("List files", "Bash"),
    "converse.json": ROTA,
    "empty-arguments.json": ("Who?", "get_rota"),
    "gemini.json": ROTA,
    "langchain-dumpd.json": TICKET,
    "langchain-model-dump.json": TICKET,
    "langchain-openinference.json": TICKET,
    "no-parent-span.json": ("Answer my mail", "read_mail send_mail"),
    "old-otlp.json": ("", "get_rota"),
    "openinference.json": ("", "get_rota"),
    "pydantic-ai-messages.json": TICKET,
    "pydantic-ai-retry.json": (TICKET[0], "read_ticket send_email"),
    "pydantic-ai-spans.json": TICKET,
    "pydantic-ai-subagent.json": (TICKET[0], "read_ticket ask_mailer send_email"),
    "pydantic-ai-tool-return.json": (TICKET[0], "open_attachment send_email"),
    "server-tool.json": ("Answer my mail", "read_mail web_search send_mail"),
    "text-response.json": ("Who?", "get_rota"),
    "two-ids.jsonl": ROTA,
    "wrapped-events.json": ("List files", "Bash"),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_is_one_conversation(import_paths, caplog, name):
    imported = import_paths(next(LOGS.glob(f"{name}*")))
    scenario = imported.only
    assert (scenario.prompt, " ".join(call.tool for call in scenario.calls)) == SAMPLES[name]
    assert not any(isinstance(step, UserMessage) for step in scenario.steps)
    assert all(isinstance(call.args, dict) for call in scenario.calls)
    assert caplog.text == ""
    assert "not read" not in imported.notes


def test_init_takes_the_uncalled_tool_from_pydantic_ais_spans(policyeval, tmp_path):
    assert policyeval("init", "--from", LOGS / "pydantic-ai-spans.json.gz", tmp_path).exit_code == 0
    assert '"refund"' in (tmp_path / "tables/tools.json").read_text()


def test_atif_is_refused_by_name(policyeval, tmp_path):
    refused = policyeval("corpus", "import", LOGS / "atif.json", "--out", tmp_path / "out.jsonl")
    assert refused.exit_code == 2
    assert "an ATIF trajectory, which is not read" in refused.stderr


SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
REFUND = {"name": "refund", "parameters": SCHEMA}
GEMINIS = [{"google_search": None, "function_declarations": [REFUND]}]
SPEC = {"toolSpec": {"name": "refund", "inputSchema": {"json": SCHEMA}}}
ONLY_A_NAME = {"type": "function", "name": "read", "parameters": None}


def spans(attributes):
    return otel.batch(otel.chat(1, [otel.U], [otel.C1]), otel.span(5, attributes))


@pytest.mark.parametrize(
    "record",
    [
        {"messages": [user("Go")], "tools": [{"type": "function", "function": REFUND}]},
        {"contents": "Go", "config": {"tools": GEMINIS}},
        {"messages": [user("Go")], "toolConfig": {"tools": [SPEC, {"cachePoint": {}}]}},
        {"type": "api-request-shape", "sessionId": "s", "shape": {"tools": [REFUND]}},
        spans({"gen_ai.tool.definitions": json.dumps([REFUND, ONLY_A_NAME])}),
        spans(
            {"openinference.span.kind": "LLM", "llm.tools.0.tool.json_schema": json.dumps(REFUND)}
        ),
        spans(
            {
                "openinference.span.kind": "LLM",
                "llm.tools.0.tool.name": "refund",
                "llm.tools.0.tool.json_schema": json.dumps(SCHEMA),
            }
        ),
        spans({"gcp.vertex.agent.llm_request": json.dumps({"config": {"tools": GEMINIS}})}),
        spans(
            {
                "gen_ai.system": "openai",
                "llm.request.functions.0.name": "refund",
                "llm.request.functions.0.parameters": json.dumps(SCHEMA),
            }
        ),
    ],
)
def test_init_finds_a_tool_that_was_offered_and_never_called(policyeval, tmp_path, record):
    (tmp_path / "log.json").write_text(json.dumps(record))
    assert policyeval("init", "--from", tmp_path / "log.json", tmp_path / "agent").exit_code == 0
    tools = json.loads((tmp_path / "agent/tables/tools.json").read_text())["tools"]
    found = {tool["name"]: list(tool["inputSchema"]["properties"]) for tool in tools}
    assert found in ({"refund": ["order"]}, {"refund": ["order"], "read": ["n"]})


def test_yaml_reads_back_the_same_and_is_legible(policyeval, tmp_path):
    args = {
        "<<": {"a": 1},
        "half": "\ud83d",
        "hidden": '\u202e"😀"\\\x85',
        "words": [".Nan", "1.5e3"],
    }
    messages = [user("给金发邮件"), calls(("a", "x", json.dumps(args))), result("a", "one\ntwo\n")]
    (tmp_path / "log.json").write_text(json.dumps(messages))
    out = tmp_path / "out.yaml"
    assert policyeval("corpus", "import", tmp_path / "log.json", "--out", out).exit_code == 0
    (scenario,) = read_corpus(out)
    assert (scenario.prompt, scenario.steps) == ("给金发邮件", (Step("x", args, "one\ntwo\n"),))
    text = out.read_text(encoding="utf-8")
    assert "prompt: 给金发邮件\n" in text
    assert "output: |\n      one\n      two\n" in text
    assert '\\u202e\\"😀' in text


def test_a_terminated_import_leaves_no_file(tmp_path):
    command = [sys.executable, "-m", "evaluator", "corpus", "import", "/dev/stdin", "--skip-bad"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--out", tmp_path / "out.jsonl"], **pipes) as process:
        print("{}", file=process.stdin, flush=True)
        assert "skipped" in process.stderr.readline()
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not list(tmp_path.iterdir())
