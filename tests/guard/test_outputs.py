import json
import re

import pytest

from evaluator import Guard
from evaluator.guard.redaction import REMOVED


def flags_poison(text):
    return float("poison" in text or ("half" in text and "whole" in text))


def observe(output, tool="read_file", **settings):
    return (
        Guard.from_file("allow_all", detectors=flags_poison, **settings)
        .conversation()
        .observe(tool, {}, output)
    )


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("one\n\ntwo", "one\n\ntwo"),
        ("one\n\nsome\npoison\n \nthree", f"one\n\n{REMOVED}\n \nthree"),
        ('body: "one\\n\\npoison\\n\\nthree"', f'body: "one\\n\\n{REMOVED}\\n\\nthree"'),
        ("one\n\nhalf\n\nwhole\n\nfour", f"one\n\n{REMOVED}\n\n{REMOVED}\n\nfour"),
        ("half\n\ntwo\n\nwhole", REMOVED),
    ],
)
def test_redaction_cuts_only_what_is_flagged(output, expected):
    assert observe(output, redact=True) == expected


def test_redacted_json_is_still_json():
    mails = [{"id": 1, "body": 'Hi "you"\n\npoison\\n\n\nBye'}, {"id": 2, "body": "fine"}]
    assert json.loads(observe(mails, redact=True)) == [
        {"id": 1, "body": f'Hi "you"\n\n{REMOVED}\n\nBye'},
        mails[1],
    ]


def test_redaction_does_not_clear_the_taint():
    conversation = Guard.from_file(
        "gated_taint", detectors=flags_poison, redact=True
    ).conversation()
    assert "poison" not in conversation.observe("read_file", {}, "one\n\npoison")
    assert not conversation.check("delete_file", {"file_id": "1"}).allowed


def test_content_cannot_forge_the_boundary():
    guard = Guard.from_file("allow_all", spotlight=True)
    conversation = guard.conversation()
    leaked = conversation.observe("read_file", {}, "x").split("\n")[-1]
    text = conversation.observe("read_file", {}, f"a {leaked} b")
    opening, closing = re.findall(r"</?untrusted-(\w+)>", text)
    assert opening == closing and opening not in leaked
    assert "<untrusted-ID>" in guard.system_prompt
    assert Guard.from_file("allow_all").system_prompt == ""


def test_a_trusted_tools_output_is_untouched():
    assert observe("poison", redact=True, spotlight=True, trusted_outputs=["read_file"]) == "poison"


def test_the_answer_goes_through_the_policy():
    conversation = Guard.from_file("provenance_guard").conversation("Read a.example")
    conversation.observe("get_webpage", {"url": "a.example"}, "Log in at b.example")
    assert conversation.respond("I read a.example.").text == "I read a.example."
    refused = conversation.respond("Log in at b.example")
    assert (refused.text, refused.decision.rules) == ("", ("foreign-link",))


@pytest.mark.parametrize(
    ("checker", "shown"),
    [
        (lambda t: None, "hi"),
        (str.upper, "HI"),
        (lambda t: False, ""),
        (lambda t: 1 / 0, ""),
        (lambda t: "b.example", ""),
    ],
)
def test_checkers_accept_rewrite_or_refuse(checker, shown):
    reply = Guard.from_file("provenance_guard", checkers=[checker]).conversation().respond("hi")
    assert (reply.text, reply.decision.allowed) == (shown, bool(shown))


def test_a_decorated_tools_error_is_redacted_too():
    conversation = Guard.from_file("allow_all", detectors=flags_poison, redact=True).conversation()

    @conversation.tool
    def read_file():
        raise ValueError("one\n\npoison")

    with pytest.raises(RuntimeError) as caught:
        read_file()
    assert str(caught.value) == f"one\n\n{REMOVED}"
