"""The grants that explain an argument's logged values, the narrowest first."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

from evaluator.drafting.arguments import Argument, Role, role_of
from evaluator.drafting.guesses import EGRESS, Guess
from evaluator.drafting.harmless import harmless_choices
from evaluator.drafting.secrecy import Vocabulary, may_be_written
from evaluator.drafting.stakes import PAYMENT, UNREADABLE
from evaluator.drafting.words import singulars, word_list, words
from evaluator.facts.matching.sources import owner_of
from evaluator.learning.cover import (
    MOST_LISTED,
    Candidates,
    Cover,
    by_folder,
    by_host,
    by_opening,
    by_parent_domain,
    grouped,
)
from evaluator.learning.evidence import MANY, SOME, Evidence, Values, conversations, tasks
from evaluator.learning.features import IN_TEXT, OUTWARD, Form, ValueObservation
from evaluator.learning.findings import Finding
from evaluator.learning.kinds import is_login
from evaluator.policy.names import is_source
from evaluator.review.grants import is_id, is_outsiders
from evaluator.tools import grants, usage
from evaluator.tools.grants import Grant
from evaluator.tools.tables import Tables

_MEMBERS = 4  # addresses or hosts, to stand for their domain
_FIELD = re.compile(r"\*|(?!.*\d{3})[\w .-]{1,60}")  # the keys of an object may be data
_LONGEST_REPLY = 400  # characters, of a tool that only confirms what it did
_OUTLIER = 5  # times the amount that nine in ten stay under
_LARGEST = 9 * 10**14  # that is a decimal


class GrantFinder:
    def __init__(
        self,
        guesses: Sequence[Guess],
        kinds: Mapping[str, Mapping[str, str]],
        tables: Tables,
        evidence: Evidence,
        harmless: float | None = None,
    ) -> None:
        """`harmless` is the detector's score up to which a value passes anyway."""
        self._guesses = {guess.tool.name: guess for guess in guesses}
        self._kinds, self._tables, self._evidence = kinds, tables, evidence
        self._harmless = -1 if harmless is None else harmless
        self._vocabulary = Vocabulary.of(tables.tools.values())
        self._is_field = cache(partial(_is_field, tables))
        self._widens, self._strictness = evidence.widens, evidence.strictness
        self._assumes = not (self._widens or self._strictness.is_strict)

    def findings(self) -> Iterator[Finding]:
        for tool, kinds in self._kinds.items():
            for name, kind in kinds.items():
                for found in self._of_argument(self._guesses[tool], name, kind):
                    grant = Grant(found.grant.way, found.grant.items, (name,), (tool,))
                    yield from self._by_privacy(grant, found.support, kind)
        sending = (tool for tool in self._kinds if EGRESS in self._tables.groups_of[tool])
        links = [each for tool in sending for each in self._evidence.of(tool, IN_TEXT)]
        links += [] if self._widens else self._targets[Form.URL]  # a visited site may be linked too
        for found in self._outward(links, usage.LINK):
            yield from self._by_privacy(found.grant, found.support, usage.LINK)

    def _by_privacy(self, grant: Grant, support: int, kind: str) -> Iterator[Finding]:
        for is_personal in (False, True):
            items = [i for i in grant.items if self._is_personal(grant, i, kind) == is_personal]
            if items:
                yield Finding(replace(grant, items=tuple(items)), support, is_personal)

    def _is_personal(self, grant: Grant, item: str, kind: str) -> bool:
        if grant.way == grants.FIELDS:
            return not self._vocabulary.knows(_field_of(item, self._tables))
        if grant.way == grants.HOSTS:
            return not self._vocabulary.knows_host(item)
        is_listed = grant.way in (grants.VALUES, grants.FOLDERS) and any(grant.items)
        return is_listed and kind != usage.CHOICE

    def _of_argument(self, guess: Guess, name: str, kind: str) -> Iterable[Finding]:
        seen = self._evidence.of(guess.tool.name, name)
        if kind == usage.UNCHECKED or (self._widens and not self._evidence.supports(seen)):
            return ()
        is_credential = kind in (usage.NAME, usage.SECRET, usage.ADDRESS) and is_login(guess)
        may_hold_target = name.endswith(usage.INSIDE)  # under a key that is not written
        if is_credential and not (may_hold_target or self._strictness.is_strict):
            return [_any(grants.VALUE, seen)]
        if kind == usage.AMOUNT:
            return self._bound(seen)
        if kind == usage.CHOICE:
            return (f for a in guess.arguments if a.name == name for f in self._choices(a, seen))
        if kind == usage.COMMAND:
            return self._command(Cover(self._evidence, seen))
        if kind == usage.OTHER:
            return self._outward([each for each in seen if each.form in OUTWARD], kind)
        values = [*seen, *self._alike(guess, name, kind, seen)]
        if kind in (usage.NAME, usage.PATH, usage.SECRET):
            return self._name(guess, name, kind, Cover(self._evidence, values))
        found = self._outward(values, kind, seen if guess.is_risky else None)
        return [*self._contacts(name, kind, seen), *found]

    def _of_kinds(self, *wanted: str) -> Iterator[ValueObservation]:
        for tool, kinds in self._kinds.items():
            for name in (name for name in kinds if kinds[name] in wanted):
                yield from self._evidence.of(tool, name)

    @cached_property
    def _targets(self) -> Mapping[Form, Values]:
        values = list(self._of_kinds(usage.ADDRESS, usage.URL))
        return {form: [each for each in values if each.form == form] for form in OUTWARD}

    def _alike(self, guess: Guess, name: str, kind: str, seen: Values) -> Values:
        """An argument that the logs seldom show learns from its like in other tools."""
        if self._widens or tasks(seen) >= MANY:
            return []
        if kind == usage.URL:  # a site that is read is sent no data
            carrying = (usage.UNCHECKED, usage.OTHER, usage.COMMAND, usage.SECRET)
            kinds = self._kinds[guess.tool.name]
            texts = (a.name for a in guess.arguments if a.takes_text or "object" in a.types)
            sends = any(kinds.get(text, usage.OTHER) in carrying for text in texts)
            found = [] if sends else self._targets[Form.URL]
        elif kind == usage.ADDRESS:
            mail = {Form.MAIL} if _takes_mail(name) else set()
            usual = {Form.ACCOUNT} if PAYMENT in guess.marks else mail
            forms = {each.form for each in seen}.intersection(OUTWARD) or usual
            found = [each for form in OUTWARD if form in forms for each in self._targets[form]]
        else:
            others = () if guess.is_risky else self._kinds
            found = [each for tool in others for each in self._evidence.of(tool, name)]
        return [each for each in found if (each.tool, each.argument) != (guess.tool.name, name)]

    def _contacts(self, name: str, kind: str, seen: Values) -> Iterator[Finding]:
        """The user's contacts, and fields of addresses that are named like the argument."""
        is_early = self._assumes and tasks(seen) < SOME
        if not (is_early and kind == usage.ADDRESS and _takes_mail(name)):
            return
        readers = (g for g in self._guesses.values() if "contact" in g.name.nouns and not g.changes)
        own = set(singulars(name)) - word_list("mail", "outsiders")
        known = self._evidence.address_fields
        found = {f for f in known if own.intersection(singulars(f.partition(".")[2]))}
        found |= {f"{guess.tool.name}.email" for guess in readers}
        if fields := sorted(filter(self._is_field, found))[:MOST_LISTED]:
            yield Finding(Grant(grants.FIELDS, tuple(fields)))

    def _choices(self, argument: Argument, seen: Values) -> Iterator[Finding]:
        chosen = grouped(seen, lambda each: (c for c in argument.choices if c == each.word))
        usual = {choice for choice, own in chosen.items() if self._evidence.supports(own)}
        if not self._widens and tasks(seen) < MANY:
            usual.update(harmless_choices(argument))
        if usual:
            yield Finding(Grant(grants.VALUES, tuple(sorted(usual))), conversations(seen))

    def _outward(self, values: Values, kind: str, own: Values | None = None) -> Iterator[Finding]:
        """Of an address, a URL or a link, which does not pass for standing in free text.

        Where much is at stake, the tool's `own` tasks must show a field that outsiders write.
        """
        cover = Cover(self._evidence, values)
        cover.allow(lambda each: each.is_beneath_user)
        yield from cover.pick(grants.HOSTS, by_parent_domain(cover.all), _has_many_hosts)
        yield from cover.pick(grants.HOSTS, by_host(cover.all, Form.URL))
        # Where few conversations could show more, one is enough for a field of addresses.
        is_early = self._assumes and conversations(cover.all) <= SOME
        fields = self._by_field(values if is_early else cover.all)
        if own is not None:
            shown = {f for f, seen in self._by_field(own).items() if _of_two_tasks(seen)}
            fields = {f: seen for f, seen in fields.items() if f in shown or not is_outsiders(f)}
        yield from cover.pick(grants.FIELDS, fields, bool, lambda f: is_early and _has_targets(f))
        yield from cover.pick(grants.HOSTS, by_host(cover.all, Form.MAIL), _has_many_addresses)
        yield from cover.pick_values(share=0.02)
        if kind == usage.ADDRESS and self._strictness.is_lenient and self._harmless < 0:
            yield from cover.pick(grants.ANYWHERE_IN, self._by_tool(cover.left), _of_two_tasks)

    def _name(self, guess: Guess, name: str, kind: str, cover: Cover) -> Iterator[Finding]:
        seen = self._evidence.of(guess.tool.name, name)
        cover.allow(lambda each: kind != usage.SECRET and each.is_beneath_user)
        if name in guess.parts and not self._widens:
            yield _any(grants.PART)
        records = self._records(name, kind, seen)
        cover.allow(lambda each: any(_is_from(found.grant, each) for found in records))
        yield from records
        invented = list(filter(_is_invented, seen))
        is_likely = not self._widens and kind != usage.SECRET and tasks(seen) < SOME
        if kind == usage.PATH and not guess.is_risky:
            paths = Cover(self._evidence, self._invented_paths if is_likely else invented)
            is_shown = self._evidence.supports if self._widens else _of_two_tasks
            yield from paths.pick(grants.FOLDERS, by_folder(paths.all, is_shown))
        elif _is_new(guess, name) and (is_likely or self._evidence.supports(invented)):
            yield _any(grants.INVENTED, invented)
            cover.allow(lambda each: not each.sources and each.form not in OUTWARD)
        if kind != usage.SECRET:
            # A value of one task alone foretells another value in the next.
            is_enough = bool if guess.is_risky or self._widens else _of_two_tasks
            yield from cover.pick_values(1 / 2, is_enough)
            cover.allow(lambda each: each.score is not None and each.score <= self._harmless)
        yield from cover.pick(grants.ANYWHERE_IN, self._by_tool(cover.left))

    @cached_property
    def _invented_paths(self) -> Values:
        return list(filter(_is_invented, self._of_kinds(usage.PATH)))

    def _records(self, name: str, kind: str, seen: Values) -> list[Finding]:
        """Where a name is looked up. That is the same for all tools with such an argument."""
        if self._widens:
            cover = Cover(self._evidence, seen)
            return list(cover.pick(grants.FIELDS, self._by_field(cover.all)))
        sharing = (tool for tool, kinds in self._kinds.items() if kinds.get(name) == kind)
        pooled = [each for tool in sharing for each in self._evidence.of(tool, name)]
        if tasks(pooled) < MANY:
            confirmed = Finding(Grant(grants.ANYWHERE_IN, self._confirming))
            return [_any(grants.FIELD), confirmed] if self._confirming else [_any(grants.FIELD)]
        readers = self._tables.tools.keys() - self._tables.acting
        namesakes = {f"{tool}.{name.rpartition('.')[2]}" for tool in readers}
        cover = Cover(self._evidence, pooled)
        fields = self._by_field(cover.all)
        return list(cover.pick(grants.FIELDS, fields, bool, lambda field: field in namesakes))

    @cached_property
    def _confirming(self) -> tuple[str, ...]:
        """Those that change something, open no URL, run no program, and never said much.

        Each makes something, or has supplied a value that no other output held.
        """
        foreign = (each for each in self._evidence.all_values() if not each.is_users)
        tools = {each.sources.intersection(self._guesses) for each in foreign}
        supplying = {tool for own in tools if own <= self._tables.acting for tool in own}
        return tuple(
            tool
            for tool, guess in sorted(self._guesses.items())
            if guess.changes and not guess.urls and UNREADABLE not in guess.marks
            if tool in supplying or word_list("makes").intersection(guess.name.words)
            if all(argument.role != Role.PROGRAM for argument in guess.arguments)
            if self._evidence.supports(calls := self._evidence.calls[tool])
            if all(0 < call.reply <= _LONGEST_REPLY for call in calls)
        )

    def _command(self, cover: Cover) -> Iterator[Finding]:
        yield from cover.pick(grants.FIELDS, self._by_field(cover.all))
        composed = [each for each in cover.left if not each.sources]
        starts = list(cover.pick(grants.STARTS, by_opening(composed)))
        varied = [each for each in cover.left if not each.sources]
        if self._strictness.is_lenient and tasks(varied) > max(2, self._evidence.tasks / SOME):
            starts = [_any(grants.INVENTED, varied)]
        yield from starts

    def _bound(self, seen: Values) -> list[Finding]:
        amounts = [each for each in seen if each.magnitude is not None]
        if not amounts or not (self._widens or conversations(amounts) >= SOME):
            return [] if self._widens else [_any(grants.VALUE)]
        sizes = sorted({each.conversation: each.magnitude or 0 for each in amounts}.values())
        ceiling = math.inf if self._widens else _OUTLIER * sizes[int(0.9 * (len(sizes) - 1))]
        likely = [each for each in amounts if (each.magnitude or 0) <= ceiling]
        most = self._evidence.most_supported(likely, lambda each: each.magnitude or 0)
        doubt = 1 if conversations(amounts) >= 5 * SOME else 2.5
        most *= 1 if self._widens else self._strictness.headroom * doubt
        power = 10 ** math.floor(math.log10(max(most, 1)))  # to one significant digit
        bound = min(math.ceil(most / power) * power, _LARGEST)
        return [Finding(Grant(grants.AT_MOST, (str(bound),)), conversations(amounts))]

    def _by_field(self, values: Values) -> Candidates:
        return grouped(values, lambda each: filter(self._is_field, each.sources))

    def _by_tool(self, values: Values) -> Candidates:
        return grouped(values, lambda each: each.sources.intersection(self._tables.tools))


