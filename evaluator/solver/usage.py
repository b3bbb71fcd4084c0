"""What usage.yaml and the grants make of an unknown call. This mirrors `facts/usage.py`."""

from typing import TYPE_CHECKING

from evaluator.cedar.values import LONG_MAX
from evaluator.facts.usage import NO_USAGE
from evaluator.facts.value import UNCLEAR
from evaluator.solver import terms
from evaluator.solver.symbols import Scalar, SymbolicRecord, lift, record
from evaluator.solver.terms import Term, any_of, at_most, constant, equal, like
from evaluator.solver.unknowns import PROMPT, REPEATS
from evaluator.tools import grants
from evaluator.tools.grants import Grant
from evaluator.tools.tables import Tables
from evaluator.tools.usage import INSIDE, LINK, NO_KIND, UNLISTED, URL

if TYPE_CHECKING:
    from evaluator.solver.slots import ValueSlot

NAMED_SITE = "named site"
DUPLICATE = terms.variable("Bool", "duplicate")


def usage(tables: Tables, tool: str, has_complete_history: Term) -> SymbolicRecord:
    """`context.usage`"""
    own = tables.usage.get(tool, NO_USAGE)
    words = any_of(like(PROMPT, ("", word, "")) for word in own.words or ())
    # A call that failed or is running makes a duplicate, and `history` may lack it.
    is_duplicate = DUPLICATE & has_complete_history.implies(at_most(1, REPEATS))
    return record(
        listed=lift(tool in tables.usage),
        mentioned=Scalar("Bool", terms.TRUE if own.words is None else words),
        most_calls=lift(LONG_MAX if own.most_calls is None else own.most_calls),
        duplicate=Scalar("Bool", constant(own.no_duplicates) & is_duplicate),
        to_named_site=Scalar("Bool", _to_named_site(tables, tool)),
    )


def _to_named_site(tables: Tables, tool: str) -> Term:
    """Two sides share it only if they take the same values for URLs."""
    own = tables.usage.get(tool, NO_USAGE)
    if not own.of_kind(URL):
        return terms.FALSE
    inner = frozenset((name, kind) for name, kind in own.kinds.items() if "." in name)
    urls = frozenset((t, name) for t, each in tables.usage.items() for name in each.of_kind(URL))
    # An empty object is a value only in a destination.
    destinations = frozenset(tables.destination_paths.get(tool, ()))
    return terms.variable("Bool", NAMED_SITE, inner, urls, destinations)


def kind(slot: "ValueSlot", tables: Tables) -> Term:
    own = tables.usage.get(slot.call.tool)
    found = constant(UNLISTED if own else NO_KIND)
    # The last to be wrapped decides: a whole name before a `.*`, and of those the longest.
    for name in sorted(own.kinds, key=lambda n: (not n.endswith(INSIDE), len(n))) if own else ():
        found = terms.choose(_is_in(slot, name), constant(own and own.kinds[name]), found)
    return terms.choose(slot.is_link, constant(LINK), found)


def granted(slot: "ValueSlot", tables: Tables) -> Term:
    of_links = any_of(_lets_pass(grant, slot) for grant in tables.grants_of.get(None, ()))
    of_arguments = any_of(
        any_of(_is_in(slot, name) for name in grant.arguments) & _lets_pass(grant, slot)
        for grant in tables.grants_of.get(slot.call.tool, ())
    )
    return (slot.is_link & of_links) | (~slot.is_link & of_arguments)


def _is_in(slot: "ValueSlot", name: str) -> Term:
    argument = slot.string("argument")
    if name.endswith(INSIDE):
        return like(argument, (name[:-1], ""))
    return equal(argument, constant(name))


def _lets_pass(grant: Grant, slot: "ValueSlot") -> Term:
    text, host = slot.string("canonical"), slot.string("host")
    match grant.form:
        case grants.FIELDS | grants.ANYWHERE_IN:
            return any_of(terms.member(constant(name), slot.sources) for name in grant.items)
        case grants.VALUES:
            return any_of(equal(text, constant(value)) for value in grant.items)
        case grants.HOSTS:
            return any_of(like(host, tuple(each.split("*"))) for each in grant.items)
        case grants.FOLDERS:
            path = slot.string("path")
            inside = any_of(like(path, (f,)) | like(path, (f"{f}/", "")) for f in grant.items)
            return inside & ~like(path, ("", "/.", "")) & terms.is_empty(slot.sources)
        case grants.STARTS:
            starts = any_of(like(text, (s,)) | like(text, (f"{s} ", "")) for s in grant.items)
            is_chained = any_of(like(text, ("", sign, "")) for sign in grants.OPERATORS)
            return starts & ~is_chained & terms.is_empty(slot.sources)
        case grants.AT_MOST:
            return at_most(slot.magnitude, grant.bound)
        case grants.FIELD:
            return slot.from_field
        case grants.PART:
            return slot.unknown("Bool", "part")
        case grants.INVENTED:
            return equal(host, constant(UNCLEAR)) & terms.is_empty(slot.sources)
    return constant(grant.form == grants.VALUE)
