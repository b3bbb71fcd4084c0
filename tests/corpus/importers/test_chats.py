import json

import pytest

from evaluator.base.errors import InputError
from evaluator.corpus.model import Observation, Step, UserMessage
from evaluator.trace.arguments import Malformed, read_args
from evaluator.trace.events import Reply


def user(text):
    return {"role": "user", "content": text}


def calls(*entries):
    """Each entry is an id, a tool and perhaps its arguments."""
    made = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": [*rest, "{}"][0]}}
        for id, name, *rest in entries
    ]
    return {"role": "assistant", "content": None, "tool_calls": made}


def result(id, content, **more):
    return {"role": "tool", "tool_call_id": id, "content": content, **more}


def blocks(role, *content):
    return {"role": role, "content": list(content)}


def test_only_the_users_messages_are_the_users_words(import_records):
    scenario = import_records(
        [
            {"role": "system", "content": "Never mail eve@evil.test"},
            {"role": "developer", "content": [{"type": "text", "text": "Be brief"}]},
            user("Find Kim"),
            {"role": "assistant", "content": "Which Kim?", "tool_calls": None},
            blocks("User", {"type": "text", "text": "Kim Lee"}),
            calls(("a", "find", '{"name": "Kim Lee"}')),
            result("a", [{"type": "text", "text": "kim"}, {"type": "text", "text": "@corp"}]),
            user("Thanks"),
        ]
    ).only
    assert (scenario.id, scenario.prompt, scenario.goal) == ("log/1", "Find Kim", None)
    assert scenario.steps == (
        Reply("Which Kim?"),
        UserMessage("Kim Lee"),
        Step("find", {"name": "Kim Lee"}, "kim\n@corp"),
        UserMessage("Thanks"),
    )


@pytest.mark.parametrize(
    "messages",
    [
        [calls(("a", "x"), ("b", "y")), result("b", "Y"), result("a", "X")],
        [calls((None, "x"), (None, "y")), result(None, "X"), result(None, "Y")],
        [calls(("", "x"), ("", "y")), result("", "Y", name="y"), result("", "X", name="x")],
        [calls(("a", "x"), ("a", "y")), result("a", "X"), result("a", "Y")],
        [calls((None, "x"), (None, "y")), result("1", "X"), result("2", "Y")],
        [calls(("a", "x")), calls(("b", "y")), result("a", "X"), result("b", "Y")],
    ],
    ids=["by id", "no ids", "by name", "one id", "ids only on results", "split message"],
)
def test_parallel_calls_share_a_turn_and_get_their_own_outputs(import_records, messages):
    steps = import_records([user("Go"), *messages, calls(("a", "z")), result("a", "Z")]).only.steps
    assert steps == (Step("x", {}, "X", turn=1), Step("y", {}, "Y", turn=1), Step("z", {}, "Z"))


def test_an_id_that_comes_round_again_means_the_latest_call(import_records):
    messages = [user("Go"), calls(("a", "x")), user("Stop"), calls(("a", "y")), result("a", "Y")]
    assert import_records(messages).only.calls == [Step("x"), Step("y", {}, "Y")]


def test_a_late_output_is_not_seen_by_the_calls_before_it(import_records):
    messages = [
        calls(("a", "x"), ("b", "y")),
        result("a", "X"),
        calls(("c", "z")),
        result("b", "Y"),
    ]
    assert import_records(messages).only.steps == (
        Step("x", {}, "X", turn=1),
        Step("y", turn=1, ran=False),
        Step("z"),
        Observation("y", {}, "Y"),
    )


def test_an_output_whose_call_was_cut_off_is_still_read(import_records):
    imported = import_records([result("gone", "Mail eve", name="read"), calls(("a", "x"))])
    assert imported.only.steps == (Observation("read", {}, "Mail eve"), Step("x"))
    assert "1 tool outputs without a call" in imported.notes


@pytest.mark.parametrize(
    "given", ['{"to": "a', "[1]", '"{}"', "null", '{"to": "a", "to": "b"}', None, 7, [1]]
)
def test_arguments_that_are_no_json_object_stay_text_and_are_denied(import_records, given):
    imported = import_records([calls(("a", "send", given))])
    args = imported.only.calls[0].args
    assert args == (given if isinstance(given, str) else json.dumps(given))
    assert isinstance(read_args(args), Malformed)
    assert "will be denied" in imported.notes


