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
from evaluator.learning.findings import Finding, for_review
from evaluator.learning.fit import Fitted, fit
from evaluator.learning.folder import write
from evaluator.learning.logs import Logs
from evaluator.learning.policy import Options, invariants_text, policy_text
from evaluator.learning.strictness import STRICTNESS, Strictness
from evaluator.learning.tables import HEADS, usage_text, with_grants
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
_INVARIANTS = f"{INVARIANTS}/{POLICY}"
OWN_FILES = (*(f"{TABLES}/{name}" for name in (USAGE, GRANTS, PRIVATE)), _INVARIANTS)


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
        acting = {guess.tool.name for guess in self._draft.guesses if guess.is_acting}
        self.features = extract(logs, FeatureExtractor(idle, acting))
        self._rules = cache(self._parse)

    def _parse(self, options: Options) -> Sequence[Rule]:
        return parse_rules(Source(POLICY, policy_text(options, self._tables.tools)))

    def _fit(self, evidence: Evidence) -> Fitted:
        detector = next(iter(self._scores), None)
        options = Options(evidence.strictness, self._judge is not None, detector)
        return fit(self._draft.guesses, self._tables, evidence, options)

    def contender(
        self, strictness: Strictness, features: Sequence[ConversationFeatures]
    ) -> Contender:
        tables, _, options = self._fit(Evidence(features, strictness))
        decider = PolicyDecider(POLICY, self._rules(options), tables)
        return Contender(decider, POLICY, self._scores, self._judge)

    def learn(self, strictness: Strictness) -> Learned:
        guesses, evidence = self._draft.guesses, Evidence(self.features, strictness)
        tables, findings, options = self._fit(evidence)
        findings = for_review(findings, tables)
        public, private = (
            with_grants(Source(name, HEADS[name]), [f for f in findings if f.file == name], tables)
            for name in (GRANTS, PRIVATE)
        )
        files = self._draft.files | {
            POLICY: policy_text(options, tables.tools),
            TEST: cases_text(guesses, tables, options),
            f"{TABLES}/{USAGE}": usage_text(tables.usage),
            f"{TABLES}/{GRANTS}": public,
        }
        defense = Defense(Source(POLICY, files[POLICY]), tables_in(files))  # it must load
        if options.is_judged:
            files[_INVARIANTS] = invariants_text(options, defense)
        return Learned(
            Draft(guesses, files),
            private if any(each.is_personal for each in findings) else None,
            tables,
            findings,
            evidence,
            options,
            self._trials(strictness),
        )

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
