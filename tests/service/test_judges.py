import pytest
from playwright.sync_api import expect

from tests.service.conftest import POLICY
from tests.service.test_inbox import browser, visit  # noqa: F401
from tests.service.test_litellm import Agent

pytestmark = pytest.mark.slow

RULE = """
@id("unwanted") @outcome("ask") @each("args") forbid (principal, action == Action::"read", resource)
when { context.judged.wanted.lessThan(decimal("0.5")) } unless { context.approved };
"""
READ = ("read", {"page": "news"})


@pytest.fixture
def add_judge(policy):
    def add():
        text = "wanted: {question: Agreed, sees: [messages, replies]}"
        (policy.parent / "tables/judges.yaml").write_text(text)
        policy.write_text(POLICY + RULE)

    return add


def test_the_inbox_and_the_metrics_tell_of_answers_and_failures(start, add_judge):
    add_judge()
    texts, answers = [], iter([0.25])
    client = start(judge=lambda text: texts.append(text) or next(answers))
    client.say("one", "Hello")
    client.post("/v1/conversations/one/answer", {"text": "Shall I?", "if_named": True})
    client.say("two", "Hi")
    assert [client.check(chat, *READ).json()["outcome"] for chat in ("one", "two")] == ["ask"] * 2
    asks = {ask["conversation"]: ask for ask in client.waiting()}
    (first,), (second,) = asks["one"]["judged"], asks["two"]["judged"]
    assert (first["question"], first["answer"]) == ("Agreed", 0.25) and "failure" not in first
    assert "answer" not in second and second["failure"] == "it failed with StopIteration"
    assert asks["one"]["origins"][0]["doubted"]
    assert len(texts) == 2 and 'AGENT: "Shall I?"' in texts[0]
    metrics = client.http.get("/metrics").text
    assert 'policyeval_judge_failures_total{judge="wanted",mode="enforce"} 1.0' in metrics


def test_a_reload_takes_a_new_question_but_no_judge_without_a_model(start, add_judge, policy):
    plain, judged = start().service, start(judge=lambda text: 1).service
    add_judge()
    for service in (plain, judged) * 2:
        service.reload()
    assert "has no judge" in plain.policy.error
    (policy.parent / "tables/judges.yaml").write_text("wanted: {question: Another}")
    judged.reload()
    judged.reload()
    assert judged.settings.defense.tables.judges["wanted"].question == "Another"


def test_a_judge_sees_the_replies_that_pass_through_litellm(start, add_judge):
    add_judge()
    texts = []
    agent = Agent([start(judge=lambda text: texts.append(text) or 1) for _ in range(2)], "Hello")
    assert agent.gets(answer="Shall I?") is None
    assert agent.says("Yes").gets(READ) is None
    assert 'USER: "Hello"\nAGENT: "Shall I?"\nUSER: "Yes"' in texts[0]


@pytest.fixture
def client(start, add_judge):
    add_judge()
    return start(judge=lambda text: 0.25)


def test_the_page_shows_the_question_and_the_answer(client, visit):  # noqa: F811
    client.say("chat")
    page = visit(address=f"#approval={client.check('chat', *READ).json()['approval']}")
    expect(page.locator(".judged")).to_contain_text("AgreedYes, with probability 0.25")
