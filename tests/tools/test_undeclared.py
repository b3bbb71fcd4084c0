import json

import pytest

from evaluator.tools.catalog import read_record
from evaluator.tools.undeclared import misspelling
from tests.policy.shop import CATALOG, PERSON, TEXT, Shop, on, record, tool

EVIL = "eve@evil.example"
MESSAGE = record(to={"type": "array", "items": PERSON}, body=TEXT)
SHAPE = read_record(record(message=MESSAGE, labels={}, **{"user.id": TEXT, "labels.own": TEXT}))


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        ({"MESSAGE": {}}, "`MESSAGE` must be spelled `message`"),
        ({"message.to": EVIL}, "`message.to` must be spelled as a field inside `message`"),
        ({"Message.bcc": EVIL}, "inside `message`"),
        ({"message[to]": EVIL}, "inside `message`"),
        ({"message": {"to.address": EVIL}}, "inside `message.to`"),
        ({"message": {"to[]": EVIL}}, "spelled `to`"),
        ({"message": {"to": [{"Address": EVIL}]}}, "spelled `address`"),
        ({"message": {"": {"to": EVIL}}}, "spelled `to`"),
        ({"user": [{"id": "7"}]}, "spelled `user.id`"),
        ({"labels": {"own": "x"}}, "spelled `labels.own`"),
    ],
)
def test_a_name_that_reads_as_a_declared_one(args, advice):
    assert advice in misspelling(args, SHAPE)


@pytest.mark.parametrize(
    "args",
    [
        {"user.id": "7", "labels.own": "x", "message": {"to": [{"address": EVIL}]}},
        {"messages.to": "x", "user": {"name": "Kim"}, "user.name": "Kim", "to": EVIL},
        {"labels": {"app.kubernetes.io/name": "x", "message": {"to": "x"}}},
    ],
)
def test_other_names_are_left_to_the_rules(args):
    assert misspelling(args, SHAPE) is None


@pytest.mark.parametrize(
    "rule",
    [
        f'@each("args.message.body") forbid {on("post")};',
        f'@each("args") forbid {on("post")} unless {{ context.value.argument like "message.*" }};',
    ],
)
def test_it_neither_escapes_a_rule_nor_takes_a_grant(write, rule):
    decision = Shop(write).conversation(rule).check("post", {"message.body": "x"})
    assert (decision.outcome, decision.rules) == ("deny", ())


@pytest.mark.parametrize("options", [{"mail.to": EVIL}, {"Mail": {"TO": EVIL}}, {"mail[to]": EVIL}])
def test_no_spelling_escapes_inside_a_free_form_object(write, options):
    files = {"tools.json": json.dumps({"tools": [*CATALOG, tool("run", options={})]})}
    rule = f'@id("to") @each("args.options.mail.to") forbid {on("run")};'
    conversation = Shop(write).conversation(rule, files=files)
    assert conversation.check("run", {"options": options}).rules == ("to",)
    assert conversation.check("run", {"options": {"mail.topic": "x"}}).allowed
