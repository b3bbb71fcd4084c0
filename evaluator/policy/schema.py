"""The Cedar schema, generated from the tables and the registry of facts."""

from collections.abc import Collection, Mapping

from evaluator.cedar.tree import Path
from evaluator.cedar.values import quote
from evaluator.facts.reads import Reads, everything
from evaluator.facts.registry import ANY, TREE, ContextTypes
from evaluator.facts.types import ORIGINS, Declared, SetType, Type
from evaluator.policy.entities import EntityType, entity_types
from evaluator.tools.tables import Tables

ENTITY_TYPES = ("Agent", "Action", "Server", "Origin")


def schema_text(tables: Tables, detectors: Collection[str], reads: Reads | None = None) -> str:
    """The schema in Cedar's own syntax, as its editor plug-ins read it.

    With `reads`, it lacks the facts that no rule touches: validating is mostly parsing the schema.
    """
    types = ContextTypes(tables, detectors, not reads or reads.has_judges)
    wanted = [name for name in TREE if not reads or (name,) in reads]
    contexts = {name: types.of(tool, wanted) for name, tool in tables.actions.items()}
    names = {id(kind): _type_name(path) for path, kind in types.common.items()}
    read = [kind for path, kind in types.common.items() if not reads or path[:1] in reads]
    lines = [
        *(_entity(name, kind) for name, kind in entity_types(tables, detectors).items()),
        "entity Server;",
        f"entity Origin enum [{', '.join(map(quote, ORIGINS))}];",
        "",
        *(f"type {names[id(t)]} = {_spelled_out(t, names)};" for t in read),
        "",
        *(f"action {quote(group)};" for group in tables.groups),
    ]
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, context in contexts.items():
        groups = ", ".join(map(quote, sorted(tables.groups_of[name])))
        touched = _touched(context, reads or everything(), (), names)
        facts = (f"    {fact}: {_text(kind.type, names)}," for fact, kind in touched.items())
        alike.setdefault((groups, *facts), []).append(quote(name))
    for (groups, *context_lines), tools in alike.items():
        lines += [
            "",
            f"action {', '.join(tools)}{f' in [{groups}]' if groups else ''} appliesTo {{",
            "  principal: Agent,",
            "  resource: Server,",
            "  context: {",
            *context_lines,
            "  }",
            "};",
        ]
    return "\n".join(lines) + "\n"


def _entity(name: str, kind: EntityType) -> str:
    attributes = f" {_spelled_out(kind.attributes, {})}" if kind.attributes else ""
    return (
        f"entity {name}{attributes}{f' tags {_spelled_out(kind.tags, {})}' if kind.tags else ''};"
    )


def _type_name(path: Path) -> str:
    return "".join("Entry" if part == ANY else part.title() for part in path)


def _touched(
    record: Mapping[str, Declared], reads: Reads, at: Path, names: Mapping[int, str]
) -> dict[str, Declared]:
    kept = {name: attribute for name, attribute in record.items() if (*at, name) in reads}
    for name, (kind, required) in kept.items():
        if not at and isinstance(kind, Mapping) and id(kind) not in names:
            kept[name] = Declared(_touched(kind, reads, (name,), names), required)
    return kept


def _text(kind: Type, names: Mapping[int, str]) -> str:
    return names.get(id(kind)) or _spelled_out(kind, names)


def _spelled_out(kind: Type, names: Mapping[int, str]) -> str:
    if isinstance(kind, str):
        return kind
    if isinstance(kind, SetType):
        return f"Set<{_text(kind.element, names)}>"
    attributes = (
        f"{quote(n)}{'' if a.required else '?'}: {_text(a.type, names)}" for n, a in kind.items()
    )
    return f"{{{', '.join(attributes)}}}"
