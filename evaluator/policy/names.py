"""Check every name in a defense, with its place and the nearest right name.

Cedar's validator gives no places, and accepts misspellings that make a rule silently never fire:
after `has`, and in the text that is looked for in `history`.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from evaluator.base.errors import InputError, did_you_mean
from evaluator.cedar import nodes
from evaluator.cedar.nodes import Rule
from evaluator.cedar.tree import Path, context_path, context_uses, walk
from evaluator.facts.reads import Reads
from evaluator.facts.registry import TREE, ContextTypes, find
from evaluator.facts.types import ORIGINS, Type
from evaluator.policy.each import check_each
from evaluator.policy.entities import EntityType, entity_types
from evaluator.policy.schema import ENTITY_TYPES
from evaluator.tools.annotations import OF_DEFENSES, UNUSED, check_annotation_names, listed_names
from evaluator.tools.tables import CATALOG, JUDGES, PRINCIPAL, TOP_LEVEL, TRACKERS, Tables
from evaluator.tools.usage import KINDS, LINK, NO_KIND, UNLISTED

_KIND = ("value", "kind")
_KINDS = (*KINDS, LINK, UNLISTED)
_DOMAINS = (("destination", "domains"), ("links", "domains"))


def check_names(
    rules: Sequence[Rule], tables: Tables, detectors: Collection[str], in_tracker: bool = False
) -> None:
    entities = entity_types(tables, detectors)
    for rule in rules:
        if not in_tracker:
            _check_annotations(rule)
            check_each(rule, tables)
        with _or_how_to_port(rule, tables):
            for node in _nodes(rule):
                _check_node(rule, node, tables)
    uses = list(context_uses(rules))
    types = ContextTypes(tables, detectors, any("judged" in path for _, _, path in uses))
    named = {path[0] for _, _, path in uses if path}
    wanted = named if named <= TREE.keys() else TREE  # the hint for an unknown one needs them all
    contexts: list[Type] = [types.of(tool, wanted) for tool in tables.actions.values()]
    checked: set[Path] = set()
    for rule, expr, path in uses:
        if message := _out_of_place(rule, path, in_tracker):
            raise InputError(message, rule.place(expr))
        if path not in checked:
            checked.add(path)
            with _or_how_to_port(rule, tables):
                _check_path(rule, expr, path, contexts, entities)


@contextmanager
def _or_how_to_port(rule: Rule, tables: Tables) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        from evaluator.policy.porting import porting_hint

        if hint := porting_hint(_nodes(rule), tables):
            raise InputError(error.message, error.place, hint) from None
        raise


def _out_of_place(rule: Rule, path: Path, in_tracker: bool) -> str | None:
    match path:
        case ("value", *_) if not rule.annotation("each"):
            return '`context.value` needs `@each` on the rule, such as `@each("destination")`'
        case ("output", *_) if not in_tracker:
            return "only a tracker can read `context.output`: a defense rules before the call runs"
        case ("output", *_) if rule.effect == "forbid":
            return (
                "a tracker is cleared before the call runs, so a `forbid` has no `context.output`"
            )
        case ("judged", *_) if in_tracker:
            return "a tracker cannot read a judge: read `context.judged` in the policy itself"
        case () | ("past",) | ("past", _, "sum_after") if in_tracker:
            return "a tracker cannot read `sum_after`, or all of `context` or `context.past`"
    return None


def _check_annotations(rule: Rule) -> None:
    check_annotation_names(rule, OF_DEFENSES)
    outcome = rule.annotation("outcome")
    if outcome is None:
        return
    place = rule.place(outcome)
    if outcome.value not in ("ask", "deny"):
        raise InputError(
            f"unknown outcome `{outcome.value}`", place, 'did you mean `@outcome("ask")`?'
        )
    if rule.effect != "forbid":
        raise InputError("`@outcome` belongs on a `forbid`", place)
    if outcome.value == "ask" and ("approved",) not in Reads([rule]):
        raise InputError(
            "no approval could lift this rule", place, "add `unless { context.approved }`"
        )


def _nodes(rule: Rule) -> Iterator[nodes.SyntaxNode]:
    for scope in (rule.principal, rule.action, rule.resource):
        yield scope
        yield from scope.entities
    for condition in rule.conditions:
        yield from walk(condition.body)


def names_action(rule: Rule, name: str) -> bool:
    entities = (node for node in _nodes(rule) if isinstance(node, nodes.Entity))
    return any((entity.type, entity.id) == ("Action", name) for entity in entities)


def _require(
    rule: Rule,
    at: nodes.SyntaxNode,
    name: str,
    known: Collection[str],
    noun: str,
    fallback: str = "",
) -> None:
    if name not in known:
        hint = did_you_mean(name, known) or fallback or f"there are {', '.join(known)}"
        raise InputError(f"unknown {noun} `{name}`", rule.place(at), hint)


def _catalog_hint(tables: Tables) -> str:
    return f"tools are listed in {CATALOG}, and each table is a group (tables: {tables.origin})"


def _check_node(rule: Rule, node: nodes.SyntaxNode, tables: Tables) -> None:
    match node:
        case nodes.Slot():
            message = f"this rule is a template, and nothing links `?{node.name}`"
            example = 'Agent::"name"' if node.name == "principal" else 'Server::"name"'
            hint = f"write the entity itself, such as {example}"
            raise InputError(message, rule.place(node), hint)
        case nodes.Entity("Action", name) if name not in tables.actions:
            known = [*tables.groups, *tables.actions]
            _require(rule, node, name, known, "tool or group", _catalog_hint(tables))
        case nodes.Entity("Origin", name):
            _require(rule, node, name, ORIGINS, "origin")
        case nodes.Entity(type=str(name)) | nodes.Is(type=str(name)) | nodes.Scope(type=str(name)):
            known = [*ENTITY_TYPES, *(each.entity_type for each in tables.trackers.values())]
            _require(rule, node, name, known, "entity type")
        case nodes.Has(nodes.Variable(owner), (name, *_)) if owner != "context":
            _check_attribute(rule, node, owner, name, tables)
        case nodes.Attribute(nodes.Variable("principal"), name):
            _check_attribute(rule, node, "principal", name, tables)
        case nodes.Binary("==" | "!=", fact, nodes.Constant(str()) as text):
            if context_path(fact) == _KIND:
                _check_text(rule, _KIND, text, tables)
        case nodes.Method():
            for path, text in _texts_sought(node):
                _check_text(rule, path, text, tables)


def _check_attribute(
    rule: Rule, node: nodes.SyntaxNode, owner: str, name: str, tables: Tables
) -> None:
    if owner != "principal":
        raise InputError(f"`{owner}` has no attributes", rule.place(node), "facts are in `context`")
    if not tables.principal:
        hint = f"declare them in tables/{PRINCIPAL}; facts are in `context`"
        raise InputError("`principal` has no attributes", rule.place(node), hint)
    _require(rule, node, name, tables.principal.fields, "attribute")


def _check_text(rule: Rule, path: Path, text: nodes.Constant, tables: Tables) -> None:
    """One that a rule looks for in the fact at this path."""
    name = str(text.value)
    if path == _KIND and name != NO_KIND:
        _require(rule, text, name, _KINDS, "kind")
    elif path == ("history", "tools"):
        _require(rule, text, name, tables.tools, "tool", _catalog_hint(tables))
    elif path == ("history", "groups"):
        _require(rule, text, name, tables.groups, "group")
    elif path[-1] == "matches" and path[0] != "input":
        _require(rule, text, name, tables.patterns, "pattern")
    elif path == ("value", "sources"):
        _require(rule, text, *_source(name, tables), _catalog_hint(tables))


def is_source(name: str, tables: Tables) -> bool:
    """Whether a rule may look for this in `context.value.sources`."""
    part, known, _ = _source(name, tables)
    return part in known


def _source(source: str, tables: Tables) -> tuple[str, Collection[str], str]:
    """A name in `tool` or `tool.field` that may be wrong, the right ones, and what they are."""
    tools = [name for name in tables.tools if f"{source}.".startswith(f"{name}.")]
    if not tools:
        return source.partition(".")[0], tables.tools, "tool"
    tool = max(tools, key=len)
    field, known = source[len(tool) + 1 :], tables.tools[tool].output_fields
    if field in ("", TOP_LEVEL) or not known or known.issuperset(field.split(".")):
        return tool, tools, "tool"
    return field, sorted(known), "output field"


def _texts_sought(method: nodes.Method) -> Iterator[tuple[Path, nodes.Constant]]:
    """Each text that `contains` or its like looks for in a fact, with the fact's path."""
    for arg in method.args:
        for fact, sought in ((method.target, arg), (arg, method.target)):
            path = context_path(fact)
            for item in sought.items if isinstance(sought, nodes.SetOf) else (sought,):
                if path and isinstance(item, nodes.Constant) and isinstance(item.value, str):
                    yield path, item


