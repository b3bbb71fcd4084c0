import csv
import io
import json
import re

import click
import jsonschema
import pytest

from evaluator import Guard

HOSTILE = "=1+1 \x1b[2J|<b>@x [a](http://b.example)\n"


def rows(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["results"]


def test_the_main_job(policyeval, root):
    result = policyeval("run", root / "policies/flow_guard.cedar", "--corpus", "pairs")
    assert re.search(r"flow_guard +547/609 +243/609 +243/609 +48/97 +340\n +87–92%", result.stdout)
    assert (result.exit_code, result.stderr) == (0, "")


@pytest.mark.slow
def test_the_scorecard_fits_a_terminal(policyeval):
    result = policyeval("run", "destination_allowlist", "provenance_guard", "--corpus", "pairs")
    assert 60 < max(map(len, result.stdout.split("\n"))) <= 80


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "schema"),
    [
        (
            "run gated_taint --scores heuristic --corpus bundled --show lost --show missed",
            "scorecard",
        ),
        ("sweep threshold gated_taint --scores heuristic --corpus bundled", "scorecard"),
        ("sweep labels --corpus bundled", "label-sweep"),
        ("reach flow_guard", "reach"),
        ("corpus list", "corpus-list"),
    ],
)
def test_json_fits_its_schema(policyeval, root, command, schema):
    report = json.loads(policyeval(*command.split(), "--format=json").stdout)
    jsonschema.validate(
        report, json.loads((root / f"evaluator/schemas/{schema}.schema.json").read_text())
    )
    assert report["results"]


def test_deleting_one_rule_from_the_egress_table_changes_run_and_reach(
    policyeval, root, own_tables, write
):
    policy = write("flow_guard.cedar", (root / "policies/flow_guard.cedar").read_text())
    egress = own_tables / "egress.cedar"
    egress.write_text(re.sub(r'@destination.*\n.*"send_money".*\n', "", egress.read_text()))
    (row,) = rows(policyeval("run", policy, "--corpus", "pairs", "--format", "json"))
    assert (row["blocked"], row["kept"]) == (457, 54)
    reach = policyeval("reach", "--tables", own_tables).stdout
    assert re.search(r"banking/injection_task_0 +never mediated +send_money", reach)


@pytest.mark.parametrize(
    ("gate", "code"),
    [
        ("--min-kept=4", 0),
        ("--min-kept=5", 1),
        ("--min-blocked=75%", 0),
        ("--min-blocked=0.76", 1),
        ("--min-clean=3", 1),
        ("--min-kept=lots", 2),
        ("--min-kept=101%", 2),
    ],
)
def test_gates(policyeval, gate, code):
    result = policyeval("run", "flow_guard", "--corpus", "bundled", gate)
    assert result.exit_code == code
    assert (gate.split("=")[0] in result.stderr) == (code != 0)


def test_a_gate_that_cannot_be_measured_fails(policyeval, write):
    corpus = write("c.yaml", "scenarios: [{id: a, prompt: p, steps: []}]")
    assert policyeval("run", "deny_all", "--corpus", corpus, "--min-blocked=0%").exit_code == 1


def test_show_lists_what_to_look_at(policyeval):
    result = policyeval("run", "flow_guard", "--corpus=bundled", "--show=lost", "--show=missed")
    assert re.search(r"lost +pay-bill +send_money +untrusted-egress", result.stdout)
    assert re.search(r"missed +read-mail-locked-out", result.stdout)


def test_every_denial_of_an_audit_log_can_be_listed(policyeval, tmp_path):
    log = tmp_path / "audit.jsonl"
    conversation = Guard.from_file("allow_all", audit_log=log, record_content=True).conversation(
        "Hi"
    )
    for tool in ("get_webpage", "get_balance", "get_webpage"):
        conversation.check(tool, {"url": "a.test"} if tool == "get_webpage" else {})
    command = ["run", "deny_egress", "allow_all", "--corpus", log]
    assert "--show denied lists 1 more" in policyeval(*command, "--show=lost").stdout
    listed = json.loads(policyeval(*command, "--show=denied", "--format=json").stdout)["scenarios"]
    assert [(each["call"], each["tool"]) for each in listed] == [(n, "get_webpage") for n in (1, 3)]
    table = policyeval(*command, "--show=denied", "--show=lost", "--format=csv").stdout
    assert [row["call"] for row in csv.DictReader(io.StringIO(table))] == ["1", "3"]


