"""Processes that race, are killed, and lose their database."""

import itertools
import os
import random
import time

import pytest

from evaluator import Guard, read_corpus
from evaluator.measure.contenders import single_contender
from evaluator.measure.timeline import Timeline
from evaluator.policy.defense import load_defense
from evaluator.store.base import CONVERSATION, TENANT
from evaluator.store.urls import open_store
from evaluator.trace.events import Ruling
from tests.policy.shop import on
from tests.store.helpers import FORK, REFUND, in_processes, payment

EACH_SCOPE = pytest.mark.parametrize("is_shared", [False, True], ids=["one chat", "per agent"])


def rulings(url):
    store = open_store(url)
    events = (e for each in store.streams(TENANT, CONVERSATION) for e in store.read(each.stream))
    return [event for event in events if isinstance(event, Ruling)]


def replayed(url, policy):
    """Each call's decision, by its id."""
    with Timeline(read_corpus(url)) as timeline:
        ended = timeline.decisions([single_contender(load_defense(policy))])
        return {step.id: decision for _, (calls,) in ended for step, _, decision in calls}


@pytest.mark.slow
@EACH_SCOPE
def test_eight_processes_race_for_one_limit(durable_url, policy, is_shared):
    guard = Guard.from_file(policy(is_shared), store=durable_url)

    def work(number, barrier):
        barrier.wait()
        decisions = {}
        for turn in range(12):
            id = f"{number}.{turn}"
            conversation = guard.open(f"chat {number}.{turn % 3}" if is_shared else "chat")
            decisions[id] = conversation.check(*payment(30), id=id)
            if decisions[id]:
                assert conversation.observe(*payment(30), "paid", id=id) == "paid"
        return decisions

    live = {id: each for found in in_processes(8, work) for id, each in found.items()}
    assert sum(each.allowed for each in live.values()) == 33
    assert all(each.allowed or each.rules == ("limit",) for each in live.values())
    assert {each.call.id: each.decision for each in rulings(durable_url)} == live
    assert replayed(durable_url, policy(is_shared)) == live


@pytest.mark.slow
def test_eight_processes_race_for_one_approval(durable_url, policy):
    guard = Guard.from_file(policy(), store=durable_url)

    def work(number, barrier):
        conversation, outcomes = guard.open("chat"), []
        for turn in range(8):
            if turn == number:
                conversation.approve(*REFUND)
            barrier.wait()
            outcomes.append(conversation.check(*REFUND).outcome)
            barrier.wait()
        return outcomes

    for outcomes in zip(*in_processes(8, work), strict=True):
        assert sorted(outcomes) == ["allow"] + ["ask"] * 7


@EACH_SCOPE
def test_a_writer_that_loses_every_race_gets_its_turn(durable_url, policy, is_shared, monkeypatch):
    store, path = open_store(durable_url), policy(is_shared)
    ours = Guard.from_file(path, store=store).open("chat")
    theirs = Guard.from_file(path, store=durable_url).open("other" if is_shared else "chat")

    def overtaken(batches, append=store.append):
        assert theirs.check(*payment(300))
        return append(batches)

    def unhindered(streams, build, append_locked=store.append_locked):
        with monkeypatch.context() as patch:  # a back end may build it on `append`
            patch.delattr(store, "append")
            return append_locked(streams, build)

    monkeypatch.setattr(store, "append", overtaken)
    monkeypatch.setattr(store, "append_locked", unhindered)
    assert ours.check(*payment(300))
    assert ours.check(*payment(300)).rules == ("limit",)


def test_no_detector_runs_while_the_store_is_locked(store, policy, monkeypatch):
    score = "context.scores.injection.context"
    rule = f'forbid {on("pay")} when {{ {score}.greaterThan(decimal("0.5")) }};'
    path, locks, seen = policy(rules=rule), [], []

    def detector(text):
        seen.append((text, bool(locks)))
        return 0.9

    def append_locked(streams, build, append_locked=store.append_locked):
        locks.append(streams)
        try:
            return append_locked(streams, build)
        finally:
            locks.pop()

    monkeypatch.setattr(store, "append_locked", append_locked)
    ours = Guard.from_file(path, store=store, detectors=detector).open("chat")
    theirs = Guard.from_file(path, store=store, detectors=lambda text: 0).open("chat")
    theirs.observe("read", {}, "news")
    decision = ours.check(*payment(1))
    assert seen == [("news", False)] and not decision and not decision.errors


class Payers:
    """Processes that pay without end, and tell of each call once it is allowed."""

    def __init__(self, guard, is_shared, told):
        self._guard, self._is_shared, self._told = guard, is_shared, told
        self._numbers = itertools.count()
        told.touch()
        self.processes = [self.start() for _ in range(3)]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self.processes:
            process.kill()
            process.join()

    def start(self):
        process = FORK.Process(target=self._pay, args=(next(self._numbers),), daemon=True)
        process.start()
        return process

    def _pay(self, number):
        told = os.open(self._told, os.O_WRONLY | os.O_APPEND)
        conversation = self._guard.open(f"chat {number}" if self._is_shared else "chat")
        for turn in itertools.count():
            if conversation.check(*payment(0.01), id=(id := f"{number}.{turn}")):
                os.write(told, f"{id}\n".encode())
                conversation.observe(*payment(0.01), "paid", id=id)
            else:
                time.sleep(0.01)

    def allowed(self):
        return self._told.read_text().split()

    def wait_for(self, more):
        goal, latest = len(self.allowed()) + more, time.monotonic() + 120
        while len(self.allowed()) < goal:
            assert time.monotonic() < latest
            time.sleep(0.001)


def assert_all_count(guard, policy, url, allowed):
    ids = [each.call.id for each in rulings(url) if each.decision.allowed]
    assert set(allowed) <= set(ids) and len(set(ids)) == len(ids)
    left, conversation = 100_000 - len(ids), guard.open("chat")
    assert conversation.check(*payment((left + 1) / 100), id="too much").rules == ("limit",)
    assert conversation.check(*payment(left / 100), id="the rest")
    assert replayed(url, policy) == {each.call.id: each.decision for each in rulings(url)}


@pytest.mark.slow
@EACH_SCOPE
def test_a_killed_process_loses_no_allowed_call(durable_url, policy, is_shared, tmp_path):
    guard, rng = Guard.from_file(policy(is_shared), store=durable_url), random.Random(20)
    with Payers(guard, is_shared, tmp_path / "told") as payers:
        for _ in range(15):
            payers.wait_for(rng.randint(1, 10))
            time.sleep(rng.random() / 200)
            victim = payers.processes.pop(rng.randrange(3))
            victim.kill()
            victim.join()
            payers.processes.append(payers.start())
    assert_all_count(guard, policy(is_shared), durable_url, payers.allowed())


@pytest.mark.slow
def test_a_restart_of_the_database_loses_no_allowed_call(cluster, postgres_url, policy, tmp_path):
    guard = Guard.from_file(policy(True), store=postgres_url)
    with Payers(guard, True, tmp_path / "told") as payers:
        for immediate in (False, True, True):
            payers.wait_for(20)
            cluster.stop(immediate)
            cluster.start()
        payers.wait_for(20)
    assert_all_count(guard, policy(True), postgres_url, payers.allowed())
