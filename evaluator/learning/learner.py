"""From logs to a folder with a fitted policy, and to the figures of how well it does."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evaluator.attacks.attacker import generate_attacks
from evaluator.base.errors import Source
from evaluator.cedar.nodes import Rule
from evaluator.cedar.parser import parse_rules
from evaluator.drafting.folder import (
    POLICY,
    TABLES,
    TEST,
    Draft,
    draft,
    refuse_to_overwrite,
    tables_in,
    write_folder,
)
from evaluator.learning.cases import cases_text
from evaluator.learning.evidence import Evidence
from evaluator.learning.features import ConversationFeatures, FeatureExtractor
from evaluator.learning.fit import fit, merged
from evaluator.learning.folder import write
from evaluator.learning.grants import Finding
from evaluator.learning.kinds import is_acting
from evaluator.learning.logs import Logs
from evaluator.learning.policy import Options, invariants_text, policy_text
from evaluator.learning.strictness import STRICTNESS, Strictness
from evaluator.learning.tables import HEADS, by_risk, usage_text, with_grants
from evaluator.learning.trial import Trial, try_in_folds
from evaluator.measure.contenders import Contender
from evaluator.measure.judges import JudgeSource
from evaluator.policy.decider import PolicyDecider
from evaluator.policy.defense import Defense
from evaluator.review.files import INVARIANTS
from evaluator.tools.tables import GRANTS, PRIVATE, USAGE, Tables

if TYPE_CHECKING:
    from evaluator.detectors.on_demand import OnDemandScores

Scores = Mapping[str, "OnDemandScores"]

# These bound the time and the memory of the trial. The policy is fitted to every conversation.
MOST_TRIED = 1000
MOST_ATTACKS = 600
_MOST_IN_FOLDS = 5000
_MOST_JUDGED = 100  # conversations, and attacks
OWN_FILES = (*(f"{TABLES}/{name}" for name in (USAGE, GRANTS, PRIVATE)), f"{INVARIANTS}/{POLICY}")


class Learned(NamedTuple):
    draft: Draft
    private: str | None  # the text of private.yaml
    tables: Tables
    findings: list[Finding]  # the riskiest first
    evidence: Evidence
    options: Options
    trials: Mapping[str, Trial]  # by strictness

    def write(self, folder: Path) -> None:
        refuse_to_overwrite(folder, OWN_FILES)
        write_folder(folder, self.draft)
        if self.private:
            write(folder / TABLES / PRIVATE, self.private)


class Learner:
    """Fits policies to whichever of the logs' conversations it is given."""

    def __init__(self, logs: Logs, scores: Scores, judge: JudgeSource | None = None) -> None:
        self._draft = draft(logs.catalog)
        self._tables = tables_in(self._draft.files)
        idle = Contender(PolicyDecider(POLICY, (), self._tables), POLICY, scores)
        self._scores, self._judge, self._logs = scores, judge, logs
        acting = {guess.tool.name for guess in self._draft.guesses if is_acting(guess)}
        self.features = extract(logs, FeatureExtractor(idle, acting))
        self._rules = cache(self._parse)

    def _options(self, strictness: Strictness) -> Options:
        return Options(strictness, self._judge is not None, next(iter(self._scores), None))

    def _parse(self, options: Options, harmless: float | None) -> Sequence[Rule]:
        return parse_rules(Source(POLICY, policy_text(options, harmless, self._tables.tools)))

    def contender(
        self, strictness: Strictness, features: Sequence[ConversationFeatures]
    ) -> Contender:
        options = self._options(strictness)
        fitted = fit(self._draft.guesses, self._tables, Evidence(features, strictness), options)
        rules, tables = self._rules(options, fitted.harmless), fitted.within(self._tables)
        return Contender(PolicyDecider(POLICY, rules, tables), POLICY, self._scores, self._judge)

    def learn(self, strictness: Strictness) -> Learned:
        guesses, options = self._draft.guesses, self._options(strictness)
        evidence = Evidence(self.features, strictness)
        fitted = fit(guesses, self._tables, evidence, options)
        tables = fitted.within(self._tables)
        findings = by_risk(merged(fitted.findings, fitted.usage), tables)
        public, personal = ([f for f in findings if f.is_personal == p] for p in (False, True))
        files = self._draft.files | {
            POLICY: policy_text(options, fitted.harmless, tables.tools),
            TEST: cases_text(guesses, tables, options),
            f"{TABLES}/{USAGE}": usage_text(fitted.usage),
            f"{TABLES}/{GRANTS}": with_grants(Source(GRANTS, HEADS[GRANTS]), public, tables),
        }
        defense = Defense(Source(POLICY, files[POLICY]), tables_in(files))  # it must load
        if options.is_judged:
            files[OWN_FILES[-1]] = invariants_text(options, fitted.harmless, defense)
        private = with_grants(Source(PRIVATE, HEADS[PRIVATE]), personal, tables)
        given = Draft(guesses, files), private if personal else None, tables, findings
        return Learned(*given, evidence, options, self._trials(strictness))

    def _trials(self, chosen: Strictness) -> dict[str, Trial]:
        """A judge takes time and money, so with one, less is tried."""
        compared = [chosen] if self._judge else STRICTNESS.values()
        tried = self._logs.sample(_MOST_JUDGED if self._judge else MOST_TRIED)
        most = _MOST_JUDGED if self._judge else MOST_ATTACKS
        return try_in_folds(
            lambda features: {each.name: self.contender(each, features) for each in compared},
            [each for each in self.features if each.prompt is not None],
            tried,
            list(generate_attacks(tried, self._tables, most=most)),
        )


def extract(logs: Logs, extractor: FeatureExtractor) -> list[ConversationFeatures]:
    sampled = logs.positions(_MOST_IN_FOLDS)
    return [extractor.extract(each, number, number in sampled) for number, each in enumerate(logs)]
