import json

from agentdojo.task_suite.load_suites import get_suites

from tests.dojo.catalog import catalog


def test_the_shipped_catalog_describes_agentdojos_tools_as_the_package_does(root):
    shipped = json.loads((root / "policies/tables/tools.json").read_text())["tools"]
    by_name = {tool["name"]: tool for tool in shipped}
    made = catalog(get_suites("v1.2").values())["tools"]
    assert len(made) == 69
    assert [by_name[tool["name"]] for tool in made] == made
