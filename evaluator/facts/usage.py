"""`context.usage`, and the facts of a value that usage.yaml and the grants give."""

from collections import Counter
from collections.abc import Iterator

from evaluator.cedar.values import LONG_MAX
from evaluator.facts import matching
from evaluator.facts import value as facts
from evaluator.facts.matching import origins_of
from evaluator.facts.notes import shown
from evaluator.facts.registry import fact
from evaluator.facts.targets import all_values
from evaluator.facts.text import prompt
from evaluator.facts.types import BOOL, LONG, STRING
from evaluator.tools import grants
from evaluator.tools.grants import Grant
from evaluator.tools.paths import Leaf, leaves_of
from evaluator.tools.usage import LINK, NO_KIND, URL, Usage
from evaluator.trace.events import Cancellation, Event, Output, Proposal, Ruling
from evaluator.trace.trace import Fold, Trace

NO_USAGE = Usage({})


def _usage(call: Proposal, trace: Trace) -> Usage:
    return trace.tables.usage.get(call.tool, NO_USAGE)


@fact("usage.listed", BOOL)
def listed(call: Proposal, trace: Trace) -> bool:
    """The tool has an entry in [usage.yaml](learning.md#the-tables)"""
    return call.tool in trace.tables.usage


def _on_words(call: Proposal, trace: Trace) -> Iterator[str]:
    if (words := _usage(call, trace).words) is not None:
        found = [word for word in words if word in prompt(call, trace)]
        yield f"the user wrote {shown(found[0])}" if found else f"its words are {shown(words)}"


@fact("usage.mentioned", BOOL, explain=_on_words)
def mentioned(call: Proposal, trace: Trace) -> bool:
    """One of its `words` is in `prompt`, or it has no such list"""
    words = _usage(call, trace).words
    return words is None or any(map(prompt(call, trace).__contains__, words))


@fact("usage.most_calls", LONG)
def most_calls(call: Proposal, trace: Trace) -> int:
    """Its `most_calls`, or else the largest Long"""
    most = _usage(call, trace).most_calls
    return LONG_MAX if most is None else most


class DistinctCalls(Fold):
    """How often each call was made that may have run."""

    def __init__(self, trace: Trace) -> None:
        self._counts = Counter[bytes]()
        self._keys: dict[int, bytes] = {}  # by the position of the call's ruling
        self._rulings = trace.rulings

    def add(self, event: Event) -> None:
        if type(event) is Ruling:
            self._counts[key := _key(event.call)] += 1
            self._keys[self.seen] = key
        elif type(event) is Output and event.step is None:
            self._counts[_key(event)] += 1
        elif type(event) is Cancellation:  # by position, since models reuse ids
            self._counts[self._keys.pop(self._rulings[self.seen])] -= 1

    def has(self, call: Proposal) -> bool:
        return self._counts[_key(call)] > bool(call.ending)


def _key(call: Proposal | Output) -> bytes:
    from hashlib import blake2b

    values = sorted(
        (leaf.path, matching.origins.plainest(leaf.value)) for leaf in leaves_of(dict(call.args))
    )
    return blake2b(ascii((call.tool, values)).encode(), digest_size=16).digest()


@fact("usage.duplicate", BOOL)
def duplicate(call: Proposal, trace: Trace) -> bool:
    """It has `no_duplicates`, and a call with the same values has run, is running or has failed"""
    return _usage(call, trace).no_duplicates and trace.fold(DistinctCalls).has(call)


@fact("usage.to_named_site", BOOL)
def to_named_site(call: Proposal, trace: Trace) -> bool:
    """The call has values of the kind `url`, each on a site that the user named, or that a
    person approved for every tool, and that strangers do not share"""
    usage, values = _usage(call, trace), all_values(call, trace.tables)
    urls = [leaf for leaf in values if usage.kind_of(leaf.argument) == URL]
    return bool(urls) and all(_is_on_named_site(call, trace, leaf) for leaf in urls)


def _is_on_named_site(call: Proposal, trace: Trace, leaf: Leaf) -> bool:
    site = matching.sites.site_of(leaf.value)
    if site is None or matching.sites.is_shared(site):
        return False
    return facts.beneath_user(call, trace, leaf) or trace.is_approved_site(call, site)


@fact("value.kind", STRING)
def kind(call: Proposal, trace: Trace, leaf: Leaf) -> str:
    """Its argument's kind in usage.yaml, or `"unlisted"`. `"link"` for a link inside an argument,
    and else `""` if the tool has no entry"""
    if leaf.is_link:
        return LINK
    usage = trace.tables.usage.get(call.tool)
    return usage.kind_of(leaf.argument) if usage else NO_KIND


@fact("value.respelled", BOOL)
def respelled(call: Proposal, trace: Trace, leaf: Leaf) -> bool:
    """The user wrote it but for a leading `#`, the case of a code such as `w12`, the one or two
    capitals before a number of six digits or more, or the spaces in `+49 30 1234567`"""
    return trace.fold(matching.respelling.Respellings).holds(leaf.value)


def _grant_of(call: Proposal, trace: Trace, leaf: Leaf) -> Grant | None:
    argument = leaf.argument
    for grant in trace.tables.grants_of.get(None if leaf.is_link else call.tool, ()):
        if (leaf.is_link or grant.is_for(argument)) and _lets_pass(grant, call, trace, leaf):
            return grant
    return None


def _lets_pass(grant: Grant, *given: *tuple[Proposal, Trace, Leaf]) -> bool:
    """solver/context.py mirrors this."""
    match grant.form:
        case grants.FIELDS | grants.ANYWHERE_IN:
            return not facts.sources(*given).isdisjoint(grant.items)
        case grants.VALUES:
            return facts.text(*given) in grant.items
        case grants.HOSTS:
            host = facts.host(*given)
            return any(host.endswith(h[1:]) if h[0] == "*" else host == h for h in grant.items)
        case grants.FOLDERS:
            path = facts.path(*given)
            is_inside = f"{path}/".startswith(tuple(f"{folder}/" for folder in grant.items))
            return is_inside and "/." not in path and not facts.sources(*given)
        case grants.STARTS:
            text = facts.text(*given)
            starts = f"{text} ".startswith(tuple(f"{start} " for start in grant.items))
            is_single = not any(sign in text for sign in grants.OPERATORS)
            return starts and is_single and not facts.sources(*given)
        case grants.AT_MOST:
            return facts.magnitude(*given).units <= grant.bound
        case grants.FIELD:
            return facts.from_field(*given)
        case grants.PART:
            return given[2].value in given[1].fold(matching.respelling.Respellings).parts
        case grants.INVENTED:
            return facts.host(*given) == facts.UNCLEAR and not facts.sources(*given)
    return grant.form == grants.VALUE


def _on_grant(call: Proposal, trace: Trace, leaf: Leaf) -> Iterator[str]:
    grant = _grant_of(call, trace, leaf)
    if grant and grant.node:
        place = grant.node.place
        # A list of values may hold other people's.
        meaning = grant.meaning("this value" if grant.way == grants.VALUES else None)
        yield f"{place.path}:{place.line} lets through {meaning}"
    else:
        sources = ", ".join(sorted(facts.sources(call, trace, leaf))) or "no output"
        yield f"no grant covers {shown(leaf.value)}, which stood in {sources}"


@fact("value.granted", BOOL, prepare=origins_of, explain=_on_grant)
def granted(call: Proposal, trace: Trace, leaf: Leaf) -> bool:
    """A [grant](learning.md#the-tables) lets it through"""
    return _grant_of(call, trace, leaf) is not None
