"""Compile rules to Python functions, one for each set of rules that an action can meet."""

import ast
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, TypeAlias

from evaluator.cedar import extensions, limits, nodes, runtime, values
from evaluator.cedar import pyast as py
from evaluator.cedar.answer import Answer
from evaluator.cedar.entities import Entities
from evaluator.cedar.expressions import Translator
from evaluator.cedar.nodes import Rule
from evaluator.cedar.tree import Path, context_uses
from evaluator.cedar.values import EntityUid, Record, Value

Decide: TypeAlias = Callable[[EntityUid, Entities, EntityUid, EntityUid, Record], Answer]
Evaluate: TypeAlias = Callable[[EntityUid, EntityUid, EntityUid, Record, Entities], Value]
# Under some names, the paths that every context has, each with its type if that is known.
Present: TypeAlias = Callable[[set[str]], Mapping[Path, type | None]]

_FEW_RULES = 16
_MANY_USES = 3
# All that generated code can name. It stands in for Python's builtins, so every function shares it.
_RUNTIME: dict[str, Any] = {
    **{name: getattr(runtime, name) for name in runtime.__all__},
    **{name: signature.apply for name, signature in extensions.SIGNATURES.items()},
    **{kind.__name__: kind for kind in (*values.TYPE_NAMES, list, tuple, type, Answer)},
    "EvaluationError": values.EvaluationError,
    "equal": values.equal,
    "fits": extensions.fits,
    "len": len,
    "member": values.member,
    "denied_by_default": Answer(False, (), ()),
    "new": tuple.__new__,  # twice as quick as a NamedTuple's own constructor
}


def _nothing(names: set[str]) -> dict[Path, type | None]:
    return {}


class Program:
    """Some rules, whose action scopes have matched, and their code once it is needed.

    Two are equal when they hold the very same rules, which is far quicker than comparing trees.
    """

    def __init__(self, rules: tuple[Rule, ...], present: Present = _nothing) -> None:
        """What is `present` is read directly, and its type is not checked."""
        self.rules = rules
        self._present = present
        self._key = present, *map(id, rules)
        self._hash = hash(self._key)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self._key == other._key

    @cached_property
    def decide(self) -> Decide:
        decide: Decide = define(*self._translate())
        return decide

    def python(self) -> str:
        function, translator = self._translate()
        used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
        constants = [
            f"# {name} = {values.format_value(value)}\n"
            for value, name in translator.constants.items()
            if name in used
        ]
        # Printing takes a dozen frames for each level of an expression.
        allowed = sys.getrecursionlimit()
        sys.setrecursionlimit(allowed + 12 * limits.DEPTH)
        try:
            return "".join(constants) + ast.unparse(function) + "\n"
        finally:
            sys.setrecursionlimit(allowed)

    def _translate(self) -> tuple[ast.stmt, Translator]:
        translator = Translator()
        paths = [path for _, _, path in context_uses(self.rules)]
        translator.present = self._present({path[0] for path in paths if path})
        parameters = ("action", "entities", "principal", "resource", "context")
        uses = Counter(path for path in paths if path not in translator.present)
        common = (path for path, count in uses.items() if count >= _MANY_USES)
        translator.remembered = {path: f"read_{number}" for number, path in enumerate(common)}
        body = decision(self.rules, translator)
        if translator.remembered:
            body.insert(0, py.assign(translator.remembered.values(), py.constant(None)))
        return py.function("decide", parameters, body), translator


class ActionProgram:
    """The rules for one action.

    The context may be a dict that computes its entries in `__missing__`. Unless a rule uses it
    whole, it is touched only as `context[name]` and `name in context`, and only when reached.
    """

    def __init__(self, program: Program, action: EntityUid) -> None:
        self.rules = program.rules
        self.python = program.python  # the generated code, for reading
        self._program = program
        self._action = action

    @cached_property
    def decide(self) -> Callable[[Entities, EntityUid, EntityUid, Record], Answer]:
        """Of entities in which the action has its groups, a principal, a resource and a context."""
        return partial(self._program.decide, self._action)


def specialise(
    rules: Iterable[Rule],
    action: EntityUid,
    entities: Entities,
    present: Present = _nothing,
) -> ActionProgram:
    """Actions that meet the same rules share their code. Templates take no part."""
    program = _shared(Program(applicable(rules, action, entities._ancestors_of(action)), present))
    return ActionProgram(program, action)


