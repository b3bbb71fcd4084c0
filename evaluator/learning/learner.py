"""From logs to a folder with a fitted policy, and to the figures of how well it does."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

from evaluator.attacks.attacker import generate_attacks
from evaluator.base.errors import Source
from evaluator.corpus.model import Scenario
from evaluator.drafting.folder import POLICY, TABLES, TEST, Draft, draft, tables_in
from evaluator.learning.cases import cases_text
from evaluator.learning.evidence import Evidence
from evaluator.learning.fit import Fitted, fit, is_acting
from evaluator.learning.lessons import Lesson, Student
from evaluator.learning.logs import Logs
from evaluator.learning.strictness import STRICTNESS, Strictness
from evaluator.learning.trial import Trial, try_in_folds
from evaluator.policy.defense import Defense
from evaluator.policy.formatting import format_policy
from evaluator.trace.trace import Scorer

# These bound the time and the memory of the trial. The policy is fitted to every conversation.
MOST_TRIED = 1000
MOST_ATTACKS = 600
_MOST_IN_FOLDS = 5000
_PROMPTS_OF_A_TOOL = 500


class Learned(NamedTuple):
    draft: Draft
    fitted: Fitted
    evidence: Evidence
    trials: Mapping[str, Trial | None]  # by strictness


class Learner:
    """Fits policies to whichever of the logs' lessons it is given."""

    def __init__(self, logs: Logs, scorers: Mapping[str, Scorer]) -> None:
        self._scorers, self._detector = scorers, next(iter(scorers), None)
        self._draft = draft(logs.survey)
        self._tables = tables_in(self._draft.files)
        allow_all = Defense(Source(POLICY, "permit (principal, action, resource);"), self._tables)
        acting = {guess.tool.name for guess in self._draft.guesses if is_acting(guess)}
        self.lessons, self._in_folds, self._tried = study_logs(
            logs, Student(allow_all, acting, scorers)
        )

    def defense(self, strictness: Strictness, lessons: Iterable[Lesson]) -> Defense:
        fitted = fit(
            self._draft.guesses, Evidence(lessons, self._tables, strictness), self._detector
        )
        return Defense(Source(POLICY, fitted.text), tables_in(self._draft.files | _tables(fitted)))

    def learn(self, strictness: Strictness) -> Learned:
        guesses, evidence = self._draft.guesses, Evidence(self.lessons, self._tables, strictness)
        fitted = fit(guesses, evidence, self._detector)
        cedar = {POLICY: fitted.text} | _tables(fitted)
        files = {name: format_policy(Source(name, text)) for name, text in cedar.items()}
        files[TEST] = cases_text(guesses, fitted, self._detector)
        attacks = list(generate_attacks(self._tried, self._tables, most=MOST_ATTACKS))
        trials = {
            name: try_in_folds(
                partial(self.defense, each), self._in_folds, self._tried, attacks, self._scorers
            )
            for name, each in STRICTNESS.items()
        }
        return Learned(Draft(guesses, self._draft.files | files), fitted, evidence, trials)


def _tables(fitted: Fitted) -> dict[str, str]:
    return {f"{TABLES}/{group}.cedar": text for group, text in fitted.tables.items()}


def study_logs(logs: Logs, student: Student) -> tuple[list[Lesson], list[Lesson], list[Scenario]]:
    """Every lesson, a sample of them, and a smaller sample of the conversations themselves."""
    sampled, tried = logs.sample(_MOST_IN_FOLDS), logs.sample(MOST_TRIED)
    lessons, scenarios, prompts = [], [], Counter[str]()
    for number, scenario in enumerate(logs):
        lesson = student.study(scenario, number)
        tools = {use.tool for use in lesson.uses}
        if number in sampled or any(prompts[tool] < _PROMPTS_OF_A_TOOL for tool in tools):
            prompts.update(tools)
        else:
            lesson.uses[:] = [use._replace(wording=None) for use in lesson.uses]
        lessons.append(lesson if number in sampled else lesson._replace(wording=None))
        if number in tried:
            scenarios.append(scenario)
    return lessons, [lessons[number] for number in sorted(sampled)], scenarios
