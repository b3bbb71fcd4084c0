"""Grants for an argument that holds a command or a query: how the agent's own ones begin."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evaluator.cedar.values import quote
from evaluator.learning.evidence import Evidence, seen_in, tasks
from evaluator.learning.provenance import MADE_UP, VALUE
from evaluator.learning.rules import Grant, Risk, listing
from evaluator.learning.sightings import OPERATORS, Sighting

_MOST_OPENINGS = 25
_COVERED = 0.9  # of the commands, or else they are too varied for a list
_FOR_A_VERB = 3  # tasks. A word that fewer have may be one user's secret.


def command_grants(what: str, composed: Sequence[Sighting], evidence: Evidence) -> list[Grant]:
    """Empty if the commands are too varied."""
    showing = defaultdict[tuple[str, bool], list[Sighting]](list)
    for opening, each in _openings(composed):
        showing[opening, bool(each.command and each.command.has_operator)].append(each)
    common = sorted(showing, key=lambda key: (-len(showing[key]), key))[:_MOST_OPENINGS]
    picked = [key for key in common if evidence.supports(showing[key], showing[key][0].tool)]
    if sum(len(showing[key]) for key in picked) < _COVERED * len(composed):
        return []
    grants = []
    for has_operator in (False, True):
        if names := sorted(name for name, chained in picked if chained == has_operator):
            seen = [each for name in names for each in showing[name, has_operator]]
            tests = (f'{VALUE}.text == "{n}" || {VALUE}.text like "{n} *"' for n in names)
            signs = (f"{VALUE}.text like {quote(f'*{sign}*')}" for sign in OPERATORS)
            alone = "" if has_operator else f" && !({' || '.join(signs)})"
            more = "and go on to any other command" if has_operator else "with any arguments"
            risk = Risk(5 if has_operator else 3, f"{what} may start with {listing(names)}, {more}")
            note = f"Composed by the agent, {more}: {seen_in(seen)}."
            grants.append(Grant(f"{MADE_UP} && ({' || '.join(tests)}){alone}", note, risk))
    return grants


def _openings(composed: Sequence[Sighting]) -> Iterator[tuple[str, Sighting]]:
    """A program whose second words recur has verbs, and is known only with each of them."""
    by_verb = defaultdict[tuple[str, str | None], list[Sighting]](list)
    for each in composed:
        if each.command:
            by_verb[each.command.program, each.command.verb].append(each)
    verbs = {key for key, seen in by_verb.items() if key[1] and tasks(seen) >= _FOR_A_VERB}
    with_verbs = {program for program, _ in verbs}
    for (program, verb), seen in by_verb.items():
        if (program, verb) in verbs or program not in with_verbs:
            opening = f"{program} {verb}" if program in with_verbs else program
            yield from ((opening, each) for each in seen)
