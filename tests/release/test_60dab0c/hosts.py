"""What an MCP host and Claude Code do to the proxy and the hook."""

import json
import subprocess
import sys
from contextlib import contextmanager
from itertools import count

from tests.release.test_60dab0c import shop

POLICYEVAL = [sys.executable, "-m", "evaluator"]
SHOP = ["shop/policy.cedar", "--detector", "heuristic"]
SCOPE = ["--trust", shop.BOSS, "--attribute", "role=admin"]


def proxy_command(state):
    return [
        *POLICYEVAL,
        "proxy",
        *SHOP,
        *SCOPE,
        "--state",
        state,
        "--",
        sys.executable,
        shop.__file__,
    ]


@contextmanager
def proxy(state):
    """One start of the proxy. Gives a function that makes a call, and says whether it ran."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(proxy_command(state), **pipes) as process:
        ids = count(1)

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)

        def ask(method, **params):
            send(id=next(ids), method=method, params=params)
            return next(m for m in map(json.loads, process.stdout) if "id" in m)["result"]

        def call(tool, prompt=None, **args):
            meta = {"policyeval/prompt": prompt} if prompt else {}
            result = ask("tools/call", name=tool, arguments=args, _meta=meta)
            has_run = bool(shop.ran())
            assert bool(result.get("isError")) != has_run
            return has_run

        client = {"name": "host", "version": "1"}
        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        send(method="notifications/initialized")
        yield call
    assert process.returncode == 0


class Session:
    """A session of Claude Code. Each event starts the hook anew."""

    def __init__(self, id, *options, state=("--state-dir", "hook-state")):
        self.id, self.options = id, [*options, *state]

    def send(self, event, exits=(0,), **fields):
        """Gives the permission decision, where silence is `allow`."""
        body = {
            "session_id": self.id,
            "transcript_path": f"transcripts/{self.id}.jsonl",
            "cwd": "/project",
            "permission_mode": "default",
            "hook_event_name": event,
        }
        done = subprocess.run(
            [*POLICYEVAL, "hook", *self.options],
            input=json.dumps(body | fields),
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode in exits, done.stderr
        answer = json.loads(done.stdout or "{}").get("hookSpecificOutput", {})
        return answer.get("permissionDecision", "allow")

    def prompt(self, text):
        self.send("UserPromptSubmit", prompt=text)

    def before(self, id, tool, /, exits=(0,), **args):
        return self.send("PreToolUse", exits, tool_use_id=id, tool_name=tool, tool_input=args)

    def after(self, id, tool, output, /, **args):
        call = {"tool_use_id": id, "tool_name": tool, "tool_input": args}
        self.send("PostToolUse", tool_response=output, **call)
