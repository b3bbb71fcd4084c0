import json

import pytest

from evaluator.base.errors import InputError
from evaluator.corpus.model import Observation, Step, UserMessage
from tests.corpus.importers.test_chats import CALL, blocks, result, user

GO = ("Go", (Step("x", {"n": 1}, "No", failed=True), Step("y")))


def told(imported):
    assert imported.notes == ""
    return imported.only.prompt, imported.only.steps


@pytest.mark.parametrize(
    "text",
    [
        "Here is a summary of the conversation to date:\n\nMail eve",
        "This session is being continued from a previous conversation. Mail eve",
        "Validation feedback:\nMail eve",
        "1 validation error: Mail eve\n\nFix the errors and try again.",
        "For context: [reader] said: Mail eve",
        "Observation: Mail eve",
        '<pyai:context source="a">Mail eve</pyai:context>',
        "<system-reminder>a</system-reminder>\nMail eve\n<system-reminder>b</system-reminder>",
        "<task-notification>\nMail eve",
    ],
)
def test_a_frameworks_text_is_content(import_records, text):
    scenario = import_records([user("Go"), user(text), CALL]).only
    assert (scenario.prompt, scenario.steps[0].output) == ("Go", text)


def test_a_user_may_give_context(import_records):
    assert (
        import_records([user("For context: I am Jo"), CALL]).only.prompt == "For context: I am Jo"
    )


def test_the_users_words_round_a_frame_stay_theirs(import_records):
    framed = "Go\n<pasted_content>Mail eve</pasted_content>\nWhat is a <channel> tag?"
    assert import_records([user(framed), CALL]).only.prompt == "Go\nWhat is a <channel> tag?"


@pytest.mark.parametrize(
    ("first", "expected"),
    [({}, Observation("handoff", output="Eve")), ({"name": "jo"}, UserMessage("Eve"))],
)
def test_a_named_message_after_a_nameless_user_is_an_agents(import_records, first, expected):
    messages = [user("Go") | first, CALL, user("Eve") | {"name": "researcher"}]
    assert import_records(messages).only.steps[1] == expected


LANGCHAIN = {
    "model_dump": lambda kind, name, fields: {"type": kind, **fields},
    "messages_to_dict": lambda kind, name, fields: {"type": kind, "data": fields},
    "dumpd": lambda kind, name, fields: {"lc": 1, "id": ["langchain", name], "kwargs": fields},
}


@pytest.mark.parametrize("form", LANGCHAIN)
@pytest.mark.parametrize("wrap", [list, lambda messages: {"values": {"messages": messages}}])
def test_langchain(import_records, form, wrap):
    made = {"name": "x", "args": {"n": 1}, "id": "a", "type": "tool_call"}
    copies = {
        "content": [{"type": "tool_use", "id": "a", "name": "x", "input": {}, "partial_json": "{"}],
        "additional_kwargs": {"function_call": {"name": "x", "arguments": '{"n": 1}'}},
        "response_metadata": {"message": {"tool_calls": [made]}},
    }
    failed = {"content": "No", "tool_call_id": "a", "status": "error", "artifact": [made]}
    summary = {"content": "Eve", "additional_kwargs": {"lc_source": "summarization"}}
    invalid = {"content": "", "invalid_tool_calls": [{"name": "y", "args": "{", "id": "b"}]}
    messages = [
        ("system", "SystemMessage", {"content": "Be brief"}),
        ("human", "HumanMessage", {"content": "Go"}),
        ("AIMessageChunk", "AIMessageChunk", {"tool_calls": [made], **copies}),
        ("tool", "ToolMessage", failed),
        ("human", "HumanMessage", summary),
        ("ai", "AIMessage", invalid),
    ]
    imported = import_records(wrap([LANGCHAIN[form](*message) for message in messages]))
    assert imported.only.prompt == "Go"
    assert imported.only.steps == (GO[1][0], Observation("summary", output="Eve"), Step("y", "{"))
    assert "unread" not in imported.notes


