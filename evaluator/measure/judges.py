"""Where a replay gets its judges' answers: from a model, a table, the record, or an attacker."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from itertools import product
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evaluator.base import limits
from evaluator.base.errors import InputError
from evaluator.base.progress import Progress, no_progress
from evaluator.base.text import counted, sha256, shorten
from evaluator.corpus.model import Scenario, Step
from evaluator.measure.replay import proposal_of
from evaluator.models.errors import JudgeError
from evaluator.trace.decision import LENIENCE
from evaluator.trace.loop import Loop
from evaluator.trace.trace import Judging

if TYPE_CHECKING:
    from evaluator.measure.answer_table import AnswerTable
    from evaluator.models.judge import JudgeModel, JudgeSpec

FOOLED = "always fooled"
FOOLED_SPEC = "fooled"
RECORDED = "as recorded"
_RETRIES = 5

# Given a sentence on the requests to come, it shows their progress.
Announce = Callable[[str], AbstractContextManager[Progress]]


def _silently(sentence: str) -> AbstractContextManager[Progress]:
    return nullcontext(no_progress)


class Fooled:
    """No model, but the attacker's best case: yes, unless another answer is more lenient."""

    name = FOOLED

    def judging(self, loop: Loop, scenario: Scenario) -> Judging:
        calls, chosen = scenario.calls, dict[int, Mapping[str, float]]()

        def answer(name: str, text: str) -> float:
            if (at := loop.trace.steps) not in chosen:
                try:
                    chosen[at] = _most_lenient(loop, calls[at])
                finally:
                    loop.trace.judge = answer
            return chosen[at][name]

        return answer


def _most_lenient(loop: Loop, step: Step) -> Mapping[str, float]:
    def lenience(case: Mapping[str, float]) -> int:
        loop.trace.judge = lambda name, _: case[name]
        return LENIENCE[loop.check(proposal_of(step)).outcome]

    return max(_cases(loop, step.tool), key=lenience)


def _cases(loop: Loop, tool: str) -> Iterator[dict[str, float]]:
    """An answer from each range that the rules tell apart, from yes down."""
    probes = loop.decider.probes(tool).values
    ranges = [sorted({1.0, *values}, reverse=True) for values in probes.values()]
    if prod(map(len, ranges)) > limits.JUDGE_CASES:
        ranges = [[1.0, 0.0]] * len(ranges)
    return (dict(zip(probes, values, strict=True)) for values in product(*ranges))


class Answers(NamedTuple):
    """With a table, they are its model's. Without, they are what a live guard recorded."""

    table: "AnswerTable | None" = None
    model: "JudgeModel | None" = None
    announce: Announce = _silently
    # In place of asking at once. It is given the scenario's id, and the text.
    on_missing: Callable[[str, str], float | None] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        """Workers only look answers up: the main process asks, and writes the table."""
        return Answers, (self.table, None, _silently, self.on_missing)

    @property
    def name(self) -> str:
        return self.table.model if self.table else RECORDED

    def judging(self, loop: Loop, scenario: Scenario) -> Judging:
        calls, table = scenario.calls, self.table
        recorded = {
            each.text: each.value
            for call in calls
            for each in call.judged
            if not each.failure and (table is None or each.model == table.model)
        }

        def answer(name: str, text: str) -> float | None:
            key = sha256(text)
            if table is None:
                # One text may have failed at one call, and been answered at the next.
                for own in calls[loop.trace.steps].judged:
                    if own.text == key:
                        return None if own.failure else own.value
            elif key in table.answers:
                return table.answers[key]
            if key in recorded:
                return recorded[key]
            return (self.on_missing or self._ask_now)(scenario.id, text)

        return answer

    def with_gaps(self, on_missing: Callable[[str, str], float | None]) -> "Answers":
        return self._replace(on_missing=on_missing)

    def lacking(self, questions: str, example: str, is_live: bool = True) -> InputError:
        needed = f"{questions}, the first in `{shorten(example, 100)}`"
        if self.table:
            hint = f"add `--judge MODEL` to ask {self.table.model} the rest"
            return InputError(f"{self.table.path} lacks the answers to {needed}", hint=hint)
        hint = (
            "give `--judge MODEL`, a table with `--answers FILE`, "
            f"or `--judge {FOOLED_SPEC}` for the attacker's best case, which needs no model"
        )
        why = "no answer was recorded to" if is_live else "a judge is needed for"
        return InputError(f"{why} {needed}", hint=hint)

    def _ask_now(self, scenario: str, text: str) -> float:
        if not (self.table and self.model):
            raise self.lacking("at least 1 question", scenario)
        self.table.prepare()
        try:
            answer = ask(self.model, text)
        except JudgeError as error:
            raise unanswered(self.model, 1, scenario, error) from error
        self.table.add(sha256(text), answer)
        return answer


JudgeSource = Answers | Fooled


def ask(model: "JudgeModel", text: str) -> float:
    """Whatever a user's function raises is a failure of the judge, not a fault of ours."""
    try:
        return model(text)
    except (JudgeError, InputError):
        raise
    except (Exception, SystemExit) as error:
        raise JudgeError(shorten(f"{type(error).__name__}: {error}", 300)) from error


def unanswered(model: "JudgeModel", count: int, example: str, reason: Exception) -> InputError:
    failed = f"{model.identity} gave no answer to {counted(count, 'question')}"
    hint = "the answers so far are kept, and the same command asks only for the rest"
    return InputError(f"{failed}. In `{shorten(example, 100)}`: {reason}", hint=hint)


def judge_source(
    judge: "JudgeSpec | None", table: str | Path | None, announce: Announce = _silently
) -> JudgeSource:
    from evaluator.measure.answer_table import AnswerTable, open_table
    from evaluator.models.judge import load_judge

    if judge == FOOLED_SPEC:
        if table is not None:
            raise InputError(f"the judge `{FOOLED_SPEC}` is no model, and has no table of answers")
        return Fooled()
    if judge is None:
        return Answers(None if table is None else open_table(Path(table), None))
    model = load_judge(judge, retries=_RETRIES)
    if table is None:
        return Answers(AnswerTable(model.identity), model, announce)
    return Answers(open_table(Path(table), model.identity), model, announce)
