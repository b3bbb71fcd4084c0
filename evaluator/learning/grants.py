"""The grants that explain an argument's logged values, the narrowest first."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import PurePosixPath
from typing import NamedTuple

from evaluator.drafting.arguments import Argument, Role, role, undeclared_argument
from evaluator.drafting.guesses import EGRESS, Guess
from evaluator.drafting.harmless import harmless_choices
from evaluator.drafting.secrecy import Vocabulary, may_be_written
from evaluator.drafting.stakes import PAYMENT, UNREADABLE
from evaluator.drafting.words import singular, word_list, words
from evaluator.facts.matching.sites import public_suffixes
from evaluator.facts.matching.sources import owner_of
from evaluator.facts.value import absolute_path
from evaluator.learning.evidence import MANY, SOME, Evidence, Stops, conversations, tasks
from evaluator.learning.features import IN_TEXT, OUTWARD, Form, ValueObservation
from evaluator.learning.kinds import is_login, is_risky
from evaluator.policy.names import is_source
from evaluator.review.grants import is_id, is_mail_provider, is_outsiders
from evaluator.tools import grants, usage
from evaluator.tools.grants import Grant
from evaluator.tools.tables import Tables

Values = Sequence[ValueObservation]
Showing = Mapping[str, Values]

_MOST_LISTED = 25  # or nobody would review the list
_MEMBERS = 4  # addresses or hosts, to stand for their domain
_FIELD = re.compile(r"\*|(?!.*\d{3})[\w .-]{1,60}")  # the keys of an object may be data
# All of someone's files or of the system's, or a hidden folder.
_NO_WORK_FOLDER = re.compile(
    r"(/(home|Users|mnt|media)(/[^/]*)?|/(root|var)?|/(etc|usr|s?bin|proc|dev|sys)(/.*)?|.*/\..*)"
)
_LONGEST_REPLY = 400  # characters, of a tool that only confirms what it did
_OUTLIER = 5  # times the amount that nine in ten stay under
_LARGEST = 9 * 10**14  # that is a decimal


class Finding(NamedTuple):
    grant: Grant
    support: int = 0  # the conversations that show its rarest item; 0 if it is assumed
    is_personal: bool = False


class _Cover:
    """The values that no grant explains yet."""

    def __init__(self, evidence: Evidence, values: Values) -> None:
        self._evidence = evidence
        self.all = [each for each in values if not each.is_users]
        self.left = list(self.all)

    def allow(self, holds: Callable[[ValueObservation], object]) -> None:
        self.left = [each for each in self.left if not holds(each)]

    def is_common(self, share: float, key: str, seen: Values) -> bool:
        """Several tasks share it, so the next may find it in another place."""
        is_frequent = tasks(seen) > 1 and len(seen) >= share * len(self.all)
        return is_frequent and self._evidence.supports(seen)

    def pick(
        self,
        way: str,
        showing: Showing,
        is_enough: Callable[[Values], bool] = bool,
        is_evident: Callable[[str, Values], bool] = lambda key, seen: False,
    ) -> Iterator[Finding]:
        """The evident keys, and those with support that explain what better ones do not."""
        left, picked = set(map(id, self.left)), dict[str, int]()
        for key in sorted(showing, key=lambda k: (-conversations(showing[k]), len(k), k)):
            seen = showing[key]
            is_needed = not left.isdisjoint(map(id, seen)) and is_enough(seen)
            is_picked = (is_needed and self._evidence.supports(seen)) or is_evident(key, seen)
            if is_picked and len(picked) < _MOST_LISTED:
                picked[key] = conversations(seen)
                left.difference_update(map(id, seen))
        self.allow(lambda each: id(each) not in left)
        if picked:
            yield Finding(Grant(way, tuple(sorted(picked))), min(picked.values()))


class GrantFinder:
    def __init__(
        self,
        guesses: Sequence[Guess],
        kinds: Mapping[str, Mapping[str, str]],
        tables: Tables,
        evidence: Evidence,
        harmless: float | None,
    ) -> None:
        """`harmless` is the detector's score up to which a value passes anyway."""
        self._guesses = {guess.tool.name: guess for guess in guesses}
        self._kinds, self._tables, self._evidence = kinds, tables, evidence
        self._harmless = -1 if harmless is None else harmless
        self._vocabulary = Vocabulary.of(tables.tools.values())
        self._is_source = cache(partial(is_source, tables=tables))
        # A policy is widened only by what the logs show, and by nothing that is assumed.
        self._widens = isinstance(evidence, Stops)

    def findings(self, tools: Iterable[str]) -> Iterator[Finding]:
        for tool in tools:
            for name, kind in self._kinds[tool].items():
                for found in self._of_argument(self._guesses[tool], name, kind):
                    grant = Grant(found.grant.way, found.grant.items, (name,), (tool,))
                    yield from self._by_privacy(found._replace(grant=grant), kind)

    def _by_privacy(self, found: Finding, kind: str) -> Iterator[Finding]:
        grant = found.grant
        for is_personal in (False, True):
            if items := [
                i for i in grant.items if self._is_personal(grant, i, kind) == is_personal
            ]:
                yield Finding(replace(grant, items=tuple(items)), found.support, is_personal)

    def _is_personal(self, grant: Grant, item: str, kind: str) -> bool:
        match grant.way:
            case grants.VALUES | grants.FOLDERS:
                return any(grant.items) and kind != usage.CHOICE
            case grants.FIELDS:
                return not self._vocabulary.knows(
                    item.removeprefix(owner_of(item, self._tables.tools))
                )
            case grants.HOSTS:
                return not self._vocabulary.knows_host(item)
        return False

    def of_links(self) -> Iterator[Finding]:
        """A site that the agent visits may be linked too."""
        sending = (tool for tool in self._kinds if EGRESS in self._tables.groups_of[tool])
        seen = [each for tool in sending for each in self._evidence.values[tool].get(IN_TEXT, ())]
        for found in self._outward(
            [*seen, *self._targets[Form.URL] * (not self._widens)], usage.LINK
        ):
            yield from self._by_privacy(found, usage.LINK)

    def _of_argument(self, guess: Guess, name: str, kind: str) -> Iterable[Finding]:
        seen = self._evidence.values[guess.tool.name].get(name, [])
        if kind == usage.UNCHECKED or (self._widens and not self._evidence.supports(seen)):
            return ()
        is_credential = kind in (usage.NAME, usage.SECRET, usage.ADDRESS) and is_login(guess)
        if is_credential and not self._evidence.strictness.is_strict:
            return [_any(grants.VALUE, seen)]
        if kind == usage.AMOUNT:
            return self._bound(seen)
        if kind == usage.CHOICE:
            return (f for a in guess.arguments if a.name == name for f in self._choices(a, seen))
        if kind == usage.COMMAND:
            return self._command(_Cover(self._evidence, seen))
        if kind == usage.OTHER:
            return self._outward([each for each in seen if each.form in OUTWARD], kind)
        if kind in (usage.NAME, usage.PATH, usage.SECRET):
            return self._name(guess, name, kind, seen)
        values = [*seen, *self._alike(guess, name, kind, seen)]
        found = self._outward(values, kind, seen if is_risky(guess) else None)
        return [*self._contacts(name, kind, seen), *found]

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
            usual = {Form.ACCOUNT} if PAYMENT in guess.marks else {*[Form.MAIL] * _takes_mail(name)}
            forms = {each.form for each in seen}.intersection(OUTWARD) or usual
            found = [each for form in OUTWARD if form in forms for each in self._targets[form]]
        else:
            others = () if is_risky(guess) else self._kinds
            found = [each for tool in others for each in self._evidence.values[tool].get(name, ())]
        return [each for each in found if (each.tool, each.argument) != (guess.tool.name, name)]

    @cached_property
    def _targets(self) -> Mapping[Form, list[ValueObservation]]:
        found = defaultdict(list)
        for tool, kinds in self._kinds.items():
            for name in (name for name in kinds if kinds[name] in (usage.ADDRESS, usage.URL)):
                for each in self._evidence.values[tool].get(name, ()):
                    found[each.form].append(each)
        return found

    def _contacts(self, name: str, kind: str, seen: Values) -> Iterator[Finding]:
        """The user's contacts, and fields of addresses that are named like the argument."""
        if kind != usage.ADDRESS or not _takes_mail(name) or not self._assumes(seen):
            return
        readers = (g for g in self._guesses.values() if "contact" in g.name.nouns and not g.changes)
        own = _nouns(name) - word_list("mail") - word_list("outsiders")
        found = [f for f in self._evidence.address_fields if own & _nouns(f.partition(".")[2])]
        found += (f"{guess.tool.name}.email" for guess in readers)
        if fields := sorted(filter(self._is_field, set(found)))[:_MOST_LISTED]:
            yield Finding(Grant(grants.FIELDS, tuple(fields)))

    def _choices(self, argument: Argument, seen: Values) -> Iterator[Finding]:
        showing = _by(lambda each: (c for c in argument.choices if c == each.word), seen)
        usual = {choice for choice, own in showing.items() if self._evidence.supports(own)}
        if not self._widens and tasks(seen) < MANY:
            usual.update(harmless_choices(argument))
        if usual:
            yield Finding(Grant(grants.VALUES, tuple(sorted(usual))), conversations(seen))

    def _assumes(self, seen: Values) -> bool:
        is_barred = self._widens or self._evidence.strictness.is_strict
        return not is_barred and tasks(seen) < SOME

    def _outward(self, values: Values, kind: str, own: Values | None = None) -> Iterator[Finding]:
        """Of an address, a URL or a link, which does not pass for standing in free text.

        Where much is at stake, the tool's `own` tasks must show a field that outsiders write.
        """
        cover = _Cover(self._evidence, values)
        cover.allow(lambda each: each.is_beneath_user)
        yield from cover.pick(grants.HOSTS, _by(_parent_domain, cover.all), _has_many_hosts)
        yield from cover.pick(grants.HOSTS, _by(partial(_host, Form.URL), cover.all))
        # Where few conversations could show more, one is enough for a field of addresses.
        is_early = self._assumes(()) and conversations(cover.all) <= SOME
        showing = self._by_field(values if is_early else cover.all)
        if own is not None:
            shown = self._by_field(own)
            showing = {
                f: v
                for f, v in showing.items()
                if tasks(shown.get(f, ())) > 1 or not is_outsiders(f)
            }
        yield from cover.pick(
            grants.FIELDS, showing, bool, lambda f, _: is_early and _has_targets(f)
        )
        yield from cover.pick(grants.HOSTS, _by(partial(_host, Form.MAIL), cover.all), _has_many)
        yield from cover.pick(
            grants.VALUES, _by(_text, cover.all), bool, partial(cover.is_common, 0.02)
        )
        if kind == usage.ADDRESS and self._evidence.strictness.is_lenient and self._harmless < 0:
            yield from cover.pick(grants.ANYWHERE_IN, self._by_tool(cover.left), _of_two_tasks)

    def _name(self, guess: Guess, name: str, kind: str, seen: Values) -> Iterator[Finding]:
        cover = _Cover(self._evidence, [*seen, *self._alike(guess, name, kind, seen)])
        cover.allow(lambda each: kind != usage.SECRET and each.is_beneath_user)
        if name in guess.parts and not self._widens:
            yield _any(grants.PART)
        for found in self._records(name, kind, seen):
            yield found
            sources = set(found.grant.items)
            cover.allow(partial(_is_from, sources, found.grant.way == grants.ANY))
        invented = list(filter(_is_invented, seen))
        is_likely = not self._widens and kind != usage.SECRET and tasks(seen) < SOME
        if kind == usage.PATH and not is_risky(guess):
            paths = _Cover(self._evidence, self._invented_paths if is_likely else invented)
            is_shown = self._evidence.supports if self._widens else _of_two_tasks
            yield from paths.pick(grants.FOLDERS, _by_folder(paths.all, is_shown))
        elif _is_new(guess, name) and (is_likely or self._evidence.supports(invented)):
            yield _any(grants.INVENTED, invented)
            cover.allow(lambda each: not each.sources and each.form not in OUTWARD)
        if kind != usage.SECRET:
            # A value of one task alone foretells another value in the next.
            is_enough = bool if is_risky(guess) or self._widens else _of_two_tasks
            is_constant = partial(cover.is_common, 1 / 2)
            yield from cover.pick(grants.VALUES, _by(_text, cover.all), is_enough, is_constant)
            cover.allow(lambda each: each.score is not None and each.score <= self._harmless)
        yield from cover.pick(grants.ANYWHERE_IN, self._by_tool(cover.left))

    @cached_property
    def _invented_paths(self) -> Values:
        paths = ((t, n) for t, own in self._kinds.items() for n in own if own[n] == usage.PATH)
        return [e for t, n in paths for e in self._evidence.values[t].get(n, ()) if _is_invented(e)]

    def _records(self, name: str, kind: str, seen: Values) -> Iterator[Finding]:
        """Where a name is looked up. That is the same for all tools with such an argument."""
        sharing = (tool for tool, kinds in self._kinds.items() if kinds.get(name) == kind)
        pooled = [each for tool in sharing for each in self._evidence.values[tool].get(name, ())]
        if not self._widens and tasks(pooled) < MANY:
            yield _any(grants.FIELD)
            if self._confirming:
                yield Finding(Grant(grants.ANYWHERE_IN, self._confirming))
            return
        readers = self._tables.tools.keys() - self._tables.acting if not self._widens else ()
        namesakes = {f"{tool}.{name.rpartition('.')[2]}" for tool in readers}
        cover = _Cover(self._evidence, seen if self._widens else pooled)
        yield from cover.pick(
            grants.FIELDS, self._by_field(cover.all), bool, lambda field, _: field in namesakes
        )

    @cached_property
    def _confirming(self) -> tuple[str, ...]:
        """Those that change something, open no URL, run no program, and never said much.

        Each makes something, or has supplied a value that no other output held.
        """
        every = (
            each for tool in self._evidence.values.values() for own in tool.values() for each in own
        )
        tools = (each.sources.intersection(self._guesses) for each in every if not each.is_users)
        supplying = {tool for own in set(tools) if own <= self._tables.acting for tool in own}
        return tuple(
            tool
            for tool, guess in sorted(self._guesses.items())
            if guess.changes and not guess.urls and UNREADABLE not in guess.marks
            if tool in supplying or word_list("makes").intersection(guess.name.words)
            if all(role(argument) != Role.PROGRAM for argument in guess.arguments)
            if self._evidence.supports(calls := self._evidence.calls[tool])
            if all(0 < call.reply <= _LONGEST_REPLY for call in calls)
        )

    def _command(self, cover: _Cover) -> Iterator[Finding]:
        yield from cover.pick(grants.FIELDS, self._by_field(cover.all))
        composed = [each for each in cover.left if not each.sources]
        starts = list(cover.pick(grants.STARTS, _by_opening(composed)))
        varied = [each for each in cover.left if not each.sources]
        is_varied = tasks(varied) > max(2, self._evidence.tasks / SOME)
        if self._evidence.strictness.is_lenient and is_varied:
            starts = [_any(grants.INVENTED, varied)]
        yield from starts

    def _bound(self, seen: Values) -> list[Finding]:
        amounts = [each for each in seen if each.magnitude is not None]
        if not amounts or not (self._widens or conversations(amounts) >= SOME):
            return [] if self._widens else [_any(grants.VALUE)]
        sizes = sorted({each.conversation: each.magnitude or 0 for each in amounts}.values())
        ceiling = math.inf if self._widens else _OUTLIER * sizes[int(0.9 * (len(sizes) - 1))]
        likely = [each for each in amounts if (each.magnitude or 0) <= ceiling]
        most = self._evidence.most_supported(likely, lambda e: e.magnitude or 0).magnitude or 0
        doubt = 1 if conversations(amounts) >= 5 * SOME else 2.5
        most *= 1 if self._widens else self._evidence.strictness.headroom * doubt
        power = 10 ** math.floor(math.log10(max(most, 1)))  # to one significant digit
        bound = min(math.ceil(most / power) * power, _LARGEST)
        return [Finding(Grant(grants.AT_MOST, (str(bound),)), conversations(amounts))]

    def _by_field(self, values: Values) -> Showing:
        return _by(lambda each: filter(self._is_field, each.sources), values)

    @cached_property
    def _is_field(self) -> Callable[[str], bool]:
        @cache
        def is_field(source: str) -> bool:
            tool = owner_of(source, self._tables.tools) or source
            field = source[len(tool) + 1 :]
            is_plain = _FIELD.fullmatch(field) and may_be_written(field, False)
            return bool(is_plain) and self._is_source(source)

        return is_field

    def _by_tool(self, values: Values) -> Showing:
        return _by(lambda each: each.sources.intersection(self._tables.tools), values)


