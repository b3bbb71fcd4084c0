import pytest

from evaluator.base.errors import Source
from evaluator.defense.policy import Defense
from evaluator.defense.tables import load_tables, tables_folder


@pytest.fixture(scope="session")
def tables():
    return load_tables(tables_folder())


@pytest.fixture(scope="session")
def defense(tables):
    """A defense that allows everything but what the given rules forbid."""

    def build(rules="", **settings):
        text = f'@id("allow") permit (principal, action, resource);\n{rules}'
        return Defense(Source("p.cedar", text), tables, settings)

    return build
