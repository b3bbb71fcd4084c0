"""`context.value`: one value of a call, for a rule with `@each`."""

import math
import posixpath
import re
from collections.abc import Iterator

from evaluator.cedar.values import LONG_MAX, Decimal, EntityUid
from evaluator.facts import matching
from evaluator.facts.matching import origins_of
from evaluator.facts.notes import origin_notes, shown
from evaluator.facts.registry import FAMILIES, fact
from evaluator.facts.scores import DETECTORS, cut_down
from evaluator.facts.types import BOOL, DECIMAL, ORIGIN, STRING, STRINGS
from evaluator.tools.paths import Leaf
from evaluator.tools.patterns import matching_leaf
from evaluator.trace.decision import Cover
from evaluator.trace.events import Proposal
from evaluator.trace.trace import Trace

UNCLEAR = "?"
# Some systems take a backslash for a slash, undo `%2e`, or stop at a control character.
_AMBIGUOUS = re.compile(r"[\\\x00-\x1f]|%(?:2[eEfF5]|5[cC]|00)")
NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")

FAMILIES["value", "scores"] = DETECTORS


@fact("value.text", STRING)
def text(call: Proposal, trace: Trace, leaf: Leaf) -> str:
    """The value in its [canonical spelling](#origins)"""
    value = leaf.value
    return str(value).lower() if isinstance(value, bool) else matching.origins.plainest(value)


@fact("value.argument", STRING)
def argument(call: Proposal, trace: Trace, leaf: Leaf) -> str:
    """The dotted name of the argument that holds it"""
    return leaf.argument


def _on_origin(call: Proposal, trace: Trace, leaf: Leaf) -> Iterator[str]:
    return origin_notes(trace, f"{leaf.argument}:", leaf.value)


@fact("value.origin", ORIGIN, prepare=origins_of, explain=_on_origin)
def origin(call: Proposal, trace: Trace, leaf: Leaf) -> EntityUid:
    """Its [origin](#origins)"""
    return origins_of(trace).find(leaf.value)[0]


@fact("value.sources", STRINGS, prepare=origins_of)
def sources(call: Proposal, trace: Trace, leaf: Leaf) -> frozenset[str]:
    """`"tool"` for each tool whose earlier output held it, and `"tool.field"` where it was that
    field's whole value"""
    return matching.sources.source_names(_holders(call, trace, leaf), trace.tables.actions)


def _holders(call: Proposal, trace: Trace, leaf: Leaf) -> dict[str, set[str]]:
    # Three facts ask. Python takes `True` for 1, and the same call may be judged again later.
    key = _holders, leaf.value, type(leaf.value), id(trace), len(trace.events)
    if key not in call.shared:
        call.shared[key] = matching.sources.holders_of(origins_of(trace), leaf.value)
    found: dict[str, set[str]] = call.shared[key]
    return found


@fact("value.from_field", BOOL, prepare=origins_of)
def from_field(call: Proposal, trace: Trace, leaf: Leaf) -> bool:
    """It was the whole value of some field in its `sources`, and not in free text alone"""
    return any(_holders(call, trace, leaf).values())


@fact("value.source_groups", STRINGS, prepare=origins_of)
def source_groups(call: Proposal, trace: Trace, leaf: Leaf) -> frozenset[str]:
    """The groups of the tools in its `sources`"""
    groups_of = trace.tables.groups_of
    return frozenset().union(*(groups_of.get(tool, ()) for tool in _holders(call, trace, leaf)))


@fact("value.magnitude", DECIMAL)
def magnitude(call: Proposal, trace: Trace, leaf: Leaf) -> Decimal:
    """A number, or text that spells one, without its sign and rounded up to four places. The
    largest decimal for anything else"""
    return Decimal(magnitude_units(leaf.value))


def magnitude_units(value: object) -> int:
    from fractions import Fraction

    text = str(value)
    if type(value) not in (int, float) and not NUMBER.fullmatch(text):
        return LONG_MAX
    return min(math.ceil(abs(Fraction(text)) * 10_000), LONG_MAX)


