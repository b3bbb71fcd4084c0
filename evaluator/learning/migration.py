"""`--update` on a policy of release 60dab0c, which has rules for each tool.

Its text and its decisions stay. A rule gains a clause once it has to be widened, and new tools get
the present rules, which leave a tool without an entry in usage.yaml alone.
"""

from collections.abc import Iterable, Iterator, Mapping

from evaluator.base.errors import Source
from evaluator.cedar.nodes import Rule
from evaluator.cedar.values import quote
from evaluator.drafting.guesses import EGRESS, GROUPS
from evaluator.learning import policy
from evaluator.learning.strictness import BALANCED
from evaluator.policy.defense import Defense
from evaluator.policy.formatting import format_policy, one_line
from evaluator.tools.grants import Grant
from evaluator.tools.tables import Tables
from evaluator.tools.usage import Usage

VALUES, UNASKED, REPEATS, LINKS = "values:", "unasked:", "repeats:", "foreign-link"
_UNKNOWN = "unknown-tool"
_OPENING = "forbid (principal, action, resource)\nwhen { true }\n"


def is_legacy(defense: Defense) -> bool:
    ids = [rule.id for rule in defense.rules if rule.source is defense.source]
    return _UNKNOWN in ids or any(id.startswith(VALUES) for id in ids)


def migrated(
    old: Defense, tables: Tables, grants: Iterable[Grant], raised: Mapping[str, Usage]
) -> str:
    """`raised` has the further words and calls of the old tools."""
    rules = {rule.id: rule for rule in old.rules if rule.source is old.source}
    wanted = (each for each in _clauses(old, tables, grants, raised) if each[0] in rules)
    edits = (_edit(rules[id], test) for id, test in dict.fromkeys(wanted))
    text = old.source.text
    for at, clause in sorted(filter(None, edits), reverse=True):
        text = text[:at] + clause + text[at:]
    skipped = {policy.UNKNOWN, policy.COMPOSED_LINK, *rules}
    if old.tables.groups.get(EGRESS):
        skipped |= {policy.LINK, policy.SECRET_LEAVES}
    present = policy.rules(policy.Options(BALANCED)) if tables.usage else ()
    added = [rule.text() for rule in present if rule.id not in skipped]
    is_needed = added and tables.usage.keys() != old.tables.usage.keys()
    return f"{text}\n{policy.formatted(added, tables.tools)}" if is_needed else text


def _clauses(
    old: Defense, tables: Tables, grants: Iterable[Grant], raised: Mapping[str, Usage]
) -> Iterator[tuple[str, str]]:
    for grant in grants:
        ids = [VALUES + tool for tool in grant.tools] or [LINKS]
        yield from ((id, "context.value.granted") for id in ids if id in old.ask_rules)
    for tool, usage in raised.items():
        if usage.most_calls:
            yield REPEATS + tool, f"context.history.repeats < {usage.most_calls}"
        if usage.words != ():
            tests = (f"context.prompt like {quote(f'*{word}*')}" for word in usage.words or ())
            yield UNASKED + tool, " || ".join(tests) or "true"
    for group in GROUPS:
        if tables.groups.get(group) and not old.tables.groups.get(group):
            yield _UNKNOWN, f'action in Action::"{group}"'


def _edit(rule: Rule, test: str) -> tuple[int, str] | None:
    """Where a clause goes, and its text. None if the rule has it."""
    clauses = {one_line(rule.text(each)): each for each in rule.conditions}
    if f"unless {{ {test} }}" in clauses:
        return None
    clause = format_policy(Source("", f"{_OPENING}unless {{ {test} }};"))
    clause = clause.removeprefix(_OPENING).rstrip().removesuffix(";")
    if approval := clauses.get("unless { context.approved }"):
        return approval.span.start, f"{clause}\n"
    return rule.span.end - 1, f"\n{clause}"
