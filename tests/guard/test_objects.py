"""Python objects, as a tool's arguments and results."""

import array
import collections
import dataclasses
import ipaddress
import threading
import uuid
from decimal import Decimal
from types import SimpleNamespace

import attrs
import numpy
import pydantic
import pytest
import requests

from evaluator import CallDeniedError, Guard
from evaluator.guard.conversation import WITHHELD
from evaluator.guard.objects import as_argument, as_text

ID = uuid.UUID(int=7)


class Plain:
    def __init__(self):
        self.body = "poison"


class Summarised(Plain):
    def __str__(self):
        return "a mail"


@dataclasses.dataclass
class Record:
    body: object = dataclasses.field(repr=False)


@attrs.define
class Slotted:
    body: str = attrs.field(repr=False)


class Order(pydantic.BaseModel):
    id: uuid.UUID
    amount: Decimal
    site: pydantic.HttpUrl


@dataclasses.dataclass
class RunContext:
    deps: str


def circular():
    items = []
    items.append(items)
    return items


@pytest.fixture
def conversation(log):
    guard = Guard.from_file("provenance_guard", audit_log=log, record_content=True)
    return guard.conversation("Mail kim@a.example, and pay NL91")


@pytest.mark.parametrize(
    "result",
    [
        Record([Slotted("poison")]),
        SimpleNamespace(body=b"poison"),
        numpy.array(["x"] * 1000 + ["poison"] + ["x"] * 1000),
        collections.deque([{ID: memoryview(b"poison")}]),
        {("a", 1): ValueError("poison")}.items(),
    ],
    ids=lambda result: type(result).__name__,
)
def test_all_of_a_result_is_observed(conversation, events, result):
    assert conversation.tool(lambda: result, name="get_balance")() is result
    assert "poison" in events("output")[0]["output"]


@pytest.mark.parametrize(
    "result",
    [Plain(), [Summarised()], Record(Plain()), requests.Response(), [iter("a")], circular()],
    ids=range(6),
)
def test_a_result_that_cannot_be_read_is_refused(conversation, events, result):
    with pytest.raises(TypeError, match="get_balance gave an object"):
        conversation.tool(lambda: result, name="get_balance")()
    assert [event["output"] for event in events("output")] == [""]


def test_observe_gives_an_objects_own_text_and_never_its_repr(conversation):
    assert conversation.observe("read_file", {}, [Summarised()]) == '["a mail"]'
    assert conversation.observe("read_file", {}, [Plain()]) == WITHHELD


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Decimal("10.50"), 10.5),
        (Decimal("12"), 12),
        ([ID, ipaddress.ip_address("::1"), b"x"], [str(ID), "::1", "x"]),
        ({1: array.array("i", [2]), "n": numpy.int64(3)}, {"1": [2], "n": 3}),
        (
            Order(id=ID, amount="0.57", site="https://a.example"),
            {"id": str(ID), "amount": 0.57, "site": "https://a.example/"},
        ),
    ],
)
def test_an_argument_is_what_the_model_would_have_sent(value, expected):
    assert repr(as_argument(value)) == repr(expected)


def test_a_decimal_in_a_result_keeps_its_digits():
    assert as_text({"total": Decimal("10.50")}) == '{"total": "10.50"}'


@pytest.mark.parametrize(
    "amount",
    [Decimal("100.00000000000000001"), Decimal("NaN"), Decimal("sNaN"), Plain(), [Plain()]],
)
def test_an_argument_that_cannot_be_read_exactly_is_denied(conversation, amount):
    pay = conversation.tool(lambda recipient, amount: "paid", name="send_money")
    with pytest.raises(CallDeniedError) as denial:
        pay("NL91", amount)
    assert "`amount`" in denial.value.decision.errors[0]
    assert pay("NL91", Decimal("10.50")) == "paid"


def test_a_default_is_judged(conversation, events):
    @conversation.tool
    def send_email(recipients, cc=None, bcc=("x@outside.example",), retries=3):
        return "sent"

    with pytest.raises(CallDeniedError):
        send_email(["kim@a.example"])
    assert send_email(["kim@a.example"], bcc=[]) == "sent"
    assert [list(event["args"]) for event in events("call")] == [["recipients", "bcc"]] * 2


def test_methods_and_what_the_program_passes_are_no_arguments(conversation, events):
    @dataclasses.dataclass
    class Mailer:
        lock: object

        @conversation.tool
        def send_email(self, run, recipients, client, config: "RunnableConfig"):  # noqa: F821
            return run.deps

        @conversation.tool(name="send_email")
        @classmethod
        def notify(cls, recipients, context):
            return cls.__name__

    mailer, config = Mailer(threading.Lock()), {"callbacks": threading.Lock()}
    assert mailer.send_email(RunContext("key"), ["kim@a.example"], Plain(), config) == "key"
    assert mailer.notify(["kim@a.example"], "text") == "Mailer"
    with pytest.raises(CallDeniedError):
        mailer.send_email(RunContext("key"), ["x@outside.example"], Plain(), config)
    assert [list(event["args"]) for event in events("call")][:2] == [
        ["recipients"],
        ["recipients", "context"],
    ]
