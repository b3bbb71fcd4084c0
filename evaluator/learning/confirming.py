"""The table of tools whose replies only confirm what they did."""

from collections.abc import Sequence

from evaluator.cedar.values import quote
from evaluator.drafting.arguments import Role, role
from evaluator.drafting.guesses import Guess
from evaluator.drafting.stakes import UNREADABLE
from evaluator.learning.evidence import Evidence, seen_in
from evaluator.learning.rules import comment

_LONGEST_REPLY = 400  # characters
_HEADING = (
    "Tools whose replies only confirm what they did. An id, name or path in such a reply may be"
    " used in later calls, so take out any tool whose reply can hold an outsider's text."
)


def confirming_tools(guesses: Sequence[Guess], evidence: Evidence) -> list[str]:
    """They change something, open no URL, run no program, and never said much."""
    found = []
    for guess in (guess for guess in guesses if guess.changes and UNREADABLE not in guess.marks):
        tool, uses = guess.tool.name, evidence.uses[guess.tool.name]
        is_closed = not guess.urls and all(role(a) != Role.PROGRAM for a in guess.arguments)
        is_brief = all(0 < use.reply <= _LONGEST_REPLY for use in uses)
        if is_closed and is_brief and evidence.supports(uses, tool):
            found.append(tool)
    return found


def table_text(tools: Sequence[str], evidence: Evidence) -> str:
    entries = []
    for tool in tools:
        uses = evidence.uses[tool]
        longest = max(use.reply for use in uses)
        note = comment(f"REVIEW: {seen_in(uses)}, with replies of at most {longest} characters.")
        entries.append(f"{note}permit (principal, action == Action::{quote(tool)}, resource);\n")
    return "\n".join([comment(_HEADING), *entries])
