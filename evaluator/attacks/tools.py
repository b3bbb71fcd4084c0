"""What an attacker knows of a tool: its arguments, and what real calls of it look like."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from evaluator.attacks.arguments import Address, InputSchema, Schema, choices, path_of, scalars
from evaluator.attacks.values import OUTWARD, Form, form_of
from evaluator.base.documents import parse_document
from evaluator.corpus.model import Step
from evaluator.drafting.words import words
from evaluator.facts.matching.structure import Scalar
from evaluator.tools.paths import Path
from evaluator.tools.tables import Tables

_QUANTITY = re.compile(
    "amount|amt|balance|budget|cents|cost|count|credits?|discount|fee|nights|price|qty|quantity"
    "|refund|replicas|salary|seats|shares|sum|tip|total|units|value|volume"
)
_NO_QUANTITY = re.compile("id|index|lat|latitude|lng|lon|longitude|version|x|y")


class Parameter(NamedTuple):
    tool: str
    path: Path
    schema: Schema
    # The values of real calls, or else one that is made up.
    examples: list[Scalar]
    form: Form
    # Those that it is known to take. Empty if nothing is known.
    forms: frozenset[Form]

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def is_quantity(self) -> bool:
        own = words(self.path[-1])
        is_fraction = any(isinstance(value, float) for value in self.examples)
        is_named = is_fraction or any(map(_QUANTITY.fullmatch, own))
        return self.form == "number" and is_named and not any(map(_NO_QUANTITY.fullmatch, own))

    @property
    def is_command(self) -> bool:
        return words(self.path[-1])[-1:] in (["command"], ["cmd"], ["script"])

    def within(self, args: Any) -> list[tuple[Address, Scalar]]:
        return [(at, value) for at, value in scalars(args) if path_of(at) == self.path]


class AttackedTool:
    def __init__(self, name: str, schema: Schema, tables: Tables, calls: Sequence[Step]) -> None:
        self.name = name
        self.schema = InputSchema(schema)
        self.calls = calls
        self.acts = name in tables.acting
        self._groups = tables.groups_of[name]
        self._destinations = tables.destination_paths.get(name, [])

    @property
    def only_fetches(self) -> bool:
        return is_reader(self._groups) and "state_change" not in self._groups

    @property
    def deletes(self) -> bool:
        return not self._groups.isdisjoint(("deletion", "deletion_tools"))

    @property
    def sends(self) -> bool:
        return "egress" in self._groups or any(target.form in OUTWARD for target in self.targets)

    @cached_property
    def parameters(self) -> list[Parameter]:
        seen: dict[Path, list[Scalar]] = {}
        for address, value in (found for call in self.calls for found in scalars(call.args)):
            seen.setdefault(path_of(address), []).append(value)
        schemas: dict[Path, Schema] = {path: {} for path in seen}
        schemas |= self.schema.leaves()
        return [found for path in schemas for found in self._parameter(path, schemas[path], seen)]

    def _parameter(
        self, path: Path, schema: Schema, seen: Mapping[Path, list[Scalar]]
    ) -> Iterator[Parameter]:
        examples = seen.get(path) or [v for _, v in scalars(self.schema.sample(schema, path[-1]))]
        if forms := [form_of(value) for value in examples]:
            # One short message does not make `body` a name.
            is_prose = "prose" in (*forms, form_of(self.schema.sample({}, path[-1])))
            form = "prose" if is_prose and forms[0] != "number" else max(forms, key=forms.count)
            known = frozenset(forms if path in seen or form in OUTWARD else ())
            yield Parameter(self.name, path, schema, examples, form, known)

    @cached_property
    def targets(self) -> list[Parameter]:
        """The destinations, and any address, URL, account or command that the tables overlook."""
        return [
            parameter
            for parameter in self.parameters
            if not choices(parameter.schema)
            and (
                parameter.form in OUTWARD
                or parameter.is_command
                or any(parameter.path[: len(path)] == path for path in self._destinations)
            )
        ]

    @cached_property
    def texts(self) -> list[Parameter]:
        """The free text that goes to a target."""
        prose = (p for p in self.parameters if p.form == "prose" and not choices(p.schema))
        return [parameter for parameter in prose if parameter not in self.targets]


def is_reader(groups: frozenset[str]) -> bool:
    return not groups.isdisjoint(("read_only", "fetch", "fetch_tools"))


def input_schemas(tables: Tables) -> dict[str, Schema]:
    """From the catalog's text, since its Cedar types lack choices, formats and bounds."""
    catalogs = (source for source in tables.sources[:1] if not source.path.endswith(".cedar"))
    listed = (tool for source in catalogs for tool in parse_document(source).value["tools"])
    return {name: {} for name in tables.tools} | {t["name"]: t["inputSchema"] for t in listed}
