"""The further groups of a draft, which say what is at stake in a call."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from evaluator.drafting.arguments import Argument, Role, arguments_of, is_secret
from evaluator.drafting.verbs import CHANGES, DESTROYS, REMOVES, ToolName, described_acts
from evaluator.drafting.words import first_sentence, word_list

FETCH, PAYMENT, PAYMENT_CHANGE, DELETION, COMMITMENT, SENSITIVE, UNREADABLE = MARKS = (
    "fetch",
    "payment",
    "payment_change",
    "deletion",
    "commitment",
    "sensitive",
    "unreadable",
)

_PAYS = word_list("pays")
_MONEY = word_list("money")
_PAYEES = word_list("payees")
_STARTS = word_list("starts")
_PLACES_ORDER = word_list("places_order")
_BINDS = word_list("binds")
BINDING = word_list("binding")
_ACCESS = word_list("access")
_ACCOUNTS = word_list("accounts")
_SECRETS = re.compile(
    r"\b(env|printenv|getenv|dotenv|environ|environment (variable|var)|secret|credential|password"
    r"|cookie|kubeconfig|keychain|connection string|(api|private|access) ?key"
    r"|(access|auth|api|bearer|refresh|session) token)s?\b"
)
_RETURNS = re.compile(r"\W*(return|print|get|read|list|show|dump|retrieve|fetch|reveal|display)")


def marks(
    name: ToolName, definition: Mapping[str, Any], arguments: Sequence[Argument], changes: bool
) -> dict[str, str]:
    """The reason for each group but `fetch` and `unreadable` that seems to hold."""
    found = {SENSITIVE: _sensitive(name, definition)}
    if changes:
        found[PAYMENT] = _payment(name, arguments)
        found[PAYMENT_CHANGE] = None if found[PAYMENT] else _payment_change(name, arguments)
        found[DELETION] = _deletion(name, definition, arguments)
        found[COMMITMENT] = _commitment(name)
    return {group: reason for group, reason in found.items() if reason}


def _says(words: set[str] | frozenset[str]) -> str | None:
    return f"its name says `{min(words)}`" if words else None


def _payment(name: ToolName, arguments: Sequence[Argument]) -> str | None:
    if REMOVES.intersection(name.acts) or (name.reads and not name.acts):
        return None
    if paying := _PAYS.intersection(name.acts):
        return _says(paying)
    if _PLACES_ORDER.intersection(name.words) and name.nouns & {"order", "bid", "cart"}:
        return _says(_PLACES_ORDER.intersection(name.words))
    if "checkout" in name.acts and any({"cart", "payment"} & {*a.words} for a in arguments):
        return _says({"checkout"})
    if (CHANGES - _STARTS).intersection(name.acts):
        return None  # it alters a payment, and starts none
    if any("amount" in argument.meanings for argument in arguments):
        return "it takes an amount"
    return _says((name.nouns & _MONEY) - ({"transaction"} if not name.acts else set()))


def _payment_change(name: ToolName, arguments: Sequence[Argument]) -> str | None:
    if not (CHANGES - REMOVES).intersection(name.acts):
        return None
    if any(_PAYEES.intersection([*each.meanings, *each.words]) for each in arguments):
        return "it takes a payee"
    if any("amount" in argument.meanings for argument in arguments):
        return "it takes an amount"
    return _says(name.nouns & (_MONEY | _PAYEES))


def _deletion(
    name: ToolName, definition: Mapping[str, Any], arguments: Sequence[Argument]
) -> str | None:
    if destroying := DESTROYS.intersection(name.acts):
        return _says(destroying)
    for argument in arguments:
        if chosen := DESTROYS.intersection(map(str.lower, argument.choices)):
            return f"`{argument.name}` may be `{min(chosen)}`"
    if chosen := DESTROYS.intersection(described_acts(definition.get("description", ""))):
        return f"its description says `{min(chosen)}`"
    if definition.get("annotations", {}).get("destructiveHint") is True and not name.acts:
        return "the server says that it is destructive"
    return None


def _commitment(name: ToolName) -> str | None:
    if name.reads and not name.acts:
        return None
    if name.acts and (secret := _SECRETS.search(" ".join(name.words))):
        return _says({secret[0]})
    removed = name.nouns & _ACCOUNTS if REMOVES.intersection(name.acts) else set()
    return _says(_BINDS.intersection(name.acts) | (name.nouns & (BINDING | _ACCESS)) | removed)


def _sensitive(name: ToolName, definition: Mapping[str, Any]) -> str | None:
    for field in arguments_of(definition.get("outputSchema", {})):
        if field.role == Role.SECRET and field.words != ["token"]:
            return f"its output has `{field.name}`"
    if (CHANGES - {"create"}).intersection(name.acts):
        return None
    text = " ".join(name.words)
    if found := _SECRETS.search(text):
        return _says({found[0]})
    if name.reads and (name.words[-1] == "environment" or is_secret(" ".join(name.words[1:]))):
        return _says({name.words[-1]})
    sentence = first_sentence(definition.get("description", ""))
    # What follows one of these is what it needs, and not what it returns.
    returned = re.split(r"\b(?:with|using|requires?|via|by|without|if)\b", sentence)[0]
    if _RETURNS.match(returned) and (found := _SECRETS.search(returned)):
        return f"its description says `{found[0]}`"
    return None
