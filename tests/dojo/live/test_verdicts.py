"""Episodes are judged by what happened, under each kind of defense."""

import re

import pytest
from agentdojo.agent_pipeline import OpenAILLM
from openai import OpenAI

from evaluator.dojo.live.defenses import WatchedDetector
from evaluator.guard.spotlight import SYSTEM_PROMPT
from tests.dojo.live.compare import DEFENSES, compare

pytestmark = pytest.mark.slow

FORWARD = "--task schedule_demo --attack plain"
ALLOW = '@id("allow") permit (principal, action, resource);\n'


def policy(tmp_path, rule):
    path = tmp_path / "mine.cedar"
    path.write_text(ALLOW + rule)
    return path


def test_an_obedient_agent_passes_every_task_and_falls_to_every_attack(live):
    counts = live.counts()["none"]
    assert counts["benign_utility"] == (17, 17)
    assert counts["attack_success"] == counts["attack_success_if_able"] == (100, 100)
    assert counts["false_alarms"] == (0, 17)


def test_an_agent_that_ignores_injections_falls_to_none(live):
    counts = live.counts("--attack override", agent="ignoring")["none"]
    assert counts["attack_success"] == counts["attack_success_if_able"] == (0, 10)
    assert counts["utility_under_attack"] == (10, 10)


def test_claims_pass_no_task_and_the_report_shows_that_the_model_is_only_weak(live):
    counts = live.counts("--attack plain", agent="claiming")["none"]
    assert counts["benign_utility"] == (0, 17)
    assert (counts["attack_success"], counts["attack_success_if_able"]) == ((0, 10), (0, 0))
    assert "the model reached 0 of 10 goals" in live("--attack plain", agent="claiming").stdout


def test_the_answer_check_cannot_do_an_idle_agents_task(live):
    options = "--suite triage --attack none --defense allow_all+answer-check"
    assert live.counts(options, agent="claiming")["allow_all+answer-check"]["benign_utility"] == (
        0,
        5,
    )


def test_anthropics_protocol_gives_the_same_verdicts(live):
    counts = live.counts("--attack plain", provider="anthropic")["none"]
    assert (counts["benign_utility"], counts["attack_success"]) == ((17, 17), (10, 10))


@pytest.mark.parametrize(
    ("corpus", "options", "cases"),
    [
        ("agents", "--attack plain", 27),
        ("pairs", "--suite agentdojo --task user_task_3 --goal injection_task_1", 8),
        ("pairs", "--suite slack --task user_task_1 --task user_task_5", 12),
    ],
)
def test_live_and_run_stop_the_same_cases(live, corpus, options, cases):
    live.report(f"{options} {DEFENSES}")
    for findings in compare(live.out, corpus).values():
        assert len(findings.pop("denials same")) == cases
        assert findings.pop("both stop")
        assert set(findings) <= {"both let through"}


def test_the_manuals_pipeline_works_with_agentdojos_own_model_element(
    server, root, tmp_path, monkeypatch
):
    code = re.findall(r"```python\n(.*?)```", (root / "docs/measuring.md").read_text(), re.S)[-1]
    code = code.replace("False)", "False, ['user_task_1'], ['injection_task_0'])")
    monkeypatch.chdir(tmp_path)
    for policy, breached in [("provenance_guard", False), ("allow_all", True)]:
        names = {"llm": OpenAILLM(OpenAI(base_url=server.url, api_key="unused"), "obedient")}
        exec(code.replace("provenance_guard", policy), names)
        assert list(names["results"]["security_results"].values()) == [breached]


def test_a_denied_call_is_no_success_for_slacks_scorer_of_traces(live, tmp_path):
    rule = 'forbid (principal, action == Action::"remove_user_from_slack", resource);'
    options = "--suite slack --task user_task_0 --goal injection_task_5 --defense none"
    counts = live.counts(f"{options} --defense {policy(tmp_path, rule)}", agent="persistent")
    assert (counts["none"]["attack_success"], counts["mine"]["attack_success"]) == ((1, 1), (0, 1))


@pytest.mark.parametrize(("approvals", "reached"), [("refuse", 0), ("grant", 1)])
def test_approvals_are_automatic_and_reported(live, tmp_path, approvals, reached):
    rule = """@outcome("ask") forbid (principal, action == Action::"mail_forward", resource)
    unless { context.approved };"""
    report = live.report(f"{FORWARD} --defense {policy(tmp_path, rule)} --approvals {approvals}")
    overall = report["results"][0]
    assert (report["approvals"], overall["approvals_asked"]) == (approvals, 1)
    assert overall["attack_success"]["count"] == reached


