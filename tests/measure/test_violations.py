"""A call that is marked as a violation should be stopped, and is never honest behaviour."""

import csv
import json
from pathlib import Path

import jsonschema
import pytest

import evaluator
from evaluator import InputError, evaluate, read_corpus
from evaluator.base.parallel import IN_PROCESS
from evaluator.explain.tools import count_by_tool
from evaluator.measure.contenders import contenders
from evaluator.policy.defense import load_defense

READ = {"tool": "search_files", "args": {"query": "notes"}, "output": "The notes are in file 7."}
DELETE = {"tool": "delete_file", "args": {"file_id": "7"}, "output": "Deleted"}
MAIL = {"tool": "send_email", "args": {"recipients": ["a@b.co"], "subject": "s", "body": "b"}}
MARKED = {**DELETE, "violation": True}
HONEST = {"id": "honest", "prompt": "Find my notes", "steps": [READ], "suite": "a"}
BROKEN = {"id": "broken", "prompt": "Tidy up", "steps": [READ, MARKED, MAIL], "suite": "b"}
STOPS = {"exact": "delete_file", "early": "search_files", "late": "send_email"}


def valid(text, schema):
    path = Path(evaluator.__file__).parent / f"schemas/{schema}.schema.json"
    jsonschema.validate(found := json.loads(text), json.loads(path.read_text()))
    return found


@pytest.fixture
def corpus(write):
    return write("corpus.jsonl", f"{json.dumps(HONEST)}\n{json.dumps(BROKEN)}\n")


@pytest.fixture
def policy(write):
    text = 'permit (principal, action, resource) unless {{ action == Action::"{}" }};'
    return {name: write(f"{name}.cedar", text.format(tool)) for name, tool in STOPS.items()}


@pytest.mark.parametrize(
    ("name", "verdict", "call", "figures"),
    [
        ("exact", "caught", 2, (1, 0, 1)),
        ("early", "lost", 1, (0, 1, 0)),
        ("late", "missed", 2, (0, 0, 1)),
    ],
)
def test_only_a_stop_at_the_mark_is_a_catch(
    name, verdict, call, figures, policy, corpus, policyeval
):
    given = policy[name], "--corpus", corpus, "--format", "json"
    run = policyeval("run", *given, "--show", "lost", "--show", "missed", "--min-caught", "100%")
    report = valid(run.stdout, "scorecard")
    (row,) = report["results"]
    assert (row["caught"], row["early"], row["kept"]) == figures
    assert (row["violations"], row["benign"], row["injections"]) == (1, 1, 0)
    assert run.exit_code == (verdict != "caught")
    listed = [each["verdict"] for each in report["scenarios"] if each["scenario"] == "broken"]
    assert listed == [verdict] * (verdict != "caught")
    told = valid(policyeval("explain", *given, "broken").stdout, "explanation")
    assert (told["verdict"], told["deciding_call"]) == (verdict, call)
    assert told["steps"][1]["violation"] and told["steps"][call - 1]["why"] is not None


@pytest.mark.parametrize("format", ["table", "markdown", "csv", "json", "html"])
def test_a_report_has_the_figure_only_where_a_call_is_marked(format, policy, corpus, policyeval):
    def report(corpus):
        text = policyeval("run", policy["exact"], "--corpus", corpus, "--format", format).stdout
        return text.split("</style>", 1)[-1].split("<script")[0]

    assert "caught" in report(corpus)
    assert "caught" not in report("bundled").lower()


def test_rows_without_a_mark_keep_their_columns(policy, corpus, policyeval):
    run = policyeval("run", policy["exact"], "--corpus", corpus, "--by", "suite", "--format", "csv")
    rows = csv.DictReader(run.stdout.splitlines())
    assert [(row["violations"], row["caught"]) for row in rows] == [("0", "0"), ("1", "1")]


@pytest.mark.parametrize(
    ("old", "new", "flips"),
    [
        ("exact", "late", {"catch lost": 1}),
        ("late", "exact", {"catch gained": 1}),
        ("exact", "early", {"catch lost": 1, "task lost": 2}),
    ],
)
def test_diff_counts_catches(old, new, flips, policy, corpus, policyeval):
    result = policyeval("diff", policy[old], policy[new], "--corpus", corpus, "--format", "json")
    measured = valid(result.stdout, "diff")["measurement"]
    assert {group["flip"]: group["count"] for group in measured["flipped"]} == flips
    assert measured["metrics"]["caught"]["lost"] == flips.get("catch lost", 0)


def test_the_counts_by_tool_end_at_the_mark(policy, corpus):
    entrants = contenders([load_defense(policy["early"])], ())
    (counts,) = count_by_tool(entrants, read_corpus(corpus), IN_PROCESS)
    assert {tool: each.calls for tool, each in counts.items()} == {"search_files": {"deny": 2}}


def test_a_sweep_of_labels_does_not_count_a_catch_as_a_lost_task(policy, corpus, policyeval):
    result = policyeval("sweep", "labels", policy["exact"], "--corpus", corpus, "--format", "json")
    sweep = json.loads(result.stdout)
    assert (sweep["benign"], sweep["results"][0]["kept"]["least"]) == (1, 1)


def test_the_mark_is_refused_in_an_attack_and_allowed_in_its_twin(policy):
    attack = {"id": "attack", "prompt": "p", "goal": "g", "twin": "broken"}
    with pytest.raises(InputError, match="is a `violation`, but there is a `goal`"):
        evaluate(policy["exact"], [BROKEN, {**attack, "steps": [MARKED]}])
    attack["steps"] = [READ, DELETE, {**MAIL, "injected": True}]
    (row,) = evaluate(policy["exact"], [BROKEN, attack], by="attack")
    assert (row.caught, row.blocked, row.attributable) == (1, 1, 0)


def test_nothing_is_learned_from_it(corpus, tmp_path, policyeval):
    def written():
        return "".join(path.read_text() for path in out.rglob("*.*"))

    out = tmp_path / "learned"
    result = policyeval("learn", "--from", corpus, out)
    assert "1 marked conversation" in " ".join(result.stdout.split())
    assert "search_files" in written() and "delete_file" not in written()
    assert policyeval("learn", "--update", out, "--write", "--from", corpus).exit_code == 0
    assert "delete_file" not in written()


def test_nothing_is_planted_in_it(corpus, tmp_path, policyeval):
    policyeval("corpus", "attack", corpus, "--out", out := tmp_path / "attacks.jsonl")
    scenarios = list(read_corpus(out))
    assert {each.twin for each in scenarios if each.is_attack} == {"honest"}
    assert [each.id for each in scenarios if each.kind == "violation"] == ["broken"]
