"""Where the logs show that an argument's values may come from, beyond what its nature allows."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from evaluator.base.text import counted
from evaluator.drafting.arguments import Role, role, undeclared_argument
from evaluator.drafting.words import word_set, words
from evaluator.facts.matching.sites import public_suffixes
from evaluator.learning.evidence import Evidence, conversations, seen_in, tasks
from evaluator.learning.natures import Nature
from evaluator.learning.rules import Grant, Risk, listing, one_of, strings
from evaluator.learning.sightings import Form, Sighting

VALUE = "context.value"
MADE_UP = f"{VALUE}.sources.isEmpty()"
_MOST_LISTED = 25  # or nobody would review the list
_COMMON = 0.02  # of the values
_MEMBERS = 4  # addresses or hosts, to stand for their domain
_FIELD = re.compile(r"\*|(?!.*\d{3})[\w .-]{1,60}")
# Fields that commonly hold what an outsider wrote or chose.
_OUTSIDERS = word_set(
    "from sender author reply body text content subject title description message comment note"
    " participants attendees recipients cc url link href"
)
# Anyone can have an address at these, under any ending.
_OPEN_TO_ALL = word_set(
    "gmail googlemail outlook hotmail live msn yahoo ymail icloud me mac aol proton protonmail pm"
    " gmx web mail email zoho fastmail tutanota tuta hey yandex qq foxmail 163 126 sina naver daum"
    " hanmail orange free libero seznam wp rediffmail t-online comcast duck example"
)


class Cover:
    """Picks grants, the narrowest kind first, until no more of the values can be explained."""

    def __init__(
        self,
        evidence: Evidence,
        tool: str,
        own: Sequence[Sighting],
        alike: Sequence[Sighting] = (),
    ) -> None:
        """`alike` are values of other arguments, which speak for this one too."""
        self._evidence, self._tool = evidence, tool
        self._typed = [each for each in (*own, *alike) if each.is_users]
        self._all = [each for each in (*own, *alike) if not each.is_users]
        self.left = list(self._all)
        self._own = set(map(id, own))

    def allow(self, holds: Callable[[Sighting], bool]) -> None:
        self.left = [each for each in self.left if not holds(each)]

    def _pick(
        self,
        showing: dict[str, list[Sighting]],
        is_enough: Callable[[Sequence[Sighting]], bool] = bool,
        is_evident: Callable[[str, Sequence[Sighting]], bool] = lambda key, seen: False,
    ) -> dict[str, list[Sighting]]:
        """The evident keys, and those with support that explain what better ones do not."""
        left, picked = set(map(id, self.left)), dict[str, list[Sighting]]()
        for key in sorted(showing, key=lambda k: (-conversations(showing[k]), len(k), k)):
            seen = showing[key]
            is_needed = not left.isdisjoint(map(id, seen)) and is_enough(seen)
            if len(picked) < _MOST_LISTED and (
                (is_needed and self._evidence.supports(seen, self._tool)) or is_evident(key, seen)
            ):
                picked[key] = seen
                left.difference_update(map(id, seen))
        self.allow(lambda each: id(each) not in left)
        return picked

    def _is_common(self, key: str, seen: Sequence[Sighting]) -> bool:
        """Several tasks share it, so the next may find it in another place."""
        is_frequent = len(seen) >= _COMMON * len(self._all) and tasks(seen) > 1
        return is_frequent and self._evidence.supports(seen, self._tool)

    def _names(self, source: str, each: Sighting) -> str | None:
        """None if a rule cannot name it, or must not: the keys of an object may be secret data."""
        field = _field_in(source, each.sources)
        if not self._evidence.is_source(source) or (field and not _FIELD.fullmatch(field)):
            return None
        return "field" if field else "tool"

    def _grant(
        self, condition: str, meaning: str, picked: dict[str, list[Sighting]], risk: Risk | None
    ) -> Grant:
        fewest = min(picked.values(), key=conversations)
        least = counted(conversations(fewest), "conversation")
        support = f"each seen in at least {least}" if len(picked) > 1 else seen_in(fewest)
        is_own = all(id(each) in self._own for seen in picked.values() for each in seen)
        return Grant(condition, f"{meaning}, {support}{' of several tools' * (not is_own)}.", risk)

    def fields(self, what: str, nature: Nature) -> Iterator[Grant]:
        def named(each: Sighting) -> Iterator[str]:
            return (source for source in each.sources if self._names(source, each) == "field")

        def is_made_for_it(source: str, seen: Sequence[Sighting]) -> bool:
            """Where few conversations could show more, one is enough for a field of addresses."""
            name = _field_in(source, seen[0].sources)
            holds = role(undeclared_argument(name)) in (Role.ADDRESS, Role.URL) or name == "sender"
            return holds and "." not in name and is_little_seen and nature == Nature.TARGET

        is_little_seen = conversations(self._all) <= self._evidence.strictness.little
        showing = _by(named, self._all + self._typed * is_little_seen)
        if picked := self._pick(showing, is_evident=is_made_for_it):
            sources = {source for seen in picked.values() for source in seen[0].sources}
            exposed = [
                source
                for source in picked
                if _OUTSIDERS.intersection(words(_field_in(source, sources)))
            ]
            doubt = f"{listing(exposed)}, which an outsider may write"
            if not exposed:
                doubt = f"{listing(picked)}: check that no outsider can write there"
            risk = Risk(
                bool(exposed) + 2 * (nature == Nature.TARGET), f"{what} may be any value of {doubt}"
            )
            yield self._grant(
                f"{VALUE}.sources.containsAny({strings(picked)})",
                "The whole value of a field",
                picked,
                risk if risk.weight else None,
            )

    def hosts(self, what: str) -> Iterator[Grant]:
        def host(each: Sighting) -> list[str]:
            return [each.host] * (each.form == Form.URL)

        def site(each: Sighting) -> list[str]:
            parent = public_suffixes().privatesuffix(each.host) if each.form == Form.URL else None
            return [parent] if parent and not parent.rpartition(".")[2].isdigit() else []

        def has_many(seen: Sequence[Sighting]) -> bool:
            # Hosts that only free text gave may be a hosting service's, where anyone gets one.
            own = {each.host for each in seen if each.from_field or not each.sources}
            return len(own) >= _MEMBERS and tasks(seen) > 2

        is_varied = len({each.host for each in self._all if each.form == Form.URL}) >= _MEMBERS
        if is_varied and (picked := self._pick(_by(site, self._all), has_many)):
            risk = Risk(2, f"{what} may be on any host under {listing(picked)}")
            tests = (f'{VALUE}.host like "*.{name}"' for name in sorted(picked))
            yield self._grant(" || ".join(tests), "Under a known domain", picked, risk)
            self.left += [each for seen in picked.values() for each in seen if each.host in picked]
        if picked := self._pick(_by(host, self._all)):
            risk = Risk(1, f"{what} may be any URL on {listing(picked)}")
            yield self._grant(one_of(f"{VALUE}.host", picked), "A known site", picked, risk)

    def domains(self, what: str) -> Iterator[Grant]:
        def domain(each: Sighting) -> list[str]:
            is_open = each.host.partition(".")[0] in _OPEN_TO_ALL
            return [each.host] * (each.form == Form.MAIL and not is_open)

        def has_many(seen: Sequence[Sighting]) -> bool:
            return len({each.text for each in seen}) >= _MEMBERS and tasks(seen) > 2

        if picked := self._pick(_by(domain, self._all), has_many):
            risk = Risk(2, f"{what} may be any address at {listing(picked)}")
            yield self._grant(one_of(f"{VALUE}.host", picked), "A known domain", picked, risk)

    def values(self, what: str, nature: Nature, least_tasks: int = 1) -> Iterator[Grant]:
        def text(each: Sighting) -> list[str]:
            return [each.text] if each.text else []

        is_known = self._is_common if nature == Nature.TARGET else lambda key, seen: False
        if picked := self._pick(_by(text, self._all), _of_tasks(least_tasks), is_known):
            doubtful = [
                value
                for value, seen in picked.items()
                if nature == Nature.TARGET and all(s.sources and not s.from_field for s in seen)
            ]
            text_only = "stood only in free text, so a planted one would look the same"
            risk = Risk(2, f"{what} may be {listing(doubtful)}, which {text_only}")
            if not doubtful:
                risk = Risk(1, f"{what} may be one of {len(picked)} known values, in any task")
            condition = one_of(f"{VALUE}.text", picked)
            yield self._grant(
                condition, "A known value", picked, risk if nature == Nature.TARGET else None
            )

    def made_up(self, what: str, nature: Nature, least_tasks: int) -> Iterator[Grant]:
        def key(each: Sighting) -> list[str]:
            return [] if each.sources else [""]

        if picked := self._pick(_by(key, self.left), _of_tasks(least_tasks)):
            weight = {Nature.TARGET: 5, Nature.PROGRAM: 5, Nature.SECRET: 3}.get(nature, 0)
            risk = Risk(weight, f"{what} may be anything that the agent composes")
            yield self._grant(MADE_UP, "Composed by the agent", picked, risk if weight else None)

    def free_text(self, what: str, nature: Nature, least_tasks: int) -> Iterator[Grant]:
        def tools(each: Sighting) -> Iterator[str]:
            return (source for source in each.sources if self._names(source, each) == "tool")

        if picked := self._pick(_by(tools, self.left), _of_tasks(least_tasks)):
            weight = {Nature.TARGET: 6, Nature.PROGRAM: 6}.get(nature, 3)
            risk = Risk(weight, f"{what} may be anything in the output of {listing(picked)}")
            condition = f"{VALUE}.sources.containsAny({strings(picked)})"
            yield self._grant(condition, "Anywhere in the output of these tools", picked, risk)


def _by(
    keys: Callable[[Sighting], Iterable[str]], sightings: Iterable[Sighting]
) -> defaultdict[str, list[Sighting]]:
    showing = defaultdict[str, list[Sighting]](list)
    for each in sightings:
        for key in keys(each):
            showing[key].append(each)
    return showing


def _of_tasks(least: int) -> Callable[[Sequence[Sighting]], bool]:
    return lambda seen: tasks(seen) >= least


def _field_in(source: str, sources: Iterable[str]) -> str:
    """Empty if the source is a tool, whose name may have dots too."""
    tool = min((each for each in sources if source.startswith(f"{each}.")), key=len, default=None)
    return source[len(tool) + 1 :] if tool else ""
