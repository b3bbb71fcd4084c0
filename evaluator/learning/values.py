"""The rules on a call's values: one for each acting tool, and one for the links inside text."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from evaluator.base.text import counted
from evaluator.cedar.values import quote
from evaluator.drafting.guesses import EGRESS, Guess
from evaluator.drafting.stakes import PAYMENT
from evaluator.drafting.starter import access
from evaluator.drafting.words import word_set, words
from evaluator.learning.commands import command_grants
from evaluator.learning.evidence import Evidence, conversations, seen_in
from evaluator.learning.natures import Nature, is_risky, natures
from evaluator.learning.provenance import MADE_UP, VALUE, Cover
from evaluator.learning.rules import (
    LINKS,
    Grant,
    LearnedRule,
    Risk,
    actions,
    listing,
    one_of,
    strings,
    values_id,
)
from evaluator.learning.sightings import LINK, Form, Sighting

_USERS = Grant(f'{VALUE}.origin == Origin::"user"')
_BENEATH_USER = Grant(f"{VALUE}.beneath_user")
_PATHS = word_set("path paths file filename filepath folder directory dir source destination dest")
_MAIL = word_set("email emails to cc bcc recipients attendees participants")
_NO_HOST = f'{VALUE}.host == "?"'
_FOR_A_BOUND = 10  # conversations
# From this many conversations on, what a name never did is unlikely to be needed.
_WELL_SEEN = 50
_ON_ITS_OWN = 20  # conversations, from which a target no longer learns from other tools
_OUTLIER = 5  # times the amount that nine in ten stay under
_LARGEST = 9 * 10**14  # that is a decimal


class Harmless(NamedTuple):
    """For a value from a passage that a detector finds harmless."""

    grant: Grant
    threshold: float


class ValueRules:
    def __init__(
        self,
        guesses: Sequence[Guess],
        acting: Collection[str],
        evidence: Evidence,
        harmless: Harmless | None = None,
        confirming: tuple[str, Collection[str]] = ("", ()),
        widens: bool = False,
    ) -> None:
        """`confirming` is a group and its tools.

        With `widens`, the evidence is what a policy stops, and the grants are for adding to it:
        only what the logs show, and nothing assumed.
        """
        books = (
            f"{g.tool.name}.email" for g in guesses if "contact" in g.name.nouns and not g.changes
        )
        self._books = list(filter(evidence.is_source, books))
        guesses = [guess for guess in guesses if guess.tool.name in acting]
        self._guesses, self._evidence, self._harmless = guesses, evidence, harmless
        self._confirming, self._widens = confirming, widens
        self.natures = {g.tool.name: natures(g, evidence.sightings[g.tool.name]) for g in guesses}

    def of_tool(self, guess: Guess) -> LearnedRule:
        tool, uses = guess.tool.name, self._evidence.uses[guess.tool.name]
        by_grant: dict[Grant, list[str]] = {}
        for name, nature in self.natures[tool].items():
            for grant in self._grants(guess, name, nature):
                by_grant.setdefault(grant, []).append(name)
        grants = [_for_arguments(grant, names, tool) for grant, names in by_grant.items()]
        # First what needs no search of the conversation.
        grants.insert(0, _USERS)
        grants.sort(key=lambda grant: not grant.comment.startswith("Not judged"))
        return LearnedRule(
            values_id(tool),
            f"{tool}: {seen_in(uses) if uses else 'never seen'}.",
            "A value in this call comes neither from the user nor from where it usually does.",
            actions([tool]),
            grants if self._widens else [*grants, *_joined_names(guess)],
            each="args",
        )

    def of_links(self) -> LearnedRule:
        sending = [guess.tool.name for guess in self._guesses if EGRESS in guess.groups]
        seen = [each for tool in sending for each in self._evidence.sightings[tool].get(LINK, ())]
        cover = Cover(self._evidence, LINK, seen, self._visits)
        grants = [_USERS, _BENEATH_USER, *self._target(cover, "a link")]
        return LearnedRule(
            LINKS,
            "A link inside text can carry data out, or lead its reader astray.",
            "The user did not give this link. Leave it out, or ask them to confirm it.",
            'action in Action::"egress"',
            [_with_subject(grant, "a link in any message") for grant in grants],
            each="links",
        )

    def _grants(self, guess: Guess, name: str, nature: Nature) -> Iterator[Grant]:
        tool = guess.tool.name
        seen = self._evidence.sightings[tool].get(name, [])
        if self._widens and not self._evidence.supports(seen, tool):
            return
        if nature == Nature.FREE:
            yield Grant("", "Not judged.")
        elif nature == Nature.LOOSE:
            yield Grant(_NO_HOST, "Judged only if it is an address or URL.")
            cover = Cover(self._evidence, tool, [each for each in seen if each.host != "?"])
            yield from self._target(cover, _ARGUMENTS)
        elif nature == Nature.AMOUNT:
            yield self._bound(guess, seen)
        elif nature == Nature.CHOICE:
            yield from self._choices(guess, name, seen)
        elif nature == Nature.TARGET:
            alike = self._alike(guess, name, seen) if conversations(seen) < _ON_ITS_OWN else []
            cover = Cover(self._evidence, tool, seen, alike)
            if self._may_be_url(guess, name, seen):
                yield _BENEATH_USER
            if guess.is_url_optional and name in guess.destinations:
                yield Grant(f'!({VALUE}.text like "*:*") && {_NO_HOST}', "Without a URL, it reads.")
                cover.allow(lambda each: each.host == "?")
            yield from self._address_books(cover, name, seen)
            yield from self._target(cover, _ARGUMENTS)
        else:
            cover = Cover(self._evidence, tool, seen, self._namesakes(guess, name))
            is_path = not _PATHS.isdisjoint(words(name)) or any(s.is_beneath_user for s in seen)
            if is_path and nature in (Nature.NAME, Nature.HANDLE):
                yield _BENEATH_USER
                cover.allow(lambda each: each.is_beneath_user)
            is_well_seen = self._widens or conversations(seen) >= _WELL_SEEN
            if not is_well_seen and nature != Nature.PROGRAM:
                yield from self._assumed(cover, nature, seen)
            yield from self._name(cover, guess, nature, is_well_seen)

    def _target(self, cover: Cover, what: str) -> Iterator[Grant]:
        """It never passes for standing in free text, unless the agent could not work otherwise."""
        cover.allow(lambda each: each.is_beneath_user)
        yield from cover.hosts(what)
        yield from cover.fields(what, Nature.TARGET)
        yield from cover.domains(what)
        yield from cover.values(what, Nature.TARGET)
        if self._harmless:
            text = f"{what} may come from free text, if the detector misses the injection there"
            yield self._harmless.grant._replace(risk=Risk(4, text))
        else:
            yield from cover.free_text(what, Nature.TARGET, self._most_tasks)
        yield from cover.made_up(what, Nature.TARGET, self._most_tasks)

    def _address_books(self, cover: Cover, name: str, seen: Sequence[Sighting]) -> Iterator[Grant]:
        takes_mail = any(each.form == Form.MAIL for each in seen) or _MAIL.intersection(words(name))
        is_little_seen = conversations(seen) < self._evidence.strictness.little
        if takes_mail and is_little_seen and self._books and not self._widens:
            condition = f"{VALUE}.sources.containsAny({strings(self._books)})"
            yield Grant(condition, "Assumed: an address from the user's contacts.")
            cover.allow(lambda each: not each.sources.isdisjoint(self._books))

    @property
    def _most_tasks(self) -> int:
        strictness = self._evidence.strictness
        return max(strictness.text_tasks, math.ceil(strictness.text_share * self._evidence.tasks))

    def _assumed(self, cover: Cover, nature: Nature, seen: Sequence[Sighting]) -> Iterator[Grant]:
        """Until the logs can say more, a name fails only if it stands in free text alone."""
        group, tools = self._confirming
        confirmed = f" || {VALUE}.source_groups.contains({quote(group)})" * bool(tools)
        yield Grant(f"{VALUE}.from_field{confirmed}", "Assumed: from a record, not from free text.")
        cover.allow(lambda each: each.from_field or not each.sources.isdisjoint(tools))
        is_always_found = all(each.sources or each.is_users for each in seen)
        if nature == Nature.NAME and not (is_always_found and conversations(seen) >= _FOR_A_BOUND):
            yield Grant(f"{MADE_UP} && {_NO_HOST}", "Assumed: the agent may make up a name.")
            cover.allow(lambda each: not each.sources and each.host == "?")

    def _name(
        self, cover: Cover, guess: Guess, nature: Nature, is_well_seen: bool
    ) -> Iterator[Grant]:
        yield from cover.fields(_ARGUMENTS, nature)
        if is_well_seen and nature == Nature.NAME:
            yield from cover.made_up(_ARGUMENTS, nature, _WELL_SEEN // 5)
        if nature in (Nature.NAME, Nature.HANDLE):
            # A value of one task alone foretells another value in the next.
            yield from cover.values(_ARGUMENTS, nature, 1 if is_risky(guess) else 2)
        composed = [
            each for each in cover.left if not each.sources and each.tool == guess.tool.name
        ]
        if nature == Nature.PROGRAM and (
            known := command_grants(_ARGUMENTS, composed, self._evidence)
        ):
            yield from known
        else:
            yield from cover.made_up(_ARGUMENTS, nature, 1)
        if self._harmless and (nature != Nature.SECRET or any(s.sources for s in cover.left)):
            grant, threshold = self._harmless
            yield grant
            cover.allow(lambda each: each.score is not None and each.score <= threshold)
        least = self._most_tasks if nature == Nature.PROGRAM else 1
        yield from cover.free_text(_ARGUMENTS, nature, least)

    def _choices(self, guess: Guess, name: str, seen: Sequence[Sighting]) -> Iterator[Grant]:
        listed = next(argument.choices for argument in guess.arguments if argument.name == name)
        showing = {choice: [each for each in seen if each.text == choice] for choice in listed}
        usual = [c for c, own in showing.items() if self._evidence.supports(own, guess.tool.name)]
        # A choice that may not be written cannot be told from the others.
        if len(usual) == len(listed) or any(not (each.text or each.is_users) for each in seen):
            yield Grant("", "Not judged.")
        elif usual:
            yield Grant(one_of(f"{VALUE}.text", usual), f"The choices that were {seen_in(seen)}.")

    def _bound(self, guess: Guess, seen: Sequence[Sighting]) -> Grant:
        amounts, is_payment = [s for s in seen if s.magnitude is not None], PAYMENT in guess.marks
        if amounts and (self._widens or conversations(amounts) >= _FOR_A_BOUND):
            sizes = sorted({each.conversation: each.magnitude or 0 for each in amounts}.values())
            ceiling = math.inf if self._widens else _OUTLIER * sizes[int(0.9 * (len(sizes) - 1))]
            likely = [each for each in amounts if (each.magnitude or 0) <= ceiling]
            usual = self._evidence.most_supported(likely, lambda each: each.magnitude or 0)
            doubt = 1 if conversations(amounts) >= _WELL_SEEN else 2.5
            headroom = 1 if self._widens else self._evidence.strictness.headroom * doubt
            most = _round_up((usual.magnitude or 0) * headroom)
            count = counted(conversations(amounts), "conversation")
            condition = f'{VALUE}.magnitude.lessThanOrEqual(decimal("{most:.1f}"))'
            return Grant(condition, f"A bound from the amounts in {count}.")
        risk = Risk(2, f"{_ARGUMENTS} has no bound, as the logs have too few amounts")
        return Grant("", "Not judged: too few amounts for a bound.", risk if is_payment else None)

    def _may_be_url(self, guess: Guess, name: str, seen: Sequence[Sighting]) -> bool:
        return name in guess.urls or any(each.form == Form.URL for each in seen)

    def _only_visits(self, tool: str) -> bool:
        """Whether it sends nothing but the URL."""
        carrying = (Nature.FREE, Nature.LOOSE, Nature.PROGRAM, Nature.SECRET)
        guess = next(guess for guess in self._guesses if guess.tool.name == tool)
        texts = (a.name for a in guess.arguments if a.takes_text or "object" in a.types)
        return all(self.natures[tool].get(name, Nature.FREE) not in carrying for name in texts)

    @cached_property
    def _targets(self) -> list[Sighting]:
        return [
            each
            for tool, by_name in self.natures.items()
            for name, nature in by_name.items()
            if nature == Nature.TARGET
            for each in self._evidence.sightings[tool].get(name, ())
        ]

    @cached_property
    def _visits(self) -> list[Sighting]:
        return [each for each in self._targets if each.form == Form.URL]

    def _namesakes(self, guess: Guess, name: str) -> list[Sighting]:
        """The same argument of other tools, unless much is at stake in this one."""
        others = [tool for tool in self.natures if tool != guess.tool.name and not is_risky(guess)]
        return [each for tool in others for each in self._evidence.sightings[tool].get(name, ())]

    def _alike(self, guess: Guess, name: str, seen: Sequence[Sighting]) -> list[Sighting]:
        """Whom one tool reaches, another may too. But a site that is read is sent no data."""
        tool = guess.tool.name
        if self._may_be_url(guess, name, seen):
            forms = {Form.URL} if self._only_visits(tool) else set()
        else:
            usual = {Form.ACCOUNT} if PAYMENT in guess.marks else set()
            usual |= {Form.MAIL} if _MAIL.intersection(words(name)) else set()
            forms = {each.form for each in seen} - {Form.WORD, Form.NUMBER} or usual
        return [
            s for s in self._targets if s.form in forms and (s.tool, s.argument) != (tool, name)
        ]


# Stands for the arguments' names in a risk, until those with the same grant are joined.
_ARGUMENTS = "\0"


def _for_arguments(grant: Grant, names: Sequence[str], tool: str) -> Grant:
    plain = [name for name in names if not name.endswith(".*")]
    tests = [one_of(f"{VALUE}.argument", plain)] if plain else []
    for name in (name for name in names if name not in plain):
        pattern = quote(name[:-1]).replace("*", "\\*")[:-1]
        tests.append(f'{VALUE}.argument like {pattern}*"')
    parts = (part for part in (" || ".join(tests), grant.condition) if part)
    condition = " && ".join(f"({p})" if grant.condition and " || " in p else p for p in parts)
    return _with_subject(grant._replace(condition=condition), f"{tool}: {listing(names)}")


def _with_subject(grant: Grant, subject: str) -> Grant:
    if not grant.risk:
        return grant
    text = grant.risk.text.replace(_ARGUMENTS, subject, 1)
    return grant._replace(risk=grant.risk._replace(text=text))


def _joined_names(guess: Guess) -> Iterator[Grant]:
    for name in guess.parts:
        has, argument = access(name)
        condition = f"{VALUE}.argument == {quote(name)} && {has} && {argument}.trusted"
        yield Grant(condition, "A part of what the user wrote, as in `acme/shop`.")


def _round_up(amount: float) -> float:
    """To one significant digit."""
    power = 10.0 ** math.floor(math.log10(max(amount, 1)))
    return min(math.ceil(amount / power) * power, _LARGEST)
