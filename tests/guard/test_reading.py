import pytest

from evaluator import Guard
from evaluator.guard.chats import reading
from evaluator.guard.chats.lifecycle import CallLifecycle
from evaluator.guard.handle import ConversationHandle
from evaluator.messages.shown import ModelCall, Returned, Utterance
from evaluator.trace.events import Output
from tests.frameworks.shop import write_policy


@pytest.fixture
def handle(tmp_path):
    return ConversationHandle(Guard.from_file(write_policy(tmp_path)).conversation("Hello"))


def ticket(id, text):
    return [ModelCall(id, "read_ticket", {"id": "1"}), Returned(id, text)]


def outputs(handle):
    return [event.text for event in handle.events if isinstance(event, Output)]


def test_a_history_that_grows_is_read_once(handle, monkeypatch):
    looked_at, signature, shown = [], reading.signature, []
    monkeypatch.setattr(reading, "signature", lambda call: looked_at.append(1) or signature(call))
    for n in range(30):
        shown += ticket(f"c{n}", f"text {n}")
        CallLifecycle(handle, None).read(shown)
    assert outputs(handle) == [f"text {n}" for n in range(30)] and len(looked_at) <= 60


def test_a_repeated_call_counts_each_time(handle):
    for times in (1, 2, 2, 3):
        CallLifecycle(handle, None).read(ticket("call_0", "same") * times, is_stored=True)
    assert outputs(handle) == ["same"] * 3


def test_a_change_to_the_part_that_was_read_is_content(handle):
    for text in ("first", "put in its place"):
        CallLifecycle(handle, None).read([Utterance("other", text), *ticket("c", "output")])
    assert outputs(handle) == ["first", "output", "put in its place"]
