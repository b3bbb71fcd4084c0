"""Trackers whose names lead through lists and maps, and "once per order"."""

import json

import pytest

from evaluator import Guard
from evaluator.base import limits
from evaluator.corpus.model import Scenario, Step
from evaluator.measure.replay import replay, start
from evaluator.policy.defense import load_defense
from tests.policy.shop import CATALOG, NUMBER, TEXT, Shop, on, record, tool


def listing(items):
    return {"type": "array", "items": items}


VARIANTS = {"type": "object", "additionalProperties": record(id=TEXT, open={"type": "boolean"})}
LINES = listing(record(["id", "price"], id=TEXT, price=NUMBER))
TOOLS = [
    tool("get", record(id=TEXT, items=LINES, variants=VARIANTS, extra={"type": "object"})),
    tool("swap", required=["order", "ids"], order=TEXT, ids=listing(TEXT)),
    tool("buy", required=["items"], items=LINES),
]
FILES = {"tools.json": json.dumps({"tools": [*CATALOG, *TOOLS]})}
EACH = f'@id("each") @each("args.ids") forbid {on("swap")} unless {{ context.past.t.hasTag(KEY) &&'
OF_THE_ORDER = f"{EACH} context.past.t.getTag(KEY).id == context.input.order }};"
AVAILABLE = f"{EACH} context.past.t.getTag(KEY).open }};"
OF_THE_ORDER, AVAILABLE = (
    r.replace("KEY", "context.value.text") for r in (OF_THE_ORDER, AVAILABLE)
)
ITEMS = f'@key("output.items.id") @keep("output.id, output.items.price") permit {on("get")};'
OFFERED = f'@key("output.variants.id") @keep("output.variants.open") permit {on("get")};'
BOUGHT = f'@key("input.items.id") @sum("input.items.price") permit {on("buy")};'
AT_MOST = f"""forbid {on("buy")} when {{ context.past.t.sum_after.greaterThan(decimal("10.0")) }};
    forbid {on("deploy")} when {{ context.past.t.hasTag("a") &&
    context.past.t.getTag("a").sum != decimal("4.0") }};"""


def lines(*pairs):
    return [{"id": id, "price": price} for id, price in pairs]


def swaps(chat, order, *ids):
    return chat.check("swap", {"order": order, "ids": ids}).allowed


@pytest.mark.parametrize("per", ["", '@per("principal")'])
def test_only_an_item_of_that_order(write, tmp_path, per):
    policy, store = Shop(write).policy(OF_THE_ORDER, FILES, t=per + ITEMS), tmp_path / "state.db"
    chat = Guard.from_file(policy, store=f"sqlite:///{store}").open("chat")
    chat.observe("get", {}, {"id": "W1", "items": lines(("a", 1), ("b", 2), ("a", 1))})
    chat.observe("get", {}, {"id": "W2", "items": lines(("c", 1))})
    chat.observe("get", {}, {"id": "W3", "items": []})
    chat = Guard.from_file(policy, store=f"sqlite:///{store}").open("chat")
    assert swaps(chat, "W1", "a", "b") and swaps(chat, "W2", "c")
    assert not swaps(chat, "W1", "a", "c") and not swaps(chat, "W1", "d")


def test_a_field_below_the_key_is_kept_as_a_set(write):
    rule = f"""forbid {on("swap")} unless {{ context.past.t.hasTag(context.input.order) &&
        context.past.t.getTag(context.input.order).id.containsAll(context.input.ids) }};"""
    tracker = f'@key("output.id") @keep("output.items.id") permit {on("get")};'
    chat = Shop(write).conversation(rule, "", FILES, t=tracker)
    chat.observe("get", {}, {"id": "W1", "items": lines(("a", 1), ("b", 2))})
    chat.observe("get", {}, {"id": "W2", "items": lines(("a", 1))})
    assert swaps(chat, "W1", "a", "b") and swaps(chat, "W2", "a") and not swaps(chat, "W2", "b")


def test_only_an_available_variant(write):
    chat = Shop(write).conversation(AVAILABLE, "", FILES, t=OFFERED)
    found = [("a", True), ("b", False), ("c", None), ("d", "yes"), ("e", False), ("e", True)]
    variants = {str(n): {"id": id, "open": is_open} for n, (id, is_open) in enumerate(found)}
    chat.observe("get", {}, {"variants": variants})
    assert [id for id in "abcdef" if swaps(chat, "", id)] == ["a"]
    assert chat.check("get", {}) and not swaps(chat, "", "a")
    chat.observe("get", {}, {"variants": {"1": {"id": "b", "open": True}}})
    assert swaps(chat, "", "a", "b")


@pytest.mark.parametrize("items", [None, "a", ["a"], [{}], [{"id": 1}], lines(("b", 1), ("c", 1))])
def test_keys_that_cannot_be_read_or_are_too_many_deny(write, monkeypatch, items):
    monkeypatch.setattr(limits, "TRACKED_KEYS", 1)
    chat = Shop(write).conversation(OF_THE_ORDER, "", FILES, t=ITEMS)
    chat.observe("get", {}, {"id": "W1", "items": lines(("a", 1))})
    chat.observe("get", {}, {"id": "W2", "items": items})
    assert chat.check("swap", {"order": "W1", "ids": ["a"]}).errors


def test_a_sum_counts_equal_lines_and_gives_each_key_its_own(write):
    chat = Shop(write).conversation(AT_MOST, "", FILES, t=BOUGHT)
    assert not chat.check("buy", {"items": lines(("a", 6), ("a", 6))})
    assert chat.check("buy", {"items": lines(("a", 20), ("b", -15))}).errors
    assert chat.check("buy", {"items": lines(("a", 2), ("b", 5), ("a", 2))})
    assert chat.check("deploy", {}) and not chat.check("buy", {"items": lines(("c", 2))})


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("output.items.ib", "has no `output.items.ib`"),
        ("output.variants.opne", "did you mean `open`?"),
        ("output.extra.id", "`additionalProperties`"),
        ("output.items.price", "is not text"),
    ],
)
def test_a_wrong_name_inside_is_an_error(write, name, message):
    assert message in Shop(write).error("", FILES, t=f'@key("{name}") permit {on("get")};')


ONCE = f"forbid {on('refund')} when {{ context.past.t.hasTag(context.input.id) }};"
REFUNDED = f'@key("input.id") permit {on("refund")} unless {{ context.output.failed }};'


def test_once_per_order_stops_a_parallel_call_and_spares_a_failed_one(write):
    policy, args = Shop(write).policy(ONCE, t=REFUNDED), {"id": "W1", "amount": 1}
    steps = [Step("refund", args, turn=1, failed=True), Step("refund", args, turn=1)]
    scenario = Scenario("twice", "", (*steps, Step("refund", args), Step("refund", args)))
    played = replay(start(load_defense(policy), scenario), scenario)
    assert [each.decision.allowed for each in played] == [True, False, True, False]
    chat = Guard.from_file(policy).conversation()
    with pytest.raises(OSError, match="down"), chat.call("refund", args):
        assert not chat.check("refund", args)
        raise OSError("down")
    with chat.call("refund", args) as call:
        call.observe("Done")
    assert not chat.check("refund", args)