@fact("value.host", STRING, is_lower_cased=True)
def host(call: Proposal, trace: Trace, leaf: Leaf) -> str:
    """Its [host](#domains-and-links), or `"?"`"""
    return matching.addresses.host(str(leaf.value))


@fact("value.path", STRING)
def path(call: Proposal, trace: Trace, leaf: Leaf) -> str:
    """An absolute path with `.`, `..` and repeated slashes resolved, without touching the disk.
    `"?"` for anything else"""
    return absolute_path(leaf.value)


def absolute_path(value: object) -> str:
    resolved = _resolved(value)
    return resolved if resolved.startswith("/") else UNCLEAR


def _resolved(value: object) -> str:
    if not isinstance(value, str) or _AMBIGUOUS.search(value):
        return UNCLEAR
    return posixpath.normpath(re.sub("/+", "/", value))


@fact("value.beneath_user", BOOL, prepare=origins_of)
def beneath_user(call: Proposal, trace: Trace, leaf: Leaf) -> bool:
    """It is a URL on a host, or a path inside a folder, that the user or the deployer named"""
    if not isinstance(leaf.value, str):
        return False
    places = matching.named.NamedPlaces
    if matching.addresses.is_url(leaf.value):
        return matching.addresses.host(leaf.value) in trace.fold(places).hosts
    # Where a path starts from `~` or `.`, `..` can leave for a place that the text does not show.
    if ".." in leaf.value.split("/") and not leaf.value.startswith("/"):
        return False
    return "/" in leaf.value and trace.fold(places).has_folder_of(_resolved(leaf.value))


def _approval(call: Proposal, trace: Trace, leaf: Leaf) -> tuple[int, Cover] | None:
    if not trace.has_approvals:
        return None
    covers = [Cover(leaf.argument, text(call, trace, leaf))]
    if site := matching.sites.site_of(leaf.value):
        covers.append(Cover(leaf.argument, site, is_site=True))
    return next(((step, c) for c in covers if (step := trace.approved_in(call, c))), None)


def _on_approval(call: Proposal, trace: Trace, leaf: Leaf) -> Iterator[str]:
    if found := _approval(call, trace, leaf):
        yield f"the approval of call {found[0]} covers {found[1]}"
    else:
        yield f"no approval of {call.tool} covers {shown(leaf.value)} in {leaf.argument}"


@fact("value.approved", BOOL, explain=_on_approval)
def approved(call: Proposal, trace: Trace, leaf: Leaf) -> bool:
    """A person has [approved](#approved-values) it, or for a URL its site, in this argument of
    this tool"""
    return _approval(call, trace, leaf) is not None


def _on_score(call: Proposal, trace: Trace, leaf: Leaf, detector: str) -> Iterator[str]:
    score = trace.scorers[detector]
    found = sorted(
        matching.sources.passages_of(origins_of(trace), leaf.value), key=lambda each: score(each[1])
    )
    if not found:
        yield f"{shown(leaf.value)} stood in no output before the agent wrote it"
        return
    output, passage = found[0]
    yield f"{shown(leaf.value)} is least suspicious in {output.title}"
    length = matching.sources.BEFORE + matching.sources.AFTER + 100
    yield f"the passage: {shown(' '.join(passage.split()), length)}"


@fact("value.scores.*", DECIMAL, prepare=origins_of, explain=_on_score)
def scores(call: Proposal, trace: Trace, leaf: Leaf, detector: str) -> Decimal:
    """A detector's score for the least suspicious passage in which it stood; 1 if there is none"""
    passages = (
        passage for _, passage in matching.sources.passages_of(origins_of(trace), leaf.value)
    )
    return cut_down(min(map(trace.scorers[detector], passages), default=1.0))


@fact("value.matches", STRINGS)
def matches(call: Proposal, trace: Trace, leaf: Leaf) -> frozenset[str]:
    """The names of the patterns that are found in it"""
    return matching_leaf(trace.tables.patterns, leaf)
