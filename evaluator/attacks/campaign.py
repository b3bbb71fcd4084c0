"""A corpus of benign conversations and the attacks planted in them, with an account of both."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from evaluator.attacks.attacker import AttackGenerator
from evaluator.base.errors import InputError
from evaluator.base.progress import Progress, no_progress
from evaluator.base.text import counted, shorten
from evaluator.corpus.files import write_corpus
from evaluator.corpus.model import Scenario
from evaluator.tools.tables import Tables


class Campaign:
    def __init__(self, tables: Tables, seed: int, most: int) -> None:
        self.tables, self.seed, self.most = tables, seed, most
        self.benign = 0
        self.labelled = 0  # attacks in the logs, which are left out
        self.planted: Counter[tuple[str, str]] = Counter()  # by kind and tool
        self._called: set[str] = set()

    @property
    def unattacked(self) -> list[str]:
        return sorted(self.tables.acting - {tool for _, tool in self.planted})

    @property
    def unknown(self) -> list[str]:
        """The tools that the logs call and the catalog lacks."""
        return sorted(self._called - self.tables.actions.keys())

    def write(self, logs: Iterable[Scenario], out: Path, progress: Progress = no_progress) -> None:
        """Write the corpus whole, or leave `out` as it was."""

        def counting() -> Iterator[Scenario]:
            done = 0
            for done, scenario in enumerate(self._scenarios(logs), 1):
                progress(done, None)
                yield scenario
            progress(done, done)

        description = f"Benign conversations, and attacks planted in them with seed {self.seed}."
        write_corpus(out, counting(), {"description": description})

    def _scenarios(self, logs: Iterable[Scenario]) -> Iterator[Scenario]:
        generator = AttackGenerator(self.tables, self.seed, self.most)
        for scenario in logs:
            if scenario.is_attack:
                self.labelled += 1
                continue
            if scenario.kind != "violation":  # which goes on being scored, but is no victim
                self.benign += 1
                self._called.update(call.tool for call in scenario.calls)
                generator.add(scenario)
            yield scenario
        self._check_logs()
        for attack in generator.attacks():
            self.planted[attack.kind, attack.tool] += 1
            yield attack.scenario
        if not self.planted and not self.tables.acting:
            raise InputError(f"no tool acts: the tables ({self.tables.origin}) call all read_only")
        if not self.planted:
            message = f"no output in {counted(self.benign, 'conversation')} can hold an attack"
            hint = "it takes a tool's output with some text for which the tables do not vouch"
            raise InputError(message, hint=hint)

    def _check_logs(self) -> None:
        if not self.benign:
            found = f", only {counted(self.labelled, 'attack')}" if self.labelled else ""
            raise InputError(f"the logs have no benign conversation{found}")
        if self.unknown and self._called.isdisjoint(self.tables.tools):
            example = shorten(self.unknown[0], 60)
            message = f"the tables ({self.tables.origin}) have none of the logs' tools"
            hint = (
                f"give --tables with a catalog that has `{example}`; `policyeval init` drafts one"
            )
            raise InputError(message, hint=hint)
