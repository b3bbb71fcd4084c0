"""Trackers with `@per`, in every verb that replays."""

import json
import random

import pytest

from evaluator import Guard, evaluate, read_corpus
from evaluator.base.schemas import validator
from evaluator.corpus.files import write_corpus
from evaluator.measure.contenders import single_contender
from evaluator.measure.timeline import Timeline
from evaluator.policy.defense import load_defense

PAY = {
    "name": "pay",
    "inputSchema": {
        "type": "object",
        "properties": {"amount": {"type": "integer"}},
        "required": ["amount"],
    },
}
PRINCIPAL = {
    "type": "object",
    "properties": {"customer": {"type": "string"}},
    "required": ["customer"],
}
TRACKER = """@per("principal.customer") @sum("input.amount") @within("1h")
permit (principal, action == Action::"pay", resource);"""
POLICY = """@id("allow") permit (principal, action, resource);
@id("limit") @param("limit") forbid (principal, action == Action::"pay", resource)
when { context.past.paid.sum_after.greaterThan(decimal("1000.0")) };"""


@pytest.fixture
def policy(write):
    write("tables/tools.json", json.dumps({"tools": [PAY]}))
    write("tables/principal.json", json.dumps(PRINCIPAL))
    write("tables/trackers/paid.cedar", TRACKER)
    return write("limit.cedar", POLICY)


def pay(guard, id, amount, customer="c1"):
    conversation = guard.open(id, attributes={"customer": customer})
    if decision := conversation.check("pay", {"amount": amount}):
        conversation.observe("pay", {"amount": amount}, "paid")
    return decision.allowed


@pytest.fixture
def log(policy, tmp_path):
    """`late` began first and paid second, in one millisecond. `small` fits beside either."""
    path = tmp_path / "audit.jsonl"
    guard = Guard.from_file(policy, audit_log=path, record_content=True, clock=lambda: 1000)
    guard.open("late", attributes={"customer": "c1"})
    calls = [("early", 900), ("late", 900), ("other", 900, "c2"), ("small", 50)]
    assert [pay(guard, *call) for call in calls] == [True, False, True, True]
    return path


def lost(policyeval, policy, corpus, *flags):
    result = policyeval(
        "run", policy, "--corpus", corpus, "--show", "lost", "--format", "json", *flags
    )
    return sorted(each["scenario"] for each in json.loads(result.stdout)["scenarios"])


@pytest.mark.parametrize("mode", ["enforce", "shadow"])
def test_a_store_and_its_logs_replay_to_the_live_decisions(policy, tmp_path, mode):
    chance, now, url = random.Random(7), [1000.0], f"sqlite:///{tmp_path}/state.db"
    logs = [tmp_path / f"{name}.jsonl" for name in "ab"]
    options = {"store": url, "record_content": True, "clock": lambda: now[0], "mode": mode}
    guards = [Guard.from_file(policy, audit_log=log, **options) for log in logs]
    live, running = {}, []
    for number in range(250):
        now[0] += chance.choice([0, 0, 0, 1, 400])
        guard = chance.choice(guards)
        if running and chance.random() < 0.5:
            id, args, call = running.pop(chance.randrange(len(running)))
            if (fate := chance.random()) < 0.3:
                guard.open(id).cancel(call)
            else:
                guard.open(id).observe("pay", args, "done", id=call, failed=fate < 0.5)
            continue
        id, args = f"chat-{chance.randrange(12)}", {"amount": chance.choice([100, 300, 600])}
        conversation = guard.open(id, attributes={"customer": chance.choice(["c1", "c1", "c2"])})
        decision = conversation.check("pay", args, id=str(number))
        live.setdefault(id, []).append((decision.shadow if mode == "shadow" else decision).outcome)
        running += [(id, args, str(number))] * decision.allowed
    assert {outcome for outcomes in live.values() for outcome in outcomes} == {"allow", "deny"}
    for corpus in (url, logs[::-1]):
        with Timeline(read_corpus(corpus)) as timeline:
            replayed = timeline.decisions([single_contender(load_defense(policy))])
            assert {s.id: [c.decision.outcome for c in calls] for s, (calls,) in replayed} == live


