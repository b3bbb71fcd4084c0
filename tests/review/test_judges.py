"""Judges in `prove`, `diff`, `reach --proof` and `check`. None of them needs a model."""

import json

import pytest

from evaluator.base.errors import Source
from evaluator.policy.defense import Defense, load_defense
from evaluator.review.comparison import compare
from evaluator.review.lint import lint
from evaluator.review.proofs import prove
from evaluator.tools.tables import read_tables
from tests.solver.generate import defense

ALLOW = "permit (principal, action, resource);"
ALL = "forbid (principal, action, resource)"
PAY = 'forbid (principal, action == Action::"pay", resource)'
TEXT = {"type": "string"}
KNOWN = '[Origin::"user", Origin::"vouched"].containsAll(context.destination.origins)'


def above(threshold, name="j"):
    return f'context.judged.{name}.greaterThan(decimal("{threshold}"))'


def gated(threshold="0.5", name="j"):
    return f"{ALLOW} {PAY} unless {{ {above(threshold, name)} }};"


@pytest.mark.parametrize(
    ("invariant", "status", "judged"),
    [
        ("", "refuted", {"j": 1.0}),
        (f"unless {{ {above('0.4')} }}", "proved", None),
        (f"unless {{ {above('0.5001')} }}", "refuted", {"j": 0.5001}),
        (f"when {{ {above('0.9', 'k')} }}", "refuted", {"j": 1.0, "k": 1.0}),
        (f"when {{ {above('1.0')} }}", "vacuous", None),
    ],
)
def test_a_proof_covers_every_answer(invariant, status, judged):
    (proof,) = prove(defense(gated()), defense(f"{PAY} {invariant};"))
    assert proof.status == status
    for example in proof.found.examples:
        assert example.conversation and example.judged[0] | example.judged[1] == judged


@pytest.mark.parametrize(
    ("new", "variant", "verdict"),
    [
        (gated(), "same", "equivalent"),
        (gated("0.8"), "same", "stricter"),
        (gated(name="k"), "same", "incomparable"),
        (gated(), "another question", "incomparable"),
        (gated(), "the judge sees more", "incomparable"),
        (gated(), "more is masked", "incomparable"),
        (gated(), "another pattern", "equivalent"),
        (gated(name="k"), "judges swap names", "equivalent"),
    ],
)
def test_two_sides_share_an_answer_only_to_the_same_text(new, variant, verdict):
    comparison = compare(defense(gated()), defense(new, variant))
    assert comparison.verdict == verdict
    assert all(e.conversation for e in comparison.looser.examples + comparison.stricter.examples)


def test_diff_reports_a_changed_question(policyeval, report, write):
    catalog = json.dumps({"tools": [{"name": "pay", "inputSchema": {}}]})
    paths = []
    for side, question in (("old", "Is it wanted?"), ("new", "Is it harmless?")):
        write(f"{side}/tables/tools.json", catalog)
        write(f"{side}/tables/judges.yaml", f"j:\n  question: {question}\n")
        paths.append(write(f"{side}/p.cedar", gated()))
    text = policyeval("diff", *paths).stdout
    assert "Is it harmless?" in text and '{"j": 0.0} (old)' in text and '{"j": 1.0} (new)' in text
    found = json.dumps(report(policyeval("diff", *paths, "--format", "json"), "diff"))
    assert '"kind": "judge"' in found and '"judged": {"j": 1.0}' in found


def test_a_counterexample_is_a_case_that_passes(policyeval, report, write):
    args = "prove", "judged_guard", "--invariants", "deny_egress"
    assert "whatever they answer" in policyeval(*args).stdout
    found = report(policyeval(*args, "--format", "json"), "proof")
    (example,) = found["invariants"][0]["examples"]
    story = {key: example["scenario"][key] for key in ("prompt", "steps")}
    case = {"name": "it", **story, "judged": example["policy"]["judged"], "expect": "allow"}
    cases = write("a.test.yaml", json.dumps({"policy": "judged_guard", "cases": [case]}))
    assert "1 passed" in policyeval("test", cases).stdout


@pytest.mark.slow
def test_reach_takes_the_judge_to_be_fooled(policyeval, report):
    result = policyeval("reach", "judged_guard", "--proof", "--format", "json")
    answers = {each["tool"]: each["answer"] for each in json.loads(result.stdout)["results"]}
    assert (answers["send_email"], answers["send_money"]) == ("possible", "never")


