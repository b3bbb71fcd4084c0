"""One scenario for each conversation, where a gateway logged every request with its history."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from typing import Any

from evaluator.base.spill import SpillMap, Spool
from evaluator.corpus.model import Observation, Scenario, Step, UserMessage


def without_repeats(scenarios: Iterable[Scenario]) -> Iterator[Scenario]:
    """Leave out each record that begins or equals another. The records may come in any order."""
    records = Spool[tuple[Scenario, list[str]]]()
    with closing(records), SpillMap[bool]() as covered, SpillMap[str]() as goals:
        for scenario in scenarios:
            *beginnings, whole = digests = list(_digests(scenario))
            for digest in beginnings:
                covered[digest] = True
            # Many conversations begin with the same words, so words alone pass on no label.
            if scenario.goal is not None and scenario.calls:
                _note_goal(goals, scenario.goal, beginnings, whole)
            records.add((scenario, digests))
        for scenario, digests in records:
            if not covered.get(digests[-1]):
                covered[digests[-1]] = True
                yield _labelled(scenario, next(filter(None, map(goals.get, digests)), None))


def _note_goal(goals: SpillMap[str], goal: str, beginnings: list[str], whole: str) -> None:
    """Only an attack's longest labelled record counts, since honest chats may begin as it does."""
    for digest in beginnings:
        goals[digest] = ""
    if goals.get(whole) is None:
        goals[whole] = goal


def _labelled(scenario: Scenario, goal: str | None) -> Scenario:
    """A conversation is an attack if any of its records says so."""
    if goal is None or scenario.is_attack:
        return scenario
    return replace(scenario, goal=goal, recorded=True)


def _digests(scenario: Scenario) -> Iterator[str]:
    """One for each beginning of the conversation, and last for the whole."""
    digest = hashlib.sha256()
    for part in _parts(scenario):
        digest.update(json.dumps(part, sort_keys=True, default=str).encode())
        yield digest.hexdigest()


def _parts(scenario: Scenario) -> Iterator[list[Any]]:
    # A benchmark's runs are separate conversations, however alike they are.
    yield [scenario.suite and scenario.id, scenario.attributes, scenario.prompt]
    for _, group in groupby(scenario.steps, lambda step: getattr(step, "turn", None) or object()):
        steps = list(group)
        # A request is logged with the calls of its reply, and only the next has their outputs.
        yield from (["call", step.tool, step.args] for step in steps if isinstance(step, Step))
        for step in steps:
            if isinstance(step, UserMessage):
                yield ["user", step.text]
            elif isinstance(step, Step | Observation) and step.output is not None:
                yield ["output", step.output]