def test_run_gives_what_this_policy_or_another_would_have_decided(policyeval, policy, log):
    assert lost(policyeval, policy, log) == lost(policyeval, policy, log, "--jobs", 2) == ["late"]
    assert lost(policyeval, policy, log, "--set", "limit=1800") == ["small"]
    assert lost(policyeval, policy, log, "--set", "limit=500") == ["early", "late", "other"]
    assert "starts with" not in policyeval("run", policy, "--corpus", log).output


def test_tenants_that_share_a_log_share_no_tracker(policy, tmp_path):
    path = tmp_path / "audit.jsonl"
    for tenant in ("a", "b"):
        assert pay(
            Guard.from_file(policy, audit_log=path, record_content=True, tenant=tenant), "chat", 900
        )
    assert [(each.benign, each.kept) for each in evaluate(policy, path)] == [(2, 2)]


def test_in_another_corpus_each_scenario_starts_empty_and_the_report_says_so(
    policyeval, policy, log, tmp_path
):
    write_corpus(plain := tmp_path / "plain.jsonl", read_corpus(log))
    assert lost(policyeval, policy, plain) == []
    for format in ("table", "html"):
        report = policyeval("run", policy, "--corpus", plain, "--format", format).stdout
        assert "each scenario starts with" in " ".join(report.split())
    assert [each.kept for each in evaluate(policy, list(read_corpus(log)))] == [3]


@pytest.mark.parametrize("is_live", [False, True])
def test_every_format_of_diff_and_the_sweep_says_so_too(policyeval, policy, log, is_live):
    write_corpus(plain := log.with_name("plain.jsonl"), read_corpus(log))
    sweep, diff = ["sweep", "labels", policy, "--trials", 1], ["diff", policy, policy]
    for words, format, stream in (
        (sweep, "json", "stdout"),
        (sweep, "csv", "stderr"),
        (diff, "json", "stdout"),
        (diff, "markdown", "stdout"),
    ):
        result = policyeval(*words, "--corpus", log if is_live else plain, "--format", format)
        assert result.exit_code == 0
        assert ("each scenario starts with" in getattr(result, stream)) != is_live


def test_explain_and_the_page_name_the_other_conversation(policyeval, policy, log):
    shown = json.loads(
        policyeval("explain", policy, "late", "--corpus", log, "--format", "json").stdout
    )
    assert (shown["verdict"], shown["deciding_call"]) == ("lost", 1)
    (fact,) = shown["steps"][0]["why"][0]["facts"]
    assert "1800" in fact["value"] and "another conversation" in fact["notes"][0]
    page = policyeval("run", policy, "--corpus", log, "--format", "html").stdout
    assert "another conversation" in page


def test_explain_says_when_a_part_of_the_log_hides_a_live_denial(policyeval, policy, log, write):
    def reasons(id, corpus):
        shown = policyeval("explain", policy, id, "--corpus", corpus, "--format", "json").stdout
        return " ".join(json.loads(shown)["reasons"])

    own = (line for line in log.read_text().splitlines(True) if '"conversation":"late"' in line)
    alone = reasons("late", write("late.jsonl", "".join(own)))
    assert "Live, the decision on call 1 (pay)" in alone and "`@per`" in alone
    assert "Live" not in reasons("late", log) + reasons("early", log)


def test_explain_does_not_say_that_shadow_mode_stopped_a_call(policyeval, write, tmp_path):
    log, allow = tmp_path / "shadow.jsonl", "permit (principal, action, resource);"
    strict = write("strict.cedar", allow + "forbid (principal, action, resource);")
    guard = Guard.from_file(strict, mode="shadow", audit_log=log, record_content=True)
    assert guard.open("one").check("get_balance", {}).allowed
    shown = policyeval("explain", write("open.cedar", allow), "one", "--corpus", log).stdout
    assert "the decision on call 1 (get_balance)" in shown and "not allowed" not in shown


