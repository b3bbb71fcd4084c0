"""`learn --update`: the smallest change to a folder that lets the work in new logs through."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from evaluator.attacks.attacker import generate_attacks
from evaluator.base.errors import InputError, Place, Source
from evaluator.base.files import write_text
from evaluator.corpus.files import as_corpus
from evaluator.corpus.model import Scenario, Step
from evaluator.drafting.folder import POLICY, TABLES, guessed
from evaluator.drafting.guesses import EGRESS, Guess
from evaluator.drafting.tables import table_names, table_texts
from evaluator.learning.amendments import Amendment, amended
from evaluator.learning.asking import AskingRules, says
from evaluator.learning.conduct import ConductRules
from evaluator.learning.evidence import Evidence, seen_in, tasks
from evaluator.learning.fit import fit, is_acting
from evaluator.learning.learner import MOST_ATTACKS, study_logs
from evaluator.learning.lessons import Lesson, Student, Use
from evaluator.learning.logs import Logs
from evaluator.learning.natures import is_risky
from evaluator.learning.rules import (
    LINKS,
    SECRETS,
    UNKNOWN,
    Grant,
    Risk,
    actions,
    listing,
    repeats_id,
    unasked_id,
    values_id,
)
from evaluator.learning.strictness import Strictness
from evaluator.learning.trial import ERROR
from evaluator.learning.values import ValueRules
from evaluator.measure.contenders import Scoring
from evaluator.measure.replay import replay, start
from evaluator.measure.timeline import Timeline
from evaluator.policy.defense import Defense, load_defense
from evaluator.policy.formatting import format_policy
from evaluator.review.diffs import Diff, Pair, diff
from evaluator.tools.tables import CATALOG, Tables, read_tables
from evaluator.trace.decision import Decision
from evaluator.trace.trace import Scorer

_MOST_REPLAYED = 200  # conversations, to tell whether a grant is needed
_TO_SWITCH_OFF = 3  # tasks


class Update(NamedTuple):
    old: Defense
    new: Defense
    files: Mapping[Path, str]  # those that change, the policy last
    risks: Sequence[Risk]
    still_stopped: Counter[str]  # conversations, by rule
    scenarios: Sequence[Scenario]  # a sample of the logs, and attacks planted in it

    def difference(self, seconds: float, scores: Sequence[Scoring]) -> Diff:
        corpus = as_corpus(self.scenarios)
        corpus.name = "the new logs, and attacks planted in them"
        return diff([Pair(self.old, self.new)], seconds, corpus, scores)[0]

    def write(self) -> None:
        """The policy goes first: with the old tables it cannot load, where new tables alone would
        let the new tools through."""
        for path, text in reversed(list(self.files.items())):
            write_text(path, text)


class Updater:
    def __init__(self, folder: Path, scorers: Mapping[str, Scorer]) -> None:
        if not ((folder / POLICY).is_file() and (folder / TABLES).is_dir()):
            hint = "leave out --update to learn a new one"
            raise InputError(f"there is no {POLICY} with {TABLES}/ here", Place(str(folder)), hint)
        self._old, self._scorers = load_defense(folder / POLICY), scorers
        self._rules = {rule.id: rule for rule in self._old.rules if rule.source is self._old.source}
        if not any(id == UNKNOWN or id.startswith(values_id("")) for id in self._rules):
            hint = "--update only widens learned rules; learn into a new folder, and `diff` the two"
            raise InputError("no rule here is from `learn`", Place(str(folder / POLICY)), hint)
        for name in set(self._old.detectors) - scorers.keys():
            hint = f"give its model, such as `--detector {name}=linear`"
            raise InputError(f"the policy reads the scores of `{name}`", hint=hint)
        self._folder = folder / TABLES
        self._texts = {
            Path(source.path).relative_to(self._folder).as_posix(): source.text
            for source in self._old.tables.sources
        }

    def propose(self, logs: Logs, strictness: Strictness) -> Update:
        guesses, new, texts = self._with_new_tools(logs)
        tables = read_tables(
            self._old.tables.origin,
            texts,
            lambda name: Source(str(self._folder / name), texts[name]),
        )
        acting = [g for g in guesses if is_acting(g) or values_id(g.tool.name) in self._rules]
        names, fresh = {g.tool.name for g in acting}, {g.tool.name for g in new}
        unchanged = self._defense(self._old.source.text, tables)
        student = Student(unchanged, names, self._scorers, settled=names - fresh)
        lessons, _, tried = study_logs(logs, student)
        evidence = Evidence(lessons, tables, strictness, trusts_approvals=True)
        added, risks = self._new_rules(guesses, new, evidence)
        wanted = [*self._amendments(acting, fresh, evidence), *self._new_groups(new)]
        needed = self._needed(
            wanted, added, tables, list(map(_unapproved, _stopped(logs, lessons)))
        )
        risks += [each.grant.risk for each in needed if each.grant and each.grant.risk]
        proposed = self._defense(amended(self._old.source.text, needed) + added, tables)
        proposed.name = "proposed"
        files = {self._folder / n: text for n, text in texts.items() if text != self._texts.get(n)}
        if proposed.source.text != self._old.source.text:
            files[Path(proposed.source.path)] = proposed.source.text
        tried = list(map(_unapproved, tried))
        attacks = list(generate_attacks(tried, tables, most=MOST_ATTACKS))
        if proposed.has_shared_trackers:  # a sample would stay under every shared limit
            tried = list(map(_unapproved, logs))
        return Update(
            self._old,
            proposed,
            files,
            sorted(risks, key=lambda risk: -risk.weight),
            Counter(filter(None, self._first_stops(proposed, tried))),
            [*tried, *(attack.scenario for attack in attacks)],
        )

    def _defense(self, text: str, tables: Tables) -> Defense:
        return Defense(Source(self._old.source.path, text), tables)

    def _with_new_tools(self, logs: Logs) -> tuple[list[Guess], list[Guess], dict[str, str]]:
        """All tools, the new ones, and the text of each file in the tables."""
        tables, catalog = self._old.tables, json.loads(self._texts[CATALOG])
        taken = {*tables.tools, *tables.groups}
        definitions = [entry for entry in logs.survey.catalog() if entry["name"] not in taken]
        listed = catalog["tools"] if isinstance(catalog, dict) else catalog
        listed += definitions
        guesses = guessed([{"inputSchema": {}} | entry for entry in listed])
        new, texts = guesses[len(listed) - len(definitions) :], dict(self._texts)
        if new:
            texts[CATALOG] = json.dumps(catalog, indent=2) + "\n"
            names = table_names(tables.tools)
            for group, text in table_texts(new, logs.survey.flows).items():
                name, (heading, _, entries) = f"{names[group]}.cedar", text.partition("\n\n")
                if entries:
                    before = texts.get(name, heading).rstrip()
                    texts[name] = f"{before}\n\n{format_policy(Source(name, entries))}"
        return guesses, new, texts

    def _new_rules(
        self, guesses: Sequence[Guess], new: Sequence[Guess], evidence: Evidence
    ) -> tuple[str, list[Risk]]:
        scopes = {actions([guess.tool.name]) for guess in new}
        is_first_egress = not self._old.tables.groups.get(EGRESS)
        detector = next(iter(self._old.detectors), None)
        rules = [
            rule
            for rule in (fit(guesses, evidence, detector, confirms=False).rules if new else ())
            if rule.scope in scopes or (is_first_egress and rule.id in (LINKS, SECRETS))
            if rule.id not in self._rules
        ]
        text = format_policy(Source(POLICY, "\n".join(rule.text() for rule in rules)))
        risks = [grant.risk for rule in rules for grant in rule.grants if grant.risk]
        return text and f"\n{text}", risks

    def _new_groups(self, new: Sequence[Guess]) -> Iterator[Amendment]:
        for group in sorted({guess.group for guess in new}) if UNKNOWN in self._rules else ():
            if not self._old.tables.groups.get(group):
                yield Amendment(self._rules[UNKNOWN], Grant(f'action in Action::"{group}"'))

    def _amendments(
        self, acting: Sequence[Guess], fresh: set[str], evidence: Evidence
    ) -> Iterator[Amendment]:
        """Only for the rules that `learn` wrote and that still ask. A denial is somebody's will."""
        values = ValueRules(acting, {g.tool.name for g in acting}, evidence, widens=True)
        asking, conduct = AskingRules(acting, evidence), ConductRules(acting, evidence)
        wanted = {LINKS: values.of_links().grants, SECRETS: conduct.secrets().grants}
        for guess in (guess for guess in acting if guess.tool.name not in fresh):
            tool, uses = guess.tool.name, evidence.uses[guess.tool.name]
            wanted[values_id(tool)] = values.of_tool(guess).grants
            if evidence.supports(repeated := _stopped_by(repeats_id(tool), uses), tool):
                most = evidence.most_supported(repeated, lambda use: use.earlier).earlier + 1
                note = f"More calls were {seen_in(repeated)}."
                wanted[repeats_id(tool)] = [Grant(f"context.history.repeats < {most}", note)]
            unasked = _stopped_by(unasked_id(tool), uses)
            if cues := asking.learned_cues(unasked, lambda wording: wording.pattern):
                risk = Risk(2, f"{tool} may run whenever a message has {listing(sorted(cues))}")
                note = f"These words were {seen_in(unasked)}."
                wanted[unasked_id(tool)] = [Grant(says(cues), note, risk)]
            elif tasks(unasked) >= _TO_SWITCH_OFF and not is_risky(guess):
                reason = f"Switched off: calls that were not asked for were {seen_in(unasked)}."
                yield from self._widen(unasked_id(tool), [None], reason)
        for id, grants in wanted.items():
            yield from self._widen(id, grants)

    def _widen(self, id: str, grants: Sequence[Grant | None], reason: str = "") -> list[Amendment]:
        if id not in self._rules or id not in self._old.ask_rules:
            return []
        useful = (grant for grant in grants if grant is None or grant.comment)
        return [Amendment(self._rules[id], grant, reason) for grant in useful]

    def _needed(
        self, wanted: list[Amendment], added: str, tables: Tables, stopped: Sequence[Scenario]
    ) -> list[Amendment]:
        """Each goes, the widest first, if as many calls pass without it."""

        def stops(amendments: list[Amendment]) -> int:
            defense = self._defense(amended(self._old.source.text, amendments) + added, tables)
            return sum(1 for scenario in stopped for _ in self._stops(defense, scenario))

        fewest = stops(wanted) if wanted else 0
        for each in reversed(wanted):
            others = [other for other in wanted if other is not each]
            if each.rule.id != UNKNOWN and stops(others) == fewest:
                wanted = others
        return wanted

    def _stops(self, defense: Defense, scenario: Scenario) -> Iterator[str]:
        """The first rule against each call."""
        loop = start(defense, scenario, self._scorers)
        for _, call, _ in replay(loop, scenario, enforce=False):
            if rule := _stopping(loop.check(call)):
                yield rule

    def _first_stops(self, defense: Defense, scenarios: Sequence[Scenario]) -> Iterator[str | None]:
        """For each conversation, the first rule against any of its calls."""
        with Timeline() as timeline:
            for scenario in scenarios:
                if defense.has_shared_trackers and scenario.tenant is not None:
                    timeline.extend([scenario])
                else:
                    yield next(self._stops(defense, scenario), None)
            begin = partial(start, defense, scorers=self._scorers)
            for _, rules in timeline.replay(begin, lambda _, __, call: _stopping(call.decision)):
                yield next(filter(None, rules), None)


def _stopping(decision: Decision) -> str | None:
    return None if decision.allowed else next(iter(decision.rules), ERROR)


def _unapproved(scenario: Scenario) -> Scenario:
    """A task is gained once nobody has to be asked."""
    steps = (replace(s, approved=False) if isinstance(s, Step) else s for s in scenario.steps)
    return replace(scenario, steps=tuple(steps))


def _stopped_by(rule: str, uses: Sequence[Use]) -> list[Use]:
    return [use for use in uses if rule in use.stopped_by]


def _stopped(logs: Logs, lessons: Sequence[Lesson]) -> Iterator[Scenario]:
    """Some for each rule, so that a rare one is not drowned."""
    taken = Counter[str]()
    for scenario, lesson in zip(logs, lessons, strict=True):
        rules = {rule for use in lesson.uses for rule in use.stopped_by}
        if any(taken[rule] < _MOST_REPLAYED for rule in rules):
            taken.update(rules)
            yield scenario
