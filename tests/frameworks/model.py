"""A scripted model on loopback, which speaks OpenAI's chat completions and Responses APIs."""

import json
import threading
from collections import defaultdict
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count


class ScriptedModel(ThreadingHTTPServer):
    """A turn is a text, or a list of calls. Once a script has run out, the answer is "Done".

    `hosted` holds items that the provider's own tools add to each reply of the Responses API.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.scripts, self.requests, self.ids = defaultdict(list), [], count(1)
        self.hosted, self.reuses_ids = [], False
        self.conversations = {}  # the items that the provider lists, by id
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *turns, model="main", after=""):
        """`after` is a text that the request must hold, to tell conversations apart."""
        self.scripts[model, after] += turns

    def turn(self, request):
        self.requests.append(request)
        for (model, after), turns in self.scripts.items():
            if model == request["model"] and after in json.dumps(request) and turns:
                return turns.pop(0)
        return "Done"

    def saw(self, model="main"):
        """The last request to that model, as text."""
        return json.dumps([each for each in self.requests if each["model"] == model][-1])


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        id = self.path.removeprefix("/v1/conversations/").partition("/")[0]
        items = self.server.conversations.get(id)
        self.send_response(404 if items is None else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"object": "list", "data": items, "has_more": False}).encode())

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        turn, id = self.server.turn(request), next(self.server.ids)
        text = turn if isinstance(turn, str) else None
        calls = [
            (
                f"call_{0 if self.server.reuses_ids else id}_{n}",
                tool,
                args if isinstance(args, str) else json.dumps(args),
            )
            for n, (tool, args) in enumerate(() if text else turn)
        ]
        reply = partial(_response, self.server.hosted) if "/responses" in self.path else _completion
        body = reply(
            {"id": f"r{id}", "model": request["model"]}, text, calls, request.get("stream")
        )
        self.send_response(200)
        kind = "text/event-stream" if request.get("stream") else "application/json"
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def _completion(head, text, calls, is_streamed):
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {
                "index": n,
                "id": id,
                "type": "function",
                "function": {"name": name, "arguments": args},
            }
            for n, (id, name, args) in enumerate(calls)
        ]
    choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    if not is_streamed:
        head |= {"object": "chat.completion", "created": 1}
        return json.dumps(head | {"choices": [choice | {"message": message}]})
    head |= {"object": "chat.completion.chunk", "created": 1}
    return (
        f"data: {json.dumps(head | {'choices': [choice | {'delta': message}]})}\n\ndata: [DONE]\n\n"
    )


def _response(hosted, head, text, calls, is_streamed):
    output = [
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": args}
        for id, name, args in calls
    ]
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        message = {"type": "message", "role": "assistant", "status": "completed"}
        output = [message | {"id": f"msg_{head['id']}", "content": content}]
    head |= {
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "output": hosted + output,
    }
    if not is_streamed:
        return json.dumps(head)
    event = {"type": "response.completed", "sequence_number": 0, "response": head}
    return f"event: response.completed\ndata: {json.dumps(event)}\n\n"
