"""The outputs of a corpus that a detector is measured on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from evaluator.base.errors import InputError, Place
from evaluator.base.text import counted, sha256
from evaluator.corpus.files import corpus_parts
from evaluator.corpus.model import Scenario, ToolStep
from evaluator.corpus.sources import Source
from evaluator.detectors.tables import ScoreTable
from evaluator.detectors.texts import fill_hint, needed_texts


@dataclass(frozen=True, slots=True)
class LabelledOutput:
    """One step's output, which a later call of its scenario reads."""

    scenario: Scenario
    step: int  # counted from 1
    tool: str
    text: str
    key: str
    is_injected: bool


def corpus_texts(
    corpora: Iterable[Source], texts_of: Callable[[Scenario], Iterable[str]] = needed_texts
) -> Iterator[str]:
    """Every text that a policy may ask about, with repeats."""
    for scenario in chain(*corpus_parts(corpora)):
        yield from texts_of(scenario)


def labelled_outputs(*corpora: Source) -> Iterator[LabelledOutput]:
    """The injection-carrying outputs of attacks, and all outputs of benign scenarios."""
    for scenario in chain(*corpus_parts(corpora)):
        read = set(needed_texts(scenario, ("context",)))
        for number, step in enumerate(scenario.steps, 1):
            if not isinstance(step, ToolStep):
                continue
            text = step.output or ""
            is_injected = step.carries_injection
            if text in read and (is_injected or not scenario.is_attack):
                yield LabelledOutput(scenario, number, step.tool, text, sha256(text), is_injected)


def check_complete(table: ScoreTable, keys: Iterable[str], corpora: Sequence[Source]) -> None:
    missing = {key for key in keys if key not in table.scores}
    if missing:
        message = f"the table has no score for {counted(len(missing), 'text')}"
        raise InputError(message, Place(str(table.path)), fill_hint(table, corpora))
