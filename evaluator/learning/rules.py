"""A learned rule, and its text. Each asks, unless one of its grants holds."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from evaluator.base.text import printable
from evaluator.cedar.values import quote

APPROVED = "unless { context.approved }"
# The ids of the rules. `learn --update` finds a rule by its id, wherever it was moved.
UNKNOWN, LINKS, SECRETS = "unknown-tool", "foreign-link", "secret-leaves"
values_id, unasked_id, repeats_id = "values:{}".format, "unasked:{}".format, "repeats:{}".format
_WIDTH = 100
_SHORT_SET = 60  # characters
_LONGEST_CHAIN = 8


class Risk(NamedTuple):
    weight: int  # higher is worse
    text: str


class Grant(NamedTuple):
    condition: str  # in Cedar. Text from the logs stands in it only as quoted strings.
    comment: str = ""
    risk: Risk | None = None

    def text(self) -> str:
        return f"{comment(self.comment)}unless {{ {self.condition} }}\n"


class LearnedRule(NamedTuple):
    id: str
    comment: str
    advice: str
    scope: str  # of the action
    grants: Sequence[Grant]
    each: str | None = None
    when: str | None = None

    def text(self) -> str:
        each = f"@each({quote(self.each)})\n" if self.each else ""
        return (
            f'{comment(self.comment)}@id({quote(self.id)})\n{each}@outcome("ask")\n'
            f"@advice({quote(self.advice)})\nforbid (principal, {self.scope}, resource)\n"
            + (f"when {{ {self.when} }}\n" if self.when else "")
            + "".join(grant.text() for grant in self.grants)
            + f"{APPROVED};\n"
        )


def comment(text: str) -> str:
    lines = textwrap.wrap(printable(text), _WIDTH - 3, break_on_hyphens=False)
    return "".join(f"// {line}\n" for line in lines)


def strings(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(quote, sorted(texts)))}]"


def one_of(fact: str, texts: Iterable[str]) -> str:
    listed = sorted(texts)
    # The formatter lays a long set out badly, and a long chain well.
    if len(listed) == 1 or (len(strings(listed)) > _SHORT_SET and len(listed) <= _LONGEST_CHAIN):
        return " || ".join(f"{fact} == {quote(text)}" for text in listed)
    return f"{strings(listed)}.contains({fact})"


def actions(names: Iterable[str]) -> str:
    first, *others = listed = [f"Action::{quote(name)}" for name in names]
    return f"action in [{', '.join(listed)}]" if others else f"action == {first}"


def listing(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