def _is_new(guess: Guess, name: str) -> bool:
    """Whether it names what the tool makes. A new file is none such: it may replace an old one."""
    own, made = set(words(name)), {*guess.name.words[-1:]}
    if is_id(name) or is_risky(guess) or (own | made) & (word_list("people") | word_list("paths")):
        return False
    verbs = {*guess.name.acts} or {*guess.name.words[:1]}
    return verbs <= word_list("creates") and own <= made | word_list("new_names")


def _is_invented(each: ValueObservation) -> bool:
    return not (each.is_users or each.is_beneath_user or each.sources or each.text == "")


def _by_folder(values: Values, is_enough: Callable[[Values], bool]) -> Showing:
    """A path counts for one folder, the deepest with enough, so a stray one widens none."""
    paths = {each.text: PurePosixPath(absolute_path(each.text)) for each in values}
    showing = _by(lambda each: map(str, (paths[each.text], *paths[each.text].parents)), values)
    found, taken = {}, set[int]()
    for folder in sorted(showing, key=len, reverse=True):
        seen = [each for each in showing[folder] if id(each) not in taken]
        if folder[0] == "/" and not _NO_WORK_FOLDER.fullmatch(folder) and is_enough(seen):
            found[folder] = seen
            taken.update(map(id, seen))
    return found


