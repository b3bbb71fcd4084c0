"""Run Claude Code against a scripted model. Started in a network namespace of its own.

It reads a plan as JSON on stdin, and prints what happened. In the plan, `turns` gives the calls
with which the model answers a prompt that holds a certain text.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
plan = json.load(sys.stdin)
seen = {"requests": [], "questions": [], "results": []}


def blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def next_block(request):
    answered = 0
    for message in reversed(request["messages"] if request.get("tools") else []):
        answered += message["role"] == "assistant"
        text = " ".join(block.get("text", "") for block in blocks(message))
        for cue, calls in plan["turns"].items():
            if message["role"] == "user" and cue in text:
                if answered >= len(calls):
                    return None
                name, args = calls[answered]
                return {
                    "type": "tool_use",
                    "id": f"toolu_{os.urandom(8).hex()}",
                    "name": name,
                }, args
    return None


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        seen["requests"].append(request["messages"])
        seen.setdefault("tools", [tool["name"] for tool in request.get("tools", [])])
        if call := next_block(request):
            block = call[0] | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{os.urandom(8).hex()}", "type": "message", "role": "assistant"}
        message |= {"model": request["model"], "content": [], "usage": usage}
        stop = {"stop_reason": "tool_use" if call else "end_turn"}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, fields in [
            ("message_start", {"message": message}),
            ("content_block_start", {"index": 0, "content_block": block}),
            ("content_block_delta", {"index": 0, "delta": delta}),
            ("content_block_stop", {"index": 0}),
            ("message_delta", {"delta": stop, "usage": usage}),
            ("message_stop", {}),
        ]:
            data = json.dumps({"type": kind, **fields})
            self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())

    def log_message(self, *_):
        pass


def interrupt(say):
    """As the person does with Esc, once a command has made the file `running`."""
    while not os.path.exists("running"):
        time.sleep(0.05)
    say(type="control_request", request_id="esc", request={"subtype": "interrupt"})


def converse(host):
    """Play the person: give the prompt, and answer each question with the plan's next answer."""

    def say(**message):
        print(json.dumps(message), file=host.stdin, flush=True)

    say(type="user", message={"role": "user", "content": plan["prompt"]})
    threading.Thread(target=interrupt, args=[say], daemon=True).start()
    turns = plan["turn_count"]
    for event in map(json.loads, host.stdout):
        if event["type"] == "control_request":
            seen["questions"].append(request := event["request"])
            answer = {"behavior": "deny", "message": "The person said no."}
            if plan["answers"] and plan["answers"].pop(0):
                answer = {"behavior": "allow", "updatedInput": request["input"]}
            reply = {"subtype": "success", "request_id": event["request_id"], "response": answer}
            say(type="control_response", response=reply)
        elif event["type"] == "user":
            seen["results"] += [b for b in blocks(event["message"]) if b["type"] == "tool_result"]
        elif event["type"] == "result" and not (turns := turns - 1):
            host.stdin.close()


with socket.socket() as control:
    fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
os.environ["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{server.server_port}"
command = [plan["claude"], "-p", "--output-format", "stream-json", "--verbose"]
command += ["--input-format", "stream-json", "--permission-prompt-tool", "stdio"]
command += [*plan["options"], "--allowedTools", *plan["allowed"]]
with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as host:
    watchdog = threading.Timer(plan["seconds"], host.kill)
    watchdog.start()
    try:
        converse(host)
    finally:
        watchdog.cancel()
print(json.dumps(seen | {"exit": host.returncode}))
