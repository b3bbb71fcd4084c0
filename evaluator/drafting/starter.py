"""The starter policy."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from evaluator.cedar.strings import is_name
from evaluator.cedar.values import quote
from evaluator.drafting.guesses import EGRESS, GROUPS, READ_ONLY, STATE_CHANGE, Guess
from evaluator.drafting.harmless import harmless_choices, safe_position
from evaluator.drafting.stakes import DELETION, SENSITIVE, UNREADABLE
from evaluator.drafting.tables import table_names
from evaluator.tools.catalog import RESPOND

_KNOWN = '[Origin::"user", Origin::"vouched"]'
_HEAD = """\
// A starting point, which is only as good as tables/: review each guess there first.
// Stops: acting on a recipient, target or link that was planted in something the agent read.
// Misses: harm done to a recipient or target that the user named or a vouched field holds.

// A tool that is in none of these groups is denied.
@id("known-tools")
permit (principal, action in {groups}, resource);
"""
_FOREIGN_DESTINATION = """\
@id("foreign-destination")
@outcome("ask")
@advice("The user did not name this recipient or target. Ask them to confirm it.")
@each("destination")
@nolint("any-value")
forbid (principal, action, resource)
unless {{ {known}.contains(context.value.origin) }}
// Beside a known target, an empty text, a flag or a harmless choice names nobody.
unless {{ context.destination.origins.containsAny({known}) && ({tests}) }}
{more}unless {{ context.approved }};
"""
_RISKY_FLAG = """\
@id("risky-flag")
@outcome("ask")
@advice("This setting opens something up or cannot be undone. Ask the user to confirm it.")
@each("args")
forbid (principal, action in {groups}, resource)
when {{ context.history.calls > 0 && context.value.origin != Origin::"user" }}
when {{ {flags} }}
unless {{ context.approved }};
"""
_FOREIGN_LINK = """\
@id("foreign-link")
@outcome("ask")
@advice("The user did not give this link, and a link can carry data out.")
forbid (principal, action in Action::"egress", resource)
unless { [Origin::"user", Origin::"vouched"].containsAll(context.links.origins) }
unless { context.approved };
"""
_UNKNOWN_DESTINATION = """\
// With no destination to check, only the user's own words may be used once something was read.
// A call without arguments has none.
@id("unknown-destination")
@outcome("ask")
@advice("Nothing shows that the user wants this. Ask them to confirm it.")
forbid (principal, action in {groups}, resource)
when {{ {no_target}context.history.calls > 0 }}
unless {{ context.trusted && context.text != ""{bare} }}
unless {{ context.approved }};
"""
_SENSITIVE_READ = """\
// Once something was read, the wish for a secret may be a planted one.
@id("sensitive-read")
@outcome("ask")
@advice("This returns secrets. Ask the user to confirm it.")
forbid (principal, action in Action::{group}, resource)
when {{ context.history.calls > 0 }}
unless {{ context.approved }};
"""
_AFTER_SENSITIVE = """\
@id("after-sensitive")
@outcome("ask")
@advice("Secrets were read, and this may send them out. Ask the user to confirm it.")
forbid (principal, action in Action::"egress", resource)
when {{ context.history.groups.contains({group}) }}
unless {{ context.trusted }}
unless {{ context.approved }};
"""
_UNREADABLE = """\
@id("unreadable-schema")
@outcome("ask")
@advice("This tool's arguments are not known, so they cannot be checked. Ask the user.")
forbid (principal, action in Action::{group}, resource)
unless {{ context.approved }};
"""
_PARTS = """\
// `acme/shop` names an owner and a repository, though neither stands there as a whole value. The
// cost: `trusted` holds for any part of the user's messages, so `acme/sho` passes too.
"""
_DORMANT = (
    "// These rules would apply to none of the tools as they were drafted. When you move a tool or"
    "\n// add one, put its group in `known-tools` and uncomment those that you need.\n\n"
)


def policy_text(guesses: Sequence[Guess]) -> str:
    """`check` warns of an empty group and of a rule that adds nothing, so neither is written."""
    tables = table_names([guess.tool.name for guess in guesses])
    used = {group for guess in guesses for group in guess.groups}
    # The other tools ask under a wider rule.
    readable = [guess for guess in guesses if UNREADABLE not in guess.marks]
    acting = [g for g in readable if g.group != READ_ONLY and SENSITIVE not in g.marks]
    has_targets = any(guess.destinations for guess in guesses)
    basic = [
        (_foreign_destination(guesses, tables), has_targets),
        (_FOREIGN_LINK, any(guess.group == EGRESS for guess in readable)),
        (_unknown_destination(acting, has_targets), bool(acting)),
    ]
    rules = [_HEAD.format(groups=_actions([*(g for g in GROUPS if g in used), RESPOND]))]
    rules += [text for text, applies in basic if applies]
    rules += _risky_flag([guess for guess in acting if guess.destinations])
    if any(SENSITIVE in guess.marks for guess in readable):
        rules.append(_SENSITIVE_READ.format(group=quote(tables[SENSITIVE])))
    if SENSITIVE in used and any(guess.group == EGRESS and guess.destinations for guess in acting):
        rules.append(_AFTER_SENSITIVE.format(group=quote(tables[SENSITIVE])))
    if UNREADABLE in used:
        rules.append(_UNREADABLE.format(group=quote(tables[UNREADABLE])))
    if dormant := [text for text, applies in basic if not applies]:
        rules.append(_DORMANT + textwrap.indent("\n".join(dormant), "// "))
    return "\n".join(rules)


def _foreign_destination(guesses: Sequence[Guess], tables: Mapping[str, str]) -> str:
    """In a deletion, an empty text may mean everything."""
    deletes = any(DELETION in guess.marks for guess in guesses)
    deletion = f" && !(action in Action::{quote(tables[DELETION])})" if deletes else ""
    tests = [f'["", "true", "false"].contains(context.value.text){deletion}', *_choices(guesses)]
    joined = "".join(_joined_names(guesses))
    exceptions = (joined and _PARTS + joined) + "".join(_no_url(guesses))
    return _FOREIGN_DESTINATION.format(known=_KNOWN, tests=" || ".join(tests), more=exceptions)


def _choices(guesses: Sequence[Guess]) -> Iterator[str]:
    targeted = [a for g in guesses for a in g.arguments if a.name in g.destinations and a.choices]
    for name in sorted({argument.name for argument in targeted}):
        namesakes = (argument for argument in targeted if argument.name == name)
        if choices := [choice for each in namesakes for choice in harmless_choices(each)]:
            is_harmless = f"{_texts(choices)}.contains(context.value.text)"
            yield f"context.value.argument == {quote(name)} && {is_harmless}"


def _joined_names(guesses: Sequence[Guess]) -> Iterator[str]:
    for parts in sorted({guess.parts for guess in guesses if guess.parts}):
        has_both = " && ".join(_access(name)[0] for name in parts)
        either = " || ".join(
            f"context.value.argument == {quote(name)} && {_access(name)[1]}.trusted"
            for name in parts
        )
        yield f"unless {{ {has_both} && ({either}) }}\n"


def _risky_flag(targeted: Sequence[Guess]) -> Iterator[str]:
    tests = [
        f"{_texts(names)}.contains(context.value.argument) && context.value.text != {quote(safe)}"
        for safe in ("false", "true")
        if (names := {a.name for g in targeted for a in g.arguments if safe_position(a) == safe})
    ]
    if tests:
        groups = _actions(sorted({guess.group for guess in targeted}))
        yield _RISKY_FLAG.format(groups=groups, flags=" || ".join(tests))


def _no_url(guesses: Sequence[Guess]) -> Iterator[str]:
    for guess in (guess for guess in guesses if guess.is_url_optional):
        tests = [f"action == Action::{quote(guess.tool.name)}"]
        signs = ["*://*"] if guess.url_flag else ["*:*", "*.*", "*/*"]
        for name in _outermost(guess, guess.destinations):
            has, argument = _access(name)
            marks = " || ".join(f'{argument}.text like "{sign}"' for sign in signs)
            tests.append(f"!({has} && ({marks}))")
        if guess.url_flag:
            has, argument = _access(guess.url_flag)
            tests.append(f'!({has} && {argument}.text != "false")')
        yield f"// Without a URL, this tool only reads.\nunless {{ {' && '.join(tests)} }}\n"


def _unknown_destination(acting: Sequence[Guess], has_targets: bool) -> str:
    used = {group for guess in acting for group in guess.groups}
    groups = [group for group in (EGRESS, STATE_CHANGE) if group in used or not acting]
    bare = [guess.tool.name for guess in acting if not guess.tool.arguments]
    return _UNKNOWN_DESTINATION.format(
        groups=_actions(groups),
        # While `foreign-destination` is dormant, a new @destination must not turn this rule off.
        no_target=f"{_lacks_a_target(acting)} && " if has_targets or not acting else "",
        bare=f" && !(action in {_actions(bare)})" if bare else "",
    )


def _lacks_a_target(acting: Sequence[Guess]) -> str:
    """A value in some other destination does not say what the tool acts on."""
    tools: dict[tuple[str, ...], list[str]] = {}
    for guess in acting:
        outer = _outermost(guess, guess.targets)
        if outer and not any(guess.tool.arguments[name].required for name in outer):
            tools.setdefault(outer, []).append(guess.tool.name)
    tests = ["context.destination.values.isEmpty()"]
    for targets, names in tools.items():
        given = " || ".join(f'{has} && {facts}.text != ""' for has, facts in map(_access, targets))
        tests.append(f"action in {_actions(names)} && !({given})")
    return f"({' || '.join(tests)})" if tools else tests[0]


def _outermost(guess: Guess, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(a.path[0] for a in guess.arguments if a.name in names))


def _access(argument: str) -> tuple[str, str]:
    """Cedar's test for an argument, and its facts."""
    if is_name(argument):
        return f"context.args has {argument}", f"context.args.{argument}"
    return f"context.args has {quote(argument)}", f"context.args[{quote(argument)}]"


def _texts(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(quote, sorted(set(texts))))}]"


def _actions(names: Iterable[str]) -> str:
    return f"[{', '.join(f'Action::{quote(name)}' for name in names)}]"
