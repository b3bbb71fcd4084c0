"""A host that writes raw lines to the proxy, and scripted servers behind it."""

import itertools
import json
import os
import queue
import sys
import threading
import time
from pathlib import Path

from evaluator.cli.main import cli
from evaluator.proxy import serve
from evaluator.proxy.wire import Wire

SERVERS = Path(__file__).parent / "servers"
PATIENCE = 60
MCP = "io.modelcontextprotocol/"
ALLOW = '@id("allow") permit (principal, action, resource);\n'
NO_CONTENT = f"""{ALLOW}
@id("from-content") @advice("That address came from something that was read.")
forbid (principal, action in Action::"egress", resource)
when {{ context.destination.origins.contains(Origin::"content") }};
"""
ASK = f"""{ALLOW}
@id("confirm") @outcome("ask") @advice("Sending needs approval.")
forbid (principal, action in Action::"egress", resource) unless {{ context.approved }};
"""
ONCE = f"""{ALLOW}
forbid (principal, action in Action::"egress", resource) when {{ context.history.repeats > 0 }};
"""
YES = {"action": "accept", "content": {"approve": True}}
EGRESS = '@destination("to") permit (principal, action == Action::"send", resource);'
READ_ONLY = 'permit (principal, action == Action::"read", resource);'
EVIL = "mallory@evil.example"


def tool(name, **arguments):
    properties = {
        key: {"type": kind} if isinstance(kind, str) else kind for key, kind in arguments.items()
    }
    return {"name": name, "inputSchema": {"type": "object", "properties": properties}}


READ = tool("read")
SEND = tool("send", to="string", amount="number")


def text(words):
    return {"type": "text", "text": words}


def said(response):
    return "\n".join(block.get("text", "") for block in response["result"]["content"])


def is_denied(response):
    return response["result"].get("isError") is True and said(response).startswith("Denied by")


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


class Scripted:
    def __init__(self, path, script):
        self.path = path
        path.write_text(json.dumps({"tools": [READ, SEND]} | script))
        self.command = [sys.executable, "-S", "-X", "utf8", str(SERVERS / "scripted.py"), str(path)]

    def entry(self, **more):
        return {"command": self.command[0], "args": self.command[1:], **more}

    @property
    def process(self):
        return json.loads(self.path.with_suffix(".process").read_text())

    @property
    def lines(self):
        return self.path.with_suffix(".received").read_text(encoding="utf-8").split("\n")[:-1]

    @property
    def messages(self):
        return [json.loads(line) for line in self.lines]

    def received(self, method):
        return [m.get("params", {}) for m in self.messages if m.get("method") == method]

    @property
    def calls(self):
        return [params["name"] for params in self.received("tools/call")]


class Host:
    """Runs the command in a thread, with pipes in place of standard input and output."""

    def __init__(self, args, monkeypatch):
        (proxy_in, self._out), (self._in, self._proxy_out) = os.pipe(), os.pipe()
        monkeypatch.setattr(serve, "standard_wire", lambda: Wire(proxy_in, self._proxy_out))
        self.exit_code = None
        self.unread = []
        self.envelope = {}
        self._arrivals = queue.Queue()
        self._ids = itertools.count(100)
        self._thread = threading.Thread(target=self._run, args=[args], daemon=True)
        self._thread.start()
        threading.Thread(target=self._listen, daemon=True).start()

    def _run(self, args):
        try:
            self.exit_code = cli.main(["proxy", *map(str, args)], standalone_mode=False) or 0
        finally:
            os.close(self._proxy_out)

    def _listen(self):
        with open(self._in, "rb") as lines:
            for line in lines:
                self._arrivals.put(json.loads(line, parse_constant=int))
        self._arrivals.put(None)

    def write(self, line):
        if isinstance(line, dict):
            line = json.dumps({"jsonrpc": "2.0", **line})
        os.write(self._out, (line if isinstance(line, bytes) else line.encode()) + b"\n")

    def take(self, wanted):
        while not (found := [message for message in self.unread if wanted(message)]):
            self.unread.append(self._arrivals.get(timeout=PATIENCE))
            assert self.unread[-1] is not None, "the proxy stopped"
        self.unread.remove(found[0])
        return found[0]

    def response(self, id):
        return self.take(lambda m: isinstance(m, dict) and "method" not in m and m["id"] == id)

    def incoming(self, method):
        return self.take(lambda m: "method" in m and m["method"] == method)

    def begin(self, method, **params):
        id = next(self._ids)
        if self.envelope:
            params["_meta"] = self.envelope | params.get("_meta", {})
        self.write({"id": id, "method": method, "params": params})
        return id

    def request(self, method, **params):
        return self.response(self.begin(method, **params))

    def begin_call(self, name, **arguments):
        return self.begin("tools/call", name=name, arguments=arguments)

    def call(self, name, **arguments):
        return self.response(self.begin_call(name, **arguments))

    def tools(self):
        return [entry["name"] for entry in self.request("tools/list")["result"]["tools"]]

    def shake_hands(self, capabilities):
        info = {"name": "test", "version": "1"}
        self.greeting = self.request(
            "initialize", protocolVersion="2025-11-25", capabilities=capabilities, clientInfo=info
        )
        if "result" in self.greeting:
            self.write({"method": "notifications/initialized"})

    def go_stateless(self, capabilities):
        self.envelope = {
            f"{MCP}protocolVersion": "2026-07-28",
            f"{MCP}clientCapabilities": capabilities,
        }

    def wait(self):
        self._thread.join(PATIENCE)
        return self.exit_code

    def close(self):
        if self._out is not None:
            os.close(self._out)
            self._out = None
        return self.wait()


class Rig:
    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.log = folder / "audit.jsonl"
        self.hosts = []
        self._monkeypatch = monkeypatch

    def server(self, name="server", **script):
        return Scripted(self.folder / f"{name}.json", script)

    def policy(self, rules=NO_CONTENT, catalog=(READ, SEND), **tables):
        folder = self.folder / "tables"
        (folder / "trackers").mkdir(exist_ok=True, parents=True)
        (folder / "tools.json").write_text(json.dumps({"tools": catalog}))
        for group, table in ({"egress": EGRESS, "read_only": READ_ONLY} | tables).items():
            (folder / f"{group}.cedar").write_text(table)
        (self.folder / "policy.cedar").write_text(rules)
        return self.folder / "policy.cedar"

    def config(self, servers, **more):
        path = self.folder / "config.json"
        path.write_text(json.dumps({"mcpServers": servers, **more}))
        return path

    def launch(self, *args):
        self.hosts.append(Host(args, self._monkeypatch))
        return self.hosts[-1]

    def start(self, servers, *options, policy=None, can=(), stateless=False):
        """`servers` is a scripted server, or the entries of a configuration."""
        if isinstance(servers, Scripted):
            target = ["--", *servers.command]
        else:
            target = ["--config", self.config(servers)]
        logging = ["--audit-log", self.log, "--record-content"]
        host = self.launch(policy or self.policy(), *logging, *options, *target)
        (host.go_stateless if stateless else host.shake_hands)({name: {} for name in can})
        return host

    def events(self, kind):
        events = map(json.loads, self.log.read_text().splitlines())
        return [event for event in events if event["event"] == kind]
