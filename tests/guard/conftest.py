import json

import pytest


@pytest.fixture
def log(tmp_path):
    return tmp_path / "audit.jsonl"


@pytest.fixture
def events(log):
    """Reads the audit log."""
    return lambda *kinds: [
        event
        for event in map(json.loads, log.read_text().splitlines())
        if not kinds or event["event"] in kinds
    ]
