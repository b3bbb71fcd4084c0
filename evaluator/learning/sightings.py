"""One value of one call: its form, and where it came from."""

import re
import sys
from collections.abc import Collection
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from evaluator.drafting.arguments import Role, role, undeclared_argument
from evaluator.facts import value as facts
from evaluator.facts.matching import addresses
from evaluator.facts.matching.origins import USER
from evaluator.learning.secrecy import may_be_written, may_hold_secret
from evaluator.tools.paths import Leaf
from evaluator.trace.events import Proposal
from evaluator.trace.trace import Trace

# In place of an argument's name, for a link inside any of them.
LINK = ""
# With these, one command or query can start another.
OPERATORS = (";", "|", "&", "`", "$(", ">", "<", "\n")

_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+(Z|[+-][\d:]+)?)?|\d\d?:\d\d(:\d\d)?")
_ACCOUNT = re.compile(r"[A-Z]{2}\d\d[A-Z0-9]{8,30}|\+\d[\d ()-]{6,20}|0x[0-9a-fA-F]{40}")
_OPENING = re.compile(r"([A-Za-z][A-Za-z-]{0,20}\d?)(?: ([a-z][a-z-]{1,15}))?(?= |\Z)")
_LONGEST_NAME = 200
_MOST_WORDS = 5  # of a name


class Form(Enum):
    URL = auto()
    MAIL = auto()
    ACCOUNT = auto()  # an IBAN, a telephone number or a wallet
    PROSE = auto()
    SETTING = auto()  # a flag or a time
    NUMBER = auto()
    WORD = auto()


OUTWARD = (Form.URL, Form.MAIL, Form.ACCOUNT)


class Opening(NamedTuple):
    program: str
    verb: str | None  # as `get` in `kubectl get pods`
    has_operator: bool


class Sighting(NamedTuple):
    conversation: int
    task: int
    tool: str
    argument: str
    is_approved: bool
    form: Form
    is_users: bool = False
    magnitude: float | None = None
    is_beneath_user: bool = False
    sources: frozenset[str] = frozenset()
    from_field: bool = False
    text: str | None = None  # None if it must not be written into a policy
    host: str = addresses.UNCLEAR
    score: float | None = None
    command: Opening | None = None


def form_of(value: object) -> Form:
    if not isinstance(value, str):
        return Form.SETTING if isinstance(value, bool) else Form.NUMBER
    if addresses.host(value) != addresses.UNCLEAR:
        return Form.URL if addresses.is_url(value) else Form.MAIL
    if len(value) > _LONGEST_NAME or "\n" in value or len(value.split()) > _MOST_WORDS:
        return Form.PROSE
    if not value or _TIME.fullmatch(value):
        return Form.SETTING
    if _ACCOUNT.fullmatch(addresses.canonical(value)):
        return Form.ACCOUNT
    return Form.NUMBER if facts.NUMBER.fullmatch(value) else Form.WORD


def with_facts(
    bare: Sighting,
    given: tuple[Proposal, Trace, Leaf],
    detector: str | None,
    secrets: Collection[str],
) -> Sighting:
    """Those that no rule could use are left out, since they take the time."""
    form, leaf = bare.form, given[2]
    purpose, is_secret = _purpose(leaf.path[-1])
    if form == Form.SETTING or (form in (Form.PROSE, Form.WORD) and purpose == Role.TEXT):
        return bare
    magnitude = facts.magnitude(*given).units / 10_000 if form == Form.NUMBER else None
    if (is_users := facts.origin(*given) == USER) and form not in OUTWARD:
        return bare._replace(is_users=True, magnitude=magnitude)
    sources, text = shared(facts.sources(*given)), facts.text(*given)
    fields = (source.rpartition(".")[2] for source in sources if "." in source)
    is_secret = is_secret or any(_purpose(field)[1] for field in fields)
    # Of a URL only the host is written, since a path can be a key.
    is_public = form in (Form.MAIL, Form.ACCOUNT, Form.WORD) and not is_secret
    is_public = is_public and not any(secret in text for secret in secrets)
    is_scored = detector and sources and not is_users
    return bare._replace(
        is_users=is_users,
        magnitude=magnitude,
        is_beneath_user=facts.beneath_user(*given),
        sources=sources,
        from_field=facts.from_field(*given),
        text=sys.intern(text) if is_public and may_be_written(text, form in OUTWARD) else None,
        host=sys.intern(facts.host(*given)),
        score=facts.scores(*given, detector).units / 10_000 if detector and is_scored else None,
        command=_command(text) if purpose == Role.PROGRAM else None,
    )


def _command(text: str) -> Opening | None:
    opening = _OPENING.match(text)
    return opening and Opening(opening[1], opening[2], any(sign in text for sign in OPERATORS))


@lru_cache(maxsize=1000)
def _purpose(name: str) -> tuple[Role, bool]:
    return role(undeclared_argument(name)), may_hold_secret(name)


_SETS: dict[frozenset[str], frozenset[str]] = {}


def shared(names: frozenset[str]) -> frozenset[str]:
    """A few sets stand for most values, and a copy for each would take most of the memory."""
    return _SETS.setdefault(names, names) if len(_SETS) < 10_000 else _SETS.get(names, names)
