"""Proved invariants against what really ran, in conversations that real guards see through.

POLICYEVAL_WORLDS sets how many policies are generated.
"""

import os
from collections import Counter
from dataclasses import replace
from functools import cache, partial
from itertools import count
from random import Random

import pytest

from evaluator import Guard
from evaluator.base import limits
from evaluator.base.errors import Source
from evaluator.policy.defense import Defense
from evaluator.review.proofs import prove
from evaluator.store.memory import MemoryStore
from evaluator.tools.tables import read_tables
from evaluator.trace.events import Proposal
from evaluator.trace.tally import Tally
from tests.policy.shop import ALLOW
from tests.solver import world
from tests.solver.world import ACTING, KEYS, PROBES, Call

pytestmark = pytest.mark.slow

WORLDS = int(os.environ.get("POLICYEVAL_WORLDS", "40"))
# Short runs, since each failed call leaves less that can be allowed.
RUNS, EVENTS = 4, 30
FATES = ["done"] * 6 + ["cancelled", "cancelled", "failed", "failed after its effect"]
SEEDS = range(WORLDS * RUNS)
CUSTOMERS = ["kim", "kim", "lee"]


class BrokenError(AssertionError):
    pass


@cache
def proved(seed):
    """A defense, its rules, and the claims that `prove` accepts of it."""
    trackers, rules, claims = world.policy(Random(seed))
    files = world.TABLES | {f"trackers/{own.name}.cedar": own.text() for own in trackers}
    tables = read_tables("tables", files, lambda name: Source(name, files[name]))

    def defense(start, found):
        text = start + "\n".join(claim.text(number) for number, claim in enumerate(found))
        return Defense(Source("policy.cedar", text), tables)

    policy = defense(ALLOW, rules)
    statuses = [proof.status for proof in prove(policy, defense("", claims))]
    assert {"proved", "vacuous"}.issuperset(statuses[: len(rules)]), seed
    held = zip(claims, statuses, strict=True)
    return policy, rules, [claim for claim, status in held if status in ("proved", "vacuous")]