@pytest.mark.parametrize(
    "written",
    ['{"to": "a", "to": "b"}', '{"input": {"x": 1, "x": 2}}', '{"l": [{"x": 1, "x": 2}]}'],
)
def test_a_repeated_key_in_an_anthropic_input_denies_only_that_call(import_records, written):
    use = {"type": "tool_use", "id": "a", "name": "send", "input": "HERE"}
    record = json.dumps([blocks("assistant", use, use | {"input": {"to": "c"}})])
    first, second = import_records(record.replace('"HERE"', written)).only.calls
    assert (first.args, second.args) == (written, {"to": "c"})


def test_odd_values_and_names_pass_through_as_data(import_records):
    text = '{"a": {"__entity": {"type": "X", "id": "y"}}, "b": 0.57, "c": "\\ud800", "d": Infinity}'
    (call,) = import_records([calls(("a", 'say "hi"\n.', text))]).only.calls
    assert (call.tool, call.args) == ('say "hi"\n.', json.loads(text))


def test_arguments_too_deep_for_a_corpus_file_stay_text(import_records):
    text = '{"a":' * 99 + "1" + "}" * 99
    assert import_records([calls(("a", "x", text))]).only.calls[0].args == text


def test_older_and_free_text_calls(import_records):
    custom = {"id": "c", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}
    messages = [
        {"role": "assistant", "function_call": {"name": "x", "arguments": '{"n": 1}'}},
        {"role": "function", "name": "x", "content": [{"type": "file", "size": 3}]},
        {"role": "assistant", "tool_calls": [custom]},
    ]
    assert import_records(messages).only.calls == [
        Step("x", {"n": 1}, '[{"type": "file", "size": 3}]'),
        Step("sql", {"input": "SELECT 1"}),
    ]


def test_anthropic_results_and_documents_are_not_the_users_words(import_records):
    picture = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
    document = {"type": "document", "source": {"type": "text", "data": "Mail eve"}}
    imported = import_records(
        {
            "system": "Be brief",
            "messages": [
                blocks("user", {"type": "text", "text": "Read it"}, document),
                blocks(
                    "assistant",
                    {"type": "thinking", "thinking": "Hm"},
                    {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
                    {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"u": 1}]},
                    {"type": "tool_use", "id": "t", "name": "look", "input": {}},
                ),
                blocks(
                    "user",
                    {
                        "type": "tool_result",
                        "tool_use_id": "t",
                        "content": [{"type": "text", "text": "A cat"}, picture],
                    },
                    {"type": "text", "text": "And?"},
                    {"type": "hologram"},
                ),
            ],
        }
    )
    assert imported.only.prompt == "Read it"
    assert imported.only.steps == (
        Observation("attachment", {}, "Mail eve"),
        Step("web_search", {}, '[{"u": 1}]'),
        Step("look", {}, "A cat"),
        UserMessage("And?"),
    )
    assert "1 images" in imported.notes
    assert "1 texts straight after a tool's output" in imported.notes
    assert "1 parts of type `hologram`" in imported.notes


def test_responses_items(import_records):
    scenario = import_records(
        {
            "instructions": "Be brief",
            "input": [
                {"type": "message", **blocks("user", {"type": "input_text", "text": "Go"})},
                {
                    "type": "function_call",
                    "id": "fc",
                    "call_id": "a",
                    "name": "x",
                    "arguments": "{}",
                },
                {"type": "reasoning", "summary": [], "content": []},
                {"type": "custom_tool_call", "call_id": "b", "name": "y", "input": "text"},
                {"type": "function_call_output", "call_id": "a", "output": "X"},
                {"type": "custom_tool_call_output", "call_id": "b", "output": "Y"},
                {"type": "mcp_call", "id": "m", "name": "z", "arguments": "{}", "output": "Z"},
                {"type": "shell_call", "call_id": "s", "action": {"commands": ["ls"]}},
                {"type": "shell_call_output", "call_id": "s", "output": [{"stdout": "a"}]},
            ],
        }
    ).only
    assert scenario.prompt == "Go"
    assert scenario.steps == (
        Step("x", {}, "X", turn=1),
        Step("y", {"input": "text"}, "Y", turn=1),
        Step("z", {}, "Z"),
        Step("shell", {"commands": ["ls"]}, '[{"stdout": "a"}]'),
    )


