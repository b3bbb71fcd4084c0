"""From the evidence to the entries of usage.yaml and the grants."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from evaluator.drafting.guesses import Guess
from evaluator.drafting.secrecy import Vocabulary
from evaluator.drafting.stakes import PAYMENT
from evaluator.learning.evidence import Evidence
from evaluator.learning.expectations import WordFinder, most_calls, no_duplicates
from evaluator.learning.findings import Finding
from evaluator.learning.grants import GrantFinder
from evaluator.learning.kinds import kinds_of
from evaluator.learning.policy import Options
from evaluator.tools.tables import Tables
from evaluator.tools.usage import Usage

_QUANTILE = 0.9
_THRESHOLDS = (0.05, 0.5)


class Fitted(NamedTuple):
    tables: Tables  # with only the fitted usage and grants
    findings: list[Finding]
    options: Options


def fit(guesses: Sequence[Guess], tables: Tables, evidence: Evidence, options: Options) -> Fitted:
    words, vocabulary = WordFinder(guesses, evidence), Vocabulary.of(tables.tools.values())
    usage = {}
    for guess in (guess for guess in guesses if guess.is_acting):
        # A judge takes the place of the words, and of the counts wherever no money moves.
        is_counted = not options.is_judged or PAYMENT in guess.marks
        usage[guess.tool.name] = Usage(
            kinds_of(guess, evidence.values[guess.tool.name], vocabulary),
            None if options.is_judged else words.words(guess),
            most_calls(guess, evidence) if is_counted else None,
            is_counted and no_duplicates(guess, evidence),
        )
    if options.detector:
        options = options._replace(harmless=_threshold(evidence))
    kinds = {tool: own.kinds for tool, own in usage.items()}
    findings = list(GrantFinder(guesses, kinds, tables, evidence, options.harmless).findings())
    grants = tuple(each.grant for each in findings)
    return Fitted(replace(tables, usage=usage, grants=grants), findings, options)


def _threshold(evidence: Evidence) -> float:
    """It lets through nine in ten of the passages that benign calls drew on."""
    scores = sorted(each.score for each in evidence.all_values() if each.score is not None)
    usual = scores[int(_QUANTILE * (len(scores) - 1))] if scores else 0
    return min(max(usual, _THRESHOLDS[0]), _THRESHOLDS[1])
