"""Short ways to build Python's syntax tree.

Each node gets its position at once, which is much quicker than `ast.fix_missing_locations`.
"""

import ast
from collections.abc import Iterable, Sequence
from typing import Any

_AT: dict[str, Any] = {"lineno": 1, "col_offset": 0}
_LOAD, _STORE = ast.Load(), ast.Store()
_COMPARISONS: dict[str, ast.cmpop] = {
    "==": ast.Eq(),
    "!=": ast.NotEq(),
    "<": ast.Lt(),
    "<=": ast.LtE(),
    ">": ast.Gt(),
    ">=": ast.GtE(),
    "in": ast.In(),
    "is": ast.Is(),
    "is not": ast.IsNot(),
}
_ARITHMETIC: dict[str, ast.operator] = {"+": ast.Add(), "-": ast.Sub(), "*": ast.Mult()}


def name(identifier: str) -> ast.expr:
    return ast.Name(identifier, _LOAD, **_AT)


def constant(value: Any) -> ast.expr:
    return ast.Constant(value, **_AT)


def call(function: str, *args: ast.expr) -> ast.expr:
    return ast.Call(name(function), list(args), [], **_AT)


def attribute(target: ast.expr, field: str) -> ast.expr:
    return ast.Attribute(target, field, _LOAD, **_AT)


def method(target: ast.expr, field: str, *args: ast.expr) -> ast.expr:
    return ast.Call(attribute(target, field), list(args), [], **_AT)


def item(target: ast.expr, key: str) -> ast.expr:
    return ast.Subscript(target, constant(key), _LOAD, **_AT)


def compare(left: ast.expr, op: str, right: ast.expr) -> ast.expr:
    return ast.Compare(left, [_COMPARISONS[op]], [right], **_AT)


def arithmetic(left: ast.expr, op: str, right: ast.expr) -> ast.expr:
    return ast.BinOp(left, _ARITHMETIC[op], right, **_AT)


def negation(operand: ast.expr) -> ast.expr:
    return ast.UnaryOp(ast.Not(), operand, **_AT)


def all_of(operands: Sequence[ast.expr]) -> ast.expr:
    if len(operands) < 2:
        return operands[0] if operands else constant(True)
    return ast.BoolOp(ast.And(), list(operands), **_AT)


def any_of(operands: Sequence[ast.expr]) -> ast.expr:
    return ast.BoolOp(ast.Or(), list(operands), **_AT)


def ternary(test: ast.expr, then: ast.expr, otherwise: ast.expr) -> ast.expr:
    return ast.IfExp(test, then, otherwise, **_AT)


def tuple_of(items: Iterable[ast.expr]) -> ast.expr:
    return ast.Tuple(list(items), _LOAD, **_AT)


def dict_of(fields: dict[str, ast.expr]) -> ast.expr:
    return ast.Dict([constant(key) for key in fields], list(fields.values()), **_AT)


def walrus(identifier: str, value: ast.expr) -> ast.expr:
    return ast.NamedExpr(ast.Name(identifier, _STORE, **_AT), value, **_AT)


def assign(identifiers: Iterable[str], value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(each, _STORE, **_AT) for each in identifiers], value, **_AT)


def extend(identifier: str, value: ast.expr) -> ast.stmt:
    return ast.AugAssign(ast.Name(identifier, _STORE, **_AT), ast.Add(), value, **_AT)


def append(identifier: str, value: ast.expr) -> ast.stmt:
    return ast.Expr(method(name(identifier), "append", value), **_AT)


def empty_list() -> ast.expr:
    return ast.List([], _LOAD, **_AT)


def if_(test: ast.expr, *body: ast.stmt) -> ast.stmt:
    return ast.If(test, list(body), [], **_AT)


def try_(body: Sequence[ast.stmt], exception: str, handler: ast.stmt) -> ast.stmt:
    """`try: … except exception as error: …`"""
    handlers = [ast.ExceptHandler(name(exception), "error", [handler], **_AT)]
    return ast.Try(list(body), handlers, [], [], **_AT)


def return_(value: ast.expr) -> ast.stmt:
    return ast.Return(value, **_AT)


def function(identifier: str, parameters: Iterable[str], body: Sequence[ast.stmt]) -> ast.stmt:
    arguments = ast.arguments([], [ast.arg(p, **_AT) for p in parameters], None, [], [], None, [])
    return ast.FunctionDef(identifier, arguments, list(body), [], **_AT)
