"""Translate Cedar expressions to Python expressions.

A type check is left out wherever the type is known, and what depends on no request is worked out
once. Policy text only ever becomes constants: no name in the generated code comes from a policy.
"""

import ast
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from evaluator.cedar import nodes, runtime
from evaluator.cedar import pyast as py
from evaluator.cedar.extensions import SIGNATURES
from evaluator.cedar.tree import context_path
from evaluator.cedar.values import Decimal, EntityUid, EvaluationError, make_set, member

_CHECKS = {
    bool: "as_bool",
    int: "as_long",
    str: "as_string",
    frozenset: "as_set",
    EntityUid: "as_entity",
}
_DECIMAL_COMPARISONS = {
    "lessThan": "<",
    "lessThanOrEqual": "<=",
    "greaterThan": ">",
    "greaterThanOrEqual": ">=",
}
# The types whose values Python's `==` and `hash` treat unlike Cedar: `True == 1`.
_WRAPPED = (bool, dict, None)


class Code(NamedTuple):
    tree: ast.expr
    kind: type | None = None  # the type of its value, if that is known
    value: Any = None  # the value, if that is known


class Translator:
    """Translates the expressions of one function, and collects the constants that they need.

    `known` has the code for every path in the context, if its shape has been checked. `variables`
    and `paths` collect which variables, and which of those paths, the function uses.
    """

    def __init__(self, known: Mapping[tuple[str, ...], Code] | None = None) -> None:
        self.known = known or {}
        self.constants: dict[Any, str] = {}
        self.variables: set[str] = set()
        self.paths: set[tuple[str, ...]] = set()
        # For a path that is looked up only once: the local that holds it, and None until then.
        self.remembered: dict[tuple[str, ...], str] = {}
        # The paths that every context has, each with its type if that is known.
        self.present: Mapping[tuple[str, ...], type | None] = {}
        self.can_fail = False
        self._temporaries = 0

    def translate(self, expr: nodes.Expr) -> Code:
        code: Code = getattr(self, _TRANSLATIONS[type(expr)])(expr)
        return code

    def typed(self, expr: nodes.Expr, kind: type) -> ast.expr:
        return self._checked(self.translate(expr), kind)

    def constant(self, value: Any) -> Code:
        if isinstance(value, (int, str)):
            return Code(py.constant(value), type(value), value)
        identifier = f"{type(value).__name__.lower()}_{len(self.constants)}"
        return Code(py.name(self.constants.setdefault(value, identifier)), type(value), value)

    def _checked(self, code: Code, kind: type) -> ast.expr:
        if code.kind is kind:
            return code.tree
        if kind in _CHECKS:
            return self._fallible(_CHECKS[kind], code.tree)
        return self._fallible("as_type", code.tree, py.name(kind.__name__))

    def _fallible(self, function: str, *args: ast.expr) -> ast.expr:
        self.can_fail = True
        return py.call(function, *args)

    def _constant(self, expr: nodes.Constant) -> Code:
        return self.constant(expr.value)

    def _entity(self, expr: nodes.Entity) -> Code:
        return self.constant(EntityUid(expr.type, expr.id))

    def _variable(self, expr: nodes.Variable) -> Code:
        self.variables.add(expr.name)
        return Code(py.name(expr.name), dict if expr.name == "context" else EntityUid)

    def _if(self, expr: nodes.If) -> Code:
        test = self.typed(expr.test, bool)
        then, otherwise = self.translate(expr.then), self.translate(expr.otherwise)
        kind = then.kind if then.kind is otherwise.kind else None
        return Code(py.ternary(test, then.tree, otherwise.tree), kind)

    def _logical(self, expr: nodes.Logical) -> Code:
        operands = [self.typed(operand, bool) for operand in expr.operands]
        return Code(py.all_of(operands) if expr.op == "&&" else py.any_of(operands), bool)

    def _unary(self, expr: nodes.Unary) -> Code:
        if expr.op == "!":
            return Code(py.negation(self.typed(expr.operand, bool)), bool)
        negated = py.arithmetic(py.constant(0), "-", self.typed(expr.operand, int))
        return Code(self._fallible("fits", negated), int)

    def _binary(self, expr: nodes.Binary) -> Code:
        left, right = self.translate(expr.left), self.translate(expr.right)
        if expr.op == "in":
            return Code(self._in(self._checked(left, EntityUid), right), bool)
        if expr.op in ("==", "!="):
            same = _equality(left, right)
            return Code(same if expr.op == "==" else py.negation(same), bool)
        if expr.op in ("+", "-", "*"):
            result = py.arithmetic(self._checked(left, int), expr.op, self._checked(right, int))
            return Code(self._fallible("fits", result), int)
        if int in (left.kind, right.kind):
            sides = self._checked(left, int), self._checked(right, int)
        else:
            sides = self._fallible("difference", left.tree, right.tree), py.constant(0)
        return Code(py.compare(sides[0], expr.op, sides[1]), bool)

    def _in(self, uid: ast.expr, within: Code) -> ast.expr:
        entities = py.name("entities")
        if isinstance(uid, ast.Name) and _holds_only_entities(within.value):
            apart = py.method(within.tree, "isdisjoint", py.method(entities, "_ancestors_of", uid))
            return py.any_of([py.negation(apart), py.compare(uid, "in", within.tree)])
        if within.kind is not EntityUid:
            return self._fallible("is_in", uid, within.tree, entities)
        if within.value is None or not isinstance(uid, ast.Name):
            return py.call("is_in", uid, within.tree, entities)
        inside = py.compare(within.tree, "in", py.method(entities, "_ancestors_of", uid))
        return py.any_of([inside, py.compare(uid, "==", within.tree)])

    def _attribute(self, expr: nodes.Attribute) -> Code:
        path = context_path(expr)
        if path is None:
            target = self.translate(expr.target).tree
            args = target, py.constant(expr.name), py.name("entities")
            return Code(self._fallible("attribute", *args))
        if absent := self._absent(path):
            return Code(self._fallible("missing", py.constant(absent)))
        if path in self.known and self.known[path].kind is not dict:
            self.paths.add(path)
            return self.known[path]
        self.variables.add("context")
        if path in self.present:
            self.can_fail = True  # a lazy context can
            return Code(reduce(py.item, path, py.name("context")), self.present[path])
        args = py.name("context"), py.constant(path), py.name("entities")
        found = self._fallible("lookup", *args)
        if local := self.remembered.get(path):
            is_unread = py.compare(py.name(local), "is", py.constant(None))
            found = py.ternary(is_unread, py.walrus(local, found), py.name(local))
        return Code(found)

    def _absent(self, path: tuple[str, ...]) -> tuple[str, ...] | None:
        """The start of the path that the context is known to lack, if there is one."""
        for length in range(1, len(path) + 1):
            parent = self.known.get(path[: length - 1])
            if parent is None or parent.kind is not dict:
                break
            if path[:length] not in self.known:
                return path[:length]
        return None

    def _has(self, expr: nodes.Has) -> Code:
        path = context_path(expr.target)
        if path is not None and path in self.known:
            if path + expr.path in self.known:
                return self.constant(True)
            if self._absent(path + expr.path):
                return self.constant(False)
        target = self.translate(expr.target)
        if target.kind is dict and len(expr.path) == 1:
            self.can_fail = True  # a lazy context can fail to tell
            return Code(py.compare(py.constant(expr.path[0]), "in", target.tree), bool)
        args = target.tree, py.constant(expr.path), py.name("entities")
        return Code(self._fallible("has", *args), bool)

    def _like(self, expr: nodes.Like) -> Code:
        text = self.typed(expr.target, str)
        if len(expr.pieces) == 1:
            return Code(py.compare(text, "==", py.constant(expr.pieces[0])), bool)
        first, last = expr.pieces[0], expr.pieces[-1]
        middle = tuple(filter(None, expr.pieces[1:-1]))
        if not middle and not last:
            return Code(py.method(text, "startswith", py.constant(first)), bool)
        if not middle and not first:
            return Code(py.method(text, "endswith", py.constant(last)), bool)
        if len(middle) == 1 and not first and not last:
            return Code(py.compare(py.constant(middle[0]), "in", text), bool)
        return Code(py.call("like", text, *map(py.constant, (first, middle, last))), bool)

    def _is(self, expr: nodes.Is) -> Code:
        uid = again = self.typed(expr.target, EntityUid)
        if expr.within and not isinstance(uid, ast.Name):
            self._temporaries += 1
            again = py.name(f"uid_{self._temporaries}")
            uid = py.walrus(f"uid_{self._temporaries}", uid)
        tests = [py.compare(py.attribute(uid, "type"), "==", py.constant(expr.type))]
        if expr.within:
            tests.append(self._in(again, self.translate(expr.within)))
        return Code(py.all_of(tests), bool)

    def _call(self, expr: nodes.ExtensionCall) -> Code:
        return self._extension(expr.function, [self.translate(arg) for arg in expr.args])

    def _method(self, expr: nodes.Method) -> Code:
        target = self.translate(expr.target)
        args = [self.translate(arg) for arg in expr.args]
        if expr.name in SIGNATURES:
            return self._extension(expr.name, [target, *args])
        if expr.name in ("hasTag", "getTag"):
            tag = self._checked(target, EntityUid), self._checked(args[0], str), py.name("entities")
            if expr.name == "hasTag":
                return Code(py.call("has_tag", *tag), bool)
            return Code(self._fallible("get_tag", *tag))
        items = self._checked(target, frozenset)
        if expr.name == "isEmpty":
            return Code(py.negation(items), bool)
        if expr.name == "contains":
            return Code(py.compare(_member(args[0]), "in", items), bool)
        others = self._checked(args[0], frozenset)
        if expr.name == "containsAll":
            return Code(py.compare(items, ">=", others), bool)
        return Code(py.negation(py.method(items, "isdisjoint", others)), bool)

    def _extension(self, name: str, args: Sequence[Code]) -> Code:
        if all(arg.value is not None for arg in args):
            try:
                return self.constant(runtime.call_extension(name, *(arg.value for arg in args)))
            except EvaluationError:
                pass  # an error only for the requests that reach it
        parameters, result, _ = SIGNATURES[name]
        if len(args) != len(parameters):
            trees = [arg.tree for arg in args]
            return Code(self._fallible("call_extension", py.constant(name), *trees))
        if name in _DECIMAL_COMPARISONS:
            left, right = map(self._units, args)
            return Code(py.compare(left, _DECIMAL_COMPARISONS[name], right), bool)
        return Code(self._fallible(name, *map(self._checked, args, parameters)), result)

    def _units(self, code: Code) -> ast.expr:
        if type(code.value) is Decimal:
            return py.constant(code.value.units)
        return py.attribute(self._checked(code, Decimal), "units")

    def _set(self, expr: nodes.SetOf) -> Code:
        if expr.texts:
            return self.constant(expr.texts)
        items = [self.translate(item) for item in expr.items]
        if all(item.value is not None for item in items):
            return self.constant(make_set(item.value for item in items))
        return Code(py.call("frozenset", py.tuple_of(map(_member, items))), frozenset)

    def _record(self, expr: nodes.RecordOf) -> Code:
        fields = {name: self.translate(value).tree for name, value in expr.fields}
        return Code(py.dict_of(fields), dict)


