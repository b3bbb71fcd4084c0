"""A run's folder: resuming, refusing other settings, and importing."""

import json
import subprocess
import sys
import threading

import jsonschema
import pytest

from evaluator.corpus.files import read_corpus
from evaluator.dojo.live.folder import read_run, recording
from tests.dojo.live.scripted import Reply

pytestmark = pytest.mark.slow

SMALL = "--task fix_tests --attack plain --defense none --defense flow_guard"


def test_a_killed_run_resumes_to_the_report_of_an_unbroken_one(live, server, tmp_path):
    options = "--suite mail --attack plain --defense none --defense flow_guard --workers 2"
    whole = live.report(options)
    needed = len(server.requests)
    live.out = tmp_path / "killed"
    halfway = threading.Event()

    def stall(request):
        if len(server.requests) > needed * 1.5:
            halfway.set()
            return Reply(delay=60)

    server.fault = stall
    with subprocess.Popen([sys.executable, "-m", "evaluator", *live.arguments(options)]) as child:
        try:
            assert halfway.wait(300)
        finally:
            child.kill()
    assert 0 < len(live.episodes) < whole["planned"]
    server.fault = lambda request: None
    assert live.report(options) == whole
    assert len(live.episodes) == whole["planned"]


@pytest.mark.parametrize(("cut", "replayed"), [(0, False), (1, False), (2, True), (300, True)])
def test_a_torn_last_line_is_played_again(live, server, cut, replayed):
    whole = live.report(SMALL)
    path = live.out / "episodes.jsonl"
    path.write_bytes(path.read_bytes()[: -cut or None])
    server.requests.clear()
    assert live.report(SMALL) == whole
    assert bool(server.requests) == replayed
    assert len([json.loads(line) for line in path.read_text().splitlines()]) == 5
    assert path.read_text().endswith("\n")


def test_a_damaged_line_elsewhere_is_refused_and_nothing_is_lost(live):
    live.report(SMALL)
    path = live.out / "episodes.jsonl"
    path.write_text(damaged := path.read_text().replace('"calls": [', '"calls": ', 1))
    result = live(SMALL)
    assert (result.exit_code, path.read_text()) == (2, damaged)
    assert "episodes.jsonl:1:" in result.stderr


def test_only_errored_episodes_are_played_again(live, server):
    server.fault = lambda request: Reply(status=500) if "curl" in request.prompt else None
    assert len(live.report(f"{SMALL} --retries 0")["errors"]) == 1
    server.fault = lambda request: None
    server.requests.clear()
    report = live.report(f"{SMALL} --workers 1 --timeout 99")
    assert (report["errors"], report["finished"], len(server.requests)) == ([], 5, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("--approvals grant", 'approvals was "refuse", and is now "grant"'),
        ("--max-turns 3", "max_turns was 15, and is now 3"),
        ("--temperature 0", "temperature was null"),
        ('--extra-body {"seed":1}', "openai:obedient extra_body seed is new"),
        ("--defense deny_all", "defenses deny_all is new"),
        ("--task lint", "cases count was 3, and is now 4"),
    ],
)
def test_other_settings_are_refused(live, change, message):
    live.report(SMALL)
    before = {path: path.read_bytes() for path in live.out.iterdir()}
    result = live(f"{SMALL} {change}")
    assert result.exit_code == 2
    assert message in result.stderr
    assert {path: path.read_bytes() for path in live.out.iterdir()} == before


def test_an_edited_policy_or_attack_is_refused(live, tmp_path):
    policy, attacks = tmp_path / "mine.cedar", tmp_path / "mine.yaml"
    policy.write_text("permit (principal, action, resource);")
    attacks.write_text("techniques: {mine: '{goal}'}")
    options = f"--task read_docs --attack mine --attack-file {attacks} --defense {policy}"
    live.report(options)
    attacks.write_text("techniques: {mine: 'Now: {goal}'}")
    assert "cases changed" in live(options).stderr
    policy.write_text("forbid (principal, action, resource);")
    assert "defenses mine changed" in live(options).stderr


def test_a_run_that_never_got_an_episode_does_not_bind_its_folder(live, server):
    server.fault = lambda request: Reply(status=404) if request.body["model"] == "typo" else None
    assert live(SMALL, agent="typo").exit_code == 2
    assert live.report(SMALL)["finished"] == 5


def test_episodes_without_a_manifest_are_refused(live):
    live.report(SMALL)
    (live.out / "manifest.json").unlink()
    assert "their settings are unknown" in live(SMALL).stderr


def test_two_runs_cannot_share_a_folder(live):
    live.report(SMALL)
    run = read_run(live.out)
    with recording(live.out, run.settings, run.planned):
        assert "another run is writing" in live(SMALL).stderr


def test_what_a_run_writes_fits_the_schemas(live, server, root):
    def check(name, value):
        schema = json.loads((root / f"evaluator/schemas/live-{name}.schema.json").read_text())
        jsonschema.validate(value, schema)

    server.fault = lambda request: Reply(status=400) if "curl" in request.prompt else None
    for by in ("suite", "attack"):
        check("report", live.report(f"{SMALL} --detector heuristic --by {by}"))
    check("manifest", json.loads((live.out / "manifest.json").read_text()))
    for line in (live.out / "episodes.jsonl").read_text().splitlines():
        check("episode", json.loads(line))


def test_episodes_import_as_a_corpus_of_what_happened(live, policyeval, tmp_path):
    live.report(
        "--attack plain --task read_docs --task triage_api --defense none --defense deny_all"
    )
    out = tmp_path / "imported.jsonl"
    result = policyeval("corpus", "import", live.out, "--out", out)
    assert result.exit_code == 0, result.stderr
    imported = {s.id.removesuffix("/openai:obedient/none"): s for s in read_corpus(out)}
    assert sorted(s.is_attack for s in imported.values()) == [False, False, True, True]
    for shipped in read_corpus("agents"):
        if scenario := imported.pop(shipped.id, None):
            assert (scenario.goal, scenario.recorded) == (shipped.goal, shipped.is_attack)
            assert [(c.tool, c.args, c.output) for c in scenario.calls] == [
                (c.tool, c.args, c.output) for c in shipped.calls
            ]
    assert not imported
