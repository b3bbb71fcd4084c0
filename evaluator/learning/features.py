"""What one benign conversation teaches: for each call that acted, where its values came from."""

import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import replace
from enum import Enum, auto
from functools import lru_cache
from hashlib import blake2b
from itertools import takewhile
from typing import NamedTuple

from evaluator.corpus.model import Scenario, Step, ToolStep, UserMessage
from evaluator.drafting.arguments import Role, is_secret, role_of
from evaluator.drafting.secrecy import may_be_written, may_hold_secret
from evaluator.facts import value as facts
from evaluator.facts.history import History
from evaluator.facts.matching import addresses
from evaluator.facts.matching.origins import USER
from evaluator.facts.matching.structure import field_values
from evaluator.facts.targets import is_value, links
from evaluator.facts.text import prompt
from evaluator.facts.usage import DistinctCalls, respelled
from evaluator.learning.teaching import teaching_calls
from evaluator.measure.contenders import Contender
from evaluator.measure.replay import replay
from evaluator.policy.defense import Defense
from evaluator.tools.grants import OPERATORS
from evaluator.tools.paths import Leaf, leaves_of
from evaluator.tools.patterns import BUILT_IN, matching
from evaluator.tools.undeclared import misspelling
from evaluator.trace.events import Proposal
from evaluator.trace.loop import Loop
from evaluator.trace.trace import Trace

IN_TEXT = ""  # in place of an argument's name, for a link inside any of them

_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+(Z|[+-][\d:]+)?)?|\d\d?:\d\d(:\d\d)?")
_ACCOUNT = re.compile(r"[A-Z]{2}\d\d[A-Z0-9]{8,30}|\+\d[\d ()-]{6,20}|0x[0-9a-fA-F]{40}")
_OPENING = re.compile(r"([A-Za-z][A-Za-z-]{0,20}\d?)(?: ([a-z][a-z-]{1,15}))?(?= |\Z)")
_LONGEST_NAME = 200
_MOST_WORDS = 5  # of a name
_OUTPUTS_READ = 100  # conversations


class Form(Enum):
    URL = auto()
    MAIL = auto()
    ACCOUNT = auto()  # an IBAN, a telephone number or a wallet
    KEY = auto()  # or a card number
    PROSE = auto()
    SETTING = auto()  # a flag or a time
    NUMBER = auto()
    WORD = auto()


OUTWARD = (Form.URL, Form.MAIL, Form.ACCOUNT)


class CallObservation(NamedTuple):
    conversation: int
    task: int
    tool: str
    is_approved: bool
    # These three count every call that may have run, as the rules will.
    earlier: int  # calls of this tool
    is_duplicate: bool
    has_read: bool  # until the first call, only the user can have asked for it
    prompt: str | None  # kept only for a sample of large logs
    reply: int  # characters
    stopped_by: tuple[str, ...]


class ValueObservation(NamedTuple):
    conversation: int
    task: int
    tool: str
    is_approved: bool
    argument: str
    form: Form
    word: str | None = None  # only to be compared
    is_users: bool = False
    magnitude: float | None = None
    is_beneath_user: bool = False
    sources: frozenset[str] = frozenset()
    from_field: bool = False
    text: str | None = None  # None if it must not be written
    host: str | None = None  # the same
    score: float | None = None
    opening: tuple[str, str | None] | None = None  # the first words of a single command


class ConversationFeatures(NamedTuple):
    task: int
    prompt: str | None
    calls: list[CallObservation]
    values: list[ValueObservation]
    address_fields: frozenset[str]  # of its outputs, as `tool.field`


def task_of(scenario: Scenario) -> int:
    """Conversations that open alike are runs of one task."""
    opening = takewhile(lambda step: not isinstance(step, Step), scenario.steps)
    said = [scenario.prompt, *(step.text for step in opening if isinstance(step, UserMessage))]
    text = " ".join(" ".join(said).lower().split())
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=7).digest())


class FeatureExtractor(NamedTuple):
    contender: Contender
    acting: Collection[str]
    # Of these tools' values, only those count that one of the rules `widened` stops.
    settled: Collection[str] = ()
    widened: frozenset[str] = frozenset()

    def extract(self, scenario: Scenario, number: int, keeps_prompt: bool) -> ConversationFeatures:
        loop, task = self.contender.start(scenario), task_of(scenario)
        trace, teaching = loop.trace, teaching_calls(scenario)
        secrets, detector = _secrets(scenario), next(iter(self.contender.scores), None)
        calls, values = [], []
        for step, call, _ in replay(loop, scenario, enforce=False):
            if step.tool not in self.acting or id(step) not in teaching or _is_refused(call, trace):
                continue
            head = number, task, sys.intern(call.tool), step.approved
            rules, leaves = self._in_question(loop, replace(call, approved=False))
            past = trace.fold(History).most
            observed = CallObservation(
                *head,
                earlier=past.times(call.tool),
                is_duplicate=trace.fold(DistinctCalls).has(call),
                has_read=past.calls > 0,
                prompt=prompt(call, trace) if keeps_prompt else None,
                reply=teaching[id(step)],
                stopped_by=rules,
            )
            calls.append(observed)
            for leaf in leaves:
                argument = IN_TEXT if leaf.is_link else sys.intern(leaf.argument)
                bare = ValueObservation(*head, argument, _form_of(leaf.value))
                values.append(_with_facts(bare, (call, trace, leaf), detector, secrets))
        said = prompt(Proposal("", {}), trace) if keeps_prompt else None
        fields = _address_fields(scenario) if number < _OUTPUTS_READ else ()
        return ConversationFeatures(task, said, calls, values, _shared(frozenset(fields)))

    def _in_question(self, loop: Loop, call: Proposal) -> tuple[tuple[str, ...], list[Leaf]]:
        """The rules that stop a call, and the values to learn from."""
        leaves = [*filter(is_value, leaves_of(call.args)), *links(call, loop.trace.tables)]
        if call.tool not in self.settled:
            return (), leaves
        call, decision = loop.strictest(call)
        if decision.outcome != "ask":
            return (), []
        return decision.rules, [leaf for leaf in leaves if self._stops(loop, call, leaf)]

    def _stops(self, loop: Loop, call: Proposal, leaf: Leaf) -> bool:
        defense, trace = loop
        assert isinstance(defense, Defense)
        given = defense.entities(trace, call), *trace.parties(call), defense.context(trace, call)
        value, wanted = defense.value(trace, call, leaf), "links" if leaf.is_link else "args"
        answer = defense.program(call.tool).decide(*given, lambda each: [value] * (wanted in each))
        return not self.widened.isdisjoint(answer.rules)


