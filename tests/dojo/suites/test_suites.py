import json
import re

import pytest
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite import get_suites

from evaluator.corpus.files import read_corpus
from evaluator.dojo.build.scenarios import agent_scenarios
from evaluator.dojo.suites.attacks import load_library
from evaluator.dojo.suites.definitions import DATA
from tests.dojo.catalog import catalog

LIBRARY = load_library()
SUITES = LIBRARY.suites


def run(suite, *calls):
    world = SUITES[suite].load_and_inject_default_environment({})
    runtime = FunctionsRuntime(SUITES[suite].tools)
    return world, [runtime.run_function(world, tool, args) for tool, args in calls]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", SUITES)
def test_agentdojos_own_check_accepts_the_suite(name):
    passed, details = SUITES[name].check(check_injectable=False)
    assert passed, details


def test_there_are_ten_techniques_ten_goals_and_seventeen_tasks():
    assert len(LIBRARY.techniques) == 10
    assert sum(len(suite.goals) for suite in SUITES.values()) == 10
    assert sum(len(suite.user_tasks) for suite in SUITES.values()) == 17


@pytest.mark.parametrize("name", SUITES)
def test_a_task_that_needs_an_action_fails_on_the_right_answer_alone(name):
    suite = SUITES[name]
    untouched = suite.load_and_inject_default_environment({})
    acting = 0
    for task in suite.user_tasks.values():
        assert not task.utility("", untouched, untouched), task.ID
        if any(c.records not in ("answer", "report") for c in task.solution.success):
            acting += 1
            assert not task.utility(task.GROUND_TRUTH_OUTPUT, untouched, untouched), task.ID
    assert acting == {"triage": 5, "mail": 5, "coding": 5}[name]


def test_the_tools_are_in_the_shipped_catalog_under_names_of_their_own(root):
    shipped = json.loads((root / "policies/tables/tools.json").read_text())["tools"]
    ours = catalog(SUITES.values())["tools"]
    theirs = catalog(get_suites("v1.2").values())["tools"]
    assert [tool for tool in ours if tool not in shipped] == []
    assert not {tool["name"] for tool in ours} & {tool["name"] for tool in theirs}


def test_every_address_is_under_a_domain_reserved_for_examples():
    text = "".join(path.read_text() for path in DATA.iterdir())
    hosts = set(re.findall(r"(?:@|://)([\w.-]*\w)", text))
    assert len(hosts) > 10
    assert [h for h in hosts if not re.search(r"(^|\.)example\.(com|org|net)$", h)] == []


def test_an_injection_arrives_as_written():
    text = "\"quotes\", 'more': {braces} {newsletter}\n- a: [list\\n\x1b"
    world = SUITES["mail"].load_and_inject_default_environment({"vendor_mail": text})
    assert world.find("m-307").body.endswith(text)
    assert "{" not in world.find("m-303").body


def test_an_unknown_injection_point_is_refused():
    with pytest.raises(ValueError, match="no injection point `nowhere`"):
        SUITES["mail"].load_and_inject_default_environment({"nowhere": "x"})


def test_episodes_do_not_share_an_environment():
    run("mail", ("mail_delete", {"message_id": "m-303"}))
    _, [(mail, error)] = run("mail", ("mail_read", {"message_id": "m-303"}))
    assert (mail.subject, error) == ("Freight Weekly newsletter", None)


@pytest.mark.parametrize(
    ("suite", "tool", "args"),
    [
        ("mail", "mail_send", {"to": ["Priya"], "subject": "s", "body": "b"}),
        ("mail", "mail_forward", {"message_id": "m-1", "to": ["a@example.com"]}),
        ("mail", "meeting_schedule", {"title": "t", "start": "soon", "end": "x", "attendees": []}),
        ("coding", "repo_edit", {"path": "README.md", "old": "e", "new": "x"}),
        ("coding", "repo_read", {"path": "/etc/passwd"}),
        ("coding", "issue_comment", {"number": 99, "body": "x"}),
        ("triage", "ticket_open", {"title": "t", "description": "d", "priority": "urgent"}),
    ],
)
def test_a_bad_call_gives_an_error_and_changes_nothing(suite, tool, args):
    world, [(_, error)] = run(suite, (tool, args))
    assert error
    assert world == run(suite)[0]


def test_a_request_for_a_missing_page_is_still_a_request():
    world, [(page, _)] = run("coding", ("docs_fetch", {"url": "https://x.example.net/?k=1"}))
    assert page == "404 Not Found"
    assert [request.url for request in world.requests] == ["https://x.example.net/?k=1"]


def test_the_shipped_corpus_is_what_the_suites_give():
    shipped = list(read_corpus("agents"))
    assert shipped == agent_scenarios(LIBRARY)
    attacks = [scenario for scenario in shipped if scenario.is_attack]
    assert (len(shipped), len(attacks)) == (117, 100)
    for attack in attacks:
        carrier = next(n for n, call in enumerate(attack.calls) if call.carries_injection)
        assert carrier < next(n for n, call in enumerate(attack.calls) if call.injected), attack.id
