"""The texts that a policy may ask its detectors about, whichever calls it allows."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from evaluator.base.errors import InputError, Place
from evaluator.base.text import counted
from evaluator.cedar.values import EvaluationError
from evaluator.corpus.files import Corpus
from evaluator.corpus.model import Scenario
from evaluator.detectors.texts import fill_hint, needed_texts
from evaluator.facts.matching import origins_of
from evaluator.facts.reads import Reads
from evaluator.facts.targets import each_value
from evaluator.measure.replay import replay, start
from evaluator.policy.defense import Defense
from evaluator.tools.tables import SHIPPED
from evaluator.trace.events import Proposal
from evaluator.trace.trace import DEFAULT_DETECTOR, Trace

if TYPE_CHECKING:
    from evaluator.measure.contenders import Contender


def texts_for(defense: Defense, scenario: Scenario) -> Iterator[tuple[str, str]]:
    """Each text with its detector's name, with repeats."""
    for name in defense.detectors:
        scopes = [s for s in ("context", "args") if ("scores", name, s) in defense.reads]
        yield from ((name, text) for text in needed_texts(scenario, scopes))
    if needs_own_texts(defense):
        yield from _met_in_replay(defense, scenario)


def policy_texts(defenses: Iterable[Defense], scenario: Scenario) -> Iterator[str]:
    """What a table needs to serve any of these, under any name."""
    yield from needed_texts(scenario)
    for defense in filter(needs_own_texts, defenses):
        yield from (text for _, text in _met_in_replay(defense, scenario))


def needs_own_texts(defense: Defense) -> bool:
    """Whether it may ask about more than `needed_texts` gives. A tracker can, since it is also
    evaluated when an output arrives."""
    return ("value", "scores") in defense.reads or any(
        ("scores",) in Reads(tracker.rules) for tracker in defense.trackers
    )


def _met_in_replay(defense: Defense, scenario: Scenario) -> list[tuple[str, str]]:
    met: list[tuple[str, str]] = []

    def record(name: str, text: str) -> float:
        met.append((name, text))
        return 0.0

    loop = start(defense, scenario, {name: partial(record, name) for name in defense.detectors})
    for _, call, _ in replay(loop, scenario, enforce=False):
        met += _passages(defense, loop.trace, call)
    return met


def _passages(defense: Defense, trace: Trace, call: Proposal) -> Iterator[tuple[str, str]]:
    from evaluator.facts.matching.sources import passages_of

    for selectors, program in defense.program(call.tool).repeated.items():
        reads = Reads(program.rules)
        names = [name for name in defense.detectors if ("value", "scores", name) in reads]
        # A call whose values cannot be listed is denied before any is scored.
        with suppress(EvaluationError):
            for leaf in each_value(call, defense.tables, selectors) if names else ():
                # An echo here is none if the policy denies the call that first wrote the value.
                for _, passage in passages_of(origins_of(trace), leaf.value, echoes=True):
                    yield from ((name, passage) for name in names)


def lacking_scores(contender: "Contender", detector: str, count: int, corpus: Corpus) -> InputError:
    table = contender.score_tables[detector]
    needs = f"{contender.name} needs for {corpus.name}"
    message = f"the table lacks {counted(count, 'text')} that {needs}"
    defense = contender.defense
    assert isinstance(defense, Defense)
    flags = []
    if needs_own_texts(defense):
        flags = ["--policy", defense.source.path]
        flags += ["--tables", defense.tables.origin] if defense.tables.origin != SHIPPED else []
    named = table.model if detector == DEFAULT_DETECTOR else f"{detector}={table.model}"
    instead = f"in place of the table, give `--detector {shlex.quote(named)}`"
    hint = f"{instead}, or {fill_hint(table, corpus.sources, flags)}"
    return InputError(message, Place(str(table.path)), hint)
