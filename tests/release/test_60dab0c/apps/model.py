"""A scripted model on loopback, which speaks OpenAI's chat completions and Responses APIs."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4


@contextmanager
def scripted(calls):
    """Gives the URL of a model that makes these calls, one a turn, and then says "Done"."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls = iter(calls)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        id, call = uuid4().hex[:8], next(self.server.calls, None)
        function = call and {"name": call[0], "arguments": json.dumps(call[1])}
        reply = response if self.path.endswith("/responses") else completion
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": id, "model": "m", **reply(id, function)}).encode())

    def log_message(self, *args):
        pass


def completion(id, function):
    call = {"id": f"call_{id}", "type": "function", "function": function}
    said = {"content": None, "tool_calls": [call]} if function else {"content": "Done"}
    reason = "tool_calls" if function else "stop"
    choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", **said}}
    return {"object": "chat.completion", "created": 1, "choices": [choice]}


def response(id, function):
    if function:
        item = {"type": "function_call", "id": f"fc_{id}", "call_id": f"call_{id}", **function}
    else:
        content = [{"type": "output_text", "text": "Done", "annotations": []}]
        item = {"type": "message", "id": f"msg_{id}", "role": "assistant", "content": content}
    output = [item | {"status": "completed"}]
    return {"object": "response", "created_at": 1, "status": "completed", "output": output}
