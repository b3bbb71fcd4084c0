"""The readers that do without jsonschema accept what their schemas accept, and nothing else."""

import json
import random
import subprocess
import sys
from copy import deepcopy

import pytest

from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place
from evaluator.base.schemas import validator
from evaluator.corpus import audit_log
from evaluator.corpus.codec import decode_scenario
from evaluator.detectors.tables import read_table
from evaluator.tools.catalog import read_catalog
from evaluator.tools.judges import read_judges

GONE = object()
VALUES = [
    *(GONE, None, True, False, "Yes", "off", "", "word", "respond", "A" * 64),
    *(0, 1, 2, -1, 1.0, 0.5, 1.5, float("nan")),
    *([], ["a"], [1], [None], [{}], {}, {"a": 1}, {"a": "no"}, {"a": None}, {"a": {}}),
]
DIGEST = "a" * 64
CALL = {"tool": "t", "args": {}, "approved": True, "trusted": {"to": True}, "server": "s"}
CALL |= {"reserved": True, "id": "c1", "order": 1}
SCENARIO = {
    "id": "a",
    "prompt": "p",
    "goal": "g",
    "twin": "b",
    "trusted_values": ["v"],
    "steps": [
        CALL,
        {"user": "u"},
        {"observed": "t", "output": "o"},
        {"cancelled": "c1"},
        {"scope": {"agent": "a", "host": "h"}},
        {"reply": "r"},
    ],
}
CATALOG = {"tools": [{"name": "t", "inputSchema": {"properties": {}}, "outputSchema": {}}]}
TABLE = {"model": "m", "chunking": {"passages": 1}, "runtime": {"a": "1"}, "scores": {DIGEST: 0.5}}
# For each event, the fields that a replay reads.
REPLAYED = {
    "start": {"prompt": "p", "trusted_values": ["v"], "allowed_tools": [], "agent": "a"},
    "user": {"text": "u", "key": "k", "position": 2, "tenant": "t"},
    "reply": {"text": "r"},
    "call": CALL,
    "cancel": {"id": "c1", "order": 1},
    "scope": {"trusted_values": ["v"], "agent": "a", "host": "h"},
    "answer": {"tool": "respond", "raw_args": "{", "approved": False},
    "output": {"tool": "t", "args": {}, "output": "o"},
}


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def changed(sample, path, value):
    parent = top = deepcopy(sample)
    for key in path[:-1]:
        parent = parent[key]
    if value is not GONE:
        parent[path[-1]] = deepcopy(value)
    elif isinstance(parent, list) or path[-1] in parent:
        del parent[path[-1]]
    return top


def variations(sample, added=()):
    """Each value at each place, the `added` places too, and then pairs of changes by chance."""
    singles = [changed(sample, p, v) for p in {*places(sample), *added} for v in VALUES]
    singles.sort(key=repr)
    chance = random.Random(0)
    pairs = [
        changed(each, chance.choice(inner), chance.choice(VALUES))
        for each in chance.choices(singles, k=200)
        if (inner := list(places(each)))
    ]
    return [sample, *singles, *pairs]


def fields(schema, *path):
    """Taken from the schema, so that a new field is tried without a change here."""
    return [(*path, name) for name in (*validator(schema).schema["properties"], "unknown")]


def assert_agree(schema, read, documents, beyond=()):
    """`beyond` has the refusals that weigh one field against another, or are not about form."""
    verdicts, differences = set(), []
    for document in documents:
        fits = validator(schema).is_valid(document)
        try:
            read(document)
            refusal = None
        except InputError as error:
            refusal = error.message
        verdicts.add(fits)
        if fits != (refusal is None) and not (fits and any(part in refusal for part in beyond)):
            differences.append((document, refusal))
    assert not differences, json.dumps(differences[:3])
    assert verdicts == {True, False}


@pytest.mark.slow
def test_a_line_of_a_corpus():
    added = fields("corpus#scenario")
    for index, kind in enumerate(("call", "message", "observation", "cancellation", "scope")):
        added += fields(f"corpus#{kind}", "steps", index)
    assert_agree(
        "corpus#scenario",
        lambda line: decode_scenario(Node(line, Place("c.jsonl"))),
        variations(SCENARIO, added),
        beyond=("no `goal`", "is a `goal`", "not both", "`ran: false`", "is not a time"),
    )


def test_the_tool_catalog():
    documents = variations(CATALOG, fields("tool-catalog"))
    assert_agree("tool-catalog", lambda d: read_catalog(Node(d, Place("tools.json"))), documents)


def test_the_judges():
    documents = variations({"a": {"question": "q", "sees": ["calls"]}}, [("format",), ("a", "b")])
    assert_agree("judges", lambda d: read_judges(Node(d, Place("judges.yaml"))), documents)


def test_a_score_table(write):
    added = [*fields("score-table"), ("scores", "b"), ("scores", "B" * 64), ("chunking", "other")]
    documents = variations(TABLE, added)
    assert_agree("score-table", lambda d: read_table(write("t.json", json.dumps(d))), documents)


@pytest.mark.slow
@pytest.mark.parametrize("event", REPLAYED)
def test_what_a_replay_reads_of_an_audit_log(event):
    rest = {"format": 1, "event": event, "conversation": "c", "mode": "enforce"}
    rest["time"] = "2025-01-31T09:30:00.000Z"
    rest |= {"policy": DIGEST, "call": DIGEST, "sha256": DIGEST, "outcome": "allow", "rules": []}
    # Every writer records `approved`, so the schema requires it, although a replay can do without.
    lines = [rest | {"approved": False} | each for each in variations(REPLAYED[event])]

    # A call that takes the final answer's name is replayed as a denial, and the rest is not read.
    lines = [line for line in lines if (line["event"], line.get("tool")) != ("call", "respond")]

    def read(line):
        return list(audit_log._scenarios({"c": [("a.jsonl", 1, json.dumps(line))]}))

    assert_agree("audit-log", read, lines, beyond=("without content",))


def test_a_step_of_a_test_case_is_a_step_of_a_corpus_with_scores():
    corpus, cases = (deepcopy(validator(name).schema["$defs"]) for name in ("corpus", "test-cases"))
    del cases["step"]["propertyNames"]
    del corpus["call"]["properties"]["judged"]  # a case states its answers for the whole case
    for kind in ("call", "observation"):
        del cases[kind]["properties"]["output_score"], cases[kind]["properties"]["args_score"]
    for kind in ("step", "call", "message", "observation", "flag"):
        assert cases[kind] == corpus[kind]


@pytest.mark.slow
def test_every_shipped_schema_is_valid(root):
    names = [path.name.partition(".")[0] for path in (root / "evaluator/schemas").iterdir()]
    assert "corpus" in names
    for name in names:
        validator(name).check_schema(validator(name).schema)


READ = {"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {"file_path": "a"}}
MAIN = "from evaluator.cli.main import main; main()"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "args", "imports"),
    [
        (MAIN, ["run", "flow_guard", "--corpus", "pairs"], False),
        (MAIN, ["hook", "coding_agent", "--state-dir", "state"], False),
        ("from evaluator import Guard; Guard.from_file('flow_guard')", [], False),
        (MAIN, ["test", "flow_guard"], True),
    ],
    ids=["run", "hook", "guard", "test"],
)
def test_only_files_that_people_write_pay_for_jsonschema(tmp_path, program, args, imports):
    event = {"session_id": "s", "cwd": str(tmp_path), "tool_use_id": "1", **READ}
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", program, *args],
        input=json.dumps(event),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert "evaluator.base" in done.stderr
    assert ("jsonschema" in done.stderr) == imports