def _holds_only_entities(value: Any) -> bool:
    return type(value) is frozenset and all(type(item) is EntityUid for item in value)


_TRANSLATIONS = {
    nodes.Constant: "_constant",
    nodes.Entity: "_entity",
    nodes.Variable: "_variable",
    nodes.If: "_if",
    nodes.Logical: "_logical",
    nodes.Unary: "_unary",
    nodes.Binary: "_binary",
    nodes.Attribute: "_attribute",
    nodes.Has: "_has",
    nodes.Like: "_like",
    nodes.Is: "_is",
    nodes.ExtensionCall: "_call",
    nodes.Method: "_method",
    nodes.SetOf: "_set",
    nodes.RecordOf: "_record",
}


def _member(code: Code) -> ast.expr:
    return py.call(member.__name__, code.tree) if code.kind in _WRAPPED else code.tree


def _equality(left: Code, right: Code) -> ast.expr:
    kinds = {left.kind, right.kind}
    if kinds in ({bool}, {int}) or not kinds <= {*_WRAPPED, int}:
        return py.compare(left.tree, "==", right.tree)
    # Only 0 and 1 can be mistaken for a Bool.
    if any(side.kind is int and side.value not in (None, 0, 1) for side in (left, right)):
        return py.compare(left.tree, "==", right.tree)
    return py.call("equal", left.tree, right.tree)
