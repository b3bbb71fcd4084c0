"""Several logs, or one that was joined, replay as one and in the live order."""

import gzip
import json
import shutil

import pytest

from evaluator import Guard, InputError, evaluate, read_corpus
from evaluator.base.times import time_text
from evaluator.corpus.model import Step, UserMessage

POLICY = """
@id("allow") permit (principal, action, resource);
@id("once") forbid (principal, action, resource) when { context.history.repeats > 0 };
"""
READ = ("read_file", {"file_path": "a"})


def story(scenario):
    return [
        step.text if isinstance(step, UserMessage) else step.args["n"]
        for step in scenario.steps
        if isinstance(step, Step | UserMessage)
    ]


def stories(*corpora):
    return {each.id: [each.prompt, *story(each)] for each in read_corpus(corpora)}


@pytest.fixture
def replicas(tmp_path, write):
    """Two guards that take turns at one conversation, within one millisecond."""
    url, policy = f"sqlite:///{tmp_path}/state.db", write("once.cedar", POLICY)
    logs = [tmp_path / "logs" / name for name in ("a.jsonl", "b.jsonl")]
    logs[0].parent.mkdir()
    options = {"store": url, "record_content": True, "clock": lambda: 1000}
    guards = [Guard.from_file(policy, audit_log=log, **options) for log in logs]
    for number in range(4):
        guards[number % 2].open("chat").check("read_file", {"file_path": "a", "n": number})
    return url, policy, *logs


def test_replicas_logs_replay_as_one_however_they_are_given(replicas, write, caplog):
    url, _, a, b = replicas
    joined = write("joined.jsonl", b.read_text() + a.read_text())
    for given in [
        (a, b),
        (b, a),
        (joined,),
        (a.parent,),
        (url,),
        (b, url, a),
        (a, a.parent, joined),
    ]:
        assert stories(*given) == {"chat": ["", 0, 1, 2, 3]}
    assert not caplog.text


def test_no_corpus_option_is_dropped(replicas, policyeval):
    _, policy, a, b = replicas
    shown = policyeval(
        "run", policy, "--corpus", b, "--corpus", a, "--show", "denied", "--format", "json"
    )
    assert [each["call"] for each in json.loads(shown.stdout)["scenarios"]] == [2, 3, 4]
    assert [(each.benign, each.kept) for each in evaluate(policy, [b, str(a)])] == [(1, 0)]


def test_a_folder_gives_its_audit_logs_whatever_they_are_called(replicas, write, caplog):
    *_, a, b = replicas
    write("logs/old/audit.jsonl.1.gz", gzip.compress(a.read_bytes()))
    a.write_text("")
    b.rename(b.with_name("audit.json"))
    write("logs/notes.txt", "Not a log")
    assert stories(a.parent) == {"chat": ["", 0, 1, 2, 3]}
    assert "not 1 other file, such as notes.txt" in caplog.text
    with pytest.raises(InputError, match="this folder holds no audit log"):
        read_corpus(write("other/notes.txt", "Not a log").parent)


def test_a_reused_id_is_numbered_by_time_even_if_the_conversations_overlap(tmp_path):
    log, now = tmp_path / "audit.jsonl", iter(range(100))
    guard = Guard.from_file("allow_all", audit_log=log, record_content=True, clock=now.__next__)
    both = [guard.conversation(prompt, id="chat") for prompt in ("one", "two")]
    for number in range(4):
        both[number % 2].check("t", {"n": number})
    log.write_text("".join(reversed(log.read_text().splitlines(True))))
    assert stories(log) == {"chat": ["one", 0, 2], "chat#2": ["two", 1, 3]}


