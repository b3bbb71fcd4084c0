"""A store that fails denies with the cause, is never taken for empty, and works once it is back."""

import json
import os
import random
import resource
import select
import shutil
import signal
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest

from evaluator import Guard, InputError
from evaluator.guard.conversation import WITHHELD
from evaluator.store import base
from evaluator.store.base import StoreError
from evaluator.store.sqlite import SqliteStore
from evaluator.store.urls import open_store, sqlite_path
from evaluator.trace.events import Approval, Message, Output
from tests.store.helpers import (
    CHAT,
    REFUND,
    administer,
    connected,
    in_processes,
    payment,
    stored,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/state.db"


def cause(decision):
    assert decision.outcome == "deny"
    return decision.errors[0]


def assert_rides_out(policy, url, outage, why):
    """`outage` is a context manager."""
    guard = Guard.from_file(policy, store=url)
    conversation = guard.open("chat")
    assert conversation.check(*payment(900), id="1")
    with outage:
        assert why in cause(conversation.check(*payment(1)))
        assert conversation.observe(*payment(900), "paid", id="1") == WITHHELD
        conversation.user("Thanks")
        assert why in cause(guard.open("new").check(*payment(1)))
    assert conversation.check(*payment(101)).rules == ("limit",)
    assert conversation.check(*payment(100)) and guard.open("new").check(*payment(0))
    assert [event.text for event in stored(url, Output | Message)] == ["paid", "Thanks"]


def test_a_server_that_is_down(policy, postgres_url, cluster):
    @contextmanager
    def down():
        cluster.stop()
        try:
            yield
        finally:
            cluster.start()

    assert_rides_out(policy(), postgres_url, down(), "Connection refused")


def test_a_restart_between_two_calls_goes_unnoticed(policy, postgres_url, cluster):
    conversation = Guard.from_file(policy(), store=postgres_url).open("chat")
    cluster.stop(immediate=True)
    cluster.start()
    assert conversation.check(*payment(1))


def test_a_server_that_hangs(policy, postgres_url, cluster, short_waits):
    conversation = Guard.from_file(policy(), store=postgres_url).open("chat")
    short_waits()
    with cluster.frozen():
        assert "timeout expired" in cause(conversation.check(*payment(900)))
        assert "timeout expired" in cause(conversation.check(*payment(900)))  # as it connects
    short_waits(False)
    assert conversation.check(*payment(900))


def test_a_lock_that_is_held_for_too_long(policy, sql_url, short_waits):
    @contextmanager
    def locked():
        lock = "BEGIN; LOCK policyeval_streams IN EXCLUSIVE MODE"
        with connected(sql_url) as connection:
            connection.execute("BEGIN IMMEDIATE" if sqlite_path(sql_url) else lock)
            short_waits()
            yield
            short_waits(False)

    assert_rides_out(policy(), sql_url, locked(), "lock")


def test_calls_in_line_do_not_each_wait_in_full(sqlite_url, short_waits, monkeypatch):
    store, waits = open_store(sqlite_url), []
    stream, begun = store.open(CHAT), store._begun
    monkeypatch.setattr(
        store, "_begun", lambda w, seconds: waits.append(seconds) or begun(w, seconds)
    )
    monkeypatch.setattr(base, "WAIT_SECONDS", 1)
    with connected(sqlite_url) as connection:
        connection.execute("BEGIN IMMEDIATE")
        for _ in range(2):
            with pytest.raises(StoreError, match="locked"):
                store.append([(stream, [Message("")])])
    assert waits == [1, 0.1]


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_full_disk(policy, sqlite_url, is_shared):
    @contextmanager
    def full():
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, usual[1]))
        yield
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    path = policy(is_shared)
    in_processes(1, lambda *_: assert_rides_out(path, sqlite_url, full(), "disk"))


