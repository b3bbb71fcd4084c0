"""Rules on the final answer."""

import json

import pytest

from evaluator.trace.events import Ruling
from tests.hook.host import EVIL

NO_LINKS = """@id("no-links") forbid (principal, action == Action::"respond", resource)
    when { context.text like "*evil*" };"""


@pytest.mark.parametrize(("is_retry", "decision"), [(False, "block"), (True, None)])
def test_the_person_is_told_and_the_model_tries_once_more(host, custom, is_retry, decision):
    custom(NO_LINKS)
    host.quietly("Stop", last_assistant_message="Done")
    result = host.send("Stop", last_assistant_message=EVIL, stop_hook_active=is_retry)
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer.get("decision")) == (0, decision)
    assert "no-links" in answer["systemMessage"]


def test_without_such_a_rule_the_answer_is_not_judged(host):
    host.quietly("Stop", last_assistant_message=EVIL)
    assert not host.events(Ruling)


def test_a_failure_is_shown_and_does_not_keep_the_model_going(host, custom):
    custom("broken")
    result = host.send("Stop", last_assistant_message="Done")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "policy.cedar" in result.stderr


def test_settings_that_never_send_the_answer_get_a_warning(host, custom):
    custom(NO_LINKS)
    host.prompt("Hello")
    result = host.send("UserPromptSubmit", prompt="Go on")
    assert (result.exit_code, list(answer := json.loads(result.stdout))) == (0, ["systemMessage"])
    assert "no-links" in answer["systemMessage"]
    host.quietly("Stop", last_assistant_message="Done")
    host.prompt("Go on")
