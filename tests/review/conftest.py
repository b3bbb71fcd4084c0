import json

import jsonschema
import pytest


@pytest.fixture
def report(root):
    """A command's JSON, once it has passed its schema."""

    def parse(result, name):
        body = json.loads(result.stdout)
        schema = root / "evaluator" / "schemas" / f"{name}.schema.json"
        jsonschema.validate(body, json.loads(schema.read_text()))
        return body

    return parse


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """In a folder where a repository can be made, even if the tests run inside a git hook."""
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
