"""Which arguments of an acting tool are shown to be harmless. The starter judges all others."""

from evaluator.drafting.arguments import Argument, Role
from evaluator.drafting.guesses import Guess
from evaluator.drafting.stakes import COMMITMENT, PAYMENT, PAYMENT_CHANGE
from evaluator.drafting.targets import can_be_named
from evaluator.drafting.verbs import DESTROYS
from evaluator.drafting.words import singular, word_list, words

_SETTINGS, _MEASURES, _ORDERS = map(word_list, ("settings", "measures", "orders"))
_RIGHTS, _NARROW = word_list("rights"), word_list("narrow")
_RISKY = word_list("risky") | DESTROYS
_SAFEGUARDS = word_list("safeguards")


def with_all_destinations(guess: Guess) -> Guess:
    """Every argument that may do harm becomes a destination.

    A tool with no known target gets none, since the starter then judges the whole call.
    """
    if not guess.destinations or guess.is_url_optional:
        return guess
    holders = guess.holders
    found: list[Argument] = []
    for argument in filter(can_be_named, guess.arguments):
        is_record = argument.path in holders and argument.types <= {"object"}
        counts = argument.name in guess.destinations or not (is_record or _is_free(argument, guess))
        if counts and not any(map(argument.is_inside, found)):
            found.append(argument)
    names = tuple(argument.name for argument in found)
    targets = () if set(names) == set(guess.destinations) else guess.destinations
    return guess._replace(destinations=names, targets=targets)


def harmless_choices(argument: Argument) -> list[str]:
    if _says(argument, _RIGHTS):
        return [choice for choice in argument.choices if choice.lower() in _NARROW]
    return [choice for choice in argument.choices if _RISKY.isdisjoint(words(choice))]


def safe_position(flag: Argument) -> str | None:
    """`false` for `force`, and `true` for `private`. None if it is harmless either way."""
    if flag.types != {"boolean"} and not (flag.takes_text and flag.role == Role.OTHER):
        return None
    if _says(flag, _RISKY) or flag.words == ["all"]:  # but not `all_day`
        return "false"
    return "true" if _says(flag, _SAFEGUARDS) else None


def _is_free(argument: Argument, guess: Guess) -> bool:
    if argument.choices:
        return len(harmless_choices(argument)) == len(argument.choices)
    if argument.types == {"boolean"}:
        return True  # a rule of its own judges the risky ones
    if _says(argument, _RIGHTS) or argument.meanings & _ORDERS or argument.role == Role.AMOUNT:
        return False
    if argument.is_number:
        is_at_stake = guess.marks.keys() & {PAYMENT, PAYMENT_CHANGE, COMMITMENT}
        return not is_at_stake and _says(argument, _MEASURES | _SETTINGS)
    is_prose_or_time = argument.role in (Role.TEXT, Role.SETTING)
    return is_prose_or_time or _is_setting(argument) or _is_new_name(argument, guess)


def _says(argument: Argument, listed: frozenset[str]) -> bool:
    return not listed.isdisjoint([*argument.words, *words(argument.path[-1])])


def _is_setting(argument: Argument) -> bool:
    """By its last word but `name`, by its whole name, or by the record that holds it."""
    names = [[singular(word) for word in words(name) if word != "name"] for name in argument.path]
    return any(_SETTINGS & {*name[-1:], "_".join(name)} for name in names)


def _is_new_name(argument: Argument, guess: Guess) -> bool:
    creates = guess.name.acts == ["create"] and COMMITMENT not in guess.marks
    return creates and argument.words in (["name"], [singular(guess.name.words[-1]), "name"])