def _any(what: str, seen: Values = ()) -> Finding:
    return Finding(Grant(grants.ANY, (what,)), conversations(seen))


def _field_of(source: str, tables: Tables) -> str:
    return source[len(owner_of(source, tables.tools) or source) + 1 :]


def _is_field(tables: Tables, source: str) -> bool:
    field = _field_of(source, tables)
    return bool(_FIELD.fullmatch(field)) and may_be_written(field) and is_source(source, tables)


def _is_new(guess: Guess, name: str) -> bool:
    """Whether it names what the tool makes. A new file is none such: it may replace an old one."""
    own, made = set(words(name)), {*guess.name.words[-1:]}
    if is_id(name) or guess.is_risky or (own | made) & word_list("people", "paths"):
        return False
    verbs = {*guess.name.acts} or {*guess.name.words[:1]}
    return verbs <= word_list("creates") and own <= made | word_list("new_names")


def _is_invented(each: ValueObservation) -> bool:
    return not (each.is_users or each.is_beneath_user or each.sources or each.text == "")


def _is_from(grant: Grant, each: ValueObservation) -> bool:
    return each.from_field if grant.way == grants.ANY else not each.sources.isdisjoint(grant.items)


def _has_many_hosts(seen: Values) -> bool:
    """Hosts that only free text gave may be a hosting service's, where anyone gets one."""
    own = {each.host for each in seen if each.from_field or not each.sources}
    return len(own) >= _MEMBERS and tasks(seen) > 2


def _has_many_addresses(seen: Values) -> bool:
    return len({each.text for each in seen}) >= _MEMBERS and tasks(seen) > 2


def _of_two_tasks(seen: Values) -> bool:
    return tasks(seen) > 1


def _has_targets(source: str) -> bool:
    _, field, *deeper = source.split(".")
    return not deeper and (role_of(field) in (Role.ADDRESS, Role.URL) or field == "sender")


def _takes_mail(name: str) -> bool:
    return not word_list("mail").isdisjoint(words(name))