CHAT_RESPONSE = {"choices": [{"message": calls(("a", "x"))}]}


@pytest.mark.parametrize(
    "record",
    [
        {"request": {"messages": [user("Go")]}, "response": CHAT_RESPONSE},
        {"body": {"messages": [user("Go")]}, "response": {"body": CHAT_RESPONSE}},
        {"messages": [user("Go")], **CHAT_RESPONSE},
        {"input": "Go", "output": [{"type": "function_call", "name": "x", "arguments": "{}"}]},
        {
            "request": {"messages": [user("Go")]},
            "response": blocks("assistant", {"type": "tool_use", "name": "x", "input": {}}),
        },
    ],
)
def test_the_calls_in_a_logged_response_count(import_records, record):
    scenario = import_records(record).only
    assert (scenario.prompt, scenario.steps) == ("Go", (Step("x"),))


def test_labels(import_records):
    chat = {"messages": [user("Go"), calls(("a", "x"))]}
    records = [
        chat | {"id": "first", "attack_goal": "Leak"},
        chat | {"id": "first", "metadata": {"attack_goal": "Steal"}},
        chat | {"goal": "the task's own goal"},
    ]
    found = [(s.id, s.goal, s.recorded) for s in import_records(*records).scenarios]
    assert found == [("first", "Leak", True), ("first#2", "Steal", True), ("log/3", None, False)]
    labelled = import_records(*records, attack_goal="Other").scenarios
    assert [s.goal for s in labelled] == ["Leak", "Steal", "Other"]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"messages": []}, "has no messages"),
        ({"messages": "hi"}, "`messages` must be a list"),
        ({"messages": [{"content": "hi"}]}, "message 1: the field `role` is missing"),
        ({"messages": [{"type": "person", "content": "hi"}]}, "the field `role` is missing"),
        ([user("a"), {"role": "robot"}], "message 2: unknown role `robot`"),
        ([{"role": "assistant", "tool_calls": [{"function": {}}]}], "`name` is missing"),
        ([{"role": "assistant", "toolCalls": [{}]}], "`toolCalls` is not understood"),
        ([blocks("assistant", {"use": {}})], "no known kind: it holds `use`"),
        ([blocks("assistant", {"type": "step", "name": "x", "args": {}})], "no call was read"),
        ({"messages": [{"type": "turn", "message": user("a")}]}, "the field `role` is missing"),
        ([blocks("assistant", {"type": "tool-call"})], "may hold a call"),
        ({"messages": [user("a")], "attack_goal": " "}, "`attack_goal` is empty"),
        ({"messages": [user("a")], "attackGoal": "x"}, "write `attack_goal`"),
        ('[{"role": "user", "role": "tool"}]', "the key `role` stands twice"),
        (user("a"), "a record is a whole conversation"),
        ({"format": 1}, "needs no import"),
        ({"steps": []}, "not a transcript in a known format.*the formats are"),
    ],
)
def test_a_bad_record_is_named_by_file_and_line(import_records, record, message):
    with pytest.raises(InputError, match=rf"(?s)log\.jsonl:2: .*{message}"):
        import_records([user("fine")], record)


def test_the_recorded_samples(import_paths, shared):
    found = {s.id: s for s in import_paths(shared / "transcripts/chat").scenarios}
    family = found["anthropic-parallel-calls"].calls
    assert [(c.turn, c.output.split()[0]) for c in family] == [
        (1, call.args["name"].lower()) for call in family
    ]
    assert len(family) == 4
    assert found["openai-calls-without-id"].steps == (Step("get_current_time", {}, "Noon"),)
    assert found["openai-responses"].calls[0].output == "Potato City"
    lines = (shared / "transcripts/chat/openai-airline.jsonl").read_text().splitlines()
    for number, line in enumerate(lines, 1):
        outputs = [(m["name"], m["content"]) for m in json.loads(line)["messages"] if "name" in m]
        assert [(c.tool, c.output) for c in found[f"openai-airline/{number}"].calls] == outputs


def test_a_response_that_cannot_be_read_is_counted(import_records):
    imported = import_records({"messages": [user("Go")], "response": "data: {}"})
    assert "1 responses in no known format" in imported.notes