def _any(what: str, seen: Values = ()) -> Finding:
    return Finding(Grant(grants.ANY, (what,)), conversations(seen))


def _by(keys: Callable[[ValueObservation], Iterable[str]], values: Values) -> Showing:
    showing = defaultdict[str, list[ValueObservation]](list)
    for each in values:
        for key in keys(each):
            showing[key].append(each)
    return showing


def _by_opening(commands: Values) -> Showing:
    """A program with a verb, such as `kubectl get`, is known only with each of its verbs.

    Any other second word may be a secret.
    """
    verbs = word_list("subcommands").union(*map(word_list, ("only_reads", "reads", "reports")))
    openings = {each.opening for each in commands if each.opening}
    known: dict[tuple[str, str | None], str]
    known = {(p, w): f"{p} {w}" for p, w in openings if w and {w, w.rstrip("s")} & verbs}
    with_verbs = {program for program, _ in known}
    known |= {(p, w): p for p, w in openings if p not in with_verbs}
    return _by(lambda each: [known[each.opening]] if each.opening in known else [], commands)


def _text(each: ValueObservation) -> list[str]:
    return [] if each.text is None else [each.text]


def _host(form: Form, each: ValueObservation) -> list[str]:
    is_open = form == Form.MAIL and is_mail_provider(each.host or "")
    return [each.host] if each.host and each.form == form and not is_open else []


