"""Turn each production of an expression into a node, as the parser completes it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lark import Token

from evaluator.base.errors import did_you_mean
from evaluator.base.text import counted, shorten
from evaluator.cedar import limits, nodes
from evaluator.cedar.extensions import FUNCTIONS, METHODS, natural
from evaluator.cedar.nodes import Span
from evaluator.cedar.strings import SyntaxFault, read_pattern, read_string
from evaluator.cedar.values import LONG_MAX

VARIABLES = ("principal", "action", "resource", "context")
# The methods of the language itself. Their arguments are counted at once; an extension's only
# when it runs.
BUILT_IN = {
    "contains": 1,
    "containsAll": 1,
    "containsAny": 1,
    "isEmpty": 0,
    "hasTag": 1,
    "getTag": 1,
}
TOO_DEEP = f"the expression is nested deeper than the limit of {limits.DEPTH}"
TOO_LARGE = "the number does not fit in a Long, which has 64 bits"

# Functions and methods that other languages have.
_FOREIGN_HINTS = {
    "startsWith": 'use a pattern: `text like "prefix*"`',
    "endsWith": 'use a pattern: `text like "*suffix"`',
    "matches": 'Cedar has no regular expressions; use a pattern: `text like "*word*"`',
    "includes": 'use `set.contains(item)`, or `text like "*word*"`',
    "size": "Cedar cannot count a set; it has `.isEmpty()`",
    "not": "write `not` as `!`",
}


class Parsed(NamedTuple):
    """An expression, its extent with any parentheses around it, and what the limits measure."""

    node: Any
    start_pos: int
    end_pos: int
    depth: int = 1
    chain: int = 1
    copies: int = 1

    @property
    def is_bare(self) -> bool:
        return bool(self.start_pos == self.node.span.start)


class Path(NamedTuple):
    """A name with its namespace."""

    text: str
    start_pos: int
    end_pos: int


def extent(first: Any, last: Any = None) -> Span:
    """From the start of one token, path or expression to the end of another."""
    return Span(first.start_pos, (first if last is None else last).end_pos)


def check_chain(length: int, span: Span) -> None:
    if length > limits.CHAIN:
        message = f"the chain of conditions is longer than the limit of {limits.CHAIN}"
        hint = "put the alternatives in a set and use `.contains`, or split the rule"
        raise SyntaxFault(message, span, hint)


def _check_copies(copies: int, span: Span) -> None:
    if copies > limits.COPIES:
        message = "`has a.b` and `is … in` here test one value more often than the limit"
        raise SyntaxFault(f"{message} of {limits.COPIES}", span, "split the test with `&&`")


def _parent(node: nodes.Expr, children: Sequence[Parsed], links: int = 1) -> Parsed:
    """The node as the parent of its children, within the limits."""
    depth = chain = copies = 1
    for child in children:
        if type(child.node) is nodes.Slot:
            raise misplaced_slot(child)
        depth = max(depth, child.depth + 1)
        chain = max(chain, child.chain + links)
        copies = max(copies, child.copies)
    if depth > limits.DEPTH:
        raise SyntaxFault(TOO_DEEP, node.span)
    _check_copies(copies, node.span)
    check_chain(chain, node.span)
    return Parsed(node, *node.span, depth, chain, copies)


def misplaced_slot(slot: Parsed) -> SyntaxFault:
    hint = f"write it in the scope, as in `{slot.node.name} == ?{slot.node.name}`"
    return SyntaxFault(f"the slot `?{slot.node.name}` cannot stand here", extent(slot), hint)


def _name(token: Token) -> str:
    """A name, or the value of a string that stands for one."""
    if token.type == "STRING":
        return read_string(token.value, token.start_pos or 0)
    if token.value == "__cedar":
        raise SyntaxFault("the name `__cedar` is reserved", extent(token))
    return str(token.value)


def _unknown(kind: str, name: str, span: Span, known: Sequence[str]) -> SyntaxFault:
    hint = (
        _FOREIGN_HINTS.get(name)
        or did_you_mean(name, known)
        or f"the {kind}s are {', '.join(known)}"
    )
    return SyntaxFault(f"unknown {kind} `{shorten(name, 60)}`", span, hint)


class ExpressionBuilder:
    """Has a method for each alias in the grammar, and no state, so threads can share it."""

    def conditional(self, parts: list[Any]) -> Parsed:
        branches = parts[1::2]
        test, then, otherwise = (branch.node for branch in branches)
        return _parent(nodes.If(test, then, otherwise, span=extent(parts[0], parts[-1])), branches)

    def logical(self, parts: list[Any]) -> Parsed:
        left, op, right = parts
        operands: tuple[nodes.Expr, ...] = (left.node, right.node)
        if type(left.node) is nodes.Logical and left.node.op == op.value and left.is_bare:
            operands = (*left.node.operands, right.node)
            left = left._replace(depth=left.depth - 1)
        return _parent(nodes.Logical(op.value, operands, span=extent(left, right)), (left, right))

    def binary(self, parts: list[Any]) -> Parsed:
        left, op, right = parts
        node = nodes.Binary(op.value, left.node, right.node, span=extent(left, right))
        return _parent(node, (left, right))

    def has(self, parts: list[Any]) -> Parsed:
        names = parts[2] if type(parts[2]) is list else parts[2:]
        path = tuple(map(_name, names))
        node = nodes.Has(parts[0].node, path, span=extent(parts[0], names[-1]))
        # It stands for a test of each attribute in turn, the last as deep as the path is long.
        target = parts[0]._replace(
            depth=parts[0].depth + len(path) - 1, copies=parts[0].copies * len(path)
        )
        return _parent(node, (target,), links=len(path))

    def attributes(self, parts: list[Any]) -> list[Token]:
        names = [*parts[0], parts[1]] if len(parts) > 1 else parts
        _check_copies(len(names), extent(names[0], names[-1]))
        return names

    def like(self, parts: list[Any]) -> Parsed:
        target, _, pattern = parts
        pieces = read_pattern(pattern.value, pattern.start_pos)
        return _parent(nodes.Like(target.node, pieces, span=extent(target, pattern)), (target,))

    def is_type(self, parts: list[Any]) -> Parsed:
        within = parts[4].node if len(parts) > 3 else None
        node = nodes.Is(parts[0].node, parts[2].text, within, span=extent(parts[0], parts[-1]))
        if within is None:
            return _parent(node, parts[:1])
        return _parent(node, (parts[0]._replace(copies=parts[0].copies * 2), parts[4]), links=2)

    def prefixed(self, parts: list[Any]) -> Parsed:
        operand: Parsed = parts[-1]
        signs = parts[:-1]
        node = operand.node
        is_number = type(node) is nodes.Constant and type(node.value) is int
        if signs[0].value == "-" and is_number and operand.is_bare:
            # The sign is part of the literal, or the smallest Long could not be written.
            span = extent(signs.pop(), operand)
            operand = Parsed(nodes.Constant(-node.value, span=span), *span)
        for sign in reversed(signs):
            node = nodes.Unary(sign.value, operand.node, span=extent(sign, operand))
            operand = _parent(node, (operand,))
        return operand

    def integer(self, parts: list[Any]) -> Parsed:
        span = extent(parts[0])
        value = natural(parts[0].value)
        if value > LONG_MAX + 1:
            raise SyntaxFault(TOO_LARGE, span)
        return Parsed(nodes.Constant(value, span=span), *span)

    def string(self, parts: list[Any]) -> Parsed:
        span = extent(parts[0])
        return Parsed(nodes.Constant(_name(parts[0]), span=span), *span)

    def boolean(self, parts: list[Any]) -> Parsed:
        span = extent(parts[0])
        return Parsed(nodes.Constant(parts[0].value == "true", span=span), *span)

    def slot(self, parts: list[Any]) -> Parsed:
        span, text = extent(parts[0]), parts[0].value
        if text not in ("?principal", "?resource"):
            raise _unknown("slot", text, span, ("?principal", "?resource"))
        return Parsed(nodes.Slot(text[1:], span=span), *span)

    def variable(self, parts: list[Any]) -> Parsed:
        span, name = extent(parts[0]), parts[0].text
        if name in VARIABLES:
            return Parsed(nodes.Variable(name, span=span), *span)
        kind, separator, last = shorten(name, 60).rpartition("::")
        hint = _FOREIGN_HINTS.get(name) or did_you_mean(name, (*VARIABLES, "true", "false"))
        if separator:
            hint = f'an entity\'s id stands in quotes: `{kind}::"{last}"`'
        elif hint is None:
            hint = f'write `context.{last}` for an attribute, or `"{last}"` for a string'
        raise SyntaxFault(f"unknown variable `{shorten(name, 60)}`", span, hint)

    def entity(self, parts: list[Any]) -> Parsed:
        span = extent(parts[0], parts[2])
        return Parsed(nodes.Entity(parts[0].text, _name(parts[2]), span=span), *span)

    def call(self, parts: list[Any]) -> Parsed:
        name, args = parts[0].text, parts[2:-1]
        if name in METHODS or name in BUILT_IN:
            hint = f"call it on a value: `value.{name}(…)`"
            raise SyntaxFault(f"`{name}` is a method, not a function", extent(parts[0]), hint)
        if name not in FUNCTIONS:
            known = [function for function in FUNCTIONS if function != "unknown"]
            raise _unknown("function", name, extent(parts[0]), known)
        span = extent(parts[0], parts[-1])
        return _parent(
            nodes.ExtensionCall(name, tuple([arg.node for arg in args]), span=span), args
        )

    def method(self, parts: list[Any]) -> Parsed:
        target, name, args = parts[0], parts[2].value, parts[4:-1]
        if name in FUNCTIONS:
            hint = f'write `{name}("…")`'
            raise SyntaxFault(f"`{name}` is a function, not a method", extent(parts[2]), hint)
        if name not in METHODS and name not in BUILT_IN:
            raise _unknown("method", name, extent(parts[2]), [*BUILT_IN, *METHODS])
        if BUILT_IN.get(name, len(args)) != len(args):
            message = f"`{name}` takes {counted(BUILT_IN[name], 'argument')}, not {len(args)}"
            several = "put several values in a set: `[a, b]`" if len(args) > 1 else None
            raise SyntaxFault(message, extent(parts[2], parts[-1]), several)
        span = extent(target, parts[-1])
        node = nodes.Method(target.node, name, tuple([arg.node for arg in args]), span=span)
        return _parent(node, (target, *args))

    def group(self, parts: list[Any]) -> Parsed:
        opening, inner, closing = parts
        return Parsed(inner.node, opening.start_pos, closing.end_pos, *inner[3:])

    def set_of(self, parts: list[Any]) -> Parsed:
        items = parts[1:-1]
        span = extent(parts[0], parts[-1])
        return _parent(nodes.SetOf(tuple([item.node for item in items]), span=span), items)

    def field(self, parts: list[Any]) -> list[Any]:
        return parts

    def record_of(self, parts: list[Any]) -> Parsed:
        fields: dict[str, nodes.Expr] = {}
        for key, value in parts[1:-1]:
            name = _name(key)
            if name in fields:
                message = f"the key `{shorten(name, 60)}` stands twice in one record"
                raise SyntaxFault(message, extent(key), "remove one of them")
            fields[name] = value.node
        node = nodes.RecordOf(tuple(fields.items()), span=extent(parts[0], parts[-1]))
        return _parent(node, [value for _, value in parts[1:-1]])

    def attribute(self, parts: list[Any]) -> Parsed:
        target = parts[0]
        node = nodes.Attribute(target.node, _name(parts[2]), span=extent(target, parts[-1]))
        return _parent(node, (target,))

    index = attribute

    def path(self, parts: list[Any]) -> Path:
        last = parts[-1]
        if len(parts) == 1:
            return Path(_name(last), last.start_pos, last.end_pos)
        if parts[0].text.count("::") >= limits.DEPTH:
            raise SyntaxFault(f"the name has more than {limits.DEPTH} namespaces", extent(last))
        return Path(f"{parts[0].text}::{_name(last)}", parts[0].start_pos, last.end_pos)