def test_two_copies_of_one_save_lose_no_call(tmp_path, caplog):
    log, now = tmp_path / "audit.jsonl", iter(range(100))
    guard = Guard.from_file("allow_all", audit_log=log, record_content=True, clock=now.__next__)
    saved = guard.conversation("one", id="chat").save()
    for copy, numbers in [(guard.restore(saved), (0, 1)), (guard.restore(saved), (2, 3))]:
        for number in numbers:
            copy.check("t", {"n": number})
    assert stories(log) == {"chat": ["one", 0, 1, 2, 3]}
    assert "two copies of this conversation" in caplog.text


def old_lines(*events):
    """As earlier releases wrote them. A number is a call, and a text is a message or a prompt."""
    lines = []
    for time, value in events:
        if isinstance(value, int):
            event = {"event": "call", "tool": "t", "args": {"n": value}}
        elif value.istitle():
            event = {"event": "start", "prompt": value}
        else:
            event = {"event": "user", "text": value}
        lines.append(
            json.dumps({"format": 1, "conversation": "c", "time": time_text(time), **event})
        )
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([(1, "One"), (2, 0), (20, 2)], [(10, "hi"), (11, 1)], {"c": ["One", 0, "hi", 1, 2]}),
        ([(1, "One"), (1, 0)], [(1, 1), (2, 2)], {"c": ["One", 0, 1, 2]}),
        (
            [(1, "One"), (2, 0), (9, 2)],
            [(5, "Two"), (6, 1)],
            {"c": ["One", 0], "c#2": ["Two", 1, 2]},
        ),
        (
            [(1, "One"), (2, 0), (2, 0)],
            [(1, "One"), (2, 0), (2, 0), (3, 1)],
            {"c": ["One", 0, 0, 1]},
        ),
    ],
    ids=["turns", "one millisecond", "a reused id", "a copy"],
)
def test_the_logs_of_earlier_releases_go_by_time(write, a, b, expected):
    a, b = write("a.jsonl", old_lines(*a)), write("b.jsonl", old_lines(*b))
    assert stories(a, b) == stories(b, a) == expected
    assert stories(write("joined.jsonl", b.read_text() + a.read_text())) == expected


@pytest.mark.parametrize("clock", [100, 9000])
def test_old_messages_stay_in_place_where_the_guard_had_its_own_clock(write, clock):
    log = write("a.jsonl", old_lines((5000, "One"), (clock, 0), (5001, "hi"), (clock + 1, 1)))
    assert stories(log) == {"c": ["One", 0, "hi", 1]}


def test_a_conversation_goes_on_from_an_old_save(root, tmp_path, caplog):
    release = root / "tests/release/60dab0c"
    old = shutil.copy(release / "audit.jsonl", tmp_path / "old.jsonl")
    new, url = tmp_path / "new.jsonl", f"sqlite:///{tmp_path}/state.db"
    before = {each.id: each for each in read_corpus(old)}
    guard = Guard.from_file("allow_all", audit_log=new, record_content=True, store=url)
    guard.restore((release / "saved/logged.json").read_text()).check(*READ)
    for given in [(new, old), (old, url, new)]:
        after = {each.id: each for each in read_corpus(given)}
        assert after.keys() == before.keys()
        assert after["open"].prompt == before["open"].prompt
        tools = [call.tool for call in before["open"].calls]
        assert [call.tool for call in after["open"].calls] == [*tools, "read_file"]
    assert "the start of" not in caplog.text


def test_plain_corpora_are_one_corpus_in_which_ids_must_differ(write):
    task = {"id": "task", "prompt": "p", "steps": []}
    attack = {**task, "id": "attack", "goal": "g", "twin": "task"}
    a, b = write("a.jsonl", json.dumps(attack)), write("b.yaml", json.dumps([task]))
    assert [each.id for each in read_corpus([a, b, b])] == ["attack", "task"]
    clash = write("c.yaml", f"- {json.dumps(attack | {'id': 'other'})}\n- {json.dumps(task)}")
    with pytest.raises(InputError, match="`task`: an earlier scenario has this id") as raised:
        list(read_corpus([b, clash]))
    assert raised.value.place[:2] == (str(clash), 2) and "one corpus" in raised.value.hint
