"""How each argument of an acting tool is judged, by its name and by the values that it had."""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import Enum, auto

from evaluator.drafting.arguments import Argument, Role, role, undeclared_argument
from evaluator.drafting.guesses import Guess
from evaluator.drafting.stakes import COMMITMENT, DELETION, PAYMENT
from evaluator.learning.evidence import conversations
from evaluator.learning.sightings import LINK, OUTWARD, Form, Sighting

_WELL_SEEN = 20  # conversations
_NEARLY_ALL = 0.98


class Nature(Enum):
    FREE = auto()  # free text, a setting, a time or a count: only the links in it are judged
    LOOSE = auto()  # nothing shows what it is for, so it is free unless it is an address or URL
    AMOUNT = auto()
    CHOICE = auto()  # from the schema's list
    NAME = auto()  # an id, name or path, which the agent may also make up
    HANDLE = auto()  # the name of someone or something that exists within the system
    PROGRAM = auto()
    SECRET = auto()
    TARGET = auto()  # an address, URL or account


def is_risky(guess: Guess) -> bool:
    return not guess.marks.keys().isdisjoint((PAYMENT, DELETION, COMMITMENT))


def natures(guess: Guess, seen: Mapping[str, Sequence[Sighting]]) -> dict[str, Nature]:
    """By dotted name. One that ends in `.*` stands for whatever a free-form object holds."""
    declared = {argument.name: argument for argument in guess.arguments}
    holders = {argument.path[:-1] for argument in guess.arguments}
    found = {}
    for name, argument in declared.items():
        if argument.types - {"object"} or not (argument.types or argument.path in holders):
            found[name] = _nature(guess, argument, seen.get(name, ()))
    for name in sorted(seen.keys() - declared.keys() - {LINK}):
        if _is_plain(name) and len({each.task for each in seen[name]}) > 1:
            found[name] = _nature(guess, undeclared_argument(name), seen[name])
    for name, argument in declared.items():
        if argument.path not in holders and (not argument.types or "object" in argument.types):
            found[f"{name}.*"] = Nature.TARGET if name in guess.destinations else Nature.LOOSE
    return found


def _is_plain(name: str) -> bool:
    """The keys of an object may be data, and then secret."""
    return all(part.isidentifier() and sum(map(str.isdigit, part)) < 3 for part in name.split("."))


def _nature(guess: Guess, argument: Argument, seen: Sequence[Sighting]) -> Nature:
    forms = Counter(each.form for each in seen)
    usual = max(Form, key=forms.__getitem__) if forms else None
    has_outward = any(form in forms for form in OUTWARD)
    is_well_seen = conversations(seen) >= _WELL_SEEN
    match role(argument):
        case Role.SETTING if argument.choices and argument.types <= {"string"} and is_well_seen:
            return Nature.CHOICE
        case Role.SETTING if argument.is_number and PAYMENT in guess.marks:
            return Nature.AMOUNT
        case Role.SECRET:
            return Nature.SECRET
        case Role.PROGRAM:
            return Nature.PROGRAM
        case Role.AMOUNT if usual in (None, Form.NUMBER):
            return Nature.AMOUNT
        case Role.ADDRESS if usual == Form.WORD and not has_outward and PAYMENT not in guess.marks:
            return Nature.HANDLE
        case Role.ADDRESS | Role.URL:
            return Nature.TARGET
        case _ if usual in OUTWARD:
            return Nature.TARGET
        case Role.TEXT | Role.SETTING | Role.AMOUNT:
            return Nature.FREE
        case Role.NAME if usual != Form.PROSE:
            exists = DELETION in guess.marks or (is_risky(guess) and "id" in argument.meanings)
            return Nature.HANDLE if exists else Nature.NAME
    found = sum(each.is_users or each.from_field for each in seen)
    if is_well_seen and usual != Form.PROSE and found >= _NEARLY_ALL * len(seen):
        return Nature.HANDLE
    is_aimed = argument.name in guess.destinations and usual not in (Form.PROSE, Form.SETTING)
    return Nature.NAME if is_aimed else Nature.LOOSE
