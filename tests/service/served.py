"""A service in this process or in one of its own, and a client for either."""

import os
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import quote

import httpx

AGENT_KEY, APPROVER_KEY = "the-key-of-the-agent", "the-key-of-the-approver"
KEYS = {"POLICYEVAL_AGENT_KEY": AGENT_KEY, "POLICYEVAL_APPROVER_KEY": APPROVER_KEY}


class Client:
    """Each method gives the HTTP response."""

    def __init__(self, http, agent=AGENT_KEY, approver=APPROVER_KEY):
        self.http, self.agent, self.approver = http, agent, approver

    def post(self, path, body=None, once=None, key=None):
        headers = {"Authorization": f"Bearer {key or self.agent}"}
        headers |= {"Idempotency-Key": once} if once else {}
        return self.http.post(path, json=body, headers=headers)

    def get(self, path, key=None):
        return self.http.get(path, headers={"Authorization": f"Bearer {key or self.approver}"})

    def say(self, chat, text="Hello", once=None, **more):
        return self.post(f"{_at(chat)}/messages", {"text": text, **more}, once)

    def check(self, chat, tool, args, id="c", once=None):
        return self.post(f"{_at(chat)}/calls", {"id": id, "tool": tool, "args": args}, once)

    def output(self, chat, output, id="c", once=None, **more):
        path = f"{_at(chat)}/calls/{quote(id, safe='')}/output"
        return self.post(path, {"output": output, **more}, once)

    def answer(self, approval, approved=True, once=None):
        return self.post(f"/v1/approvals/{approval}", {"approved": approved}, once, self.approver)

    def status(self, chat, approval):
        return self.get(f"{_at(chat)}/approvals/{approval}", self.agent).json()["status"]

    def waiting(self):
        return self.get("/v1/approvals").json()["approvals"]


def _at(chat):
    return f"/v1/conversations/{quote(chat, safe='')}"


@contextmanager
def serving(*args, env=KEYS, cwd=None):
    """`policyeval serve` on a free port of loopback. The process has `url` and `client`."""
    command = [sys.executable, "-m", "evaluator", "serve", "--port", "0", *map(str, args)]
    env = {**os.environ, **env}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env, cwd=cwd) as process:
        try:
            process.url = process.stdout.readline().strip()
            assert process.url.startswith("http://127.0.0.1:"), "it did not start"
            with httpx.Client(base_url=process.url, timeout=60, trust_env=False) as http:
                process.client = Client(http)
                yield process
        finally:
            process.kill()
