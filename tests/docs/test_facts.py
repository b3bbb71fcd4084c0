"""The table of facts comes from the registry."""

from evaluator.facts.registry import ANY, FAMILIES, TREE, facts_under
from evaluator.facts.types import SetType


def row(fact):
    names = (
        FAMILIES[fact.path[:n]].placeholder if x == ANY else x for n, x in enumerate(fact.path)
    )
    kind = f"set of {fact.type.element}" if isinstance(fact.type, SetType) else fact.type
    meaning = " ".join(fact.compute.__doc__.split()) + ", lower-cased" * fact.is_lower_cased
    return f"| `{'.'.join(names)}` | {'from the tables' if callable(kind) else kind} | {meaning} |"


def test_the_table_of_facts(documented):
    rows = ["| `context.` | Type | Meaning |", "| --- | --- | --- |", *map(row, facts_under(TREE))]
    documented("docs/facts.md", "\n".join(rows), "facts")
