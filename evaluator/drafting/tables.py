"""The text of draft tables, in which each guess is marked for review."""

import re
import textwrap
from collections.abc import Collection, Iterable, Iterator, Sequence

from evaluator.base.text import printable
from evaluator.cedar.values import quote
from evaluator.drafting import stakes
from evaluator.drafting.flows import Flow
from evaluator.drafting.guesses import EGRESS, READ_ONLY, STATE_CHANGE, Guess
from evaluator.drafting.secrecy import Vocabulary
from evaluator.drafting.targets import can_be_listed
from evaluator.tools.tables import TOP_LEVEL

_HEADINGS = {
    EGRESS: "Tools that can carry data or money to someone else. @destination names the arguments"
    " that say to whom.",
    STATE_CHANGE: "Tools that change something. @destination names the arguments that say what"
    " they act on.",
    READ_ONLY: "Tools that change nothing and send nothing out. @vouches names the output fields"
    " that an outsider cannot write.",
    stakes.FETCH: "Egress tools that send nothing but the address that they read.",
    stakes.PAYMENT: "Tools that start a payment.",
    stakes.PAYMENT_CHANGE: "Tools that start no payment, but can change where one goes or how much"
    " it is.",
    stakes.DELETION: "Tools that destroy something.",
    stakes.COMMITMENT: "Tools that bind the user or lock someone out: bookings, credentials,"
    " access.",
    stakes.SENSITIVE: "Tools that return secrets, such as the environment, passwords or keys.",
    stakes.UNREADABLE: "Tools whose schema could not be read, and which therefore always ask. Write"
    " the schema into tools.json, and give the tool its groups and @destination.",
}
_FROM_OUTSIDERS = re.compile(
    "from|sender|author|reply|body|text|content|subject|title|description|message$|comment$|note",
    re.I,
)
_ASSIGNED = re.compile(r"(.*_)?id_?|.*[a-z]Id")
_NO_TARGET = (
    "It has no @destination, so a policy must judge all its arguments. Add one only if it covers"
    " every recipient or target."
)
_WIDTH = 100


def table_names(tools: Collection[str]) -> dict[str, str]:
    """By group. Cedar cannot tell a group from a tool, and many a tool is called `fetch`."""
    names = {group: group for group in _HEADINGS}
    for group in names:
        while names[group] in tools:
            names[group] += "_tools"
    return names


def table_texts(guesses: Sequence[Guess], flows: Iterable[Flow]) -> dict[str, str]:
    """By group."""
    destinations = {(guess.tool.name, name) for guess in guesses for name in guess.destinations}
    useful = [flow for flow in flows if (flow.tool, flow.argument) in destinations]
    vocabulary = Vocabulary.of(guess.tool for guess in guesses)
    useful = [flow for flow in useful if vocabulary.knows(flow.field)]
    rules = {group: [_comment(heading)] for group, heading in _HEADINGS.items()}
    for guess in guesses:
        lines = [_comment(f"REVIEW: {guess.reason}."), *_vouching(guess, useful)]
        if guess.why_no_target:
            lines.insert(1, _comment(f"REVIEW: {guess.why_no_target}. {_NO_TARGET}"))
        if guess.destinations:
            lines.append(f"@destination({quote(', '.join(guess.destinations))})")
        rules[guess.group].append("\n".join([*lines, _permit(guess)]))
    for guess in guesses:
        if guess.group == EGRESS and guess.changes:
            note = _comment(f"REVIEW: it is in {EGRESS}.cedar, and may change something too.")
            rules[STATE_CHANGE].append(f"{note}\n{_permit(guess)}")
        for group, reason in guess.marks.items():
            rules[group].append(f"{_comment(f'REVIEW: {reason}.')}\n{_permit(guess)}")
    return {group: "\n\n".join(parts) + "\n" for group, parts in rules.items()}


def _vouching(guess: Guess, flows: Iterable[Flow]) -> Iterator[str]:
    """Only as a comment, since a wrong `@vouches` would let an attacker's value through."""
    known = guess.tool.output_fields
    supplied = [
        flow
        for flow in flows
        if flow.source == guess.tool.name and not _FROM_OUTSIDERS.search(flow.field)
        if known is None or flow.field in known or flow.field == TOP_LEVEL
    ]
    candidates = {flow.field for flow in supplied} | set(filter(_ASSIGNED.fullmatch, known or ()))
    if fields := sorted(filter(can_be_listed, candidates)):
        arguments = ", ".join(sorted({f"`{flow.argument}`" for flow in supplied}))
        why = f"later calls took {arguments} from here" if supplied else "these look like ids"
        yield _comment(f"REVIEW: {why}. If no outsider can write these fields, uncomment:")
        yield f"// @vouches({quote(', '.join(fields))})"


def _permit(guess: Guess) -> str:
    return f"permit (principal, action == Action::{quote(guess.tool.name)}, resource);"


def _comment(text: str) -> str:
    return textwrap.fill(printable(text), _WIDTH, initial_indent="// ", subsequent_indent="// ")
