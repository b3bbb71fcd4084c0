"""Each call and output is imported once, however the log is written, or the log is refused."""

import json
import random
from pathlib import Path

import pytest

from evaluator.base.errors import InputError
from evaluator.corpus.importers import conversation
from evaluator.messages.items import LoggedCall, LoggedResult
from tests.corpus.importers import test_codex as codex
from tests.corpus.importers import test_otel as otel
from tests.corpus.importers.test_chats import calls, result, user
from tests.corpus.importers.test_platforms import told

LOGS = Path(__file__).parent / "logs"
ORDER, TICKET = "Cancel order A-77", "Answer ticket T-1"
CANCELLED = [("cancel_order", {"order": "A-77"}, "cancelled")]
READ = [("read_ticket", {"id": f"T-{n}"}, f"Kim says hi T-{n}") for n in (1, 2, 3)]
DONE = ("final_answer", {"answer": "Done"}, "Done")
LOGGED = {
    "arguments-encoded-twice": ("Page kim", [("page", {"to": "kim@corp.example"}, "paged")]),
    "codex-search-event": (
        "Find the docs",
        [
            ("web_search", {"type": "search", "query": "docs"}, None),
            ("apply_patch", {"input": "patch"}, "ok"),
        ],
    ),
    "langfuse-download": (ORDER, CANCELLED),
    "langfuse-one-message": (ORDER, CANCELLED),
    "langfuse-span-name": (ORDER, CANCELLED),
    "langfuse-tool-as-role": (ORDER, CANCELLED),
    "langfuse-untyped-output": (ORDER, CANCELLED),
    "langsmith-query-page": ("Go", [("send", {"to": "a"}, "ok")]),
    "langsmith-root-run": (ORDER, CANCELLED),
    "responses-namespace": ("Go", [("crm.delete", {}, "ok"), ("drafts.delete", {}, "ok")]),
    "span-with-choices": (ORDER, [("cancel_order", {"order": "A-77"}, None)]),
    # The packages themselves wrote these, with a scripted model.
    "langfuse-spans": (
        TICKET,
        [("read_ticket", {"id": "T-1"}, "Kim says hi"), ("send", {"to": "kim"}, '{"ok": true}')],
    ),
    "smolagents-messages": (TICKET, [READ[0], *((*call[:2], None) for call in READ[1:]), DONE]),
    "smolagents-spans": (TICKET, [*READ, ("read_ticket", {"id": "bad"}, ""), DONE]),
}


@pytest.mark.parametrize("name", LOGGED)
def test_what_users_bring(import_paths, caplog, name):
    scenario = import_paths(next(LOGS.glob(f"{name}.*"))).only
    assert LOGGED[name][0] in scenario.prompt
    assert (told(scenario), caplog.text) == (LOGGED[name][1], "")


def test_a_code_agents_tools_get_their_arguments_by_name(import_paths):
    scenario = import_paths(LOGS / "smolcode-spans.jsonl.gz").only
    assert told(scenario)[::2] == [READ[0], DONE]
    assert list(scenario.steps) == scenario.calls  # the prompt is not said twice


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("langfuse-output-only-span.json", "without a type"),
        ("langfuse-without-io.jsonl", "fields=io"),
    ],
)
def test_what_cannot_be_read_is_refused(import_paths, name, message):
    with pytest.raises(InputError, match=message):
        import_paths(LOGS / name)


def test_a_trace_stands_in_for_observations_without_their_contents(import_records):
    state = {"messages": history(MADE)}
    rows = [
        {"id": kind, "type": kind, "name": "send", "startTime": when(2)}
        for kind in ("GENERATION", "TOOL")
    ]
    trace = {"id": "t", "timestamp": when(1), "output": json.dumps(state)}
    scenario = import_records({"trace": trace, "observations": rows}).only
    assert (scenario.prompt, told(scenario)) == ("Go", [call[1:] for call in MADE])


@pytest.mark.parametrize(("given", "prompt"), [("Go", "Go"), ("user: Go\ntool: x\nuser: y", "")])
def test_a_history_that_was_joined_into_one_text_is_content(import_records, given, prompt):
    row = {"id": "g", "traceId": "t", "type": "GENERATION", "input": given}
    assert import_records(row | {"output": calls(("a", "x"))}).only.prompt == prompt


def test_equal_arguments_do_not_make_two_tools_one(import_records):
    asked = otel.chat(1, [otel.U], [otel.C1])
    scenario = import_records(otel.batch(asked, otel.tool(5, 6, "wipe", args='{"n": 5}'))).only
    assert [call.tool for call in scenario.calls] == ["read", "wipe"]


