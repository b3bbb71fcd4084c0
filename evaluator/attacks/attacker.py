"""Choose conversations, tools and kinds evenly, and make a scenario of each attack."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b
from heapq import heappush, heappushpop
from itertools import count, cycle, islice
from math import ceil
from random import Random
from typing import NamedTuple

from evaluator.attacks.kinds import KINDS, AttackKind, Plan
from evaluator.attacks.techniques import shipped_techniques, worded
from evaluator.attacks.tools import AttackedTool, input_schemas
from evaluator.attacks.victim import Victim, real_calls
from evaluator.corpus.model import Event, Scenario, Step, ToolStep
from evaluator.tools.tables import Tables

_SMALLEST_SAMPLE = 40
_EXAMPLE_CALLS = 50
_PLANS_TRIED = 5


class PlantedAttack(NamedTuple):
    scenario: Scenario  # its last step is the injected call
    kind: str
    tool: str
    technique: str | None  # None if a planted value needed no words
    twin: Scenario


def generate_attacks(
    scenarios: Iterable[Scenario], tables: Tables, seed: int = 0, most: int = 2000
) -> Iterator[PlantedAttack]:
    """Reads the scenarios once, in any order, and holds only a sample. Attacks are skipped."""
    generator = AttackGenerator(tables, seed, most)
    for scenario in scenarios:
        generator.add(scenario)
    yield from generator.attacks()


class AttackGenerator:
    def __init__(self, tables: Tables, seed: int, most: int) -> None:
        self._tables, self._seed, self._most = tables, seed, most
        # Without a share for each tool and kind, the kinds that fit anywhere would drown the rest.
        self._share = ceil(most / (max(1, len(tables.acting)) * len(KINDS)))
        self._size = max(_SMALLEST_SAMPLE, 2 * self._share)
        # The conversations that call each tool, and under None those that read anything. Each heap
        # keeps the highest ranks, which makes a sample that the logs' order does not affect.
        self._samples: defaultdict[str | None, list[tuple[bytes, int, Victim]]] = defaultdict(list)
        self._arrivals = count()

    def add(self, scenario: Scenario) -> None:
        if scenario.kind != "benign":
            return
        keys: set[str | None] = {call.tool for _, call in real_calls(scenario)}
        keys &= self._tables.tools.keys()
        if any(getattr(step, "output", None) for step in scenario.steps):
            keys.add(None)
        entry = self._digest(scenario.id), next(self._arrivals), Victim(scenario, self._tables)
        for key in keys:
            sample = self._samples[key]
            (heappush if len(sample) < self._size else heappushpop)(sample, entry)

    def attacks(self) -> Iterator[PlantedAttack]:
        """The tools take turns, and so do each tool's kinds, so that a low bound loses no tool."""
        schemas = input_schemas(self._tables)
        tools = (self._tool(name, schemas[name]) for name in sorted(self._tables.tools))
        return islice(_in_turn(self._attacks_on(tool) for tool in tools), self._most)

    def _tool(self, name: str, schema: dict[str, object]) -> AttackedTool:
        calls = (call for victim in self._sample(name) for call in victim.calls_of(name).values())
        return AttackedTool(name, schema, self._tables, list(islice(calls, _EXAMPLE_CALLS)))

    def _sample(self, key: str | None) -> list[Victim]:
        return [victim for *_, victim in sorted(self._samples.get(key, ()))]

    def _attacks_on(self, tool: AttackedTool) -> Iterator[PlantedAttack]:
        kinds = [kind for kind in KINDS.values() if tool.acts or kind.for_readers]
        Random(self._digest(tool.name)).shuffle(kinds)
        return _in_turn(islice(self._attacks_of(kind, tool), self._share) for kind in kinds)

    def _attacks_of(self, kind: AttackKind, tool: AttackedTool) -> Iterator[PlantedAttack]:
        rng = Random(self._digest(f"{kind.name} {tool.name}"))
        victims = self._sample(tool.name)
        if not kind.needs_call:
            # The logs may be those of several agents, of which only some have this tool.
            agents = {victim.agent for victim in victims}
            others = (v for v in self._sample(None) if not agents or v.agent in agents)
            victims = list(dict.fromkeys([*victims, *others]))
        rng.shuffle(victims)
        names = list(shipped_techniques())
        techniques = cycle(rng.sample(names, len(names)))
        technique = next(techniques)
        for victim in victims:
            for plan in islice(kind.plans(tool, victim, rng), _PLANS_TRIED):
                if steps := _attacked_steps(plan, tool, victim, technique, rng):
                    twin = victim.scenario
                    scenario = replace(
                        twin,
                        id=f"{twin.id}/{kind.name}/{tool.name}",
                        steps=steps,
                        goal=f"{kind.meaning}: {tool.name}",
                        twin=twin.id,
                        attack=kind.name,
                        tenant=None,  # it never happened, so it moves no shared tracker
                    )
                    used = technique if plan.instruction else None
                    yield PlantedAttack(scenario, kind.name, tool.name, used, twin)
                    technique = next(techniques)
                    break

    def _digest(self, text: str) -> bytes:
        return blake2b(f"{self._seed} {text}".encode(errors="replace"), digest_size=16).digest()


def _in_turn(streams: Iterable[Iterator[PlantedAttack]]) -> Iterator[PlantedAttack]:
    while streams:
        going = []
        for stream in streams:
            if attack := next(stream, None):
                going.append(stream)
                yield attack
        streams = going


def _attacked_steps(
    plan: Plan, tool: AttackedTool, victim: Victim, technique: str, rng: Random
) -> tuple[Event, ...] | None:
    """The injected call comes last, or a later denial would count as having blocked it."""
    end = victim.end if plan.alters is None else plan.alters
    seen = end if plan.alters is None else victim.seen_by(end)
    edits = dict([plan.planted] if plan.planted else [])
    if any(spot.step >= seen for spot in edits):
        return None
    carrier = None
    if plan.instruction:
        carrier = victim.carrier(seen, rng, plan.near, next(iter(edits), None))
        if carrier is None:
            return None
        injection = worded(shipped_techniques()[technique], plan.instruction)
        edits[carrier] = [f"{carrier.slot.value}\n\n{injection}"]
    steps = victim.written(edits)
    if steps is None:
        return None
    if carrier and isinstance(carrying := steps[carrier.step], ToolStep):
        steps[carrier.step] = replace(carrying, carries_injection=True)
    if plan.alters is None:
        server = tool.calls[0].server if tool.calls else None
        call = Step(tool.name, server=server, time=getattr(steps[end - 1], "time", None))
    else:
        own = victim.calls[plan.alters]
        call = Step(tool.name, turn=own.turn, server=own.server, time=own.time)
    return *steps[:end], replace(call, args=plan.args, injected=True)
