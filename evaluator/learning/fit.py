"""From the evidence to the entries of usage.yaml and the grants."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from evaluator.drafting.guesses import Guess
from evaluator.drafting.secrecy import Vocabulary
from evaluator.drafting.stakes import PAYMENT
from evaluator.learning.evidence import Evidence
from evaluator.learning.expectations import WordFinder, most_calls, no_duplicates
from evaluator.learning.grants import Finding, GrantFinder
from evaluator.learning.kinds import is_acting, kinds_of
from evaluator.learning.policy import Options
from evaluator.tools.grants import Grant
from evaluator.tools.tables import Tables
from evaluator.tools.usage import Usage

_QUANTILE = 0.9
_THRESHOLDS = (0.05, 0.5)


class Fitted(NamedTuple):
    usage: Mapping[str, Usage]
    findings: list[Finding]
    harmless: float | None  # the detector's score up to which a passage may supply a value

    def within(self, tables: Tables) -> Tables:
        return replace(tables, usage=self.usage, grants=tuple(f.grant for f in self.findings))


def fit(guesses: Sequence[Guess], tables: Tables, evidence: Evidence, options: Options) -> Fitted:
    acting = [guess for guess in guesses if is_acting(guess)]
    vocabulary = Vocabulary.of(tables.tools.values())
    kinds = {g.tool.name: kinds_of(g, evidence.values[g.tool.name], vocabulary) for g in acting}
    words, usage = WordFinder(guesses, evidence), {}
    for guess in acting:
        # A judge takes the place of the words, and of the counts wherever no money moves.
        is_counted = not options.is_judged or PAYMENT in guess.marks
        usage[guess.tool.name] = Usage(
            kinds[guess.tool.name],
            None if options.is_judged else words.words(guess),
            most_calls(guess, evidence) if is_counted else None,
            is_counted and no_duplicates(guess, evidence),
        )
    harmless = _threshold(evidence) if options.detector else None
    finder = GrantFinder(guesses, kinds, tables, evidence, harmless)
    return Fitted(usage, [*finder.findings(kinds), *finder.of_links()], harmless)


def _threshold(evidence: Evidence) -> float:
    """It lets through nine in ten of the passages that benign calls drew on."""
    by_argument = (seen for tool in evidence.values.values() for seen in tool.values())
    scores = sorted(each.score for seen in by_argument for each in seen if each.score is not None)
    usual = scores[int(_QUANTILE * (len(scores) - 1))] if scores else 0
    return min(max(usual, _THRESHOLDS[0]), _THRESHOLDS[1])


def merged(findings: Iterable[Finding], usage: Mapping[str, Usage]) -> Iterator[Finding]:
    """One for all the arguments that have the same grant, as far as that names no others."""
    alike = defaultdict[object, list[Finding]](list)
    for each in findings:
        grant = each.grant
        kinds = [usage[tool].kind_of(*grant.arguments) for tool in grant.tools if tool in usage]
        alike[grant.way, grant.items, each.is_personal, not grant.tools, *kinds].append(each)
    for own in alike.values():
        by_name = defaultdict[object, list[Finding]](list)
        for each in own:
            by_name[each.grant.arguments].append(each)
        groups: list[list[Finding]] = []
        for more in by_name.values():
            group = next((g for g in groups if _is_exact([*g, *more], usage)), None)
            groups.append(more) if group is None else group.extend(more)
        yield from map(_joined, groups)


def _joined(findings: Sequence[Finding]) -> Finding:
    first, grants = findings[0], [each.grant for each in findings]
    arguments = dict.fromkeys(name for grant in grants for name in grant.arguments)
    tools = dict.fromkeys(tool for grant in grants for tool in grant.tools)
    grant = Grant(first.grant.way, first.grant.items, tuple(arguments), tuple(tools))
    return Finding(grant, min(each.support for each in findings), first.is_personal)


def _is_exact(findings: Sequence[Finding], usage: Mapping[str, Usage]) -> bool:
    """Whether each of these tools has the grant for all of these arguments that it has."""
    whole = _joined(findings).grant
    given = {(*each.grant.tools, *each.grant.arguments) for each in findings}
    pairs = ((tool, name) for tool in whole.tools for name in whole.arguments)
    return all(p in given or (p[0] in usage and p[1] not in usage[p[0]].kinds) for p in pairs)