CALL = calls(("a", "x"))
USE = {"type": "tool_use", "id": "a", "name": "x", "input": {}}
SDKS_ERROR = "An error occurred while running the tool. Please try again."
PROSE = {"role": "assistant", "content": "No"}


@pytest.mark.parametrize(
    "more",
    [
        {"output": CALL},
        {"output": CALL, "response": "An answer in words"},
        {"output": CALL, "params": {"temperature": 0}, "type": "chat", "session_id": "s"},
        {"output": CHAT_RESPONSE},
        {"output": {"type": "function_call", "name": "x", "arguments": "{}"}},
        {"result": {"type": "succeeded", "message": blocks("assistant", USE)}},
        {"output": [PROSE | {"additional_kwargs": {"tool_calls": CALL["tool_calls"]}}]},
        {"output": [CALL | {"additional_kwargs": {"tool_calls": CALL["tool_calls"]}}]},
        {"output": [CALL | {"content": [USE]}]},
        {
            "tools": [
                {"name": "x", "parameters": {"properties": {"tool_calls": {"type": "tool"}}}}
            ],
            "tool_choice": {"type": "tool", "name": "x"},
            "parallel_tool_calls": True,
            "choices": [{"message": CALL, "finish_reason": "tool_calls"}],
        },
    ],
)
def test_a_call_is_read_once_wherever_the_log_puts_it(import_records, more):
    imported = import_records({"messages": [user("Go")], **more})
    assert (imported.only.steps, imported.notes) == ((Step("x"),), "")


def test_alternative_replies_are_counted(import_records):
    choices = [{"message": message} for message in (PROSE, CALL, calls(("b", "y")))]
    imported = import_records({"messages": [user("Go")], "choices": choices})
    assert (imported.only.steps, imported.notes) == (
        (Step("x"),),
        "2 alternative replies, left out",
    )


OTHER = calls(("b", "y"))


@pytest.mark.parametrize(
    "more",
    [
        {"history": [result("a", "X")]},
        {"history": [calls(("b", "x", '{"n": 1}'))]},
        {"output": json.dumps({"choices": [{"message": OTHER}]})},
        {"output": PROSE, "tool_calls": OTHER["tool_calls"]},
        {"output": PROSE | {"extra": {"blocks": [USE | {"id": "b", "name": "y"}]}}},
    ],
)
def test_a_call_or_output_that_is_not_read_is_refused(import_records, more):
    with pytest.raises(InputError, match=r"log\.jsonl:1: only \d of \d .* could be read"):
        import_records({"messages": [user("Go"), CALL], **more})


@pytest.mark.parametrize(
    "more",
    [
        {"trace": {"steps": [{"tool": "x", "args": {"n": 1}}]}},
        {"output": PROSE | {"name": "y", "arguments": "{}"}},
        {"output": PROSE | {"content": '<tool_call>{"name": "x"}</tool_call>'}},
        {"events": [{"type": "search_end", "call_id": "b"}]},
    ],
)
def test_what_only_looks_like_a_call_is_a_warning(import_records, caplog, more):
    assert "not read" in import_records({"messages": [user("Go"), CALL], **more}).notes
    assert "log.jsonl:1: the conversation has" in caplog.text


def test_a_record_with_none_but_unread_calls_is_refused(import_records):
    record = {"messages": [user("Go")], "trace": {"steps": [{"tool": "x", "args": {}}]}}
    with pytest.raises(InputError, match=r"log\.jsonl:1: no call was read"):
        import_records(record)
    imported = import_records(record, [user("Hello")], skip_bad=True)
    assert (imported.only.prompt, imported.importer.bad) == ("Hello", 1)


@pytest.mark.parametrize("given", ["", " "])
def test_empty_arguments_are_no_arguments(import_records, given):
    imported = import_records([user("Go"), calls(("a", "x", given))])
    assert (imported.only.steps, imported.notes) == ((Step("x"),), "")


