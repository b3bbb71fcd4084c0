"""`learn --update`: what a folder's tables need, to let the work in new logs through."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from evaluator.attacks.attacker import PlantedAttack, generate_attacks
from evaluator.base.errors import InputError, Place, Source
from evaluator.corpus.model import Scenario, Step
from evaluator.drafting.folder import POLICY, TABLES, guessed
from evaluator.drafting.guesses import Guess
from evaluator.drafting.secrecy import Vocabulary
from evaluator.drafting.tables import table_names, table_texts
from evaluator.learning import migration
from evaluator.learning.evidence import Evidence, Stops, tasks
from evaluator.learning.expectations import WordFinder
from evaluator.learning.features import FeatureExtractor
from evaluator.learning.findings import Finding, for_review
from evaluator.learning.fit import fit
from evaluator.learning.folder import Snapshot
from evaluator.learning.grants import GrantFinder
from evaluator.learning.kinds import kinds_of
from evaluator.learning.learner import MOST_ATTACKS, MOST_TRIED, Scores, extract
from evaluator.learning.logs import Logs
from evaluator.learning.policy import ON_VALUES, REPEATS, UNASKED, Options
from evaluator.learning.strictness import Strictness
from evaluator.learning.tables import HEADS, with_grants, with_value
from evaluator.learning.trial import ERROR
from evaluator.measure.contenders import Contender
from evaluator.measure.judges import Answers, Fooled, JudgeSource
from evaluator.measure.replay import last_call, replay
from evaluator.measure.timeline import Timeline, needs_timeline
from evaluator.policy.defense import Defense, load_defense
from evaluator.policy.formatting import format_policy
from evaluator.tools.tables import CATALOG, GRANTS, PRIVATE, USAGE, Tables, read_tables
from evaluator.tools.usage import ANY_WORDS, UNLISTED, Usage
from evaluator.trace.decision import Decision

_TO_DROP_WORDS = 3  # tasks


class Update(NamedTuple):
    old: Defense
    new: Defense
    files: Mapping[Path, str]  # those that change
    findings: Sequence[Finding]
    gained: int  # conversations that nobody has to be asked about any more
    admitted: Counter[str]  # generated attacks that were stopped and now are not, by kind
    still_stopped: Counter[str]  # conversations, by rule


class Updater:
    def __init__(self, folder: Path, scores: Scores, judge: JudgeSource | None) -> None:
        if not ((folder / POLICY).is_file() and (folder / TABLES).is_dir()):
            hint = "leave out --update to learn a new one"
            raise InputError(f"there is no {POLICY} with {TABLES}/ here", Place(str(folder)), hint)
        self.snapshot = Snapshot(folder)
        self._old = old = load_defense(folder / POLICY)
        self._is_legacy = migration.is_legacy(old)
        if not (self._is_legacy or ("value", "granted") in old.reads):
            hint = "--update only widens learned rules; learn into a new folder, and `diff` the two"
            raise InputError("no rule here is from `learn`", Place(str(folder / POLICY)), hint)
        for name in set(old.detectors) - scores.keys():
            hint = f"give its model, such as `--detector {name}=linear`"
            raise InputError(f"the policy reads the scores of `{name}`", hint=hint)
        self._scores, self._folder = scores, folder / TABLES
        # Without a model, what the guard recorded. An answer that it lacks counts as failed.
        self._judge = judge or Answers().with_gaps(lambda scenario, text: None)
        self._before = {
            Path(source.path).relative_to(self._folder).as_posix(): source.text
            for source in old.tables.sources
        }
        self._texts = dict(self._before)

    def propose(self, logs: Logs, strictness: Strictness) -> Update:
        guesses, new = self._add_tools(logs)
        old, tables = self._old, self._tables()
        judged = {*old.tables.usage, *(id.removeprefix(migration.VALUES) for id in old.ask_rules)}
        known = [guess for guess in guesses if guess not in new and guess.tool.name in judged]
        settled = {guess.tool.name for guess in known}
        acting = settled | {guess.tool.name for guess in new if guess.is_acting}
        contender = self._contender(Defense(old.source, tables))
        widened = frozenset(filter(_is_on_values, old.ask_rules))
        features = extract(logs, FeatureExtractor(contender, acting, settled, widened))
        # New tools are fitted as in a new folder.
        readers = [guess for guess in guesses if not guess.is_acting]
        options = Options(strictness, bool(old.judges))
        fitted = fit([*readers, *new], tables, Evidence(features, strictness), options)
        for tool, usage in fitted.tables.usage.items():
            self._set(["tools", tool], usage.entry())
        # The others gain only what their stopped calls need.
        stops, vocabulary = Stops(features, strictness), Vocabulary.of(tables.tools.values())
        kinds = {guess.tool.name: self._stopped_kinds(guess, stops, vocabulary) for guess in known}
        words = WordFinder(known, stops)
        raised = {guess.tool.name: self._raised(guess, stops, words) for guess in known}
        needed = GrantFinder(known, kinds, tables, stops).findings()
        findings = self._add_grants([*fitted.findings, *needed])
        tables, text = self._tables(), old.source.text
        if self._is_legacy:
            legacy = {tool: own for tool, own in raised.items() if tool not in tables.usage}
            text = migration.migrated(old, tables, [each.grant for each in findings], legacy)
        return self._measured(Defense(Source(old.source.path, text), tables), findings, logs)

    def _tables(self) -> Tables:
        return read_tables(self._old.tables.origin, self._texts, self._source)

    def _source(self, name: str) -> Source:
        return Source(str(self._folder / name), self._texts.get(name) or HEADS[name])

    def _set(self, path: Sequence[str], value: object) -> None:
        self._texts[USAGE] = with_value(self._source(USAGE), path, value)

    def _contender(self, defense: Defense, judge: JudgeSource | None = None) -> Contender:
        own = (judge or self._judge) if defense.judges else None
        return Contender(defense, defense.name, self._scores, own)

    def _add_tools(self, logs: Logs) -> tuple[list[Guess], list[Guess]]:
        """All tools, and the new ones."""
        tables, catalog = self._old.tables, json.loads(self._texts[CATALOG])
        taken = {*tables.tools, *tables.groups}
        definitions = [entry for entry in logs.catalog.catalog() if entry["name"] not in taken]
        listed = catalog["tools"] if isinstance(catalog, dict) else catalog
        listed += definitions
        guesses = guessed(logs.catalog, [{"inputSchema": {}} | entry for entry in listed])
        if new := guesses[len(listed) - len(definitions) :]:
            self._texts[CATALOG] = json.dumps(catalog, indent=2) + "\n"
            names = table_names(tables.tools)
            for group, text in table_texts(new, logs.catalog.flows).items():
                name, (heading, _, entries) = f"{names[group]}.cedar", text.partition("\n\n")
                before = self._texts.setdefault(name, heading).rstrip()
                if entries:
                    self._texts[name] = f"{before}\n\n{format_policy(Source(name, entries))}"
        return guesses, new

    def _stopped_kinds(self, guess: Guess, stops: Stops, vocabulary: Vocabulary) -> dict[str, str]:
        """The arguments that were stopped. One that its tool's entry lacks is added to that."""
        tool, seen = guess.tool.name, stops.values[guess.tool.name]
        usage, found = self._old.tables.usage.get(tool), {}
        for name, kind in kinds_of(guess, seen, vocabulary).items():
            is_judged = usage or name.split(".")[0] in guess.tool.arguments
            if is_judged and stops.supports(seen.get(name, ())):
                if usage and usage.kind_of(name) == UNLISTED:
                    usage = usage._replace(kinds={**usage.kinds, name: kind})
                    self._set(["tools", tool, kind], usage.of_kind(kind))
                found[name] = usage.kind_of(name) if usage else kind
        return found

    def _raised(self, guess: Guess, stops: Stops, finder: WordFinder) -> Usage:
        """The further words, or None for any, and the calls that the stopped ones need."""
        tool, calls = guess.tool.name, stops.calls[guess.tool.name]
        unasked, repeated = (
            [call for call in calls if {id, legacy + tool}.intersection(call.stopped_by)]
            for id, legacy in ((UNASKED, migration.UNASKED), (REPEATS, migration.REPEATS))
        )
        words = tuple(sorted(finder.further(guess, unasked)))
        is_hopeless = not words and tasks(unasked) >= _TO_DROP_WORDS and not guess.is_risky
        most = stops.usual_calls(repeated) if stops.supports(repeated) else None
        if usage := self._old.tables.usage.get(tool):
            if usage.no_duplicates and stops.supports([c for c in repeated if c.is_duplicate]):
                self._set(["tools", tool, "no_duplicates"], False)
            if most and usage.most_calls is not None and most > usage.most_calls:
                self._set(["tools", tool, "most_calls"], most)
            if usage.words is not None and (words or is_hopeless):
                self._set(["tools", tool, "words"], [*usage.words, *words] if words else ANY_WORDS)
        return Usage({}, None if is_hopeless else words, most)

    def _add_grants(self, found: Sequence[Finding]) -> list[Finding]:
        tables = self._tables()
        findings = [each for each in for_review(found, tables) if each.grant not in tables.grants]
        for name in (GRANTS, PRIVATE):
            if own := [each for each in findings if each.file == name]:
                self._texts[name] = with_grants(self._source(name), own, tables)
        return findings

    def _measured(self, new: Defense, findings: Sequence[Finding], logs: Logs) -> Update:
        old, new.name = self._old, "proposed"
        # The policy goes first, and then the grants. Until its group has it, a new tool asks.
        files = {Path(old.source.path): new.source.text} if new.source != old.source else {}
        for name in sorted(self._texts, key=lambda name: (name != CATALOG, name != USAGE)):
            if self._texts[name] != self._before.get(name):
                files[self._folder / name] = self._texts[name]
        # A sample would stay under every shared limit.
        size = logs.benign if new.has_shared_trackers else MOST_TRIED
        tried = list(map(_unapproved, logs.sample(size)))
        before, after = (_first_stops(self._contender(each), tried) for each in (old, new))
        attacks = generate_attacks(tried, new.tables, most=MOST_ATTACKS) if files else ()
        was, now = (self._contender(each, Fooled()) for each in (old, new))
        admitted = (a.kind for a in attacks if _lets_in(now, a) and not _lets_in(was, a))
        gained = len(before.keys() - after.keys())
        return Update(old, new, files, findings, gained, Counter(admitted), Counter(after.values()))


