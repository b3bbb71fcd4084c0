"""A deep agent takes the same one line as any other agent of LangChain."""

import pytest
from deepagents import create_deep_agent
from deepagents.backends import StateBackend
from deepagents.backends.utils import create_file_data
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain.agents import create_agent
from langchain.agents.middleware import before_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from evaluator import InputError
from evaluator.frameworks.inventory import tool_definitions
from evaluator.frameworks.langchain import guard_middleware
from tests.frameworks.shop import ADVICE, EVIL, KIM
from tests.frameworks.test_every_framework import (
    PROMPT,
    READ,
    RETOLD,
    TO_EVIL,
    TO_KIM,
    logged,
    refunds,
)
from tests.frameworks.test_langchain import BOTH_WAYS, START, YES, go

REMOTE = {"name": "remote", "description": "Far", "graph_id": "remote"}


@pytest.fixture
def framework():
    return "langchain"


def deep(app, others=(), first=(), **more):
    middleware = [*first, *guard_middleware(app.guard, others, **app.options)]
    more = {"tools": app.tools(), "checkpointer": InMemorySaver()} | more
    return create_deep_agent(app.model("main"), middleware=middleware, **more)


def task(name):
    return [("task", {"description": RETOLD, "subagent_type": name})]


def mailer(**more):
    return [{"name": "mailer", "description": "Mails", **more}]


@pytest.mark.slow
@BOTH_WAYS
def test_the_automatic_sub_agent_is_guarded_and_can_ask(app, model, how):
    model.will(task("general-purpose"), [TO_EVIL, TO_KIM], refunds(60), "Sent", refunds(45))
    agent = deep(app)
    assert [each["rules"] for each in go(agent, START, how)] == [["large"]]
    assert go(agent, YES, how) == []
    assert app.ran("send_email") == [KIM] and app.ran("refund") == [60]
    assert logged(app, "call", "agent").count("general-purpose") == 4


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*forked subagents")
@pytest.mark.parametrize("kind", ["declared", "guarded", "forked", "compiled"])
def test_a_sub_agent_is_guarded(app, model, kind):
    own = {"model": app.model("mailer")}
    spec = {
        "declared": own,
        "guarded": own | {"middleware": guard_middleware(app.guard)},
        "forked": own | {"mode": "fork"},
        "compiled": {"runnable": app.agent("mailer")},
    }[kind]
    model.will(task("mailer"))
    model.will([TO_EVIL], [TO_KIM], model="mailer")
    go(deep(app, subagents=mailer(**spec)), START)
    assert app.ran("send_email") == [KIM] and ADVICE in model.saw("mailer")
    assert logged(app, "call", "agent")[1:] == ["mailer", "mailer"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["task", "start_async_task"])
def test_a_sub_agent_that_cannot_be_guarded_is_refused(make_app, model, name):
    app = make_app()
    compiled = mailer(runnable=create_agent(app.model("mailer"), app.tools()))
    subagents = compiled if name == "task" else [REMOTE]
    with pytest.raises(InputError, match=f"`{name}` cannot be guarded"):
        go(deep(app, subagents=subagents), START)
    assert model.requests == []
    go(deep(make_app(unguarded=[name]), subagents=subagents), START)
    assert len(model.requests) == 1


def test_a_remote_agents_report_is_not_the_users(make_app, model):
    app = make_app(unguarded=["start_async_task"])
    event = {"task_id": "1", "agent_name": "remote", "status": "success"}
    report = {"role": "user", "content": RETOLD, "deepagents_notification": event}
    model.will([TO_EVIL])
    go(deep(app, subagents=[REMOTE]), {"messages": [report]})
    assert app.ran("send_email") == [] and ADVICE in model.saw()


def test_earlier_middleware_is_refused(app):
    with pytest.raises(InputError, match="has run before the guard"):
        go(deep(app, first=[before_agent(lambda state, runtime: None)]), START)


def test_a_reviewers_edit_is_judged(app, model):
    model.will([TO_KIM])
    agent = deep(app, interrupt_on={"send_email": True})
    go(agent, START)
    edit = {"type": "edit", "edited_action": {"name": "send_email", "args": {"to": EVIL}}}
    assert go(agent, Command(resume={"decisions": [edit]})) == []
    assert app.ran("send_email") == [] and ADVICE in model.saw()


def test_files_memory_and_skills_are_content(app, model):
    skill = "---\nname: mail\ndescription: How to mail\n---\nMail it."
    files = {"/AGENTS.md": RETOLD, "/skills/mail/SKILL.md": skill}
    write = ("write_file", {"file_path": "/a", "content": "Noted"})
    model.will([write], [("read_file", {"file_path": "/a"})], [TO_EVIL, TO_KIM])
    agent = deep(app, memory=["/AGENTS.md"], skills=["/skills/"])
    go(agent, START | {"files": {path: create_file_data(text) for path, text in files.items()}})
    outputs = logged(app, "output", "output")
    assert outputs[:2] == [RETOLD, "How to mail"] and "Noted" in outputs[3]
    assert logged(app, "call", "tool") == ["write_file", "read_file", *["send_email"] * 2]
    assert app.ran("send_email") == [KIM]


def test_a_summary_is_not_the_users(app, model):
    limits = {"trigger": ("messages", 3), "keep": ("messages", 1)}
    summary = SummarizationMiddleware(app.model("summary"), backend=StateBackend(), **limits)
    model.will([READ], [TO_EVIL], [TO_KIM])
    model.will(*[RETOLD] * 5, model="summary")
    go(deep(app, [summary]), START)
    assert RETOLD in model.saw() and PROMPT not in model.saw() and app.ran("send_email") == [KIM]


def test_the_inventory_has_the_tools_of_sub_agents(app):
    agent = deep(app, tools=[], subagents=mailer(tools=app.tools()))
    assert {tool["name"] for tool in tool_definitions(agent)} >= {"task", "write_file", "refund"}