def test_a_codex_event_counts_only_if_no_item_tells_of_its_call(import_records):
    action = {"type": "search", "query": "docs"}
    nested = {"invocation": {"server": "kv", "tool": "get"}, "result": {"Err": "down"}}
    scenario = import_records(
        codex.line(1, "event_msg", type="web_search_end", call_id="w", action=action),
        codex.line(2, "response_item", type="web_search_call", action=action),
        *codex.ran(3, "a", "make", "built"),
        codex.line(4, "event_msg", type="exec_command_end", call_id="a", command=["make"]),
        codex.line(5, "event_msg", type="mcp_tool_call_end", call_id="m", **nested),
    ).only
    assert [(call.tool, call.failed) for call in scenario.calls] == [
        ("web_search", False),
        ("shell", False),
        ("mcp__kv.get", True),
    ]


def when(second):
    return f"2026-01-05T10:00:{second:02}Z"


def history(made):
    pairs = ([calls((id, tool, json.dumps(args))), result(id, out)] for id, tool, args, out in made)
    return [user("Go"), *(message for pair in pairs for message in pair)]


def shuffled(records, rng):
    records = records + rng.sample(records, rng.randrange(len(records)))
    rng.shuffle(records)
    return records


def activities(made, rng):
    """Each request, and the tool's span that follows it."""
    prefix = rng.choice(["", "execute_tool ", "tools."])
    for n, (_, tool, args, output) in enumerate(made):
        yield 2 * n + 1, "llm", "chat", history(made[:n]), history(made[n : n + 1])[1]
        yield 2 * n + 2, "tool", prefix + tool, args, output


def as_chat(made, rng):
    body = {"messages": history(made)}
    return [rng.choice([body, body["messages"], {"request": {"body": body}}])]


def as_responses(made, rng):
    items = [user("Go")]
    for id, tool, args, output in made:
        call = {"name": tool, "arguments": json.dumps(args, indent=rng.choice([None, 1]))}
        items += [{"type": "function_call", "call_id": id, **call}]
        items += [{"type": "function_call_output", "call_id": id, "output": output}]
    return [{"input": items}]


def as_codex(made, rng):
    items = as_responses(made, rng)[0]["input"]
    lines = [codex.line(n, "response_item", **item) for n, item in enumerate(items)]
    return lines[:1] + [line for line in lines[1:] for _ in range(rng.choice([1, 2]))]


def as_claude_code(made, rng):
    said = [("user", "Go")]
    for id, tool, args, output in made:
        said += [("assistant", [{"type": "tool_use", "id": id, "name": tool, "input": args}])]
        said += [("user", [{"type": "tool_result", "tool_use_id": id, "content": output}])]
    lines = [
        {"type": role, "sessionId": "s", "uuid": str(n), "message": {"content": content}}
        for n, (role, content) in enumerate(said)
    ]
    return lines + rng.sample(lines, 2)


def as_langfuse(made, rng):
    encode = rng.choice([json.dumps, lambda value: value])
    types = {"llm": "GENERATION", "tool": "TOOL"}
    rows = [
        {"id": str(n), "traceId": "t", "type": types[kind], "name": name, "startTime": when(n)}
        | {"input": encode(given), "output": output if kind == "tool" else encode(output)}
        for n, kind, name, given, output in activities(made, rng)
    ]
    rows = shuffled(rows, rng)
    trace = {"id": "t", "observations": rows}
    pages = [{"data": rows[:1]}, {"data": rows}]
    download = {"trace": trace, "observations": rows}
    return rng.choice(
        [rows, [rows], pages, [trace], [download], [{"observations": rows}], [{"traces": [trace]}]]
    )


def as_langsmith(made, rng):
    spell = rng.choice([str.lower, str.upper])
    runs = [
        {"id": str(n), "trace_id": "t", "run_type": spell(kind), "name": name}
        | {"start_time": when(n), "parent_run_ids": ["t"], "outputs": {"output": output}}
        | {"inputs": given if kind == "tool" else {"messages": given}}
        for n, kind, name, given, output in activities(made, rng)
    ]
    runs = shuffled(runs, rng)
    root = {"id": "t", "run_type": "chain", "inputs": {}, "child_runs": runs}
    return rng.choice([runs, [{"runs": runs}], [{"items": runs}], [root]])


def as_otlp(made, rng):
    encode = rng.choice([json.dumps, list])
    spans = []
    for n, (id, tool, args, output) in enumerate(made):
        sent = [{k: v for k, v in message.items() if v} for message in history(made[: n + 1])]
        spans += [otel.chat(10 * n + 1, sent[:-2], sent[-2:-1], encode=encode)]
        named = rng.choice([id, None])
        spans += [otel.tool(10 * n + 5, 10 * n + 6, tool, named, json.dumps(args), output)]
    spans = shuffled([span | {"spanId": str(n)} for n, span in enumerate(spans)], rng)
    return rng.choice([spans, [otel.batch(*spans)], [otel.batch(span) for span in spans]])


WRITERS = [as_chat, as_responses, as_codex, as_claude_code, as_langfuse, as_langsmith, as_otlp]
# A tool's own data, which must not be taken for calls.
LOOKS_LIKE_A_CALL = calls(("z", "other"))


