"""Naming defenses and cases."""

import pytest

from evaluator.base.errors import InputError
from evaluator.dojo.live.cases import Selection, select_cases
from evaluator.dojo.live.defenses import load_live_defenses


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--defense flowguard", "did you mean `flow_guard`?"),
        ("--defense flow_guard+spotlite", "did you mean `spotlight`?"),
        ("--defense none+spotlight", "allow_all+spotlight"),
        ("--defense spotlight", "allow_all+spotlight"),
        ("--defense allow_all+redact", "--detector linear"),
        ("--defense classifier_both", "--detector injection=linear"),
        ("--defense flow_guard --set threshold=0.9", "threshold"),
        ("--suite email", "did you mean `mail`?"),
        ("--task user_task_0", "no task `user_task_0` in the chosen suites"),
        ("--suite slack --attack dos", "no attack `dos`"),
        ("--task lint", "--attack none"),
        ("--timeout nan", "not a number"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_sent_or_written(live, options, message):
    result = live(options)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not live.server.requests and not live.out.exists()


def test_tables_that_lack_a_suites_tools_are_refused(live, tmp_path):
    (tmp_path / "tools.json").write_text('{"tools": [{"name": "x", "inputSchema": {}}]}')
    assert "no tool of the suite" in live(f"--defense allow_all --tables {tmp_path}").stderr


def test_defenses_have_one_name_each(tmp_path):
    path = tmp_path / "a+b.cedar"
    path.write_text("permit (principal, action, resource);")
    specs = [f"{path}+answer-check+spotlight", f"{path}+spotlight+answer-check", "none"]
    names = [defense.name for defense in load_live_defenses(specs, {}, None, {})]
    assert names == ["a+b+spotlight+answer-check", "none"]
    with pytest.raises(InputError, match="two defenses would have the name `allow_all`"):
        load_live_defenses(
            [str(path.rename(tmp_path / "allow_all.cedar")), "allow_all"], {}, None, {}
        )


def test_a_name_may_carry_its_suite():
    selection = Selection(["agentdojo"], ["slack/user_task_0"], ["injection_task_1"], ["direct"])
    assert [case.id for case in select_cases(selection)] == [
        "slack/user_task_0",
        "slack/injection_task_1",
        "slack/user_task_0/injection_task_1/direct",
    ]


def test_without_a_model_the_command_only_reports(live, policyeval):
    assert "not the folder of a run" in policyeval("live", "--out", live.out).stderr
    ran = live("--task lint --attack none")
    assert policyeval("live", "--out", live.out).stdout == ran.stdout
    assert "needs --model" in policyeval("live", "--out", live.out, "--suite", "mail").stderr