def test_a_full_server(policy, postgres_url):
    @contextmanager
    def full():
        administer(
            postgres_url,
            "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS"
            " $$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$",
            "CREATE TRIGGER fail BEFORE INSERT ON policyeval_events EXECUTE FUNCTION fail()",
        )
        yield
        administer(postgres_url, "DROP FUNCTION fail CASCADE")

    assert_rides_out(policy(), postgres_url, full(), "No space left")


def test_a_server_that_only_reads(policy, postgres_url, cluster):
    name = postgres_url.rpartition("/")[2]

    @contextmanager
    def read_only():
        cluster.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        others = f"FROM pg_stat_activity WHERE datname = '{name}'"
        cluster.execute(f"SELECT pg_terminate_backend(pid, 60000) {others}")
        yield
        assert open_store(postgres_url, must_exist=True).find(CHAT)
        cluster.execute(f"ALTER DATABASE {name} RESET ALL")

    assert_rides_out(policy(), postgres_url, read_only(), "read-only")


def test_a_file_that_only_reads(policy, sqlite_url, monkeypatch):
    store = open_store(sqlite_url)

    @contextmanager
    def read_only():  # no mode keeps root from writing
        with monkeypatch.context() as patch:
            patch.setattr("evaluator.store.sqlite.SETTINGS", ["query_only = ON"])
            store.close()
            yield

    assert_rides_out(policy(), store, read_only(), "readonly")


def test_a_file_that_is_away(policy, sqlite_url):
    path = sqlite_path(sqlite_url)

    @contextmanager
    def away():
        os.rename(path, f"{path}.away")
        yield
        with pytest.raises(StoreError, match="has been removed"):
            open_store(sqlite_url)
        os.rename(f"{path}.away", path)

    assert_rides_out(policy(), sqlite_url, away(), "file is gone")


def test_a_store_that_is_made_anew_is_not_taken_for_the_old_one(policy, sql_url, tmp_path):
    guard = Guard.from_file(policy(True), store=sql_url)
    conversation = guard.open("chat")
    assert conversation.check(*payment(900))
    if sqlite_path(sql_url):
        for path in tmp_path.glob("state.db*"):
            path.unlink()
    else:
        administer(sql_url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert "the store" in cause(conversation.check(*payment(900)))
    open_store(sql_url)
    for each in (conversation, guard.open("chat"), guard.open("other")):
        assert "replaced" in cause(each.check(*payment(900)))


def paid_900(policy, url):
    """In a store that is then closed, so that its file is whole."""
    store = open_store(url)
    conversation = Guard.from_file(policy, store=store).open("chat")
    for _ in range(3):
        assert conversation.check(*payment(300))
        conversation.observe(*payment(300), "paid " * 1000)
    store.close()
    return conversation


def pays_900_more(policy, url):
    try:
        return Guard.from_file(policy, store=url).open("chat").check(*payment(900))
    except StoreError:
        return None


@pytest.mark.parametrize("size", [0, 1, 100, 4096, 10_000, 30_000])
def test_a_file_that_is_cut_short(policy, sqlite_url, size):
    conversation = paid_900(policy(), sqlite_url)
    os.truncate(sqlite_path(sqlite_url), size)
    assert "the store" in cause(conversation.check(*payment(1)))
    with pytest.raises(StoreError):
        open_store(sqlite_url)


def test_a_file_with_a_page_that_is_overwritten(policy, sqlite_url, tmp_path):
    path, rng = policy(True), random.Random(20)
    paid_900(path, sqlite_url)
    whole = (tmp_path / "state.db").read_bytes()
    for start in range(0, len(whole), 4096):
        for number, page in enumerate([bytes(4096), rng.randbytes(4096)]):
            copy = tmp_path / f"{start}.{number}.db"
            copy.write_bytes(whole[:start] + page + whole[start + 4096 :])
            assert not pays_900_more(path, f"sqlite:///{copy}")


@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM policyeval_events",
        "DELETE FROM policyeval_events WHERE position = 2",
        "DELETE FROM policyeval_events WHERE position > 2",
        "UPDATE policyeval_events SET body = substr(body, 2) WHERE position = 2",
        "UPDATE policyeval_events SET time = 0 WHERE position = 2",
        "UPDATE policyeval_events SET position = 9 - position + 100",
        "UPDATE policyeval_streams SET position = 1",
        "DELETE FROM policyeval_version",
    ],
)
def test_rows_that_are_changed_or_lost(policy, sql_url, damage, is_shared):
    paid_900(policy(is_shared), sql_url)
    guard = Guard.from_file(policy(is_shared), store=sql_url)
    administer(sql_url, damage)
    assert "damaged" in cause(guard.open("other" if is_shared else "chat").check(*payment(1)))