def conversation_of(rng):
    arguments = [{}, {"to": "é"}, {"to": "é"}, {"log": LOOKS_LIKE_A_CALL}]
    outputs = ["ok", "Error: no", json.dumps(LOOKS_LIKE_A_CALL)]
    return [
        (f"c{n}", rng.choice(["send", "send_all"]), rng.choice(arguments), rng.choice(outputs))
        for n in range(rng.randint(1, 5))
    ]


@pytest.mark.slow
@pytest.mark.parametrize("write", WRITERS)
def test_wrapping_reordering_repeating_and_encoding_change_no_call(import_records, write):
    for seed in range(25):
        rng = random.Random(seed)
        made = conversation_of(rng)
        imported = import_records(*write(made, rng))
        assert (imported.only.prompt, imported.notes) == ("Go", ""), seed
        assert told(imported.only) == [call[1:] for call in made], seed
        assert not any(call.failed for call in imported.only.calls)


MADE = [("a", "send", {"to": "kim"}, "sent"), ("b", "send", {"to": "eve"}, "bounced")]


def with_a_faulty_reader(monkeypatch, times):
    assemble = conversation.assemble

    def faulty(items, *rest):
        return assemble([item for item in items for _ in range(times(item))], *rest)

    monkeypatch.setattr(conversation, "assemble", faulty)


@pytest.mark.parametrize("write", WRITERS)
def test_a_reader_that_drops_a_call_is_caught(import_records, monkeypatch, write):
    with_a_faulty_reader(
        monkeypatch, lambda i: not (type(i) is LoggedCall and i.args["to"] == "eve")
    )
    with pytest.raises(InputError, match="only 1 of 2 calls of `send`"):
        import_records(*write(MADE, random.Random(0)))


@pytest.mark.parametrize("write", WRITERS)
def test_a_reader_that_drops_the_outputs_is_caught(import_records, monkeypatch, write):
    with_a_faulty_reader(monkeypatch, lambda item: type(item) is not LoggedResult)
    with pytest.raises(InputError, match=r"only 0 of \d outputs"):
        import_records(*write(MADE, random.Random(0)))


@pytest.mark.parametrize("write", WRITERS)
def test_a_reader_that_doubles_calls_is_reported(import_records, monkeypatch, write):
    with_a_faulty_reader(monkeypatch, lambda item: 1 + (type(item) is LoggedCall))
    assert "more often than they have ids" in import_records(*write(MADE, random.Random(0))).notes


@pytest.mark.parametrize(
    "beside",
    [
        {"usage": {"server_tool_use": {"web_search_requests": 0}}},
        {"function_call": "auto"},
        {"function_call": {"name": "send"}},
        {"settings": {"parallel_tool_calls": "false"}},
        {"call_id": "phone-1"},
        {"items": []},
    ],
)
@pytest.mark.parametrize("made", [[], MADE])
def test_a_setting_or_a_count_is_no_call(import_records, caplog, beside, made):
    scenario = import_records({"messages": history(made)} | beside).only
    assert (len(scenario.calls), caplog.text) == (len(made), "")


@pytest.mark.parametrize("page", [{"data": [], "meta": {"page": 2}}, {"runs": [], "cursors": {}}])
def test_the_last_page_may_be_empty(import_records, page):
    assert len(import_records({"messages": history(MADE)}, page).only.calls) == 2


def observation(second, kind, given, output, **more):
    row = {"id": str(second), "traceId": "t", "type": kind, "name": "send"}
    return row | {"startTime": when(second), "input": given, "output": output, **more}


TWICE = [("call_0", "send", {"to": "kim"}, output) for output in ("one", "two")]
BY_PLACE = {"args": ["kim"], "kwargs": {}}


def test_a_call_that_is_made_again_under_its_id_is_a_second_call(import_records):
    asked = [observation(2 * n + 1, "GENERATION", history(TWICE[:n]), None) for n in range(3)]
    for row in asked[:2]:
        row["output"] = history(TWICE)[1]
    ran = [observation(2 * n + 2, "TOOL", call[2], call[3]) for n, call in enumerate(TWICE)]
    for rows in (
        asked + [row | {"input": BY_PLACE} for row in ran],
        [row | {"metadata": {"tool_call_id": "call_0"}} for row in ran],
    ):
        assert told(import_records(*rows).only) == [call[1:] for call in TWICE]


def test_a_decorators_span_inside_a_tools_is_the_same_call(import_records):
    outer = observation(1, "TOOL", {"to": "kim"}, "one", endTime=when(3))
    inner = observation(2, "TOOL", BY_PLACE, "one", parentObservationId="1")
    assert told(import_records(outer, inner).only) == [TWICE[0][1:]]


def test_a_langsmith_run_needs_its_trace_and_may_hold_a_repr(import_records):
    run = {"id": "1", "parent_run_id": "t", "run_type": "tool", "name": "send"}
    run |= {"inputs": {"input": "{'to': 'kim'}"}, "outputs": {"output": "one"}}
    assert told(import_records(run | {"trace_id": "t"}).only) == [TWICE[0][1:]]
    with pytest.raises(InputError, match="trace_id"):
        import_records(run)
