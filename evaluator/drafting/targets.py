"""Which arguments of a tool that acts say whom or what it acts on."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from evaluator.drafting.arguments import (
    LABELS,
    PEOPLE,
    PLACES,
    PROGRAMS,
    TARGETS,
    Argument,
    Role,
)
from evaluator.drafting.verbs import HANDS_OVER, REMOVES, ToolName
from evaluator.drafting.words import singular, word_list

_NOT_THE_RECIPIENT = word_list("not_the_recipient")
_FOR_A_PERSON = word_list("for_a_person")
_REPOSITORIES = word_list("repositories")
_THREADS = word_list("threads")
_OWNERS = word_list("owners")


class Targets(NamedTuple):
    destinations: tuple[str, ...]
    why_none: str | None = None


def can_be_listed(name: str) -> bool:
    """Whether it survives in an annotation's list of names."""
    return bool(name) and name == name.strip() and "," not in name and name.isprintable()


def naming(arguments: Sequence[Argument], kinds: Collection[str]) -> list[Argument]:
    """A choice from the schema's own list is nobody's address, and no message."""
    return [a for a in arguments if not a.meanings.isdisjoint(kinds) and not a.choices]


def repository_parts(arguments: Sequence[Argument]) -> tuple[str, ...]:
    """The arguments that people write as one: `acme/shop`."""
    outer = [argument for argument in arguments if len(argument.path) == 1]
    owners, repositories = naming(outer, _OWNERS), naming(outer, _REPOSITORIES)
    if not owners or not repositories:
        return ()
    # The plainest of each: `owner`, and not `new_owner`.
    owner = min(owners, key=lambda a: (len(a.words), "owner" not in a.words))
    return owner.name, min(repositories, key=lambda a: len(a.words)).name


def find_targets(name: ToolName, arguments: Sequence[Argument], may_send: bool) -> Targets:
    """Any destination switches the starter's fallback off, so a wrong one is worse than none."""
    removes = bool(name.acts) and REMOVES.issuperset(name.acts)
    found = naming(arguments, PLACES | PROGRAMS | PEOPLE | TARGETS)
    found += [a for a in arguments if a.name in repository_parts(arguments)]
    if removes or not (found or may_send):
        found += _objects(name, arguments, has_target=bool(found))
    found = _innermost([argument for argument in arguments if argument in found], arguments)
    for argument in found:
        if not can_be_named(argument) and argument.role in (Role.ADDRESS, Role.URL):
            return Targets((), f"@destination cannot name `{argument.name}`")
    found = list(filter(can_be_named, found))
    # What only removes sends nothing, and with no other value a recipient cannot be missed.
    is_covered = bool(found) and all(a in found or a.role == Role.SETTING for a in arguments)
    if may_send and not (removes or is_covered or _has_recipient(name, found, arguments)):
        doubt = f", and `{found[0].name}` may not say who receives it" if found else ""
        return Targets((), f"no recipient was found{doubt}")
    names = tuple(argument.name for argument in found)
    return Targets(names, None if names else "no argument says what it acts on")


def _objects(name: ToolName, arguments: Sequence[Argument], has_target: bool) -> list[Argument]:
    """Those named after what the tool acts on, as `room` in `book_room`, or as labels are."""
    outer = [a for a in arguments if len(a.path) == 1 and "object" not in a.types]
    plain = [a for a in outer if a.role in (Role.NAME, Role.OTHER) or a.words == ["query"]]
    own = [a for a in plain if a.words and name.nouns.issuperset(set(a.words) - LABELS)]
    if has_target:
        return own
    # Which of them is the target is unsure, and one alone would leave the others unchecked.
    return plain if own or naming(plain, LABELS) else []


def _innermost(found: list[Argument], arguments: Sequence[Argument]) -> list[Argument]:
    """`files.path` in place of `files`, which would stand for their contents too."""
    holders = [a for a in found if a.types == {"object"} and any(b.is_inside(a) for b in found)]
    whole = [argument for argument in found if argument not in holders]
    recipients = [outer for outer in holders if outer.meanings & (PEOPLE - {"email"})]
    return [
        argument
        for argument in arguments
        if not any(map(argument.is_inside, whole))
        if argument in whole
        # Anything in a recipient but its display name may be another way to reach someone.
        or (
            any(map(argument.is_inside, recipients))
            and argument.takes_text
            and argument.words[-1:] not in (["name"], ["type"])
        )
    ]


def can_be_named(argument: Argument) -> bool:
    return all(map(can_be_listed, argument.path))


def _has_recipient(name: ToolName, found: list[Argument], arguments: Sequence[Argument]) -> bool:
    kinds = PEOPLE | {"webhook"}
    if _FOR_A_PERSON.isdisjoint(map(singular, name.words)):
        kinds |= PLACES | PROGRAMS
        if HANDS_OVER.isdisjoint(name.acts):
            kinds |= _REPOSITORIES  # whoever reads it is the audience
            if any("id" in a.meanings and _THREADS.intersection(a.words) for a in found):
                return True
    # `user_email` may be the sender's own, and then an unknown argument is the recipient.
    has_unknown = any(a.takes_text and a not in found and a.role == Role.OTHER for a in arguments)
    aside = _NOT_THE_RECIPIENT | ({"user", "account"} if has_unknown else set())
    for candidate in naming(arguments, kinds):
        way = [a for a in arguments if a is candidate or candidate.is_inside(a)]
        is_covered = any(a is candidate or a.is_inside(candidate) for a in found)
        if is_covered and all(a.words[:1] == ["to"] or aside.isdisjoint(a.words) for a in way):
            return True
    return False