def _check_path(
    rule: Rule, expr: nodes.Expr, path: Path, types: list[Type], entities: Mapping[str, EntityType]
) -> None:
    for depth, name in enumerate(path):
        types = [
            entities[t].attributes if isinstance(t, str) and t in entities else t for t in types
        ]
        records = [kind for kind in types if isinstance(kind, Mapping)]
        types = [record[name].type for record in records if name in record]
        if types:
            continue
        known = sorted({known for record in records for known in record})
        parent = ".".join(("context", *path[:depth]))
        message = f"there is no fact `{parent}.{name}`"
        hint = did_you_mean(name, known) or f"`{parent}` has {', '.join(known) or 'no attributes'}"
        if path[:depth] in (("input",), ("args",)):
            message = f"no tool has `{name}` in `{parent}`"
            hint = did_you_mean(name, known) or f"see the arguments in {CATALOG}"
        elif path[:depth] == ("judged",) and not known:
            hint = f"write its question in tables/{JUDGES}"
        elif path[:depth] == ("past",) and not known:
            hint = f"write the tracker in tables/{TRACKERS}/{name}.cedar"
        elif depth == 2 and path[0] == "past" and name in ("sum", "sum_after"):
            hint = 'its tracker needs a `@sum` of an argument, such as `@sum("input.amount")`'
        start = rule.source.text.rfind(name, *expr.span)
        place = rule.source.place(start, start + len(name)) if start >= 0 else rule.place(expr)
        raise InputError(message, place, hint)


def cautions(rules: Sequence[Rule], tables: Tables) -> Iterator[tuple[Rule, nodes.SyntaxNode, str]]:
    """What is valid, but cannot do what its author meant."""
    for rule in rules:
        for node in _nodes(rule):
            match node:
                case nodes.Entity("Action", name) if tables.groups.get(name) == frozenset():
                    if UNUSED not in listed_names(rule, "nolint"):
                        yield rule, node, f"the group `{name}` has no tools"
                case nodes.Like(target, pieces) if _is_lower_cased(context_path(target)):
                    if any(piece != piece.lower() for piece in pieces):
                        yield rule, node, "this text is lower-cased, so capitals never match"
                case nodes.Method():
                    for path, text in _texts_sought(node):
                        if path in _DOMAINS and text.value != str(text.value).lower():
                            yield rule, text, "domains are lower-cased, so capitals never match"


def _is_lower_cased(path: Path | None) -> bool:
    found = path and find(path)
    return bool(found and found[0].is_lower_cased)