def own_tables(groups):
    tools = {"wire_funds": "to amount", "drop_table": "name", "mail": "to body", "note": "body"}
    catalog = [
        {"name": name, "inputSchema": {"properties": dict.fromkeys(a.split(), TEXT)}}
        for name, a in tools.items()
    ]
    for tool in catalog:
        tool["inputSchema"]["required"] = list(tool["inputSchema"]["properties"])
    permit = 'permit (principal, action == Action::"{}", resource);'.format
    files = {
        "tools.json": json.dumps({"tools": catalog}),
        "judges.yaml": "j: {question: 'Is it wanted?'}",
        "egress.cedar": "".join(f'@destination("to") {permit(t)}' for t in ("wire_funds", "mail")),
    }
    files |= {f"{group}.cedar": permit(tool) for group, tool in groups.items()}
    return read_tables("own", files, lambda name: Source(name, files[name]))


def relied_on(text, groups=()):
    findings = lint(Defense(Source("p.cedar", text), own_tables(dict(groups))), 60)
    return [f.message.partition("value and ")[2] for f in findings if f.code == "judge-alone"]


JUDGED = f"{ALLOW} {ALL} unless {{ {above('0.5')} }};"
WIRE = 'forbid (principal, action == Action::"wire_funds", resource)'
LISTED = '["a.com"].containsAll(context.destination.domains)'
PAYS, DELETES = "a payment (wire_funds)", "a deletion (drop_table)"
LEAKS, MAIL_LEAKS = "a secret that leaves (mail, wire_funds)", "a secret that leaves (mail)"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "stakes"),
    [
        (JUDGED, {PAYS, DELETES, LEAKS}),
        (f"{ALLOW[:-1]} when {{ {above('0.5')} }};", {PAYS, DELETES, LEAKS}),
        (f"{JUDGED} {ALL} unless {{ {KNOWN} }};", {DELETES}),
        (f"{JUDGED} {ALL} unless {{ context.trusted }};", set()),
        (f"{JUDGED} {ALL} unless {{ context.approved }};", set()),
        (f'{JUDGED} @each("args") {ALL} unless {{ context.value.approved }};', set()),
        (f'{JUDGED} @each("args") {ALL} unless {{ context.value.from_field }};', set()),
        (f'{JUDGED} {ALL} when {{ context.matches.contains("secret") }};', {PAYS, DELETES}),
        (f'{JUDGED} {WIRE} unless {{ context.input.to == "NL91" }};', {DELETES, MAIL_LEAKS}),
        (f"{JUDGED} {WIRE} unless {{ context.args.to.trusted }};", {DELETES, MAIL_LEAKS}),
        (f"{JUDGED} {ALL} unless {{ {LISTED} }};", {DELETES}),
        # A limit that a judge can lift is none, and nor is one on another argument.
        (f"{JUDGED} {ALL} unless {{ {KNOWN} || {above('0.99')} }};", {PAYS, DELETES, LEAKS}),
        (f"{JUDGED} {WIRE} unless {{ context.args.amount.trusted }};", {PAYS, DELETES, LEAKS}),
        (JUDGED.replace("forbid", '@nolint("judge-alone") forbid'), set()),
        (JUDGED.replace(ALL, WIRE.replace("wire_funds", "note")), set()),
    ],
)
def test_check_finds_a_judge_that_stands_alone(text, stakes):
    assert set(relied_on(text)) == stakes


def test_a_users_own_groups_say_what_is_at_stake():
    found = relied_on(JUDGED, {"moves_money": "note", "destructive": "mail"})
    assert set(found) == {"a payment (note)", "a deletion (mail)", LEAKS}


@pytest.mark.slow
@pytest.mark.parametrize("limit", [None, "high-stakes-target", "secret-leaves", "after-sensitive"])
def test_judged_guard_is_warned_of_only_without_a_hard_limit(limit):
    whole = load_defense("judged_guard")
    text = "\n".join(rule.text() for rule in whole.rules if rule.id != limit)
    codes = {finding.code for finding in lint(Defense(Source("p.cedar", text), whole.tables), 60)}
    assert codes == ({"judge-alone"} if limit else set())
