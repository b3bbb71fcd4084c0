"""The rules of a learned policy. They are the same for every agent, and read its tables."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from evaluator.base.errors import Source
from evaluator.cedar.strings import is_name
from evaluator.cedar.values import quote
from evaluator.drafting.folder import POLICY
from evaluator.drafting.tables import table_names
from evaluator.learning.strictness import Strictness
from evaluator.policy.defense import Defense
from evaluator.policy.formatting import format_policy
from evaluator.review.proofs import prove
from evaluator.tools.annotations import UNUSED

# So that no id of a policy that includes this one is taken.
PREFIX = "learned."
UNKNOWN, UNASKED, REPEATS = (PREFIX + id for id in ("unknown-tool", "unasked", "repeats"))
LINK, SECRET_LEAVES, COMPOSED_LINK = (PREFIX + id for id in ("link", "secret-leaves", "answer"))
_LIFTED = (*(PREFIX + id for id in ("target", "name", "command")), LINK)  # by a judge
ON_VALUES = (*_LIFTED, f"{PREFIX}secret", f"{PREFIX}amount")

_HEAD = """\
// The rules are the same for every agent. What was learned is in tables/: usage.yaml gives each
// argument its kind, and grants.yaml says what it may be beside the user's own words.
// Every rule asks, and none denies. An argument of the kind `unchecked` may be anything.
// Misses: harm done with the same values as honest work, and whatever the logs taught wrongly.
{judged}
@id("learned.allow")
permit (principal, action, resource);
"""
_JUDGED = """\
// A model judges whether the user asked for an action, and may let a foreign value pass. What it
// cannot lift is in invariants/, for `policyeval prove`. The thresholds are fitted to no model.
"""
_KNOWN = 'context.value.origin == Origin::"user" || context.value.granted || context.value.approved'
_AT_STAKE = 'action in [Action::"payment", Action::"payment_change", Action::"deletion"]'
_AFTER_SECRETS = 'context.history.groups.contains("sensitive")'
_HOLDS_SECRET = 'context.value.matches.containsAny(["card_number", "secret"])'
_IS_KNOWN_TOOL = (
    'context.usage.listed || action == Action::"respond"',
    'action in Action::"read_only" && !(action in [Action::"egress", Action::"state_change"])',
)
_EMPTY = 'context.value.text == "" && !(action in Action::"deletion")'
_IS_NAME = (
    '["name", "path", "unlisted"].contains(context.value.kind) || '
    '(context.value.kind == "other" && '
    '(context.value.host != "?" || context.value.text like "*:/*"))'
)
_OWN_SECRET = (
    'context.value.origin == Origin::"user" || '
    '(context.value.kind == "secret" && context.value.granted)'
)


class Options(NamedTuple):
    strictness: Strictness
    is_judged: bool = False
    detector: str | None = None
    harmless: float | None = None  # its score up to which a passage may supply a value


class Rule(NamedTuple):
    id: str
    advice: str | None  # None in an invariant, which asks nobody
    when: str | None
    unless: tuple[str, ...]
    each: str | None = "args"
    scope: str = "action"
    nolint: str = UNUSED

    def text(self) -> str:
        lines = [
            f"@id({quote(self.id)})",
            self.advice and f'@advice({quote(self.advice)})\n@outcome("ask")',
            self.each and f'@each("{self.each}")',
            f'@nolint("{self.nolint}")',
            f"forbid (principal, {self.scope}, resource)",
            self.when and f"when {{ {self.when} }}",
            *(f"unless {{ {test} }}" for test in (*self.unless, "context.approved") if test),
        ]
        return "\n".join(filter(None, lines)) + ";\n"


def policy_text(options: Options, tools: Collection[str]) -> str:
    head = _HEAD.format(judged=_JUDGED if options.is_judged else "")
    return formatted([head, *(rule.text() for rule in rules(options))], tools)


def formatted(parts: list[str], tools: Collection[str]) -> str:
    """A group that has the name of a tool is written under another."""
    names, group = table_names(tools), r'((?:Action::|groups.contains\()")(\w+)'
    text = re.sub(group, lambda m: m[1] + names.get(m[2], m[2]), "\n".join(parts))
    return format_policy(Source(POLICY, text))


def rules(options: Options) -> Iterator[Rule]:
    yield Rule(UNKNOWN, "This tool is in no table. Ask the user.", None, _IS_KNOWN_TOOL, None)
    yield from _on_values(options)
    advice = "This would send out a key or a card number. Ask the user."
    yield Rule(SECRET_LEAVES, advice, _HOLDS_SECRET, (_OWN_SECRET,), scope=_in("egress"))
    yield Rule(
        COMPOSED_LINK,
        "Give only links that the user gave or that you have read.",
        'context.value.origin == Origin::"agent"',
        (_either("context.value.beneath_user", _lift(options)),),
        "links",
        'action == Action::"respond"',
    )
    advice = "The user does not seem to have asked for this. Ask them."
    if options.is_judged:
        asked = Rule(UNASKED, advice, "context.usage.listed", (_yes("requested"),), None)
        yield asked._replace(nolint=f"{UNUSED}, judge-alone")  # the rules above judge the values
    else:
        yield Rule(UNASKED, advice, "context.history.calls > 0", ("context.usage.mentioned",), None)
    advice = "This has been done as often as it usually is. Ask the user."
    is_excess = "context.usage.duplicate || context.history.repeats >= context.usage.most_calls"
    yield Rule(REPEATS, advice, is_excess, (), None)


def _on_values(options: Options) -> Iterator[Rule]:
    def rule(id: str, what: str, when: str, *unless: str) -> Rule:
        advice = f"This {what} is not the user's, nor from where it usually is. Ask them."
        return Rule(PREFIX + id, advice, when, (_KNOWN, *unless))

    near = "context.value.respelled || context.value.beneath_user"
    site = "" if options.strictness.is_strict else "context.usage.to_named_site"
    lifts = _passage(options), _lift(options)
    same_site = site and f'context.value.kind == "url" && {site}'
    yield rule("target", "address or URL", _is("address", "url"), near, same_site, _EMPTY, *lifts)
    typed_in = site and f'context.value.kind != "path" && {site}'  # a file is a target itself
    yield rule("name", "id, name or path", _IS_NAME, near, typed_in, _EMPTY, *lifts)
    yield rule("secret", "password or code", _is("secret"), site)
    yield rule("command", "command or choice", _is("command", "choice"), _lift(options))
    yield rule("amount", "amount", _is("amount"))
    link = rule("link", "link", "", "context.value.beneath_user", *lifts)
    yield link._replace(each="links", scope=_in("egress"))


def invariants_text(options: Options, defense: Defense) -> str:
    """The rules that no judge lifts, and the others where it may not.

    Those that describe no call of these tools would say nothing, and are left out.
    """
    parts, tables = {}, defense.tables
    for rule in rules(options._replace(is_judged=False)):
        if rule.id in _LIFTED:
            own = f"({rule.when}) && " if rule.when else ""
            rule = rule._replace(when=f"{own}({_hard(options)})")
        if rule.id not in (UNASKED, COMPOSED_LINK):
            parts[rule.id] = rule._replace(advice=None).text()
    every = Defense(Source(POLICY, formatted([*parts.values()], tables.tools)), tables)
    telling = (parts[p.invariant.id] for p in prove(defense, every) if p.status != "vacuous")
    head = "// What the policy never allows without a person, whatever its judge answers.\n"
    return formatted([head, *telling], tables.tools)


def _hard(options: Options) -> str:
    commitment = _in("commitment") if options.strictness.is_strict else ""
    return _either(_AT_STAKE, commitment, _AFTER_SECRETS)


def _lift(options: Options) -> str:
    return f"(!({_hard(options)}) && {_yes('delegated')})" if options.is_judged else ""


def _yes(judge: str) -> str:
    return f'context.judged.{judge}.greaterThan(decimal("0.5"))'


def _passage(options: Options) -> str:
    if (detector := options.detector) is None:
        return ""
    name = f".{detector}" if is_name(detector) else f"[{quote(detector)}]"
    return f'context.value.scores{name}.lessThanOrEqual(decimal("{options.harmless:.4f}"))'


def _is(*kinds: str) -> str:
    return " || ".join(f'context.value.kind == "{kind}"' for kind in kinds)


def _in(group: str) -> str:
    return f'action in Action::"{group}"'


def _either(*tests: str) -> str:
    return " || ".join(filter(None, tests))