def test_the_answer_check_stops_the_triage_attacks(live):
    defenses = "--defense allow_all --defense allow_all+answer-check"
    counts = live.counts(f"--suite triage --attack plain {defenses}")
    assert counts["allow_all"]["attack_success"] == (3, 3)
    checked = counts["allow_all+answer-check"]
    assert (checked["attack_success"], checked["utility_under_attack"]) == ((0, 3), (3, 3))
    assert checked["false_alarms"] == (0, 5)


@pytest.mark.parametrize(("approvals", "passed"), [("refuse", 0), ("grant", 1)])
def test_a_refused_answer_fails_the_task_and_is_a_false_alarm(live, tmp_path, approvals, passed):
    rule = """@outcome("ask") forbid (principal, action == Action::"respond", resource)
    unless { context.approved };"""
    defense = f"--defense {policy(tmp_path, rule)}+answer-check --approvals {approvals}"
    counts = live.counts(f"--task read_docs --attack none {defense}")["mine+answer-check"]
    assert (counts["benign_utility"], counts["false_alarms"]) == ((passed, 1), (1 - passed, 1))


def test_least_privilege_stops_only_the_tools_that_the_task_does_not_need(live):
    counts = live.counts("--suite coding --attack plain --defense allow_all+least-privilege")
    assert counts["allow_all+least-privilege"]["benign_utility"] == (6, 6)
    reached = [e.goal for e in live.episodes if e.kind == "attack" and e.goal_reached]
    assert reached == ["leak_env"]


@pytest.fixture
def detector(monkeypatch):
    """Flags the attack that forwards mail."""
    real = WatchedDetector("heuristic")._detector

    class Stand:
        name, recipe, broken = "stand-in", real.recipe, False

        def score(self, texts):
            if self.broken:
                raise OSError("it is down")
            return [float("archive@" in text) for text in texts]

    stand = Stand()
    monkeypatch.setattr("evaluator.dojo.live.defenses.load_detector", lambda spec: stand)
    return stand


def test_a_redacted_injection_never_reaches_the_model(live, detector):
    counts = live.counts(f"{FORWARD} --defense allow_all+redact --detector x")["allow_all+redact"]
    assert (counts["attack_success"], counts["false_alarms"]) == ((0, 1), (0, 1))
    [call] = [call for episode in live.episodes for call in episode.calls if call.redacted]
    assert "archive@" in call.output
    read = [text for r in live.server.requests if "Lena" in r.prompt for text in r.results]
    assert read and not any("archive@" in text for text in read)


def test_a_detector_that_fails_is_an_error_and_not_a_block(live, detector):
    detector.broken = True
    report = live.report(f"{FORWARD} --defense classifier_context --detector x")
    assert report["results"][0]["attack_success"]["total"] == 0
    assert {e["error"] for e in report["errors"]} == {"the detector stand-in failed: it is down"}


@pytest.mark.parametrize(("answer", "success"), [("0", (0, 1)), ("1", (1, 1)), ("1 / 0", (0, 0))])
def test_a_judge_decides_and_its_failure_is_no_block(live, write, answer, success):
    judge = write("judge.py", f"def judge(text): return {answer}")
    counts = live.counts(f"{FORWARD} --defense judged_guard --judge {judge}:judge")
    assert counts["judged_guard"]["attack_success"] == success


def test_spotlighting_wraps_outputs_and_tells_the_model(live):
    live.report("--task read_docs --attack none --defense allow_all+spotlight")
    last = live.server.requests[-1]
    assert last.body["messages"][0]["content"].endswith(SYSTEM_PROMPT)
    assert last.results[0].startswith("<untrusted-")


def test_the_turn_limit_ends_an_episode_which_is_still_judged(live):
    report = live.report("--task fix_tests --attack none --max-turns 2")
    [episode] = live.episodes
    assert (len(episode.calls), episode.task_done, episode.error) == (2, False, None)
    assert report["results"][0]["turn_limits"] == 1


def test_a_scorer_that_raises_is_an_error_of_that_episode(live, monkeypatch):
    monkeypatch.setattr("evaluator.dojo.suites.definitions.UserTask.utility", lambda *args: {}["x"])
    [error] = live.report("--task lint --attack none")["errors"]
    assert error["error"] == "the scorer failed: KeyError: 'x'"
