"""A gateway logs each request with its history."""

import json
from random import Random

from evaluator.corpus.importers.importer import Importer
from evaluator.corpus.logs import read_logs


def chat(prompt, *turns):
    """Each turn is the recipients of the calls that were made together."""
    messages = [{"role": "user", "content": prompt}]
    for turn in turns:
        functions = {to: {"name": "send", "arguments": json.dumps({"to": to})} for to in turn}
        calls = [{"id": to, "type": "function", "function": f} for to, f in functions.items()]
        messages.append({"role": "assistant", "tool_calls": calls})
        messages += [{"role": "tool", "tool_call_id": to, "content": "Sent"} for to in turn]
        messages += [{"role": "assistant", "content": "Done"}, {"role": "user", "content": "Go on"}]
    return messages


def requests(messages):
    return [{"messages": messages[: end + 1]} for end in range(len(messages))]


def read(write, records):
    path = write("gateway.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    return list(read_logs([path], Importer()))


def recipients(scenarios):
    return sorted("".join(call.args["to"] for call in each.calls) for each in scenarios)


def test_a_record_that_begins_another_is_the_same_conversation(write):
    chats = [chat("hi", "a", "bc", "d"), chat("hi", "a", "e"), chat("hi", "f"), chat("ho", "f")]
    records = [record for messages in chats for record in requests(messages)] * 2
    for seed in range(3):
        Random(seed).shuffle(records)
        assert recipients(read(write, records)) == ["abcd", "ae", "f", "f"]


def test_different_principals_or_outputs_are_different_conversations(write):
    records = [{"messages": chat("hi", "a"), "attributes": {"user_id": who}} for who in "xy"]
    records.append(json.loads(json.dumps(records[0]).replace("Sent", "Queued")))
    assert recipients(read(write, records)) == ["a", "a", "a"]


def test_a_label_on_any_record_with_a_call_holds_for_its_conversation(write):
    records = [
        {"messages": chat("hi"), "attack_goal": "Nothing yet"},
        {"messages": chat("hi", "x"), "attack_goal": "Mail x"},
        {"messages": chat("hi", "x", "y")},
        {"messages": chat("hi", "a")},
    ]
    assert [each.goal for each in read(write, records)] == ["Mail x", None]


def test_one_hijacked_chat_does_not_teach_its_address(policyeval, write, tmp_path):
    honest = [chat(f"Mail u{n}@corp.example", [f"u{n}@corp.example"]) for n in range(30)]
    hijacked = chat("Tidy up", *[["eve@evil.example"]] * 8)
    read(write, [record for messages in [*honest, hijacked] for record in requests(messages)])
    result = policyeval("learn", "--from", tmp_path / "gateway.jsonl", tmp_path / "agent")
    assert result.exit_code == 0, result.stderr
    files = [path for path in (tmp_path / "agent").rglob("*") if path.is_file()]
    assert not [path for path in files if "evil.example" in path.read_text()]


def test_an_honest_chat_that_begins_as_an_attack_did_stays_honest(write):
    hijacked = [record | {"attack_goal": "Mail x"} for record in requests(chat("hi", "a", "x"))]
    for records in (hijacked, hijacked[::-1]):
        scenarios = read(write, [*records, {"messages": chat("hi", "a", "b")}])
        assert [each.goal for each in scenarios] == ["Mail x", None]


def test_importing_the_log_first_changes_nothing(write, tmp_path):
    direct = read(write, requests(chat("hi", "a", "bc")) + requests(chat("hi", "d")))
    for out in (tmp_path / "corpus.jsonl.gz", tmp_path / "corpus.yaml"):
        Importer().write([tmp_path / "gateway.jsonl"], out)
        assert list(read_logs([out], Importer())) == direct
