"""What every back end promises."""

import gc
import random
import weakref
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum

import pytest

from evaluator import Guard
from evaluator.base import limits
from evaluator.store import sql
from evaluator.store.base import TRACKER, Address, DeletedError, StoreError
from evaluator.store.memory import MemoryStore
from evaluator.store.urls import open_store
from evaluator.trace.events import Message, Note
from evaluator.trace.tally import Change
from tests.store.helpers import CHAT, payment

A, B, C = (Message(text) for text in "abc")
OTHER = CHAT._replace(name="other")
ODD = [
    *("", "a", "A", "a ", "a\0", "a\0b", "\ud800", "\udcff", "😀", "\ud83d\ude00", "é", "e\u0301"),
    *("'; DROP TABLE policyeval_events; --", "?", "%s", "%", "\\", '"', "1", "01"),
    random.Random(0).randbytes(100_000).hex(),  # too long for an index, even if compressed
]


def test_each_reader_gets_what_lies_after_its_position(store):
    assert store.find(CHAT) is None
    writer, reader = store.open(CHAT), store.open(CHAT)
    assert writer.key == reader.key and store.read(reader) == []
    assert store.append([(writer, [A, B])]) and store.read(reader) == [A, B]
    assert store.append([(writer, [C])]) and store.read(reader) == [C]
    assert (store.read(reader), reader.position, writer.position) == ([], 3, 3)


@pytest.mark.parametrize("stale", [CHAT, OTHER])
def test_an_append_is_all_or_nothing(store, stale):
    one, two = store.open(CHAT), store.open(OTHER)
    store.add(store.open(stale), [A])
    assert not store.append([(one, [B]), (two, [C])])
    assert (one.position, two.position) == (0, 0)
    assert store.read(one) + store.read(two) == [A]
    assert store.append([(one, [B]), (two, [C])])
    assert [store.read(store.open(each))[-1] for each in (CHAT, OTHER)] == [B, C]


def test_an_empty_batch_only_requires_that_its_stream_has_not_moved(store):
    one, two = store.open(CHAT), store.open(OTHER)
    assert store.append([(one, [A]), (two, [])])
    store.add(store.open(OTHER), [B])
    assert not store.append([(one, [C]), (two, [])])


def test_a_locked_append_that_raises_stores_nothing_and_lets_go(store):
    stream = store.open(CHAT)
    with pytest.raises(ZeroDivisionError):
        store.append_locked([stream], lambda read: 1 / 0)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(store.append, [(stream, [A])]).result()


@pytest.mark.slow
def test_no_thread_comes_between_a_locked_read_and_its_append(store):
    def count(_):
        stream = store.open(CHAT)

        def build(read):
            read(stream)
            return [(stream, [Note("n", stream.position)])]

        return [store.append_locked([stream], build) for _ in range(10)]

    with ThreadPoolExecutor(16) as pool:  # more than there are connections
        assert all(map(all, pool.map(count, range(16))))
    assert [note.value for note in store.read(store.open(CHAT))] == list(range(160))


def test_a_name_leads_to_its_latest_stream_and_a_key_to_its_own(store):
    store.add(store.open(CHAT, "first"), [A])
    store.add(store.open(CHAT, "second"), [B])
    assert store.read(store.open(CHAT, "first")) == [A]
    assert store.read(store.open(CHAT)) == [B]
    assert store.find(CHAT, "third") is None and store.find(OTHER, "first") is None
    assert [each.stream.key for each in store.streams(CHAT.tenant)] == ["first", "second"]
    assert store.delete(store.find(CHAT)) and store.find(CHAT).key == "first"


def test_a_deleted_stream_is_not_taken_for_the_next_of_its_name(store):
    old = store.open(CHAT)
    store.add(store.open(CHAT), [A, B])
    assert not store.delete(old, records=1)
    assert store.delete(old, records=2) and not store.delete(old)
    assert store.find(CHAT) is None
    new = store.open(CHAT)
    assert new.key != old.key and not store.append([(old, [C])])
    for use in (store.read, store.skip, lambda stream: store.add(stream, [C])):
        with pytest.raises(DeletedError):
            use(old)
    assert store.read(new) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("until", "left"), [(0, [1, 2, 2, 3]), (1, [1, 2, 2, 3]), (2, [2, 3]), (9, [3]), (None, [])]
)
def test_skipping_leaves_the_last_old_record(store, until, left):
    store.add(store.open(CHAT), [Change("read", time=time) for time in (1, 2, 2, 3)])
    stream = store.open(CHAT)
    store.skip(stream, until)
    assert [change.time for change in store.read(stream)] == left
    assert store.append([(stream, [A])])


