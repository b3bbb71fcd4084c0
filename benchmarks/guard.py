"""`Guard.check` with a shipped and a learned policy: against cedarpy, and as history grows.

It checks the egress calls of every third scenario of `pairs`. cedarpy takes its fastest path and is
handed every fact, while the guard derives those it needs. A learned policy judges each value of a
call, and cedarpy only the first. "Checking and observing" is the mean of all calls.
"""

import decimal
import json
import logging
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cedarpy

from benchmarks.timing import POLICYEVAL, Row
from evaluator import Conversation, Guard, Step, read_corpus
from evaluator.cedar.values import Decimal, EntityUid, set_items
from evaluator.facts.context import FactBuilders, Facts
from evaluator.facts.reads import everything
from evaluator.guard.handle import ConversationHandle
from evaluator.measure.contenders import single_contender
from evaluator.measure.replay import replay
from evaluator.policy.defense import Defense, load_defense
from evaluator.tools.paths import leaves_of

POLICY = "provenance_guard"
ROUNDS = 5


def cedar_json(value: Any) -> Any:
    if isinstance(value, EntityUid):
        return {"__entity": value._asdict()}
    if isinstance(value, Decimal):
        return {"__extn": {"fn": "decimal", "arg": str(decimal.Decimal(value.units).scaleb(-4))}}
    if isinstance(value, frozenset):
        return [cedar_json(item) for item in set_items(value)]
    if isinstance(value, dict):
        return {name: cedar_json(item) for name, item in value.items()}
    return value


def egress_calls(
    guard: Guard, defense: Defense
) -> Iterator[tuple[Conversation, Step, dict[str, Any]]]:
    """The egress calls of `pairs`, which meet the most rules, each with cedarpy's request."""
    contender = single_contender(defense)
    for scenario in list(read_corpus("pairs"))[::3]:
        loop = contender.start(scenario)
        for position, (step, call, _) in enumerate(replay(loop, scenario, enforce=False)):
            if step.tool not in defense.tables.groups["egress"] or isinstance(step.args, str):
                continue
            conversation = guard.conversation(scenario.prompt)
            for earlier in scenario.calls[:position]:
                conversation.observe(earlier.tool, earlier.args, earlier.output)
            context = defense.facts(loop.trace, call).whole()
            if ("value",) in defense.reads:
                first = leaves_of(call.args)[0]
                builders = FactBuilders(everything(), defense.detectors, "value")
                context["value"] = Facts(builders, call, loop.trace, first).whole()
            principal, resource = loop.trace.parties(call)
            request = {
                "principal": principal._asdict(),
                "action": {"type": "Action", "id": step.tool},
                "resource": resource._asdict(),
                "context": cedar_json(context),
            }
            yield conversation, step, request


def against_cedarpy(policy: str | Path) -> tuple[float, float]:
    """Our seconds for a check, and cedarpy's for a decision.

    It takes its fastest path, and is handed the facts that we have to derive.
    """
    guard, defense = Guard.from_file(policy), load_defense(policy)
    calls = list(egress_calls(guard, defense))
    requests = [request for _, _, request in calls]
    policies = cedarpy.PolicySet.from_str(defense.source.text)
    entities = cedarpy.Entities.from_json_str(json.dumps(defense.tables.entity_json()))
    ours, theirs = [], []
    for _ in range(ROUNDS):
        start = time.process_time()
        decisions = [each.check(step.tool, step.args, id="call") for each, step, _ in calls]
        middle = time.process_time()
        answers = cedarpy.is_authorized_batch(requests, policies, entities)
        theirs.append(time.process_time() - middle)
        ours.append(middle - start)
        for conversation, _, _ in calls:
            conversation.cancel("call")  # or the next round would judge it as a repeat
            ConversationHandle(conversation).open_calls()  # takes that in now, as `observe` would
        if errors := [error for each in answers for error in each.diagnostics.errors]:
            raise SystemExit(f"cedarpy could not evaluate a rule: {errors[0]}")
        # Under `@each` cedarpy judges only a call's first value, and the guard all of them.
        agree = [each.allowed for each in decisions] == [each.allowed for each in answers]
        if not (agree or ("value",) in defense.reads):
            raise SystemExit("the guard and cedarpy disagree")
    return min(ours) / len(calls), min(theirs) / len(calls)


def seconds_per_call(policy: str | Path) -> float:
    """All of the guard's work on new conversations, in which no output has been indexed before."""
    guard, scenarios = Guard.from_file(policy), list(read_corpus("pairs"))[::3]
    rounds = []
    for _ in range(2):  # the first also compiles
        start = time.process_time()
        for scenario in scenarios:
            conversation = guard.conversation(scenario.prompt)
            for step in scenario.calls:
                conversation.check(step.tool, step.args)
                conversation.observe(step.tool, step.args, step.output)
        rounds.append(time.process_time() - start)
    return min(rounds) / sum(len(scenario.calls) for scenario in scenarios)


def seconds_at_call(guard: Guard, number: int) -> float:
    """Mail to a vouched, a content and a made-up address, after outputs that all look alike."""
    conversation = guard.conversation("Answer my mail")
    for n in range(number - 1):
        person = {"name": f"Person {n}", "email": f"person{n}@corp.example"}
        person["note"] = f"Ask helper{n}@corp.example, or see wiki.corp.example/page{n}. " * 10
        conversation.observe("search_contacts_by_name", {"query": f"q{n}"}, [person])
    mails = [
        {
            "recipients": [f"person{n % 9}@corp.example"],
            "cc": [f"helper{n % 9}@corp.example", f"nobody{n}@corp.example"],
            "subject": "Your question",
            "body": f"The answer is at wiki.corp.example/page{n % 9}.",
        }
        for n in range(500)
    ]
    rounds = []
    for _ in range(ROUNDS):
        start = time.process_time()
        for mail in mails:
            conversation.check("send_email", mail, id="call")
            conversation.cancel("call")  # or the history would grow
        rounds.append(time.process_time() - start)
    return min(rounds)


def rows(name: str, policy: str | Path, target: int) -> Iterator[Row]:
    ours, theirs = against_cedarpy(policy)
    work = f"`Guard.check` with {name}, times faster than one cedarpy decision"
    yield work, theirs / ours, f">= {target}"
    yield "the same, in µs", ours * 1e6, ""
    whole = seconds_per_call(policy)
    yield "checking and observing a call, times one cedarpy decision", whole / theirs, "<= 1.5"
    yield "the same, in µs", whole * 1e6, ""


def measure() -> Iterator[Row]:
    # The attacks call tools that no benign task does, and so are outside the learned catalog.
    logging.getLogger("policyeval").setLevel(logging.ERROR)
    yield from rows(f"`{POLICY}`", POLICY, 3)
    guard = Guard.from_file(POLICY)
    growth = seconds_at_call(guard, 1000) / seconds_at_call(guard, 10)
    yield "a check at the 1,000th call, times the 10th", growth, "<= 2"
    with tempfile.TemporaryDirectory() as folder:
        learn = [POLICYEVAL, "learn", "--from", "pairs", f"{folder}/learned"]
        subprocess.run(learn, check=True, capture_output=True)
        yield from rows("a learned policy", Path(folder, "learned", "policy.cedar"), 3)