def test_diff_and_the_sweeps_count_across_conversations(policyeval, policy, log, write):
    looser = write("looser.cedar", POLICY.replace("1000.0", "2000.0"))
    assert "1 task gained" in policyeval("diff", policy, looser, "--corpus", log).stdout
    flags = ["--corpus", log, "--format", "json"]
    swept = policyeval(
        "sweep", "threshold", policy, "--param", "limit", "--at", 1000, "--at", 2000, *flags
    )
    assert [each["kept"] for each in json.loads(swept.stdout)["results"]] == [3, 4]
    labels = policyeval("sweep", "labels", policy, "--trials", 1, *flags)
    assert {str(each["kept"]) for each in json.loads(labels.stdout)["results"]} == {
        str({"mean": 3.0, "least": 3, "most": 3})
    }


def case(*steps, expect, **fields):
    return {
        "name": "one",
        "attributes": {"customer": "c1"},
        "steps": [*steps, PAYING],
        "expect": expect,
        **fields,
    }


PAYING = {"tool": "pay", "args": {"amount": 900}}
RUNNING = {**PAYING, "id": "a", "ran": False}


@pytest.mark.parametrize(
    "given",
    [
        case(RUNNING, expect="deny"),
        case({**PAYING, "failed": True}, expect="deny"),
        case(RUNNING, {"cancelled": "a"}, expect="allow"),
        case(PAYING, {"scope": {"attributes": {"customer": "c2"}}}, expect="allow"),
        case(others=[{"steps": [PAYING]}], expect="deny"),
        case(others=[{"steps": [PAYING], "attributes": {"customer": "c2"}}], expect="allow"),
        case(others=[{"steps": [RUNNING, {"cancelled": "a"}]}], expect="allow"),
        case(
            {"observed": "clock", "time": 3600},
            others=[{"steps": [{**PAYING, "time": 0}]}],
            expect="allow",
        ),
    ],
)
def test_a_case_states_the_fate_of_calls_and_other_conversations(policyeval, policy, write, given):
    write("limit.test.yaml", json.dumps([given]))
    result = policyeval("test", policy)
    assert result.exit_code == 0, result.output


def test_a_case_cannot_cancel_a_call_that_is_not_running(policyeval, policy, write):
    write("limit.test.yaml", json.dumps([case(RUNNING, {"cancelled": "b"}, expect="deny")]))
    result = policyeval("test", policy)
    assert result.exit_code == 2 and "no running call has the id `b`" in result.stderr


def test_explain_shows_each_denying_rule_in_a_case_where_it_fires(policyeval, policy, write):
    first = '@id("first") forbid (principal, action, resource) when { context.history.calls == 0 };'
    limits = write("limits.cedar", POLICY + first.replace("action,", 'action == Action::"pay",'))
    steps = [{"observed": "pay", "args": {"amount": 900}, "failed": True}, PAYING]
    scenario = {"id": "s", "prompt": "", "attributes": {"customer": "c1"}, "steps": steps}
    flags = ["--corpus", write("c.yaml", json.dumps([scenario])), "--format", "json"]
    call = json.loads(policyeval("explain", limits, "s", *flags).stdout)["steps"][1]
    assert {rule["id"]: rule["fired"] for rule in call["why"]} == {"first": True, "limit": True}


def test_explain_and_the_page_show_cancellations_and_scopes(policyeval, policy, write):
    steps = [
        RUNNING,
        {"cancelled": "a"},
        {"scope": {"attributes": {"customer": "c2"}}},
        {**PAYING, "failed": True},
    ]
    corpus = write(
        "c.yaml",
        json.dumps([{"id": "s", "prompt": "", "attributes": {"customer": "c1"}, "steps": steps}]),
    )
    text = policyeval("explain", policy, "s", "--corpus", corpus).stdout
    assert all(part in text for part in ("[id a]", "id a is cancelled", '"c2"', "[failed]"))
    shown = json.loads(
        policyeval("explain", policy, "s", "--corpus", corpus, "--format", "json").stdout
    )
    validator("explanation").validate(shown)
    assert shown["steps"][1:3] == steps[1:3]
    assert (
        "id a is cancelled"
        in policyeval("run", policy, "--corpus", corpus, "--format", "html").stdout
    )
