from evaluator.store.base import Address
from evaluator.store.urls import open_store
from evaluator.trace.events import Note


def test_what_is_appended_is_read(store_url):
    store, address = open_store(store_url), Address("t", "conversation", "a")
    assert store.append([(store.open(address), [Note("a", 1)])])
    assert store.read(store.open(address)) == [Note("a", 1)]
