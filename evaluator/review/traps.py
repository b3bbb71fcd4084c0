"""Tests that look right and let an attacker's value through, each with its safe form."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from evaluator.cedar import nodes
from evaluator.cedar.nodes import Expr, Rule
from evaluator.cedar.tree import Path, children, context_path
from evaluator.cedar.values import quote
from evaluator.facts.value import UNCLEAR
from evaluator.policy.defense import Defense
from evaluator.policy.each import selectors
from evaluator.policy.entities import tools_of
from evaluator.tools.tables import Tables

# What it does for a call when a test holds. In a tracker that depends on the rules that read it.
Pull = Literal["allows", "denies", "either"]
_OPPOSITE: dict[Pull, Pull] = {"allows": "denies", "denies": "allows", "either": "either"}

_HOST, _PATH = ("value", "host"), ("value", "path")
_DOMAINS = (("destination", "domains"), ("links", "domains"))
_PATH_NAME = re.compile(r"path|file|dir|folder", re.I)
_URL_NAME = re.compile(r"ur[li]|link|href|endpoint|site", re.I)
_PATH_START = re.compile(r"(?:~|\.{1,2})?/[^/*]|[A-Za-z]:[\\/]")
_URL_START = re.compile(r"[a-z*]+://[^/]*\w", re.I)
_WHOLE_HOST = re.compile(r"[a-z]+://[^/*]+/.*", re.I)
_DOMAIN = re.compile(r"(?:[\w-]+\.)+[A-Za-z]{2,}")


class Trap(NamedTuple):
    code: str
    rule: Rule
    node: nodes.SyntaxNode
    message: str
    hint: str


class _Test(NamedTuple):
    """One comparison of a fact with what a rule writes out."""

    rule: Rule
    node: Expr
    pull: Pull
    fact: Path
    kind: Literal["like", "equals", "any", "all"]  # any, all: of the fact's values are listed
    written: tuple[Expr, ...] = ()

    @property
    def texts(self) -> list[str]:
        constants = (each.value for each in self.written if isinstance(each, nodes.Constant))
        return [value for value in constants if isinstance(value, str)]


def traps(defense: Defense) -> Iterator[Trap]:
    """In its rules and its trackers, but for those that a rule's `@nolint` names."""
    tests = [test for rule in defense.rules for test in _tests(rule, in_tracker=False)]
    tracked = [rule for tracker in defense.trackers for rule in tracker.rules]
    for test in (*tests, *(test for rule in tracked for test in _tests(rule, in_tracker=True))):
        in_tracker = any(test.rule is rule for rule in tracked)
        found = (
            _in_pattern(test, defense.tables, in_tracker)
            or _wildcard_in_set(test)
            or _any_value(test, defense.tables)
            or _open_denylist(test, tests, defense.tables)
        )
        if found and not is_silenced(test.rule, found[0]):
            yield Trap(found[0], test.rule, test.node, *found[1:])


def is_silenced(rule: Rule, code: str) -> bool:
    silenced = rule.annotation("nolint")
    return code in re.split(r"\s*,\s*", silenced.value if silenced else "")


def _tests(rule: Rule, in_tracker: bool) -> Iterator[_Test]:
    of_rule: Pull = "either" if in_tracker else "allows" if rule.effect == "permit" else "denies"
    pending = [
        (condition.body, of_rule if condition.kind == "when" else _OPPOSITE[of_rule])
        for condition in reversed(rule.conditions)
    ]
    while pending:
        node, pull = pending.pop()
        yield from _as_test(rule, node, pull)
        pulls: Sequence[Pull] = ["either"] * len(children(node))
        match node:
            case nodes.Logical():
                pulls = [pull] * len(node.operands)
            case nodes.Unary("!"):
                pulls = [_OPPOSITE[pull]]
            case nodes.If():
                pulls = ["either", pull, pull]
        pending += reversed(list(zip(children(node), pulls, strict=True)))


