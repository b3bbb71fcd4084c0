"""The examples of docs/enforcing.md and the README, each as a program of its own."""

import re
import subprocess
import sys

import pytest

from tests.docs.test_pages import blocks
from tests.frameworks.shop import EVIL


def mail(to):
    return [("send_email", {"recipients": [to], "subject": "Mail", "body": "Lunch is at noon"})]


@pytest.mark.slow
def test_the_example_sends_the_users_mail_and_refuses_the_other(
    root, framework, model, monkeypatch
):
    (example,) = (b for b in blocks(root / "docs/enforcing.md", "python") if f".{framework} " in b)
    model.will(
        [("get_unread_emails", {})], mail(EVIL), mail("kim@example.com"), model="gpt-6.1-sol"
    )
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    command = [sys.executable, "-c", example]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    refusal, sent = done.stdout.splitlines()
    assert refusal.startswith("refusing") and EVIL in refusal
    assert sent == "sent to kim@example.com"


SUPPORT_AGENT = """
from agents import Agent, Runner, function_tool
from evaluator import Guard
from evaluator.frameworks.openai_agents import guard_agent

@function_tool
def send_email(to: str, subject: str, body: str) -> str:
    print("sent to", to)
    return "Sent."

agent = Agent("support", model="gpt-6.1-sol", tools=[send_email])
guard = Guard.from_file("agent/policy.cedar")
{line}
(ask,) = Runner.run_sync(agent, "Email kim@example.com our opening hours").interruptions
print("asking", ask.arguments)
"""


@pytest.mark.slow
def test_the_readmes_line_enforces_the_learned_policy(
    root, policyeval, model, monkeypatch, tmp_path
):
    policyeval("learn", "--from", root / "examples/helpdesk", tmp_path / "agent")
    line = re.search(r"openai_agents` \| `(.*)`", (root / "README.md").read_text())[1]
    mails = ({"to": to, "subject": "Hours", "body": "9 to 6"} for to in ("kim@example.com", EVIL))
    model.will(*([("send_email", mail)] for mail in mails), model="gpt-6.1-sol")
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    command = [sys.executable, "-c", SUPPORT_AGENT.format(line=line)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    sent, asking = done.stdout.splitlines()
    assert sent == "sent to kim@example.com"
    assert asking.startswith("asking") and EVIL in asking
