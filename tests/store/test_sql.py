"""Making, migrating and opening the tables and files."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from evaluator import InputError
from evaluator.store import sql
from evaluator.store.base import StoreError
from evaluator.store.sqlite import SqliteStore
from evaluator.store.urls import open_store
from evaluator.trace.events import Message, Note
from tests.store.helpers import CHAT, administer, connected, in_processes, stored

A = Message("a")
STEP = ("ALTER TABLE policyeval_streams ADD COLUMN more {bytes}",)


@pytest.mark.slow
def test_processes_that_race_to_make_a_store_and_a_stream_get_the_same(sql_url):
    def work(number, barrier):
        barrier.wait()
        store = open_store(sql_url)
        barrier.wait()
        store.add(stream := store.open(CHAT), [Note("n", number)])
        return stream.key

    assert len(set(in_processes(8, work))) == 1
    assert sorted(note.value for note in stored(sql_url, Note)) == list(range(8))


@pytest.mark.slow
def test_a_later_release_migrates_once_and_this_one_then_refuses(sql_url):
    running = open_store(sql_url)
    running.add(stream := running.open(CHAT), [A])

    def later_release(number, barrier):
        sql.MIGRATIONS += (STEP,)
        barrier.wait()
        return stored(sql_url, Message)

    assert in_processes(4, later_release) == [[A]] * 4
    with connected(sql_url) as connection:
        assert connection.execute("SELECT more FROM policyeval_streams").fetchall() == [(None,)]
    for use in (lambda: open_store(sql_url), lambda: running.append([(stream, [A])])):
        with pytest.raises(StoreError, match="a newer release wrote this store"):
            use()


def test_a_migration_that_fails_changes_nothing(sql_url, monkeypatch):
    open_store(sql_url)
    released = sql.MIGRATIONS
    monkeypatch.setattr(sql, "MIGRATIONS", (*released, (*STEP, "SELECT * FROM missing")))
    with pytest.raises(StoreError, match="missing"):
        open_store(sql_url)
    monkeypatch.setattr(sql, "MIGRATIONS", (*released, STEP))
    assert open_store(sql_url).find(CHAT) is None


def test_a_reader_makes_no_store(sql_url, tmp_path):
    for _ in range(2):
        with pytest.raises(InputError, match="there is no such store"):
            open_store(sql_url, must_exist=True)
    assert not os.listdir(tmp_path)


def test_a_schema_that_comes_first_on_the_path_does_not_hide_the_tables(postgres_url):
    store = open_store(postgres_url)
    store.add(store.open(CHAT), [A])
    administer(postgres_url, "CREATE SCHEMA tester")
    assert stored(postgres_url, Message) == [A]


@pytest.mark.slow
def test_a_store_that_is_in_use_survives_forks(sql_url):
    store = open_store(sql_url)

    def add(number, barrier=None):
        stream = store.open(CHAT)
        for _ in range(20):
            store.add(stream, [Note("n", number)])

    with ThreadPoolExecutor() as pool:
        threads = [pool.submit(add, number) for number in (4, 5)]
        in_processes(4, add)
        for thread in threads:
            thread.result()
    add(6)
    assert sorted(note.value for note in stored(sql_url, Note)) == sorted([*range(7)] * 20)


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}


def test_its_files_are_private_whatever_the_umask(tmp_path):
    before, path = os.umask(0), tmp_path / "new" / "s.db"
    try:
        store = SqliteStore(path)
        store.add(store.open(CHAT), [A])
    finally:
        os.umask(before)
    private = dict.fromkeys(["s.db", "s.db-wal", "s.db-shm"], 0o600)
    assert modes(tmp_path) == {"new": 0o700} and modes(path.parent) == private
    for each in path.parent.iterdir():
        each.chmod(0o666)
    SqliteStore(path)
    assert modes(path.parent) == private


def test_a_link_leads_to_the_same_private_store(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real" / "s?#%41.db")
    store = SqliteStore(tmp_path / "link")
    store.add(store.open(CHAT), [A])
    assert stored(f"sqlite:///{tmp_path}/real/s%3F#%2541.db", Message) == [A]
    assert set(modes(tmp_path / "real").values()) == {0o600}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("", "an ordinary file"),
        ("notes.txt", "not a database"),
        ("notes.txt/s.db", "File exists"),
        ("a%00b", "embedded null"),
    ],
)
def test_what_cannot_be_a_store_is_refused_and_left_as_it_is(write, tmp_path, name, cause):
    notes = write("notes.txt", "mine " * 1000)
    before = modes(tmp_path)
    with pytest.raises(StoreError, match=cause):
        open_store(f"sqlite:///{tmp_path}/{name}")
    assert notes.read_text() == "mine " * 1000 and modes(tmp_path) == before