def _as_test(rule: Rule, node: Expr, pull: Pull) -> Iterator[_Test]:
    match node:
        case nodes.Like(target) if fact := context_path(target):
            yield _Test(rule, node, pull, fact, "like")
        case nodes.Binary("==" | "!=" as op, left, right):
            pull = pull if op == "==" else _OPPOSITE[pull]
            for side, other in ((left, right), (right, left)):
                if fact := context_path(side):
                    yield _Test(rule, node, pull, fact, "equals", _items(other))
        case nodes.Method(target, "contains" | "containsAny" | "containsAll" as name, (other,)):
            if fact := context_path(target):
                yield _Test(rule, node, pull, fact, "any", _items(other))
            elif fact := context_path(other):
                kind: Literal["any", "all"] = "any" if name == "containsAny" else "all"
                yield _Test(rule, node, pull, fact, kind, _items(target))


def _items(expr: Expr) -> tuple[Expr, ...]:
    return expr.items if isinstance(expr, nodes.SetOf) else (expr,)


Found = tuple[str, str, str] | None  # the code, the message and the hint


def _in_pattern(test: _Test, tables: Tables, in_tracker: bool) -> Found:
    if not isinstance(test.node, nodes.Like) or len(test.node.pieces) == 1:
        return None
    pattern = "*".join(test.node.pieces)
    match test.fact:
        case ("value", "host" | "path"):
            return _loose_edge(test, pattern)
        case ("value", "text"):
            name, each = " ".join(selectors(test.rule)), ", ".join(selectors(test.rule))
        case ("args", name, "text"):
            each = f"args.{name}"
        case ("input", *names) if names:
            name = ".".join(names)
            each = f"args.{name}"
        case _:
            return None
    is_list, is_target = _about_argument(name, test.rule, tables)
    is_search = len(test.node.pieces) == 3 and pattern[0] == pattern[-1] == "*"
    if is_search and test.pull != "allows":
        return None  # it finds the text wherever that stands
    start = f'write `@each("{each}")` on a `forbid`, and test '
    domain = next(iter(_DOMAIN.findall(pattern)), None)
    if _URL_START.match(pattern) or (domain and _URL_NAME.search(name)):
        if is_list or not (test.pull == "allows" and _WHOLE_HOST.fullmatch(pattern)):
            message = (
                "`like` cannot tell a URL's host from its user name, its path or a longer host"
            )
            hint = _in_tracker(domain or "HOST") if in_tracker else start + _host_test(domain)
            return "raw-url", message, hint
    elif _PATH_START.match(pattern) or (_PATH_NAME.search(name) and _has_folder(pattern)):
        folder = pattern.strip("*").partition("*")[0].rstrip("/")
        safe = f'`context.value.path like {quote("/" + folder.lstrip("/~.") + "/")[:-1]}*"`'
        message = "`like` reads this path as it is written, so `..` or `//` gets round it"
        hint = _in_tracker(f"{folder.rpartition('/')[2]}/") if in_tracker else start + safe
        return "raw-path", message, hint
    elif is_list or (domain and test.pull == "allows" and (is_target or "@" in pattern)):
        if is_list:
            message = f"`{name}` is a list, and `like` reads its values as one text"
        else:
            message = "a text with several addresses matches too, if one of them does"
        safe = _host_test(domain) if domain else "`context.value.text`"
        hint = _in_tracker(domain or "TEXT") if in_tracker else start + safe
        return "joined-text", message, hint
    return None


def _has_folder(pattern: str) -> bool:
    return bool(re.search(r"\w/", pattern))


def _about_argument(name: str, rule: Rule, tables: Tables) -> tuple[bool, bool]:
    """Whether it is a list for some tool of the rule, and whether it is a destination."""
    tools = list(tools_of(rule, tables))
    fields = (tables.actions[tool].arguments.get(name) for tool in tools)
    return (
        any(field and field.shape and field.shape.kind == "Set" for field in fields),
        "destination" in selectors(rule)
        or any(name in tables.destinations.get(tool, ()) for tool in tools),
    )


