"""How much a grant risks. It is read off the grant itself, whatever a comment says of it."""

from collections.abc import Iterator

from evaluator.cedar import nodes
from evaluator.cedar.tree import context_path, walk
from evaluator.drafting.arguments import undeclared_argument
from evaluator.drafting.guesses import EGRESS
from evaluator.drafting.stakes import COMMITMENT, DELETION, PAYMENT, PAYMENT_CHANGE
from evaluator.drafting.words import word_list, words
from evaluator.policy.defense import Defense
from evaluator.review.codes import LintFinding, is_silenced
from evaluator.tools import grants, usage
from evaluator.tools.grants import Grant
from evaluator.tools.tables import Tables

DANGEROUS = 5
_INVENTED_ID = "invented-id"
# For a value that stays in the system, and for one that says where data or money goes.
_WEIGHTS = {
    grants.VALUE: (7, 9),
    grants.INVENTED: (3, 8),
    grants.ANYWHERE_IN: (5, 8),
    grants.FIELD: (4, 6),
    grants.STARTS: (4, 4),
    grants.FOLDERS: (4, 4),
    grants.HOSTS: (2, 2),
    grants.FIELDS: (0, 2),
    grants.AT_MOST: (2, 2),
    grants.VALUES: (0, 2),
    grants.PART: (1, 1),
}
_OUTWARD = {usage.ADDRESS, usage.URL, usage.COMMAND}


def risk(grant: Grant, tables: Tables) -> int:
    """Higher is worse."""
    entries = [tables.usage[tool] for tool in grant.tools if tool in tables.usage]
    kinds = {entry.kind_of(name) for entry in entries for name in grant.arguments}
    weight = _WEIGHTS[grant.form][not entries or not kinds.isdisjoint(_OUTWARD)]
    if grant.way == grants.ANYWHERE_IN and tables.acting.issuperset(grant.items):
        weight -= 2  # they mostly confirm what they did
    groups = {group for tool in grant.tools for group in tables.groups_of[tool]}
    is_at_stake = not groups.isdisjoint((PAYMENT, PAYMENT_CHANGE, DELETION, COMMITMENT))
    is_at_stake |= usage.PATH in kinds and EGRESS in groups  # a file that leaves
    return weight + is_at_stake + 4 * (_is_open(grant) or _invents_id(grant))


def _is_open(grant: Grant) -> bool:
    """Whether an outsider commonly writes one of its fields, or has a place at one of its hosts."""
    from evaluator.facts.matching.sites import is_shared

    if grant.way == grants.STARTS:  # a program without a verb does whatever its arguments say
        return any(" " not in start for start in grant.items)
    if grant.way == grants.FIELDS:
        return any(map(is_outsiders, grant.items))
    hosts = [host.removeprefix("*.") for host in grant.items] if grant.way == grants.HOSTS else []
    return any(is_shared(host) or is_mail_provider(host) or "." not in host for host in hosts)


def is_outsiders(field: str) -> bool:
    """Of `tool.field`. In `sender.email` the outer name tells."""
    names = (words(name)[-1:] for name in field.split(".")[1:])
    return any(word_list("outsiders").intersection(name) for name in names)


def is_mail_provider(host: str) -> bool:
    return host.partition(".")[0] in word_list("mail_providers")


def is_id(argument: str) -> bool:
    return not undeclared_argument(argument).meanings.isdisjoint(("id", "uuid", "uid", "pid"))


def _invents_id(grant: Grant) -> bool:
    return grant.form == grants.INVENTED and any(map(is_id, grant.arguments))


def risky_grants(defense: Defense) -> Iterator[LintFinding]:
    """For `check`."""
    hint = "delete this grant; `learn --update` then adds the sources that your logs show"
    for grant in defense.tables.grants if ("value", "granted") in defense.reads else ():
        message = f"{grant.subject()} may be {grant.meaning()}"
        if grant.node and _invents_id(grant):
            yield LintFinding("warning", _INVENTED_ID, message, grant.node.place, hint)
        elif grant.node and grant.way != grants.VALUES and risk(grant, defense.tables) >= DANGEROUS:
            yield LintFinding("note", "wide-grant", message, grant.node.place)
    for rule in defense.rules:
        is_learned = rule.id.startswith("values:") and not is_silenced(rule, _INVENTED_ID)
        for clause in rule.conditions if is_learned else ():
            if clause.kind == "unless" and (name := _invented_id(clause.body)):
                message = f"`{name}` may be any id that stood in no output, such as a respelled one"
                yield LintFinding("warning", _INVENTED_ID, message, rule.place(clause), hint)


def _invented_id(clause: nodes.Expr) -> str | None:
    """In a grant as earlier releases wrote it, inside the policy."""
    parts = list(walk(clause))
    emptied = (p.target for p in parts if isinstance(p, nodes.Method) and p.name == "isEmpty")
    if ("value", "sources") not in map(context_path, emptied):
        return None
    texts = (str(part.value) for part in parts if isinstance(part, nodes.Constant))
    return next(filter(is_id, texts), None)
