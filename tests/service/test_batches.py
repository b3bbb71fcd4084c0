import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from evaluator.service import batches
from evaluator.store import sqlite
from evaluator.store.base import CONVERSATION, Address
from evaluator.store.sqlite import SqliteStore

NORMAL, FULL = 1, 2


@pytest.fixture
def store(tmp_path):
    return SqliteStore(tmp_path / "state.db")


def test_requests_share_a_sync_of_the_log_and_none_is_answered_before_it(store, monkeypatch):
    steps = []
    monkeypatch.setattr(batches, "_BATCH_SECONDS", 60)
    monkeypatch.setattr(batches, "_PATIENCE_SECONDS", 60)
    monkeypatch.setattr(sqlite, "_sync", lambda file: steps.append(os.fstat(file).st_ino))
    runner = batches.Batches(store)

    async def request():
        await runner.run(steps.append, "work")
        steps.append("answer")

    async def three():
        await asyncio.gather(request(), request(), request())

    asyncio.run(three())
    assert steps == [*["work"] * 3, os.stat(f"{store.path}-wal").st_ino, *["answer"] * 3]


def test_a_slow_or_failing_request_holds_up_no_other(store):
    runner, released = batches.Batches(store), threading.Event()

    async def requests():
        before, slow = runner.run(int, "1"), runner.run(released.wait, 60)
        failing, after = runner.run(int, "x"), runner.run(int, "2")
        assert (await before, await after, slow.done()) == (1, 2, False)
        with pytest.raises(ValueError):
            await failing
        released.set()
        assert await slow

    asyncio.run(requests())


def test_only_the_thread_that_will_sync_commits_without(store):
    def level(name):
        store.open(Address("default", CONVERSATION, name))
        return store._connection.execute("PRAGMA synchronous").fetchone()[0]

    with store.unsynced(), ThreadPoolExecutor() as other:
        assert [level("a"), other.submit(level, "b").result(), level("c")] == [NORMAL, FULL, NORMAL]
        store.close()
        assert level("d") == NORMAL
    assert level("e") == FULL


def test_after_a_failed_sync_nothing_is_allowed(client, monkeypatch):
    client.say("chat")
    with monkeypatch.context() as patch:
        patch.setattr(sqlite, "_sync", lambda file: os.fsync(1 << 20))
        assert client.check("chat", "pay", {"amount": 1}, once="a").status_code == 503
    again = client.check("chat", "pay", {"amount": 1}, once="a")
    assert (again.status_code, "failed to sync" in again.text) == (503, True)
    assert client.http.get("/healthz").json()["status"] == "down"