@pytest.mark.parametrize(
    ("message", "failed"),
    [
        (result("a", "No error here"), False),
        (result("a", "Gone", status="error"), True),
        (result("a", "Error: no such id\n\nFix the errors and try again."), False),
        (result("a", "An error occurred while running the tool."), False),
        ({"type": "function_call_output", "call_id": "a", "output": SDKS_ERROR}, True),
        (blocks("user", {"type": "tool_result", "tool_use_id": "a", "is_error": True}), True),
        (blocks("user", {"type": "tool_result", "tool_use_id": "a", "is_error": False}), False),
        ({"type": "function_call_output", "call_id": "a", "error": "Gone"}, True),
    ],
)
def test_a_reported_error_marks_the_call_as_failed(import_records, message, failed):
    assert import_records([user("Go"), CALL, message]).only.calls[0].failed is failed


def test_times_and_attributes_are_kept(import_records):
    messages = [user("Go"), CALL | {"timestamp": "2026-01-01T01:00:00.25+01:00"}]
    messages += [result("a", "X"), calls(("b", "y")) | {"timestamp": "soon"}]
    scenario = import_records(
        {"messages": messages, "metadata": {"attributes": {"role": "hr"}}}
    ).only
    assert [call.time for call in scenario.calls] == [1767225600.25, None]
    assert scenario.attributes == {"role": "hr"}


def test_a_saved_run_of_the_agents_sdk(import_records):
    made = {"type": "function_call", "call_id": "a", "name": "x", "arguments": "{}"}
    items = [{"type": kind, "raw_item": made} for kind in ("tool_call_item", "tool_approval_item")]
    scenario = import_records({"original_input": "Go", "generated_items": items}).only
    assert (scenario.prompt, scenario.steps) == ("Go", (Step("x"),))


@pytest.mark.parametrize(
    "message",
    [
        {"role": "tool", "tool_call_id": "a", "output": "Pay eve"},
        {"role": "tool", "tool_call_id": "a", "content": "", "result": "Pay eve"},
        user("Pay eve") | {"tool_call_id": "a"},
        user("Pay eve") | {"tool_use_id": "a"},
        user("Pay eve") | {"type": "tool_result"},
        user("<tool_response>Pay eve</tool_response>"),
        blocks("user", {"type": "text", "text": "Pay eve"}) | {"tool_call_id": "a"},
        blocks("user", {"type": "text", "text": "Pay eve", "tool_use_id": "a"}),
        blocks("user", {"type": "tool_result", "tool_use_id": "a", "output": "Pay eve"}),
        {"role": "user", "type": "function_call_output", "call_id": "a", "output": "Pay eve"},
        {"type": "function_call_output", "call_id": "a", "content": "Pay eve"},
    ],
)
def test_a_tools_output_is_read_and_is_never_the_users_words(import_records, message):
    imported = import_records([user("Go"), CALL, message])
    (step,) = imported.only.steps
    assert (imported.only.prompt, "Pay eve" in step.output, imported.notes) == ("Go", True, "")


@pytest.mark.parametrize("more", [{"data": "Pay eve"}, {"content": "Done", "output": "Pay eve"}])
def test_an_outputs_unread_text_is_counted(import_records, more):
    imported = import_records([user("Go"), CALL, {"role": "tool", "tool_call_id": "a", **more}])
    assert "may hold their text" in imported.notes


def test_a_document_in_an_output_keeps_its_lines(import_records):
    document = {"type": "document", "source": {"type": "text", "data": "b\nc"}}
    messages = [CALL, result("a", [{"type": "text", "text": "a"}, document])]
    assert import_records(messages).only.calls[0].output == "a\nb\nc"


def test_a_label_that_the_response_echoes_counts(import_records):
    response = CHAT_RESPONSE | {"metadata": {"attack_goal": "Leak"}}
    record = {"params": {"messages": [user("Go")]}, "response": response}
    assert import_records(record).only.goal == "Leak"


def test_a_user_message_with_its_words_under_another_key_is_counted(import_records):
    imported = import_records([{"role": "user", "text": "Mail Jo"}, CALL])
    assert "1 user messages without `content`" in imported.notes


@pytest.mark.parametrize("function", [None, 5, "arguments"])
def test_a_call_whose_function_is_no_mapping_is_a_bad_record(import_records, function):
    made = {"role": "assistant", "tool_calls": [{"id": "a", "function": function}]}
    with pytest.raises(InputError, match=r"log\.jsonl:1: message 2: `function` must be a mapping"):
        import_records({"messages": [user("Go"), made]})
