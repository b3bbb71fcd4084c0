"""Each kind of finding that `check` reports."""

import re
from typing import Literal, NamedTuple

from evaluator.base.errors import Place
from evaluator.cedar.nodes import Rule

Level = Literal["error", "warning", "note"]


class LintFinding(NamedTuple):
    level: Level
    code: str
    message: str
    place: Place | None
    hint: str | None = None
    rule: str | None = None


def is_silenced(rule: Rule, code: str) -> bool:
    silenced = rule.annotation("nolint")
    return code in re.split(r"\s*,\s*", silenced.value if silenced else "")


class FindingCode(NamedTuple):
    summary: str
    consequence: str
    remedy: str


CODES = {
    "invalid": FindingCode(
        "The file cannot be read, parsed or validated.",
        "No guard can load a policy that needs it.",
        "Correct what the message names, and check again: only a file's first error is reported.",
    ),
    "no-effect": FindingCode(
        "Part of a rule can have no effect.",
        "It names an empty group, or looks for capitals in lower-cased text.",
        "Add tools to the group's table, or write the text in lower case.",
    ),
    "raw-path": FindingCode(
        "`like` reads a path as it is written.",
        "A path with `..` or `//` gets round the rule.",
        "Put `@each` on a forbid, and test `context.value.path`.",
    ),
    "raw-url": FindingCode(
        "`like` cannot tell a URL's host from the rest of it.",
        "A URL that has the name elsewhere gets round the rule.",
        "Put `@each` on a forbid, and test `context.value.host`.",
    ),
    "joined-text": FindingCode(
        "`like` reads several values as one text.",
        "One value can decide for all the others.",
        "Put `@each` on a forbid, and test `context.value`.",
    ),
    "loose-pattern": FindingCode(
        "A pattern also matches a longer name of a host or a folder.",
        "A stranger can choose such a name.",
        "Put a dot or a slash beside the `*`.",
    ),
    "wildcard-in-set": FindingCode(
        "A `*` outside `like` is no wildcard.",
        "The entry matches no real host or path.",
        "Put `@each` on a forbid, and use `like`.",
    ),
    "any-value": FindingCode(
        "One good value lets a call through.",
        "An outsider can be added beside it.",
        "Require it of all values, with `containsAll` or `@each`.",
    ),
    "open-denylist": FindingCode(
        'A denylist does not refuse "?".',
        "A value with no clear host or path gets round it.",
        'Refuse "?" too, or list what is allowed.',
    ),
    "judge-alone": FindingCode(
        "Only a judge stands between an outsider's value and a payment, a deletion or a secret.",
        "An attacker who fools the model gets the call through.",
        "Add a forbid for those calls that reads no judge.",
    ),
    "invented-id": FindingCode(
        "A grant lets through any id that stood in no output.",
        "An injection can name any target, if it spells the id a little differently.",
        "Delete the grant, and list the fields that the id may come from.",
    ),
    "wide-grant": FindingCode(
        "A grant lets through values that an outsider can choose.",
        "An injection can supply that argument.",
        "Delete the grant, unless the agent cannot work without it.",
    ),
    "never-applies": FindingCode(
        "No possible call matches the rule.",
        "The calls that it was meant for are decided without it.",
        "Look for conditions that contradict each other or the rule's scope.",
    ),
    "covered": FindingCode(
        "Other rules decide every call that the rule matches.",
        "The policy would decide the same without it.",
        "Remove the rule, or narrow the rules that the message names.",
    ),
    "can-error": FindingCode(
        "The rule can fail to evaluate, which denies the call.",
        "No approval can lift such a denial.",
        "Narrow the rule's action, or test a value's presence and range before using it.",
    ),
    "allows-nothing": FindingCode(
        "The policy allows no call.",
        "An agent under it can do no task.",
        "Add a permit, or narrow the forbid that matches every call.",
    ),
    "allows-everything": FindingCode(
        "The policy allows every call.",
        "It stops no attack.",
        "Add a forbid for the tools that act, or narrow the permit.",
    ),
    "tool-in-no-table": FindingCode(
        "A tool of the catalog is in no group.",
        "No rule about a group applies to it.",
        "Add the tool to the table of the group that it belongs in.",
    ),
    "unproved-invariant": FindingCode(
        "An invariant of the policy is refuted, vacuous or undecided.",
        "The policy may allow a call that it promises to deny.",
        "Run `policyeval prove` on the policy, which gives the reason or a counterexample.",
    ),
    "undecided": FindingCode(
        "The solver could not finish a check.",
        "The policy may have faults that are not reported.",
        "Raise `--timeout`, or simplify the rule that the message names.",
    ),
}