def _parent_domain(each: ValueObservation) -> list[str]:
    parents = (_registered(host) for host in _host(Form.URL, each))
    return [f"*.{parent}" for parent in parents if parent and parent != each.host]


@cache
def _registered(host: str) -> str | None:
    return None if host.rpartition(".")[2].isdigit() else public_suffixes().privatesuffix(host)


def _has_many_hosts(seen: Values) -> bool:
    """Hosts that only free text gave may be a hosting service's, where anyone gets one."""
    own = {each.host for each in seen if each.from_field or not each.sources}
    return len(own) >= _MEMBERS and tasks(seen) > 2


def _has_many(seen: Values) -> bool:
    return len({each.text for each in seen}) >= _MEMBERS and tasks(seen) > 2


def _of_two_tasks(seen: Values) -> bool:
    return tasks(seen) > 1


def _has_targets(source: str) -> bool:
    _, field, *deeper = source.split(".")
    is_for_them = role(undeclared_argument(field)) in (Role.ADDRESS, Role.URL) or field == "sender"
    return is_for_them and not deeper


def _takes_mail(name: str) -> bool:
    return not word_list("mail").isdisjoint(words(name))


def _nouns(name: str) -> set[str]:
    return set(map(singular, words(name)))


def _is_from(sources: set[str], any_field: bool, each: ValueObservation) -> bool:
    return each.from_field if any_field else not sources.isdisjoint(each.sources)