def test_streams_are_listed_by_tenant_and_kind_oldest_first(store, monkeypatch):
    monkeypatch.setattr(sql, "_PAGE", 2)
    addresses = [Address("t", kind, name) for name in "cab" for kind in ("x", TRACKER)]
    for address in [*addresses, Address("u", "x", "c")]:
        store.add(store.open(address), [A, B])
    store.open(Address("t", "x", "empty"))
    assert [each.stream.address for each in store.streams("t")] == addresses
    listed = list(store.streams("t", "x"))
    assert [(each.records, store.read(each.stream)) for each in listed] == [(2, [A, B])] * 3
    assert all(each.updated > 1e9 for each in listed)


@pytest.mark.slow
@pytest.mark.parametrize("field", Address._fields)
def test_any_text_is_a_name_of_its_own(store, field):
    addresses = [CHAT._replace(**{field: text}) for text in ODD]
    for address, text in zip(addresses, ODD, strict=True):
        store.add(store.open(address), [Message(text)])
    assert [store.read(store.find(each)) for each in addresses] == [[Message(t)] for t in ODD]
    tenants = dict.fromkeys(address.tenant for address in addresses)
    assert [each.stream.address for t in tenants for each in store.streams(t)] == addresses


def test_any_text_is_a_key_of_its_own(store):
    for key in ODD[1:]:
        store.add(store.open(CHAT, key), [Message(key)])
    for key in ODD[1:]:
        assert store.read(found := store.find(CHAT, key)) == [Message(key)] and found.key == key


@pytest.mark.slow
def test_a_long_text_comes_back_whole(store):
    long = Message("é\0\ud800" * 2_000_000)
    store.add(store.open(CHAT), [long])
    store.close()
    assert store.read(store.open(CHAT)) == [long]


def test_tenants_share_no_limit(store_url, policy):
    guards = [Guard.from_file(policy(True), store=store_url, tenant=name) for name in "aba"]
    assert [g.open("chat").check(*payment(900)).allowed for g in guards] == [True, True, False]


@pytest.mark.slow
def test_a_process_keeps_only_its_latest_conversations(store_url, policy, monkeypatch):
    monkeypatch.setattr(limits, "CONVERSATIONS", 3)
    guard, states = Guard.from_file(policy(), store=store_url), []
    for number in range(10):
        conversation = guard.open(f"chat {number}")
        assert conversation.check(*payment(900))
        states.append(weakref.ref(conversation._state))
    del conversation
    gc.collect()
    assert [each() is not None for each in states] == [False] * 7 + [True] * 3
    store = open_store(store_url)
    assert len(list(store.streams(CHAT.tenant))) == (10 if store.is_durable else 3)
    decision = guard.open("chat 0").check(*payment(900))
    assert decision.rules == ("limit",) if store.is_durable else "forgotten" in decision.errors[0]


def test_an_index_pushes_no_conversation_out_of_memory(monkeypatch):
    monkeypatch.setattr(limits, "CONVERSATIONS", 1)
    monkeypatch.setattr(limits, "INDEX_ENTRIES", 2)
    store, entries = MemoryStore(), [CHAT._replace(kind="index", name=name) for name in "abc"]
    for address in (CHAT, *entries):
        store.open(address)
    assert [bool(store.find(each)) for each in (CHAT, *entries)] == [True, False, True, True]


def test_memory_knows_what_it_forgot_by_its_text(monkeypatch):
    monkeypatch.setattr(limits, "CONVERSATIONS", 1)
    store = MemoryStore()
    store.open(CHAT._replace(name=StrEnum("Id", ["chat"]).chat))
    store.open(OTHER)
    with pytest.raises(StoreError, match="forgotten"):
        store.open(CHAT)
