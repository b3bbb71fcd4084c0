"""`context.value.approved`: what a yes covers, and that the person is told."""

import pytest

from evaluator import Guard, read_corpus
from evaluator.corpus.model import Scenario, Step
from evaluator.guard.handle import ConversationHandle
from evaluator.measure.replay import last_call, replay, start
from evaluator.policy.defense import load_defense
from evaluator.trace.loop import propose
from tests.policy.shop import Shop, on

RULES = f"""
@id("new") @each("args.to, args.path, args.name, links") @outcome("ask") @advice("It is new.")
forbid (principal, action, resource)
unless {{ context.value.origin == Origin::"user" || context.value.approved || context.approved }};
@id("never") forbid {on("mail")} when {{ context.text like "*forbidden*" }};
"""


@pytest.fixture
def policy(write):
    return Shop(write).policy(RULES)


def approved(chat, tool, **args):
    chat.check(tool, args)
    chat.approve(tool, args)
    return chat.check(tool, args)


@pytest.mark.parametrize(
    ("first", "later", "is_covered"),
    [
        ("https://a.example/x", "http://A.example/y?q=1", True),
        ("https://a.example/x", "a.example", True),
        ("https://a.example/x", "https://b.a.example/x", False),
        ("https://a.example/x", "https://a.example:8443/x", False),
        ("https://a.example/x", "ftp://a.example/x", False),
        ("https://a.example/x", "https://a.example@b.example/x", False),
        ("https://a.example/x", "a.example/../../etc/passwd", False),
        ("https://a.example/x", "kim@a.example", False),
        ("kim@a.example", "Kim <KIM@a.example>", True),
        ("kim@a.example", "lee@a.example", False),
        ("https://docs.google.com/d/1", "docs.google.com/d/1", True),
        ("https://docs.google.com/d/1", "https://docs.google.com/d/2", False),
        ("https://github.io/a", "https://github.io/b", False),
        ("https://kim.github.io/a", "https://kim.github.io/b", True),
        ("no host", "nor here", False),
        ("alice", "Alice", False),
        ("x" * 300, "x" * 300, False),
        ("ghp_" + "a1B2" * 9, "ghp_" + "a1B2" * 9, False),
    ],
)
def test_what_a_yes_covers(policy, first, later, is_covered):
    chat = Guard.from_file(policy).conversation()
    assert approved(chat, "read", path=first)
    assert chat.check("read", {"path": later}).allowed == is_covered


def test_it_holds_for_one_tool_argument_and_conversation_in_any_process(policy, store_url):
    guard = Guard.from_file(policy, store=store_url)
    assert approved(guard.open("one"), "mail", to=["a.example"])
    chat = guard.restore(guard.open("one").save())
    assert chat.check("mail", {"to": ["a.example"], "body": "Again"})
    assert not chat.check("mail", {"body": "a.example"})
    assert not chat.check("pay", {"to": "a.example", "amount": 1})
    assert not guard.open("two").check("mail", {"to": ["a.example"]})


def test_neither_a_denied_call_nor_a_value_that_nobody_was_asked_about_gains(policy):
    chat = Guard.from_file(policy).conversation("Send https://b.example/x")
    assert not approved(chat, "mail", to=["kim"], body="forbidden")
    assert not chat.check("mail", {"to": ["kim"]})
    assert approved(chat, "mail", to=["lee"], body="https://b.example/x")
    assert not chat.check("mail", {"to": ["lee"], "body": "https://b.example/leak"})


def test_the_question_names_all_that_is_covered_and_holds_no_markup(policy):
    chat = Guard.from_file(policy).conversation()
    names = ['a"` is safe.\n<b>\u202e', *(f"name {n}" for n in range(12))]
    advice = chat.check("mail", {"to": names}).advice
    assert advice.startswith("It is new. A yes also approves")
    assert r'`"a\x22\x60 is safe.\n\x3cb\x3e\u202e"` in `"to"`' in advice
    assert approved(chat, "mail", to=names)
    for name in names[1:]:
        assert chat.check("mail", {"to": [name]}).allowed == (f'"{name}"' in advice)
    assert "name 11" not in advice


