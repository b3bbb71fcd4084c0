"""Real replicas on a real PostgreSQL."""

import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import cycle
from typing import NamedTuple

import httpx
import psycopg
import pytest

from evaluator.store.base import CONVERSATION, TENANT
from evaluator.store.urls import open_store
from evaluator.trace.events import Ruling
from tests.service.served import KEYS, serving

AMOUNT, AFFORDABLE = 90, 11  # the limit is 1,000
MAIL = {"to": "kim@corp.example"}
PLANTED = """
import os
from evaluator.guard.questions import Questions
from evaluator.guard.remote import RemoteConversation
from evaluator.trace.loop import Loop

shares, rule = Loop.shares, Questions.rule
Loop.shares = lambda *given: [s._replace(owner=f"{s.owner} {os.getpid()}") for s in shares(*given)]
Questions.rule = lambda self, ruling: ruling.call.approved or rule(self, ruling)
RemoteConversation._is_done = lambda *given: False
"""


class Check(NamedTuple):
    id: str  # also its Idempotency-Key
    agent: str  # each has a limit of its own
    chat: str
    tool: str
    args: dict

    def send(self, replica):
        return replica.client.check(self.chat, self.tool, self.args, self.id, once=self.id)


def prepare(replicas, agent):
    """Twice the payments that it can afford, over three chats, and six uses of one approval."""
    one, other = (replica.client for replica in replicas)
    chats = [f"{agent} {number}" for number in range(3)]
    for chat in chats:
        one.say(chat, agent=agent).raise_for_status()
    other.answer(one.check(chats[0], "mail", MAIL).json()["approval"]).raise_for_status()
    calls = [(chats[n % 3], "pay", {"amount": AMOUNT}) for n in range(2 * AFFORDABLE)]
    calls[6:6] = [(chats[0], "mail", MAIL)] * 6
    return [Check(f"{agent} call {n}", agent, *call) for n, call in enumerate(calls)]


def under_load(victim, survivor, checks, fatal):
    """Each check's answer. The victim is killed as the fatal one is answered, among others."""
    retried = []

    def send(check, replica):
        with suppress(httpx.TransportError):
            answer = check.send(replica).raise_for_status().json()
            if check is fatal:
                victim.kill()
            return answer
        retried.append(check)
        return check.send(survivor).raise_for_status().json()

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(send, checks, cycle([victim, survivor])))
    assert retried and victim.wait() == -9
    return answers


def stored_outcomes(url):
    with closing(open_store(url)) as store:
        streams = [each.stream for each in store.streams(TENANT, CONVERSATION)]
        events = [event for stream in streams for event in store.read(stream)]
    return Counter((e.call.id, e.decision.outcome) for e in events if isinstance(e, Ruling))


def faults(policy, url, env):
    with ExitStack() as stack:
        replicas = [stack.enter_context(serving(policy, "--store", url, env=env)) for _ in "ab"]
        # Three meet their limits on both replicas, one as the victim dies, and one after that.
        rounds = [prepare(replicas, agent) for agent in "abcde"]
        checks = [check for own in rounds for check in own]
        answers = under_load(*replicas, checks, fatal=rounds[3][4])
        # As if every answer had been lost on its way.
        again = [check.send(replicas[1]).json() for check in checks]
    told = [(check, answer["outcome"]) for check, answer in zip(checks, answers, strict=True)]
    allowed = Counter((check.agent, check.tool) for check, outcome in told if outcome == "allow")
    paid, mailed = ([allowed[agent, tool] for agent in "abcde"] for tool in ("pay", "mail"))
    stored = stored_outcomes(url)
    found = {
        "a limit was passed": max(paid) > AFFORDABLE,
        "a limit was reached early": min(paid) < AFFORDABLE,
        "an approval was used twice": max(mailed) > 1,
        "an approval was lost": min(mailed) < 1,
        "a decision was lost": any(not stored[check.id, outcome] for check, outcome in told),
        "a decision counted twice": stored.total() > len(checks) + len(rounds),  # and their asks
        "a retry got another answer": again != answers,
    }
    return {fault for fault, is_found in found.items() if is_found}


@pytest.mark.slow
def test_a_replica_is_killed_under_load(policy, postgres_url):
    assert faults(policy, postgres_url, KEYS) == set()


@pytest.mark.slow
def test_that_finds_planted_faults(policy, postgres_url, write):
    env = KEYS | {"PYTHONPATH": str(write("planted/sitecustomize.py", PLANTED).parent)}
    expected = {"a limit was passed", "an approval was used twice", "a decision counted twice"}
    assert faults(policy, postgres_url, env) >= expected


def until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


def is_closed(replica):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", httpx.URL(replica.url).port)) != 0


@pytest.mark.slow
def test_sigterm_lets_a_running_request_end(policy, postgres_url, cluster):
    with serving(policy, "--store", postgres_url) as replica, ThreadPoolExecutor() as pool:
        replica.client.say("chat")
        with psycopg.connect(postgres_url) as obstacle:
            obstacle.execute("LOCK policyeval_events IN EXCLUSIVE MODE")
            running = pool.submit(replica.client.check, "chat", "pay", {"amount": 1})
            until(lambda: cluster.execute("SELECT 1 FROM pg_locks WHERE NOT granted"))
            replica.terminate()
            until(lambda: is_closed(replica))
            assert not running.done()
        assert running.result().json()["outcome"] == "allow"
        assert replica.wait(60) == 0
    assert stored_outcomes(postgres_url) == {("c", "allow"): 1}
