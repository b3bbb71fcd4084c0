"""What the store's tests share."""

import multiprocessing
import sqlite3
import traceback
from contextlib import closing, contextmanager

import psycopg

from evaluator.store.base import CONVERSATION, TENANT, Address
from evaluator.store.urls import open_store, sqlite_path

FORK = multiprocessing.get_context("fork")
CHAT = Address(TENANT, CONVERSATION, "chat")
REFUND = ("refund", {"id": "A", "amount": 5})


def payment(amount):
    return "pay", {"to": "kim", "amount": amount}


def stored(url, kind, address=CHAT):
    store = open_store(url)
    return [event for event in store.read(store.find(address)) if isinstance(event, kind)]


@contextmanager
def connected(url):
    """Beside the store, as an administrator would be."""
    if path := sqlite_path(url):
        connection = sqlite3.connect(path, isolation_level=None)
    else:
        connection = psycopg.connect(url, autocommit=True)
    with closing(connection):
        yield connection


def administer(url, *statements):
    with connected(url) as connection:
        for statement in statements:
            connection.execute(statement)


def in_processes(count, work):
    """What `work(number, barrier)` gives in each of so many processes."""
    barrier, results = FORK.Barrier(count, timeout=120), FORK.SimpleQueue()

    def run(number):
        try:
            results.put((number, work(number, barrier)))
        except BaseException:
            barrier.abort()
            results.put((number, AssertionError(traceback.format_exc())))
            raise

    processes = [FORK.Process(target=run, args=(number,), daemon=True) for number in range(count)]
    for process in processes:
        process.start()
    found = dict(results.get() for _ in processes)
    for process in processes:
        process.join()
    for each in found.values():
        if isinstance(each, AssertionError):
            raise each
    return [found[number] for number in range(count)]