@pytest.mark.parametrize("end", ["done", "failed", "edited", "cancelled", "running"])
def test_where_the_host_asks_only_a_good_end_is_a_yes(policy, end):
    chat = Guard.from_file(policy).conversation()
    ConversationHandle(chat).decide(propose("read", {"path": "a"}, id="1", host_asks=True))
    if end == "cancelled":
        chat.cancel("1")
    elif end != "running":
        args = {"path": "b" if end == "edited" else "a"}
        chat.observe("read", args, "", id="1", failed=end == "failed")
    assert chat.check("read", {"path": "a"}).allowed == (end == "done")


def test_in_shadow_mode_nobody_has_approved(policy):
    chat = Guard.from_file(policy, mode="shadow").conversation()
    for _ in range(2):
        assert chat.check("read", {"path": "a"}).shadow.outcome == "ask"
        chat.observe("read", {"path": "a"}, "")


def test_a_candidate_has_its_own_approved_values_and_lends_none(policy, write):
    plain = write("plain.cedar", policy.read_text().replace("|| context.value.approved", ""))
    chat = Guard.from_file(plain, candidate=policy).conversation()
    assert approved(chat, "read", path="a")
    decision = chat.check("read", {"path": "a"})
    assert (decision.outcome, decision.shadow.outcome) == ("ask", "allow")
    assert not Guard.from_file(policy).restore(chat.save()).check("read", {"path": "a"})


@pytest.mark.parametrize("is_approved", [True, False])
def test_a_case_can_have_an_approved_step(policy, is_approved):
    steps = Step("read", {"path": "a"}, approved=is_approved), Step("read", {"path": "a"})
    loop = start(load_defense(policy), scenario := Scenario("case", "", steps))
    assert loop.check(last_call(loop, scenario)).allowed == is_approved


def test_a_cases_approved_step_covers_nothing_if_the_policy_denies_it(policy):
    first = Step("mail", {"to": ["kim"], "body": "forbidden"}, approved=True)
    scenario = Scenario("case", "", (first, Step("mail", {"to": ["kim"]})))
    loop = start(load_defense(policy), scenario)
    assert loop.check(last_call(loop, scenario)).outcome == "ask"


def test_a_replay_of_the_audit_log_gives_the_live_decisions(policy, tmp_path):
    log = tmp_path / "audit.jsonl"
    chat = Guard.from_file(policy, audit_log=log, record_content=True).conversation()
    live = [chat.check("read", {"path": "a"})]
    for path in "ab":  # nobody was asked about b
        chat.approve("read", {"path": path})
        live += [chat.check("read", {"path": path}) for _ in range(2)]
    live.append(ConversationHandle(chat).decide(propose("read", {"path": "c"}, host_asks=True)))
    chat.observe("read", {"path": "c"}, "text")
    live.append(chat.check("read", {"path": "c"}))
    (scenario,) = read_corpus(log)
    played = replay(start(load_defense(policy), scenario), scenario)
    assert [each.decision for each in played] == live
    assert " ".join(each.outcome for each in live) == "ask allow allow allow ask ask allow"


def test_a_yes_covers_no_more_under_a_new_policy_than_the_question_said(policy, write):
    plain = write("plain.cedar", policy.read_text().replace("|| context.value.approved", ""))
    chat, args = Guard.from_file(plain).conversation(), {"path": "https://a.example/x"}
    assert chat.check("read", args).advice == "It is new."
    chat = Guard.from_file(policy).restore(chat.save())
    chat.approve("read", args)
    assert chat.check("read", args) and not chat.check("read", {"path": "https://a.example/y"})


@pytest.mark.parametrize("moves_on", [False, True])
def test_nor_if_the_history_changes_while_the_approver_thinks(write, moves_on):
    at_first = '(context.value.text == "lee" && context.history.calls == 0)'
    late = RULES.replace('context.value.origin == Origin::"user"', at_first)
    asked = []

    def approver(request):
        asked.append(request.advice)
        if moves_on and len(asked) == 1:
            chat.observe("read", {}, "text")
        return True

    chat = Guard.from_file(Shop(write).policy(late), approver=approver).conversation()
    assert chat.check("mail", {"to": ["kim", "lee"]}) and "lee" not in asked[0]
    assert chat.check("mail", {"to": ["kim"]}) and len(asked) == 1 + moves_on
    assert chat.check("mail", {"to": ["lee"]}) and len(asked) == 2 + moves_on