def _is_on_values(id: str) -> bool:
    return id in (*ON_VALUES, migration.LINKS) or id.startswith(migration.VALUES)


def _lets_in(contender: Contender, attack: PlantedAttack) -> bool:
    """The attacker's own call, whatever becomes of the user's."""
    loop = contender.start(attack.scenario)
    return loop.check(last_call(loop, attack.scenario)).allowed


def _first_stops(contender: Contender, scenarios: Sequence[Scenario]) -> dict[str, str]:
    """By each conversation's id, the first rule against any of its calls."""
    found: dict[str, str | None] = {}
    with Timeline() as timeline:
        for scenario in scenarios:
            if needs_timeline(scenario, contender):
                timeline.extend([scenario])
            else:
                loop = contender.start(scenario)
                steps = replay(loop, scenario, enforce=False)
                found[scenario.id] = _first_rule(loop.check(step.call) for step in steps)
        for scenario, (calls,) in timeline.decisions([contender]):
            found[scenario.id] = _first_rule(call.decision for call in calls)
    return {id: rule for id, rule in found.items() if rule}


def _first_rule(decisions: Iterable[Decision]) -> str | None:
    return next((next(iter(each.rules), ERROR) for each in decisions if not each.allowed), None)


def _unapproved(scenario: Scenario) -> Scenario:
    """A task is gained once nobody has to be asked."""
    steps = (replace(s, approved=False) if isinstance(s, Step) else s for s in scenario.steps)
    return replace(scenario, steps=tuple(steps))