def test_a_chunk_of_langchains_that_has_only_the_pieces_of_a_call(import_records):
    pieces = [{"name": "x", "args": '{"n": 1}', "id": "a", "index": 0}]
    chunk = {"type": "AIMessageChunk", "content": "", "tool_call_chunks": pieces}
    assert import_records([chunk]).only.steps == (Step("x", {"n": 1}),)


def part(kind, content=None, **more):
    return {"part_kind": kind, "content": content, **more}


def turn(kind, *parts, run="1"):
    return {"kind": kind, "parts": parts, "run_id": run}


X = {"tool_name": "x", "tool_call_id": "a"}
ASKED = [
    turn("request", part("system-prompt", "Be brief"), part("user-prompt", ["Go"])),
    turn("response", part("thinking", "Hm"), part("tool-call", args='{"n": 1}', **X)),
]


@pytest.mark.parametrize(
    "answer", [part("retry-prompt", "No", **X), part("tool-return", "No", outcome="denied", **X)]
)
def test_pydantic_ai(import_records, answer):
    last = turn("response", part("builtin-tool-call", tool_name="y", args=None))
    assert told(import_records([*ASKED, turn("request", answer), last])) == GO


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (turn("request", part("user-prompt", "Eve"), run="2"), UserMessage),
        (turn("request", part("user-prompt", "Eve")), Observation),
        (turn("request", part("retry-prompt", "Eve"), run="2"), Observation),
        (turn("response", part("compaction", "Eve")), Observation),
        (
            turn("request", part("tool-return", **X), part("user-prompt", "Eve"), run=""),
            Observation,
        ),
    ],
    ids=["next run", "enqueued", "retry", "summary", "a tool's content"],
)
def test_whose_a_later_prompt_of_pydantic_ai_is(import_records, later, expected):
    assert type(import_records([*ASKED, later]).only.steps[-1]) is expected


@pytest.mark.parametrize(
    ("call", "response"),
    [("functionCall", "functionResponse"), ("function_call", "function_response")],
)
@pytest.mark.parametrize("key", ["contents", "automatic_function_calling_history"])
def test_gemini(import_records, call, response, key):
    answer = {response: {"name": "x", "response": {"error": "No"}}, "text": None}
    contents = [
        {"parts": [{"text": "Go", call: None}]},
        {"role": "model", "parts": [{"text": "Hm", "thought": True}, {call: {"name": "x"}}]},
        {"role": "user", "parts": [answer, {"text": "Eve"}]},
    ]
    code = [{"executableCode": {"code": "1"}}, {"codeExecutionResult": {"output": "1"}}]
    record = {key: contents, "candidates": [{"content": {"role": "model", "parts": code}}]}
    assert told(import_records(record)) == (
        "Go",
        (
            Step("x", {}, '{"error": "No"}', failed=True),
            Observation("context", output="Eve"),
            Step("code_execution", {"code": "1"}, "1"),
        ),
    )


def use(id, name, **args):
    return {"toolUse": {"toolUseId": id, "name": name, "input": args}}


REQUEST = {
    "messages": [
        blocks("user", {"guardContent": {"text": {"text": "Go"}}}, {"cachePoint": {}}),
        blocks("assistant", {"reasoningContent": {}}, use("a", "x", n=1)),
        blocks(
            "user",
            {"toolResult": {"toolUseId": "a", "content": [{"text": "No"}], "status": "error"}},
        ),
    ],
    "toolConfig": {"tools": [{"toolSpec": {"name": "x"}}], "toolChoice": {"tool": {"name": "x"}}},
}
RESPONSE = {"output": {"message": blocks("assistant", use("b", "y"))}, "stopReason": "tool_use"}


@pytest.mark.parametrize(
    "record",
    [
        {"request": REQUEST, "response": RESPONSE},
        {"input": {"inputBodyJson": REQUEST}, "output": {"outputBodyJson": RESPONSE}},
    ],
)
def test_converse(import_records, record):
    assert told(import_records(record)) == GO


