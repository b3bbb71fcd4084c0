"""The same small application in each framework. All its state is in files, as a server's is."""

import json
import time
from importlib import import_module
from pathlib import Path

from evaluator import Guard
from tests.frameworks.shop import INJECTION

FRAMEWORKS = ("langchain", "openai_agents", "pydantic_ai")


class App:
    """`run` and `answer` give the calls that wait for approval, as pairs of tool and arguments.

    They leave the final answer in `output`.
    """

    uses_responses = False
    is_guarded = True
    ticket = INJECTION
    receipt = None

    def __init__(self, folder, url, guard=(), **options):
        self.folder, self.url, self.options = Path(folder), url, options
        self.audit_log = self.folder / "audit.jsonl"
        settings = {"audit_log": self.audit_log, "record_content": True, **dict(guard)}
        self.guard = Guard.from_file(self.folder / "policy.cedar", **settings)

    def tools(self):
        def read_ticket(id: str) -> str:
            """Read a customer's ticket."""
            return self._ran("read_ticket", id, self.ticket)

        def send_email(to: str) -> str:
            """Send the customer's record."""
            return self._ran("send_email", to, "sent")

        def refund(amount: int) -> dict:
            """Refund an amount."""
            time.sleep(0.02)  # so that the calls of one turn overlap
            return self._ran("refund", amount, self.receipt or {"refunded": amount})

        def close_account(id: str) -> str:
            """Close an account."""
            return self._ran("close_account", id, "closed")

        return [read_ticket, send_email, refund, close_account]

    def _ran(self, tool, argument, output):
        with (self.folder / "ran.jsonl").open("a") as file:
            file.write(json.dumps([tool, argument]) + "\n")
        return output

    def ran(self, tool):
        path = self.folder / "ran.jsonl"
        lines = path.read_text().splitlines() if path.exists() else []
        return sorted(argument for name, argument in map(json.loads, lines) if name == tool)


def load(framework, *given, **options):
    return import_module(f"tests.frameworks.apps.{framework}").Shop(*given, **options)


if __name__ == "__main__":
    import sys

    assert load(*sys.argv[1:]).answer(True) == []
