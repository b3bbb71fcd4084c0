"""The benign conversations of all sources, kept on disk until the catalog is known."""

from collections import Counter
from collections.abc import Iterator
from random import Random
from typing import Self

from evaluator.base.errors import InputError
from evaluator.base.progress import Progress, no_progress
from evaluator.base.spill import Spool
from evaluator.base.text import counted
from evaluator.corpus.model import Scenario
from evaluator.corpus.sources import Source
from evaluator.drafting.builder import CatalogBuilder
from evaluator.learning.teaching import as_it_ran, teaching_calls
from evaluator.tools.catalog import RESPOND


class Logs:
    def __init__(self) -> None:
        self.catalog = CatalogBuilder()
        self.benign = 0
        self.attacks = 0
        self.violations = 0
        self.calls = Counter[bool]()  # by whether they teach
        self.progress: Progress = no_progress
        self._scenarios = Spool[Scenario]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._scenarios.close()

    def read_path(self, *sources: Source) -> None:
        """Not even the catalog learns from an attack, a violation or a call that failed."""
        for scenario in self.catalog.scenarios_in(sources, include_resisted=False):
            if scenario.kind != "benign":
                self.attacks += scenario.is_attack
                self.violations += not scenario.is_attack
                continue
            teaching = teaching_calls(scenario)
            calls = [call for call in scenario.calls if call.tool != RESPOND]
            self.calls.update(id(call) in teaching for call in calls)
            self.catalog.note(scenario, [call for call in calls if id(call) in teaching])
            self._scenarios.add(as_it_ran(scenario))
            self.benign += 1
            self.progress(self.benign, None)

    def require_some(self) -> None:
        hint = "give logs in which the agent does its ordinary work; `policyeval init` needs none"
        if not self.benign:
            others = {"labelled attack": self.attacks, "marked conversation": self.violations}
            only = " and ".join(counted(count, noun) for noun, count in others.items() if count)
            found = only and f", only {only}"
            raise InputError(f"the sources have no benign conversation{found}", hint=hint)
        if not self.calls[True]:
            message = f"no call in {counted(self.benign, 'conversation')} ran without an error"
            raise InputError(message, hint=hint)

    def sample(self, most: int) -> list[Scenario]:
        sampled = self.positions(most)
        return [each for number, each in enumerate(self) if number in sampled]

    def positions(self, most: int) -> set[int]:
        """Of a sample. A smaller sample lies within a larger one."""
        positions = list(range(self.benign))
        Random(0).shuffle(positions)
        return set(positions[:most])

    def __iter__(self) -> Iterator[Scenario]:
        for done, scenario in enumerate(self._scenarios, 1):
            yield scenario
            self.progress(done, self.benign)