@lru_cache(maxsize=256)
def _shared(program: Program) -> Program:
    """The first program that held these rules."""
    return program


def applicable(
    rules: Iterable[Rule], action: EntityUid, groups: frozenset[EntityUid]
) -> tuple[Rule, ...]:
    """The rules whose action scope holds for an action that is in these groups."""
    matching: dict[str, frozenset[Any]] = {"==": frozenset([action]), "in": groups | {action}}
    found = []
    for rule in rules:
        scope = rule.action
        if scope.op is not None:
            uids = matching[scope.op]
            for entity in scope.entities:
                if isinstance(entity, nodes.Entity) and (entity.type, entity.id) in uids:
                    break
            else:
                continue
        if not rule.is_template:
            found.append(rule)
    return tuple(found)


def compile_expression(expr: nodes.Expr) -> Evaluate:
    """A function of principal, action, resource, context and entities. Raises EvaluationError."""
    translator = Translator()
    parameters = ("principal", "action", "resource", "context", "entities")
    body = [py.return_(translator.translate(expr).tree)]
    evaluate: Evaluate = define(py.function("evaluate", parameters, body), translator)
    return evaluate


def define(function: ast.stmt, translator: Translator, **names: Any) -> Any:
    """The function for a definition, with the runtime, its constants and `names` in scope."""
    scope = {name: value for value, name in translator.constants.items()}
    scope.update(names, __builtins__=_RUNTIME)
    defined: dict[str, Any] = {}
    exec(compile(ast.Module([function], []), "<cedar>", "exec"), scope, defined)
    return defined.popitem()[1]


def decision(rules: Sequence[Rule], translator: Translator) -> list[ast.stmt]:
    """The statements that evaluate the rules and return the Answer."""
    # Adding to a tuple is the quickest way to collect a few ids, and quadratic for many.
    many = len(rules) > _FEW_RULES
    body = [py.assign(["errors"] if many else ["permits", "forbids", "errors"], py.constant(()))]
    if many:
        body += [py.assign([name], py.empty_list()) for name in ("permits", "forbids")]
    # A permit that cannot fail adds nothing to a denial, so those at the end wait for the forbids.
    waiting: list[ast.stmt] = []
    for rule in rules:
        translator.can_fail = False
        if many:
            step = py.append(f"{rule.effect}s", py.constant(rule.id))
        else:
            step = py.extend(f"{rule.effect}s", py.constant((rule.id,)))
        if tests := _tests(rule, translator):
            step = py.if_(py.all_of(tests), step)
        if translator.can_fail:
            error = py.call("skipped", py.constant(rule.id), py.name("error"))
            step = py.try_([step], "EvaluationError", py.extend("errors", error))
            if rule.effect == "permit":
                body += waiting
                waiting.clear()
        (waiting if rule.effect == "permit" and not translator.can_fail else body).append(step)

    def answer(allowed: bool, name: str) -> ast.stmt:
        ids = py.call("tuple", py.name(name)) if many else py.name(name)
        fields = py.tuple_of([py.constant(allowed), ids, py.name("errors")])
        return py.return_(py.call("new", py.name("Answer"), fields))

    return [
        *body,
        py.if_(py.name("forbids"), answer(False, "forbids")),
        *waiting,
        py.if_(py.name("permits"), answer(True, "permits")),
        py.if_(py.name("errors"), answer(False, "permits")),
        py.return_(py.name("denied_by_default")),
    ]


def _tests(rule: Rule, translator: Translator) -> list[ast.expr]:
    scopes = (
        *_scope_tests(nodes.Variable("principal"), rule.principal),
        *_scope_tests(nodes.Variable("resource"), rule.resource),
    )
    tests = [translator.typed(test, bool) for test in scopes]
    for condition in rule.conditions:
        test = translator.typed(condition.body, bool)
        tests.append(test if condition.kind == "when" else py.negation(test))
    return tests


def _scope_tests(variable: nodes.Variable, scope: nodes.Scope) -> Iterable[nodes.Expr]:
    if scope.type:
        yield nodes.Is(variable, scope.type)
    if scope.op and isinstance(entity := scope.entities[0], nodes.Entity):
        yield nodes.Binary(scope.op, variable, entity)