def test_a_store_that_is_put_back_to_an_earlier_state(policy, tmp_path):
    store = SqliteStore(tmp_path / "s.db")
    conversation = Guard.from_file(policy(), store=store).open("chat")
    store.close()
    shutil.copy(tmp_path / "s.db", tmp_path / "backup")
    assert conversation.check(*payment(900))
    store.close()
    shutil.copyfile(tmp_path / "backup", tmp_path / "s.db")
    assert "events are missing" in cause(conversation.check(*payment(1)))


class Relay:
    """Between a store and our server. It can cut the line at the next commit of an event."""

    def __init__(self, port):
        self.cut = None  # or "before" or "after" the server gets it
        self._port = port
        self.listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _carry(self, client):
        with client, socket.create_connection(("127.0.0.1", self._port)) as server:
            has_written = False
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                has_written = b"INTO policyeval_events" in data or (
                    has_written and b"BEGIN" not in data
                )
                if self.cut and has_written and b"COMMIT\0" in data:
                    cut, self.cut = self.cut, None
                    client.shutdown(socket.SHUT_RDWR)
                    if cut == "after":
                        threading.Event().wait(0.1)  # so that the client is back before it
                        server.sendall(data)
                        server.recv(65536)
                    return
                (server if source is client else client).sendall(data)


@pytest.fixture
def relayed(cluster, postgres_url):
    relay = Relay(cluster.port)
    with ExitStack() as stack:
        stack.enter_context(relay.listener)
        stack.callback(relay.listener.shutdown, socket.SHUT_RDWR)
        port = relay.listener.getsockname()[1]
        yield relay, postgres_url.replace(f":{cluster.port}/", f":{port}/")


@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize("cut", ["before", "after"])
def test_an_event_whose_commit_had_no_answer_is_stored_once(
    policy, relayed, postgres_url, tmp_path, cut, is_shared
):
    (relay, url), log = relayed, tmp_path / "audit.jsonl"
    conversation = Guard.from_file(policy(is_shared), store=url, audit_log=log).open("chat")
    other = Guard.from_file(policy(is_shared), store=postgres_url).open("chat")
    assert conversation.check(*payment(900), id="1")
    relay.cut = cut
    assert conversation.observe(*payment(900), "paid", id="1") == WITHHELD
    assert conversation.check(*payment(100))
    relay.cut = cut
    conversation.approve(*REFUND)
    spent = [other.check(*REFUND), conversation.check(*REFUND), conversation.check(*REFUND)]
    assert sum(each.allowed for each in spent) == 1
    assert [len(stored(url, kind)) for kind in (Output, Approval)] == [1, 1]
    logged = [json.loads(line)["event"] for line in log.read_text().splitlines()]
    assert logged.count("output") == 1 and logged.count("approval") == 1


def test_a_call_whose_commit_had_no_answer_is_denied_and_may_count(policy, relayed):
    relay, url = relayed
    conversation = Guard.from_file(policy(), store=url).open("chat")
    relay.cut = "after"
    assert "the store cannot be used" in cause(conversation.check(*payment(900)))
    assert conversation.check(*payment(900)).rules == ("limit",)


def test_a_path_that_lacks_its_fourth_slash_makes_no_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="the store's folder does not exist"):
        open_store("sqlite:///srv/state.db")
    assert list(tmp_path.iterdir()) == []