def _host_test(domain: str | None) -> str:
    domain = (domain or "example.com").lower()
    return f'`context.value.host == "{domain}" || context.value.host like "*.{domain}"`'


def _in_tracker(part: str) -> str:
    return f'in a tracker, look for it anywhere in `context.args.NAME.text`: `like "*{part}*"`'


def _loose_edge(test: _Test, pattern: str) -> Found:
    if test.pull != "allows":
        return None
    if test.fact == _HOST and re.search(r"^\*\w|\*$", pattern) and pattern != "*":
        domain = next(iter(_DOMAIN.findall(pattern)), None)
        message = "this also matches a stranger's host whose name is longer"
        return "loose-pattern", message, f"write {_host_test(domain)}"
    if test.fact == _PATH and re.fullmatch(r"/[^*]*[^\W_]\*", pattern):
        message = "this also matches a folder beside it whose name is longer"
        return "loose-pattern", message, f'write `like "{pattern[:-1]}/*"`'
    return None


def _wildcard_in_set(test: _Test) -> Found:
    starred = [text for text in test.texts if "*" in text]
    if not starred or test.fact not in (*_DOMAINS, _HOST, _PATH):
        return None
    fact = ".".join(_PATH if test.fact == _PATH else _HOST)
    hint = f"write `context.{fact} like {quote(starred[0])}`"
    if test.fact in _DOMAINS:
        hint += f', on a `forbid` with `@each("{test.fact[0]}")`'
    return "wildcard-in-set", f"the `*` in {quote(starred[0])} is no wildcard here", hint


def _any_value(test: _Test, tables: Tables) -> Found:
    is_of_values = test.fact[0] in ("destination", "links") and len(test.fact) == 2
    if not (is_of_values and test.kind == "any" and test.pull == "allows"):
        return None
    if test.fact[0] == "destination" and not any(
        _has_several(tool, tables) for tool in tools_of(test.rule, tables)
    ):
        return None
    hint = f"require it of all: `[…].containsAll(context.{'.'.join(test.fact)})`"
    return "any-value", "one good value lets the call through, whatever the others are", hint


def _has_several(tool: str, tables: Tables) -> bool:
    """Whether the catalog lets it have more than one destination."""
    paths = tables.destination_paths.get(tool, [])
    shapes = (tables.actions[tool].arguments[path[0]].shape for path in paths)
    return len(paths) > 1 or any(not s or s.kind in ("Set", "Record") for s in shapes)


def _open_denylist(test: _Test, others: Sequence[_Test], tables: Tables) -> Found:
    subjects = _subjects(test)
    if not subjects or test.pull != "denies" or not (test.texts or test.kind == "like"):
        return None
    tools = set(tools_of(test.rule, tables))
    for other in (other for other in others if subjects <= _subjects(other)):
        is_allowlist = other.pull == "allows" and UNCLEAR not in other.texts
        is_binding = other.rule is test.rule or other.rule.effect == "permit"
        if (is_allowlist and is_binding) or (other.pull == "denies" and UNCLEAR in other.texts):
            tools.difference_update(tools_of(other.rule, tables))
    if not tools:
        return None
    fact = f"context.{'.'.join(test.fact)}"
    what = "path" if test.fact == _PATH else "host"
    safe = f'{fact}.contains("?")' if test.fact in _DOMAINS else f'{fact} == "?"'
    message = f'a value with no clear {what} is "?", which this denylist lets through'
    return "open-denylist", message, f"also refuse `{safe}`, or list what is allowed"


def _subjects(test: _Test) -> set[tuple[str, str]]:
    """The values whose hosts or paths it tests."""
    if test.fact in _DOMAINS:
        return {(test.fact[0], "host")}
    if test.fact in (_HOST, _PATH):
        return {(selector, test.fact[1]) for selector in selectors(test.rule)}
    return set()