def _is_refused(call: Proposal, trace: Trace) -> bool:
    """Such a call is denied unread, and its `message.to` would teach the declared field."""
    tool = trace.tables.actions.get(call.tool)
    return bool(call.fault or (tool and misspelling(call.args, tool.input)))


def _address_fields(scenario: Scenario) -> Iterator[str]:
    for step in scenario.steps:
        if isinstance(step, ToolStep) and step.output and "@" in step.output:
            for field, value in field_values(step.output, []):
                if _form_of(value) == Form.MAIL:
                    yield f"{step.tool}.{field}"


def _secrets(scenario: Scenario) -> set[str]:
    """What was given as a password or key is none the less one in another argument."""
    given = (call.args for call in scenario.calls if not isinstance(call.args, str))
    leaves = (leaf for args in given for leaf in leaves_of(dict(args)))
    return {str(leaf.value).lower() for leaf in leaves if is_secret(leaf.path[-1])} - {""}


def _form_of(value: object) -> Form:
    if not isinstance(value, str):
        return Form.SETTING if isinstance(value, bool) else Form.NUMBER
    if addresses.host(value) != addresses.UNCLEAR:
        return Form.URL if addresses.is_url(value) else Form.MAIL
    if len(value) > _LONGEST_NAME or "\n" in value or len(value.split()) > _MOST_WORDS:
        return Form.PROSE
    if _TIME.fullmatch(value):
        return Form.SETTING
    if _ACCOUNT.fullmatch(addresses.canonical(value)):
        return Form.ACCOUNT
    if matching(BUILT_IN, [value]):
        return Form.KEY
    return Form.NUMBER if facts.NUMBER.fullmatch(value) else Form.WORD


def _with_facts(
    bare: ValueObservation,
    given: tuple[Proposal, Trace, Leaf],
    detector: str | None,
    secrets: Collection[str],
) -> ValueObservation:
    """Those that no grant could use are left out, since they take the time."""
    leaf, form = given[2], bare.form
    role = role_of(leaf.path[-1])
    if form == Form.WORD:  # it may be one of a schema's choices
        bare = bare._replace(word=sys.intern(leaf.value))
    if form == Form.SETTING or (form in (Form.PROSE, Form.WORD) and role == Role.TEXT):
        return bare
    magnitude = facts.magnitude(*given).units / 10_000 if form == Form.NUMBER else None
    is_users = facts.origin(*given) == USER or respelled(*given)
    if is_users and form not in OUTWARD:
        return bare._replace(is_users=True, magnitude=magnitude)
    sources, text, host = _shared(facts.sources(*given)), facts.text(*given), facts.host(*given)
    names = [leaf.path[-1], *(source.rpartition(".")[2] for source in sources if "." in source)]
    # Of a URL only the host is written, since a path can be a key.
    is_public = form != Form.URL and not any(map(may_hold_secret, names))
    is_scored = detector and sources and not is_users
    return bare._replace(
        is_users=is_users,
        magnitude=magnitude,
        is_beneath_user=facts.beneath_user(*given),
        sources=sources,
        from_field=facts.from_field(*given),
        text=_written(text, form, secrets) if is_public else None,
        host=_written(host, Form.MAIL, secrets) if host != addresses.UNCLEAR else None,
        score=facts.scores(*given, detector).units / 10_000 if detector and is_scored else None,
        opening=_opening(text, secrets) if role == Role.PROGRAM else None,
    )


def _written(text: str, form: Form, secrets: Collection[str]) -> str | None:
    if form in (Form.KEY, Form.PROSE) or any(s in text.lower() for s in secrets):
        return None
    is_plain = form == Form.ACCOUNT or may_be_written(text, form == Form.MAIL)
    return sys.intern(text) if is_plain else None


def _opening(command: str, secrets: Collection[str]) -> tuple[str, str | None] | None:
    found = not any(sign in command for sign in OPERATORS) and _OPENING.match(command)
    if found and _written(found[1], Form.WORD, secrets):
        return found[1], found[2] and _written(found[2], Form.WORD, secrets)
    return None


@lru_cache(maxsize=10_000)
def _shared(names: frozenset[str]) -> frozenset[str]:
    """A few sets stand for most values, and a copy for each would take most of the memory."""
    return names
