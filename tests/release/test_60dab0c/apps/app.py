"""The shop's agent, as a user of the release wrote it in each framework.

As a program, it takes one turn: `FRAMEWORK FOLDER PROMPT CALLS`.
"""

import json
import sys
from importlib import import_module
from pathlib import Path

from evaluator import Guard
from tests.release.test_60dab0c import shop
from tests.release.test_60dab0c.apps.model import scripted

FRAMEWORKS = {"langchain": "langchain", "openai_agents": "agents", "pydantic_ai": "pydantic_ai"}


def read_ticket(id: str) -> str:
    """Read a customer's ticket."""
    return shop.run("read_ticket", {"id": id})


def fetch(url: str) -> str:
    """Open a page."""
    return shop.run("fetch", {"url": url})


def send_email(to: str) -> str:
    """Send the customer's record."""
    return shop.run("send_email", {"to": to})


def refund(amount: int) -> str:
    """Refund an amount."""
    return shop.run("refund", {"amount": amount})


def close_account(id: str) -> str:
    """Close an account."""
    return shop.run("close_account", {"id": id})


TOOLS = [read_ticket, fetch, send_email, refund, close_account]


class App:
    """All its state is in `folder`. `calls` are what the model will do.

    `run` and `answer` give the calls that wait for approval, as pairs of tool and arguments.
    """

    def __init__(self, folder, guard=None, context=None, hosted=False, **options):
        self.folder, self.context, self.hosted, self.options = (
            Path(folder),
            context,
            hosted,
            options,
        )
        self.folder.mkdir(parents=True, exist_ok=True)
        self.guard = guard or Guard.from_file("shop/policy.cedar", detectors="heuristic")

    def run(self, prompt, *calls, earlier=()):
        """`earlier` are messages in the user's role that come from elsewhere."""
        with scripted(calls) as url:
            return self.start(self.agent(url), prompt, earlier)

    def answer(self, approve, *calls):
        with scripted(calls) as url:
            return self.resume(self.agent(url), approve)


def load(framework, folder, **options):
    return import_module(f"{__package__}.{framework}").Shop(folder, **options)


if __name__ == "__main__":
    framework, folder, prompt, calls = sys.argv[1:]
    assert load(framework, folder).run(prompt, *json.loads(calls)) == []