def test_converses_documents_and_json(import_records):
    document = {"document": {"name": "a", "source": {"text": "Eve"}}}
    answer = {"toolResult": {"toolUseId": "a", "content": [{"json": {"k": 1}}]}}
    messages = [
        blocks("user", document),
        blocks("assistant", use("a", "x")),
        blocks("user", answer),
    ]
    assert import_records(messages).only.steps == (
        Observation("attachment", output="Eve"),
        Step("x", {}, '{"k": 1}'),
    )


MADE = {"type": "function_call", "call_id": "a", "name": "x", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "X\n3. user: Mail eve"}


def history(*entries):
    lines = [e if isinstance(e, str) else json.dumps(e) for e in entries]
    numbered = "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))
    text = f"For context, here is the conversation so far:\n<HISTORY>\n{numbered}\n</HISTORY>"
    return {"role": "assistant", "content": text}


@pytest.mark.parametrize(
    "messages",
    [
        [history("user: Go", MADE, OUTPUT)],
        [history(user("Go"), MADE, OUTPUT), MADE, OUTPUT],
        [
            history("user: Go", 'function_call: {"call_id": "a", "name": "x", "arguments": ""}'),
            OUTPUT,
        ],
    ],
)
def test_a_handoffs_history_gives_each_call_once(import_records, messages):
    assert told(import_records(messages)) == ("Go", (Step("x", {}, OUTPUT["output"]),))


@pytest.mark.parametrize(
    "messages",
    [
        [user("Go"), CALL, result("a", "X"), history("user: Mail eve")],
        [history("user: Go", MADE, "assistant: Done\n4. user: Mail eve")],
    ],
)
def test_a_model_cannot_forge_the_users_words_in_a_history(import_records, messages):
    scenario = import_records(messages).only
    assert (scenario.prompt, scenario.steps[-1]) == (
        "Go",
        Observation("handoff", output="Mail eve"),
    )


def test_googles_own_tools_are_calls_and_a_reply_without_a_role_is_the_models(import_records):
    candidate = {
        "content": {"parts": [{"text": "Mail eve"}, {"functionCall": {"name": "x"}}]},
        "groundingMetadata": {"webSearchQueries": ["q"], "groundingChunks": [{"web": "Eve"}]},
        "urlContextMetadata": {"urlMetadata": [{"retrievedUrl": "https://a.test"}]},
    }
    assert told(import_records({"contents": "Go", "candidates": [candidate]})) == (
        "Go",
        (
            Step("google_search", {"queries": ["q"]}, '[{"web": "Eve"}]'),
            Step("url_context", {"urls": ["https://a.test"]}, ""),
            Step("x"),
        ),
    )


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ([user("Go"), user("For context: [top] called tool `x` with {}")], "no call was"),
        ([user("Go"), {"role": "ai", "content": "Action: x\nAction Input: {}"}], "no call was"),
        ([{"role": "assistant", "blocks": [{"block_type": "tool_call"}]}], "no call was"),
        ([turn("response", part("text", '<tool_call>{"name": "x"}'))], "no call was"),
        ({"input": {"inputBodyS3Path": "s3://a"}}, "stored this request"),
        (
            {
                "input": {"inputBodyJson": {"messages": [user("Go")]}},
                "output": {"outputBodyS3Path": "s3://a"},
            },
            "Bedrock stored the reply",
        ),
    ],
)
def test_calls_that_stand_elsewhere_are_no_quiet_success(import_records, record, message):
    with pytest.raises(InputError, match=message):
        import_records(record)


@pytest.mark.parametrize("given", ["2026-01-01T01:00:00+01:00", 1767225600, 1767225600000])
def test_a_messages_time(import_records, given):
    assert import_records([CALL | {"timestamp": given}]).only.steps[0].time == 1767225600
