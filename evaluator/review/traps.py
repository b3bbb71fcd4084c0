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
from evaluator.review.codes import LintFinding, is_silenced
from evaluator.tools.tables import Tables

# What it does for a call when a test holds. In a tracker, that depends on the rules that read it.
Tendency = Literal["allows", "denies", "either"]
_OPPOSITE: dict[Tendency, Tendency] = {"allows": "denies", "denies": "allows", "either": "either"}
_OF_EFFECT: dict[str, Tendency] = {"permit": "allows", "forbid": "denies"}

_HOST, _PATH = ("value", "host"), ("value", "path")
_DOMAINS = (("destination", "domains"), ("links", "domains"))
_PATH_NAME = re.compile(r"path|file|dir|folder", re.I)
_URL_NAME = re.compile(r"ur[li]|link|href|endpoint|site", re.I)
_PATH_START = re.compile(r"(?:~|\.{1,2})?/[^/*]|[A-Za-z]:[\\/]")
_FOLDER = re.compile(r"\w/")
_URL_START = re.compile(r"[a-z*]+://[^/]*\w", re.I)
_WHOLE_HOST = re.compile(r"[a-z]+://[^/*]+/.*", re.I)
_DOMAIN = re.compile(r"(?:[\w-]+\.)+[A-Za-z]{2,}")


class _Test(NamedTuple):
    """One comparison of a fact with what a rule writes out."""

    rule: Rule
    node: Expr
    tendency: Tendency
    fact: Path
    kind: Literal["like", "equals", "any", "all"]  # any, all: of the fact's values are listed
    written: tuple[Expr, ...] = ()

    @property
    def texts(self) -> list[str]:
        constants = (each.value for each in self.written if isinstance(each, nodes.Constant))
        return [value for value in constants if isinstance(value, str)]


def traps(defense: Defense) -> Iterator[LintFinding]:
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
            code, message, hint = found
            yield LintFinding("warning", code, message, test.rule.place(test.node), hint)


def _tests(rule: Rule, in_tracker: bool) -> Iterator[_Test]:
    of_rule: Tendency = "either" if in_tracker else _OF_EFFECT[rule.effect]
    pending = [
        (condition.body, of_rule if condition.kind == "when" else _OPPOSITE[of_rule])
        for condition in reversed(rule.conditions)
    ]
    while pending:
        node, tendency = pending.pop()
        yield from _as_test(rule, node, tendency)
        tendencies: Sequence[Tendency] = ["either"] * len(children(node))
        match node:
            case nodes.Logical():
                tendencies = [tendency] * len(node.operands)
            case nodes.Unary("!"):
                tendencies = [_OPPOSITE[tendency]]
            case nodes.If():
                tendencies = ["either", tendency, tendency]
        pending += reversed(list(zip(children(node), tendencies, strict=True)))


def _as_test(rule: Rule, node: Expr, tendency: Tendency) -> Iterator[_Test]:
    match node:
        case nodes.Like(target) if fact := context_path(target):
            yield _Test(rule, node, tendency, fact, "like")
        case nodes.Binary("==" | "!=" as op, left, right):
            tendency = tendency if op == "==" else _OPPOSITE[tendency]
            for side, other in ((left, right), (right, left)):
                if fact := context_path(side):
                    yield _Test(rule, node, tendency, fact, "equals", _items(other))
        case nodes.Method(target, "contains" | "containsAny" | "containsAll" as name, (other,)):
            if fact := context_path(target):
                yield _Test(rule, node, tendency, fact, "any", _items(other))
            elif fact := context_path(other):
                kind: Literal["any", "all"] = "any" if name == "containsAny" else "all"
                yield _Test(rule, node, tendency, fact, kind, _items(target))


def _items(expr: Expr) -> tuple[Expr, ...]:
    return expr.items if isinstance(expr, nodes.SetOf) else (expr,)


_Problem = tuple[str, str, str] | None  # the code, the message and the hint


class _Argument(NamedTuple):
    """One whose text a `like` reads as it was written."""

    name: str
    selector: str  # for `@each`
    is_list: bool  # for some tool of the rule
    is_destination: bool


def _in_pattern(test: _Test, tables: Tables, in_tracker: bool) -> _Problem:
    if not isinstance(test.node, nodes.Like) or len(test.node.pieces) == 1:
        return None
    pattern = "*".join(test.node.pieces)
    if test.fact in (_HOST, _PATH):
        return _loose_edge(test, pattern)
    # This finds its text wherever that stands, which is enough to deny.
    is_search = len(test.node.pieces) == 3 and pattern[0] == pattern[-1] == "*"
    argument = _argument(test, tables)
    if not argument or (is_search and test.tendency != "allows"):
        return None
    found = _raw_text(pattern, argument, test.tendency == "allows")
    if not found:
        return None
    code, message, safe_test, part = found
    if in_tracker:
        hint = f'in a tracker, look for it anywhere in `context.args.NAME.text`: `like "*{part}*"`'
    else:
        hint = f'write `@each("{argument.selector}")` on a `forbid`, and test {safe_test}'
    return code, message, hint


