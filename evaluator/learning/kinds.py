"""The kind of each argument, by its name, its schema and the values that the logs show."""

import re
from collections import Counter
from collections.abc import Mapping

from evaluator.drafting.arguments import Argument, Role, undeclared_argument
from evaluator.drafting.guesses import Guess
from evaluator.drafting.secrecy import Vocabulary, may_be_written
from evaluator.drafting.stakes import PAYMENT
from evaluator.drafting.verbs import HANDS_OVER
from evaluator.drafting.words import word_list
from evaluator.learning.evidence import MANY, Values, conversations, tasks
from evaluator.learning.features import IN_TEXT, OUTWARD, Form
from evaluator.tools import usage

_NEARLY_ALL = 0.9
_KEY, _TARGETS_KEY = re.compile(r"[^\W\d]\w*"), re.compile(r"[^\W\d][\w -]*")


def is_login(guess: Guess) -> bool:
    """It does nothing else, and takes only credentials, so no argument says where they go."""
    name, texts = guess.name.words, [each for each in guess.arguments if each.takes_text]
    leading = {*name[:2], *name[-1:], "".join(name[:2]), "".join(name[-2:])}
    others = [each.words for each in texts if each.role != Role.SECRET]
    return (
        bool(leading & word_list("logins"))
        and {*guess.name.acts, *guess.name.reads} <= {"sign", "log"}
        and not guess.is_risky
        and len(others) < len(texts)
        and all(map(word_list("credentials").issuperset, others))
    )


def _takes_path(argument: Argument) -> bool:
    last = [word for word in argument.words if word != "name"][-1:]
    return argument.takes_text and not word_list("paths").isdisjoint(last)


def kinds_of(guess: Guess, seen: Mapping[str, Values], vocabulary: Vocabulary) -> dict[str, str]:
    declared, holders = {argument.name: argument for argument in guess.arguments}, guess.holders
    listed, hidden = _undeclared(guess, seen, vocabulary)
    found = {}
    for name, argument in declared.items():
        if argument.types - {"object"} or not (argument.types or argument.path in holders):
            found[name] = _kind(guess, argument, seen.get(name, ()))
        if argument.path not in holders and (not argument.types or "object" in argument.types):
            is_aimed = name in guess.destinations and not _fills_in_a_form(guess)
            is_aimed |= any(inner.startswith(f"{name}.") for inner in hidden)
            found[name + usage.INSIDE] = usage.ADDRESS if is_aimed else usage.OTHER
    found |= listed
    named = (name for name, kind in found.items() if kind in (usage.NAME, usage.OTHER))
    return found | {n: usage.PATH for n in named if n in declared and _takes_path(declared[n])}


def _undeclared(
    guess: Guess, seen: Mapping[str, Values], vocabulary: Vocabulary
) -> tuple[dict[str, str], list[str]]:
    """The kinds of those that can be listed, and those that need a check and cannot be.

    Their names hold the keys of objects, which may be data.
    """
    listed, hidden, most = {}, [], max(map(conversations, seen.values()), default=0)
    for name in sorted(seen.keys() - {IN_TEXT, *(each.name for each in guess.arguments)}):
        kind = _kind(guess, undeclared_argument(name), seen[name])
        if vocabulary.is_field(name.partition(".")[2], conversations(seen[name]), most):
            # Of the headers, `Reply-To` needs its check, but `X-Request-Id` would always ask.
            key = _TARGETS_KEY if kind in (usage.ADDRESS, usage.URL) else _KEY
            is_plain = all(key.fullmatch(part) and may_be_written(part) for part in name.split("."))
            if is_plain and tasks(seen[name]) > 1:
                listed[name] = kind
        elif kind not in (usage.OTHER, usage.UNCHECKED):
            hidden.append(name)
    return listed, hidden


def _kind(guess: Guess, argument: Argument, seen: Values) -> str:
    forms = Counter(each.form for each in seen)
    usual = max(Form, key=forms.__getitem__) if forms else None
    match argument.role:
        case Role.SETTING if argument.choices and argument.types <= {"string"}:
            return usage.CHOICE
        case Role.SETTING if argument.is_number and PAYMENT in guess.marks:
            return usage.AMOUNT
        case Role.SECRET:
            return usage.SECRET
        case Role.PROGRAM:
            return usage.SECRET if usual == Form.NUMBER else usage.COMMAND
        case Role.AMOUNT if usual in (None, Form.NUMBER):
            return usage.AMOUNT
        case _ if guess.is_url_optional and argument.name in guess.destinations:
            return usage.OTHER
        case Role.URL:
            return usage.URL
        case Role.ADDRESS if usual == Form.WORD and forms.keys().isdisjoint(OUTWARD):
            return usage.ADDRESS if PAYMENT in guess.marks else usage.NAME
        case own if own == Role.ADDRESS or usual in OUTWARD:
            if _fills_in_a_form(guess):
                return usage.NAME
            return usage.URL if usual == Form.URL and own != Role.ADDRESS else usage.ADDRESS
        case Role.TEXT | Role.SETTING | Role.AMOUNT:
            return usage.UNCHECKED
        case Role.NAME if usual not in (Form.PROSE, Form.KEY):
            return usage.NAME
    return _by_values(guess, argument, seen, usual)


def _by_values(guess: Guess, argument: Argument, seen: Values, usual: Form | None) -> str:
    if usual == Form.KEY:
        return usage.SECRET
    if usual in (Form.PROSE, Form.SETTING):
        return usage.OTHER
    found = sum(each.is_users or each.from_field or each.text == "" for each in seen)
    is_looked_up = tasks(seen) >= MANY and found >= _NEARLY_ALL * len(seen)
    return usage.NAME if is_looked_up or argument.name in guess.destinations else usage.OTHER


def _fills_in_a_form(guess: Guess) -> bool:
    """The URL is then its only target, and an address is something that it types in."""
    is_page = guess.name.nouns & word_list("web", "pages")
    return bool(guess.urls and is_page) and HANDS_OVER.isdisjoint(guess.name.acts)
