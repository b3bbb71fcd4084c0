"""Compile rules for one shape of request: the names and types in its context.

Requests for an action nearly always share a shape. Code that expects it checks each value of the
JSON once and then needs no other type check, no converted copy and no lookup. A request of any
other shape, good or bad, is left to the general code, which gives the same answers.
"""

import ast
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, TypeAlias

from evaluator.cedar import pyast as py
from evaluator.cedar.answer import Answer
from evaluator.cedar.compiler import decision, define
from evaluator.cedar.entities import Entities
from evaluator.cedar.expressions import Code, Translator
from evaluator.cedar.jsonvalues import ESCAPES, JsonFault, read_record, read_value
from evaluator.cedar.nodes import Rule
from evaluator.cedar.values import EntityUid, Record

Authorize: TypeAlias = Callable[[Mapping[str, Any], EntityUid, Entities], Answer | None]
# Each path in the context with its type, parents first. `list` is a set of strings alone. The
# shape of a request without a context is empty.
Shape: TypeAlias = tuple[tuple[tuple[str, ...], type], ...]

_MOST_VALUES = 100
_MISMATCH = (KeyError, TypeError, JsonFault)


def shape_of(request: Mapping[str, Any], context: Record) -> Shape | None:
    """The shape of a request whose context read as `context`, if code can expect that shape."""
    if type(request["principal"]) is not dict or type(request["resource"]) is not dict:
        return None
    if "context" not in request:
        return ()
    shape: dict[tuple[str, ...], type] = {}
    pending: list[tuple[tuple[str, ...], Any, Any]] = [((), request["context"], context)]
    while pending:
        path, data, value = pending.pop()
        shape[path] = type(value)
        if type(value) is dict:
            if type(data) is not dict or not ESCAPES.isdisjoint(value):
                return None
            pending += [((*path, name), data[name], value[name]) for name in sorted(value)]
        elif type(data) is list and all(type(item) is str for item in data):
            shape[path] = list
        if len(shape) + len(pending) > _MOST_VALUES:
            return None
    return tuple(shape.items())


def compile_for_shape(rules: Sequence[Rule], shape: Shape, entity_types: Set[str]) -> Authorize:
    """A function that gives None for a request of another shape, or with an unlisted type."""
    local = {path: f"value_{number}" for number, (path, _) in enumerate(shape)}
    known = {
        path: Code(py.name(local[path]), frozenset if kind is list else kind)
        for path, kind in shape
    }
    translator = Translator(known)
    deciding = decision(rules, translator)

    checks = _context_checks(shape, local)
    preparing = [
        py.assign([local[path]], py.call("frozenset", known[path].tree))
        for path, kind in shape
        if kind is list and path in translator.paths
    ]
    if "context" in translator.variables:
        data = py.item(py.name("request"), "context") if shape else py.dict_of({})
        preparing.append(py.assign(["context"], py.call("read_record", data)))
    for variable in ("principal", "resource"):
        parts = py.item(py.name(variable), "type"), py.item(py.name(variable), "id")
        checks += [
            _has_type(py.walrus(variable, py.item(py.name("request"), variable)), dict),
            py.compare(parts[0], "in", py.name("entity_types")),
            _has_type(parts[1], str),
        ]
        if variable in translator.variables:
            uid = py.call("new", py.name("EntityUid"), py.tuple_of(parts))
            preparing.append(py.assign([variable], uid))

    parameters = ("request", "action", "entities")
    unexpected = py.return_(py.constant(None))
    guard = py.if_(py.negation(py.all_of(checks)), unexpected)
    body = [py.try_([guard], "mismatch", unexpected), *preparing, *deciding]
    authorize: Authorize = define(
        py.function("authorize", parameters, body),
        translator,
        entity_types=entity_types,
        join="".join,
        mismatch=_MISMATCH,
        read_record=read_record,
        read_value=read_value,
    )
    return authorize


def _context_checks(shape: Shape, local: Mapping[tuple[str, ...], str]) -> list[ast.expr]:
    """Tests that hold only if the context has the shape, and leave each value in its local."""
    if not shape:
        return [_has_length(py.name("request"), 3)]
    checks = []
    for path, kind in shape:
        parent, key = (local[path[:-1]], path[-1]) if path else ("request", "context")
        data, value = py.item(py.name(parent), key), py.name(local[path])
        if kind not in (bool, int, str, list, dict):
            data = py.call("read_value", data, py.constant(len(path)))
        checks.append(_has_type(py.walrus(local[path], data), kind))
        if kind is dict:
            # With each expected name there, the right length rules out any other.
            checks.append(_has_length(value, sum(p[:-1] == path for p, _ in shape[1:])))
        elif kind is int:
            checks.append(py.compare(py.method(value, "bit_length"), "<", py.constant(64)))
        elif kind is list:
            # The quickest test that all items are strings: `join` raises TypeError otherwise.
            checks.append(py.compare(py.call("join", value), "is not", py.constant(None)))
    return checks


def _has_type(value: ast.expr, kind: type) -> ast.expr:
    return py.compare(py.call("type", value), "is", py.name(kind.__name__))


def _has_length(value: ast.expr, length: int) -> ast.expr:
    return py.compare(py.call("len", value), "==", py.constant(length))
