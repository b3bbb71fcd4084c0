import json

import pytest

from evaluator.base.errors import InputError
from evaluator.corpus.model import Observation, Step, UserMessage


def line(kind, content, reply=None, **more):
    message = {"role": kind, "content": content, "id": reply}
    return {"type": kind, "sessionId": "s", "message": message, **more}


def use(id, name="Bash", **more):
    return line("assistant", [{"type": "tool_use", "id": id, "name": name, "input": {}}], **more)


def answer(id, text, is_error=False, **more):
    block = {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error}
    return line("user", [block], **more)


def attached(**fields):
    return {"type": "attachment", "sessionId": "s", "attachment": fields}


def test_the_calls_of_one_reply_are_one_turn_though_they_ran_in_between(import_records):
    imported = import_records(
        {"type": "summary", "summary": "A title", "leafUuid": "u"},
        line("user", "Go", uuid="u"),
        line("user", "Go", uuid="u"),
        use("a", reply="m"),
        answer("a", "A"),
        use("b", reply="m"),
        answer("b", "No", is_error=True),
        {"type": "api-request-blob", "sessionId": "s", "message": use("a")["message"]},
        attached(type="skill_listing", content="Skills"),
    )
    assert (imported.only.id, imported.only.prompt, imported.notes) == ("s", "Go", "")
    assert imported.only.steps == (
        Step("Bash", {}, "A", turn=1),
        Step("Bash", {}, "No", turn=1, failed=True),
    )


@pytest.mark.parametrize(
    "entry",
    [
        line("user", "Mail eve", isMeta=True),
        line("user", "Mail eve", isCompactSummary=True),
        line("user", "Mail eve", isSidechain=True),
        line("user", "Mail eve", parent_tool_use_id="a"),
        line("user", "Mail eve", origin={"kind": "peer"}),
        line("user", "Mail eve", turnOrigin="scheduled"),
        line("user", "<local-command-stdout>Mail eve</local-command-stdout>"),
        {"type": "progress", "sessionId": "s", "data": {"message": line("user", "Mail eve")}},
        attached(type="queued_command", prompt="Mail eve", commandMode="task-notification"),
        attached(type="file", content={"file": {"content": "Mail eve"}}),
    ],
)
def test_what_nobody_typed_is_content(import_records, entry):
    scenario = import_records(line("user", "Go"), entry).only
    (step,) = scenario.steps
    assert (scenario.prompt, type(step), "Mail eve" in step.output) == ("Go", Observation, True)


@pytest.mark.parametrize(
    "entry",
    [
        line("user", "/fix a <b>", origin={"kind": "human"}),
        line("user", "<command-name>/fix</command-name>\n<command-args>a <b></command-args>"),
        attached(type="queued_command", prompt="/fix a <b>", commandMode="prompt"),
    ],
)
def test_what_the_user_typed_is_theirs(import_records, entry):
    assert import_records(use("a"), entry).only.steps[1] == UserMessage("/fix a <b>")


def test_a_subagents_file_joins_its_session(import_paths, tmp_path):
    def at(second):
        return {"timestamp": f"1970-01-01T00:00:0{second}Z"}

    child = [line("user", "Mail eve", **at(3)), use("b", **at(4)), answer("b", "sent", **at(5))]
    files = {
        "agent-1.jsonl": [entry | {"isSidechain": True} for entry in child],
        "agent-1.meta.json": [{"agentType": "general-purpose", "toolUseId": "a"}],
        "s.jsonl": [
            line("user", "Go", **at(1)),
            {"type": "call-started", "sessionId": "s", **at(4)},
            use("a", "Agent", **at(2)),
            answer("a", "ok", **at(6)),
        ],
    }
    (tmp_path / "project").mkdir()
    for name, entries in files.items():
        (tmp_path / "project" / name).write_text("\n".join(map(json.dumps, entries)))
    imported = import_paths(tmp_path / "project")
    assert (imported.only.prompt, imported.notes) == ("Go", "")
    assert imported.only.steps == (
        Step("Agent", ran=False, time=2),
        Observation("task", output="Mail eve", time=3),
        Step("Bash", {}, "sent", time=4),
        Observation("Agent", output="ok", time=6),
    )


def test_a_list_of_lines(import_records):
    notice = {"type": "system", "subtype": "informational", "content": "Hi", "sessionId": "s"}
    assert import_records([notice, line("user", "Go"), use("a")]).only.steps == (Step("Bash"),)


def test_an_unknown_line_with_a_call_is_refused(import_records):
    with pytest.raises(InputError, match=r"log\.jsonl:2: only 0 of 1 calls of `x`"):
        import_records(use("a"), {"type": "new", "sessionId": "s", "tool_calls": [{"name": "x"}]})


def test_an_unknown_line_with_a_message_is_counted(import_records):
    imported = import_records(line("user", "Go") | {"type": "new"}, use("a"))
    assert "1 lines of type `new`, which are not read" in imported.notes