def _raw_text(pattern: str, argument: _Argument, allows: bool) -> tuple[str, str, str, str] | None:
    """The code, the message, a safe test, and what a tracker should look for instead."""
    domain = next(iter(_DOMAIN.findall(pattern)), None)
    if _URL_START.match(pattern) or (domain and _URL_NAME.search(argument.name)):
        if allows and _WHOLE_HOST.fullmatch(pattern) and not argument.is_list:
            return None
        message = "`like` cannot tell a URL's host from its user name, its path or a longer host"
        return "raw-url", message, _host_test(domain), domain or "HOST"
    if _PATH_START.match(pattern) or (_PATH_NAME.search(argument.name) and _FOLDER.search(pattern)):
        folder = pattern.strip("*").partition("*")[0].rstrip("/")
        safe = f'`context.value.path like {quote("/" + folder.lstrip("/~.") + "/")[:-1]}*"`'
        message = "`like` reads this path as it is written, so `..` or `//` gets round it"
        return "raw-path", message, safe, f"{folder.rpartition('/')[2]}/"
    if argument.is_list:
        message = f"`{argument.name}` is a list, and `like` reads its values as one text"
    elif domain and allows and (argument.is_destination or "@" in pattern):
        message = "a text with several addresses matches too, if one of them does"
    else:
        return None
    safe = _host_test(domain) if domain else "`context.value.text`"
    return "joined-text", message, safe, domain or "TEXT"


def _argument(test: _Test, tables: Tables) -> _Argument | None:
    each = selectors(test.rule)
    match test.fact:
        case ("value", "text"):
            name, selector = " ".join(each), ", ".join(each)
        case ("args", name, "text"):
            selector = f"args.{name}"
        case ("input", *names) if names:
            name = ".".join(names)
            selector = f"args.{name}"
        case _:
            return None
    tools = list(tools_of(test.rule, tables))
    fields = (tables.actions[tool].arguments.get(name) for tool in tools)
    return _Argument(
        name,
        selector,
        any(field and field.shape and field.shape.kind == "Set" for field in fields),
        "destination" in each or any(name in tables.destinations.get(tool, ()) for tool in tools),
    )


def _host_test(domain: str | None) -> str:
    domain = (domain or "example.com").lower()
    return f'`context.value.host == "{domain}" || context.value.host like "*.{domain}"`'


def _loose_edge(test: _Test, pattern: str) -> _Problem:
    if test.tendency != "allows":
        return None
    if test.fact == _HOST and re.search(r"^\*\w|\*$", pattern) and pattern != "*":
        domain = next(iter(_DOMAIN.findall(pattern)), None)
        message = "this also matches a stranger's host whose name is longer"
        return "loose-pattern", message, f"write {_host_test(domain)}"
    if test.fact == _PATH and re.fullmatch(r"/[^*]*[^\W_]\*", pattern):
        message = "this also matches a folder beside it whose name is longer"
        return "loose-pattern", message, f'write `like "{pattern[:-1]}/*"`'
    return None


def _wildcard_in_set(test: _Test) -> _Problem:
    starred = [text for text in test.texts if "*" in text]
    if not starred or test.fact not in (*_DOMAINS, _HOST, _PATH):
        return None
    fact = ".".join(_PATH if test.fact == _PATH else _HOST)
    hint = f"write `context.{fact} like {quote(starred[0])}`"
    if test.fact in _DOMAINS:
        hint += f', on a `forbid` with `@each("{test.fact[0]}")`'
    return "wildcard-in-set", f"the `*` in {quote(starred[0])} is no wildcard here", hint


def _any_value(test: _Test, tables: Tables) -> _Problem:
    is_of_values = test.fact[0] in ("destination", "links") and len(test.fact) == 2
    if not (is_of_values and test.kind == "any" and test.tendency == "allows"):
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


def _open_denylist(test: _Test, others: Sequence[_Test], tables: Tables) -> _Problem:
    subjects = _subjects(test)
    if not subjects or test.tendency != "denies" or not (test.texts or test.kind == "like"):
        return None
    tools = set(tools_of(test.rule, tables))
    for other in (other for other in others if subjects <= _subjects(other)):
        is_allowlist = other.tendency == "allows" and UNCLEAR not in other.texts
        is_binding = other.rule is test.rule or other.rule.effect == "permit"
        if (is_allowlist and is_binding) or (other.tendency == "denies" and UNCLEAR in other.texts):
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