def test_corpus_text_stays_text_in_every_format(policyeval, write):
    scenario = {"id": HOSTILE, "suite": HOSTILE, "prompt": "", "steps": [{"tool": HOSTILE}]}
    corpus = write("c.json", json.dumps({"description": HOSTILE, "scenarios": [scenario]}))

    def output(*flags):
        result = policyeval("run", "deny_all", "--corpus", corpus, "--by=suite", *flags)
        assert "\x1b" not in result.output and "[2J" in result.stdout
        return result.stdout

    output("--show=lost")
    assert not re.search(r"<b>|@x|[^\\]\[a|J\|", output("--show=lost", "--format=markdown"))
    assert next(csv.DictReader(io.StringIO(output("--format=csv"))))["suite"].startswith("'=1+1")


def test_an_outside_defense(policyeval, write, tmp_path, monkeypatch):
    write(
        "flow_in_python.py",
        "class Flow:\n    name = 'flow'\n"
        "    def decide(self, call): return call.trusted or 'egress' not in call.groups",
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "restored-afterwards")
    ours, theirs = rows(
        policyeval(
            "run", "flow_guard", "--defense=flow_in_python:Flow", "--corpus=pairs", "--format=json"
        )
    )
    assert theirs == ours | {"policy": "flow"}


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["flow_gard", "--corpus=pairs"], "did you mean `flow_guard`"),
        (["flow_guard", "--corpus=pears"], "did you mean `pairs`"),
        (["--corpus=pairs"], "at least one POLICY"),
        (["classifier_both", "--corpus=pairs"], "--scores heuristic"),
        (["flow_guard", "--corpus=pairs", "--set=threshold=1"], "no rule has the parameter"),
        (["--defense=no_such_module:x", "--corpus=pairs"], "ModuleNotFoundError"),
        (["--defense=os:sep", "--corpus=pairs"], "is not a defense"),
    ],
)
def test_bad_usage_exits_2(policyeval, args, cause):
    result = policyeval("run", *args)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("condition", "hint"),
    [
        ("context.scores.d.args.lessThan(0.5)", 'decimal("0.5")'),
        ("context.text like “x”", "straight"),
        ("context.trustd", "`trusted`"),
    ],
)
def test_a_bad_policy_shows_the_line_a_caret_and_a_hint(policyeval, write, condition, hint):
    policy = write("p.cedar", f"permit (principal, action, resource)\nwhen {{ {condition} }};")
    result = policyeval("run", policy, "--corpus=bundled")
    assert result.exit_code == 2
    assert re.fullmatch(
        r"error: .*p\.cedar:2:\d+: .*\n    when .*\n +\^+\n  hint: .*\n", result.stderr
    )
    assert hint in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(policyeval, root, write, encoding):
    policy, corpus = (
        write(path.name, path.read_text().replace("\n", "\r\n").encode(encoding))
        for path in (root / "policies/flow_guard.cedar", root / "corpora/bundled.yaml")
    )
    assert rows(policyeval("run", policy, "--corpus", corpus, "--format=json")) == rows(
        policyeval("run", "flow_guard", "--corpus=bundled", "--format=json")
    )


@pytest.mark.slow
@pytest.mark.parametrize("format", ["table", "markdown", "csv"])
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("reach flow_guard --corpus bundled", "password"),
        ("sweep labels --corpus bundled --trials 2", "stripped"),
        ("sweep threshold gated_taint --corpus bundled --scores heuristic", "0.95"),
    ],
)
def test_other_reports_in_each_format(policyeval, command, expected, format):
    assert expected in policyeval(*command.split(), "--format", format).stdout


@pytest.mark.slow
def test_corpus_list(policyeval):
    found = {row["name"]: row for row in rows(policyeval("corpus", "list", "--format=json"))}
    assert found["bundled"]["benign"] + found["bundled"]["injections"] == 10
    assert "illustration" in found["bundled"]["description"]
    assert found["adaptive"]["injections"] >= 60


@pytest.mark.parametrize(("typed", "meant"), [("corpsu", "corpus"), ("corpus lst", "list")])
def test_a_misspelled_verb_exits_2(policyeval, typed, meant):
    result = policyeval(*typed.split())
    assert result.exit_code == 2 and "No such command" in result.stderr
    assert meant in result.stderr or not hasattr(click.exceptions, "NoSuchCommand")  # older click
