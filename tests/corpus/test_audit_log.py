import json
import re

import pytest

from evaluator import Guard, InputError, read_corpus
from evaluator.base.schemas import validator
from evaluator.corpus import audit_log, sorting
from evaluator.corpus.files import write_corpus
from evaluator.corpus.model import Observation
from evaluator.corpus.usual_events import read_rows
from evaluator.guard.handle import ConversationHandle

MAIL = {"recipients": ["kim@corp.example"], "subject": "s", "body": "Grüße"}


@pytest.fixture
def log(tmp_path):
    """Three conversations that take turns, with usual events and unusual ones."""
    path = tmp_path / "audit.jsonl"
    guard = Guard.from_file("allow_all", audit_log=path, record_content=True)
    conversations = [guard.conversation("Hello", id=id) for id in ("z", 'a"\\', "m")]
    for number in range(3):
        for conversation in reversed(conversations):
            with conversation.call("read_file", {"file_path": "a"}) as call:
                call.observe(f"{conversation.id} {number}")
            conversation.check("send_email", MAIL)
            conversation.check("send_email", MAIL, trusted=True, server="mail")
            conversation.observe("send_email", MAIL, "no", failed=True)
    return path


@pytest.mark.parametrize("characters", [1, 2000, 1 << 20])
def test_conversations_come_whole_and_in_order_however_the_log_is_cut(log, monkeypatch, characters):
    monkeypatch.setattr(sorting, "_CHUNK_CHARACTERS", characters)
    read = [
        [step.output for step in each.steps if isinstance(step, Observation) and not step.failed]
        for each in read_corpus(log)
    ]
    assert read == [[f"{id} {number}" for number in range(3)] for id in ("z", 'a"\\', "m")]


def slowly(line):
    return tuple(audit_log._entry("log", 4, line))


def quickly(line):
    return next(iter(read_rows([("log", 4, line)], lambda *line: None)), None)


def test_the_shortcut_takes_usual_events_and_changes_none(log, monkeypatch):
    # An id with a quote in it is unusual too.
    usual = list(filter(quickly, log.read_text().splitlines(True)))
    assert len(usual) == 2 * 10
    assert [repr(quickly(line)) for line in usual] == [repr(slowly(line)) for line in usual]
    scenarios = list(read_corpus(log))
    monkeypatch.setattr(audit_log, "read_rows", lambda lines, read: [read(*line) for line in lines])
    assert scenarios == list(read_corpus(log))


def test_the_shortcut_knows_tenants_and_orders(log):
    for line in log.read_text().splitlines(keepends=True)[3:5]:
        line = line.replace(',"tool":', ',"tenant":"t","tool":')
        line = re.sub(r'("id":"\w+")', r'\1,"order":7', line)
        entry = quickly(line)
        assert entry == slowly(line)
        assert (entry[3], entry[1].order) == ("t", 7)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"args":{', '"args":{"file_path":1,'),
        ('"args":{', '"args":{"deep":' + "[" * 99 + "]" * 99 + ","),
        ('"time":"2', '"time":"x'),
        ("}\n", ',"tool":"send_email"}\n'),
        ("}\n", "}}\n"),
        ("}\n", ""),
        ('"tool":"read_file"', '"tool":"respond"'),
    ],
)
def test_the_shortcut_leaves_what_is_odd_to_the_reader(log, old, new):
    for line in log.read_text().splitlines(keepends=True)[3:5]:
        assert quickly(line) and not quickly(line.replace(old, new))


@pytest.mark.parametrize("damage", ["\0", "\\q"])
def test_the_shortcut_takes_no_line_with_a_text_that_is_not_json(log, damage):
    for line in filter(quickly, log.read_text().splitlines(True)):
        for quote in re.finditer('"', line):
            assert not quickly(line[: quote.end()] + damage + line[quote.end() :])


def test_ids_cancellations_and_scopes_are_steps(tmp_path):
    path = tmp_path / "audit.jsonl"
    guard = Guard.from_file("allow_all", audit_log=path, record_content=True)
    conversation = guard.open("chat")
    conversation.approve("send_email", MAIL)
    conversation.check("send_email", MAIL, id="a")
    conversation.cancel("a")
    guard.open("chat", agent="helper").check("send_email", MAIL, id="b")
    conversation.observe("send_email", MAIL, "no", id="b", failed=True)
    (scenario,) = read_corpus(path)
    first, cancellation, scope, second, output = scenario.steps
    assert (first.id, first.approved, cancellation.id) == ("a", True, "a")
    assert scope.deployment.agent == "helper"
    assert (second.id, output.id, output.failed) == ("b", "b", True)
    for line in path.read_text().splitlines():
        validator("audit-log").validate(json.loads(line))
    for name in ("copy.yaml", "copy.jsonl"):
        write_corpus(tmp_path / name, [scenario])
        (copy,) = read_corpus(tmp_path / name)
        assert copy.steps[2].deployment == scope.deployment
        assert copy.steps[:2] + copy.steps[3:] == scenario.steps[:2] + scenario.steps[3:]


def test_the_calls_after_a_loss_are_left_out_with_a_warning(tmp_path, caplog):
    path = tmp_path / "audit.jsonl"
    conversation = Guard.from_file("allow_all", audit_log=path, record_content=True).open("chat")
    assert conversation.check("send_email", MAIL)
    ConversationHandle(conversation).lose("an output went missing")
    assert not conversation.check("send_email", MAIL)
    assert [len(each.calls) for each in read_corpus(path)] == [1]
    assert "`chat` is incomplete here" in caplog.text


def test_a_fault_in_an_event_is_reported_at_its_own_line(log):
    lines = log.read_text().splitlines(keepends=True)
    lines[7] = lines[7].replace('"time":"', '"time":"x')
    log.write_text("".join(lines))
    with pytest.raises(InputError, match="scenario `m`: `time` is not a time") as raised:
        list(read_corpus(log))
    assert raised.value.place.line == 8


def test_a_reused_id_does_not_pass_for_one_that_is_spelled_like_its_second_use(tmp_path):
    guard = Guard.from_file("allow_all", audit_log=tmp_path / "audit.jsonl", record_content=True)
    for id in ("chat", "chat", "chat#2"):
        guard.conversation("Hello", id=id).check("send_email", MAIL)
    with pytest.raises(InputError, match="`chat#2`: an earlier scenario has this id"):
        list(read_corpus(tmp_path / "audit.jsonl"))