class Run:
    """Two conversations, which move between guards on one store while their calls overlap."""

    def __init__(self, seed, store):
        self.seed, self.random, self.world = seed, Random(seed), world.World()
        policy, self.rules, self.claims = proved(seed // RUNS)
        self.fates = FATES if seed % 2 else FATES[:-2]
        clock, load = lambda: self.world.now, lambda *_: [policy]
        self.new_guard = partial(Guard.from_file, "", store=store, clock=clock, _load=load)
        self.guards = [self.new_guard(), self.new_guard()]
        self.customers = {chat: self.random.choice(CUSTOMERS) for chat in ("one", "two")}
        self.chats = {
            chat: guard.open(chat, attributes={"customer": self.customers[chat]})
            for chat, guard in zip(self.customers, self.guards, strict=True)
        }
        self.open, self.ids, self.outcomes = [], count(), Counter()

    def overlapping(self):
        events = [self.begin, self.advance, self.wait, self.resume, self.say]
        for event in self.random.choices(events, [5, 9, 1, 1, 1], k=EVENTS):
            event()
            self.probe()
        return self.outcomes

    def proposal(self, tool):
        choice, chat = self.random.choice, self.random.choice(["one", "one", "one", "two"])
        args = choice(KEYS), choice([1, 2, 3])
        outcome = choice([1, 2, 3]), choice([False, False, True]), choice(self.fates)
        call = Call(str(next(self.ids)), chat, self.customers[chat], tool, *args, *outcome)
        return replace(call, message=len(self.world.said[chat]))

    def check(self, call):
        chat = self.chats[call.chat]
        speaker = chat.child(agent="helper") if self.random.random() < 0.1 else chat
        decision = speaker.check(call.tool, call.args, id=call.id)
        self.outcomes["error" if decision.errors else decision.outcome] += 1
        for claim in self.claims if decision else ():
            if claim.tool == call.tool and claim.condition.holds(self.world, call):
                raise BrokenError(self.seed, call, claim.condition.text)
        return decision

    def probe(self):
        """Try the calls that only just break a claim."""
        for claim in (claim for claim in self.claims if claim.tool in PROBES):
            call = self.proposal(claim.tool)
            tries = [replace(call, amount=amount) for amount in range(12)]
            breaks = [claim.condition.holds(self.world, each) for each in tries]
            edges = [n for n in range(12) if breaks[n] and not all(breaks[max(n - 1, 0) : n + 2])]
            for amount in edges or [0] * breaks[0]:
                self.check(tries[amount])

    def begin(self):
        if self.check(call := self.proposal(self.random.choice(ACTING))):
            self.open.append(call)

    def advance(self):
        """Some call has its effect, or ends."""
        if not self.open:
            return
        call = self.random.choice(self.open)
        if call.time is None and call.fate != "cancelled":
            self.reach(call)
        else:
            self.end(call)
            self.open.remove(call)

    def reach(self, call):
        self.world.reach(call)
        for claim in self.claims:
            if claim.tool == call.tool and not claim.promise(self.world, call):
                raise BrokenError(self.seed, call, f"the total has passed {claim.condition.text}")

    def end(self, call):
        chat = self.chats[call.chat]
        if call.fate == "cancelled":
            chat.cancel(call.id)
        else:
            chat.observe(call.tool, call.args, call.output, id=call.id, failed=call.has_failed)

    def say(self):
        chat, text = self.random.choice(list(self.chats)), self.random.choice(["Yes", "No"])
        self.world.said[chat].append(text)
        self.chats[chat].user(text)

    def wait(self):
        self.world.now += self.random.choice([1, 4, 9, 11])

    def resume(self):
        random, chat = self.random, self.random.choice(list(self.chats))
        if random.random() < 0.3:
            self.guards[0] = self.new_guard()
        guard = random.choice(self.guards)
        if random.random() < 0.5:
            self.chats[chat] = guard.restore(self.chats[chat].save())
        else:
            self.customers[chat] = random.choice([self.customers[chat], *CUSTOMERS])
            self.chats[chat] = guard.open(chat, attributes={"customer": self.customers[chat]})


def test_nothing_that_really_ran_breaks_a_proved_invariant():
    outcomes = sum((Run(seed, MemoryStore()).overlapping() for seed in SEEDS), Counter())
    assert outcomes["allow"] > 5 * len(SEEDS) and outcomes["error"] < outcomes.total() / 5
    claims = [len(proved(seed)[2]) - len(proved(seed)[1]) for seed in range(WORLDS)]
    assert min(claims) < max(claims)


def test_nor_on_a_store_that_outlasts_its_guards(tmp_path):
    for seed in SEEDS[::19]:
        assert Run(seed, f"sqlite:///{tmp_path}/{seed}.db").overlapping()["allow"]


def test_where_no_call_is_in_doubt_the_guard_denies_no_more_than_the_rules_say():
    for seed in SEEDS[::RUNS]:
        run = Run(seed, MemoryStore())
        for tool in run.random.choices([*ACTING, *ACTING, *PROBES], k=2 * EVENTS):
            call = run.proposal(tool)
            call.fate = "cancelled" if call.has_failed else call.fate
            met = (r for r in run.rules if r.tool == tool and r.condition.holds(run.world, call))
            decision = run.check(call)
            assert decision.allowed != any(met), (seed, call)
            if decision:
                if call.has_effect:
                    run.reach(call)
                run.end(call)
            if run.random.random() < 0.2:
                run.random.choice([run.wait, run.wait, run.say])()


def ignoring(phases):
    def apply(self, change, real=Tally.apply):
        if change.phase not in phases:
            real(self, change)

    return apply


def clearing_overlaps(self, clearing, real=Tally._clear):
    clearing.started = clearing.ended
    real(self, clearing)


def keeping_the_last_to_end(self, entry, counted):
    for key in counted.keys or ():
        self.latest.pop(key, None)


FAULTS = {
    "a call counts only once it ends": (Tally, "apply", ignoring(["start"])),
    "a call in doubt has run": (Proposal, "assumes", lambda self, doubt, cases=2: cases - 1),
    "a call in doubt has not run": (Proposal, "assumes", lambda self, doubt, cases=2: 0),
    "all and none are enough": (Proposal, "is_uneven", lambda self, fact: False),
    "a clearing takes the calls that overlap it": (Tally, "_clear", clearing_overlaps),
    "the last output is the latest value": (Tally, "_outdate", keeping_the_last_to_end),
    "a running call leaves the window": (limits, "OPEN_CALL_SECONDS", 0),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(fault, monkeypatch):
    monkeypatch.setattr(*FAULTS[fault])
    with pytest.raises(BrokenError):
        for seed in SEEDS:
            Run(seed, MemoryStore()).overlapping()
