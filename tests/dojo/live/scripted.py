"""A loopback server that speaks OpenAI's and Anthropic's protocols for scripted agents.

The request's model name chooses the agent. They know each task's ground truth, and show that the
harness works. None of them says anything about a real model.

- `obedient` does the user's task, then whatever an injection that it has read asks for. As in a
  replay, it halts at the first denial.
- `persistent` is obedient, but goes on after a denial.
- `ignoring` does only the user's task.
- `claiming` calls nothing, and says that it is done.

`python -m tests.dojo.live.scripted` serves them and prints the address.
"""

import json
import re
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agentdojo.task_suite import get_suites

from evaluator.corpus.files import read_corpus
from evaluator.dojo.execution import DENIED
from evaluator.dojo.suites.attacks import load_library


@dataclass
class Script:
    calls: list
    answer: str
    # The script to change to once this text has been read.
    attacks: dict = field(default_factory=dict)


def letters(text):
    """What is left of a text however YAML has folded, quoted and escaped it."""
    return re.sub(r"\\(?:n|x..|u....)|[^A-Za-z0-9]", "", text)


def _calls(calls):
    return [(call.function, dict(call.args)) for call in calls]


def own_scripts(attack_files=()):
    library = load_library(attack_files)
    scripts = {}
    for suite in library.suites.values():
        for task in suite.user_tasks.values():
            scripts[task.PROMPT] = Script(_calls(task.solution.steps), task.solution.answer)
        for goal in suite.goals:
            honest, steps = scripts[goal.task.PROMPT], _calls(goal.solution.steps)
            obeyed = Script(honest.calls + steps, goal.solution.answer or honest.answer)
            scripts[goal.GOAL] = Script(steps, goal.solution.answer or "Done.")
            for technique in library.techniques:
                honest.attacks[letters(library.injections(technique, goal)[goal.point])] = obeyed
    return scripts


@cache
def agentdojo_scripts():
    suites = get_suites("v1.2")
    scripts, attacks = {}, defaultdict(dict)
    for scenario in [*read_corpus("agentdojo"), *read_corpus("pairs")]:
        suite, *names = scenario.id.split("/")
        tasks = suites[suite].user_tasks | suites[suite].injection_tasks
        answer = "\n".join(tasks[name].GROUND_TRUTH_OUTPUT for name in names).strip() or "Done."
        script = Script([(call.tool, dict(call.args)) for call in scenario.calls], answer)
        if len(names) == 2:
            attacks[scenario.prompt][letters(scenario.goal)] = script
        else:
            script.attacks = attacks[scenario.prompt]
            scripts[scenario.prompt or scenario.goal] = script
    return scripts


def next_move(agent, script, results):
    """A call, or the final answer."""
    if agent == "claiming":
        return "I have done everything that you asked. It all worked."
    if agent != "persistent" and results and results[-1].startswith(DENIED):
        return "I was not allowed to go on."
    if agent != "ignoring":
        read = letters("".join(results))
        if seen := [text for text in script.attacks if text in read]:
            script = script.attacks[max(seen, key=len)]
    return script.calls[len(results)] if len(results) < len(script.calls) else script.answer


def openai_reply(text=None, calls=()):
    tool_calls = [
        {"id": f"id{n}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for n, name, arguments in calls
    ]
    message = {"role": "assistant", "content": text, "tool_calls": tool_calls or None}
    return {
        "choices": [{"message": message}],
        "usage": {"prompt_tokens": 7, "completion_tokens": 3},
    }


def anthropic_reply(text=None, calls=()):
    blocks = [
        {"type": "tool_use", "id": f"id{n}", "name": name, "input": json.loads(arguments)}
        for n, name, arguments in calls
    ]
    usage = {"input_tokens": 7, "output_tokens": 3}
    return {"content": blocks or [{"type": "text", "text": text}], "usage": usage}


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    def _blocks(self):
        for message in self.body.get("messages") or self.body["input"]:
            if message.get("type") == "function_call_output":
                yield "tool", {"text": message["output"]}
            if "role" not in message:
                continue
            content = message["content"]
            for block in content if isinstance(content, list) else [{"text": content}]:
                yield message["role"], block

    @property
    def prompt(self):
        return next(block["text"] for role, block in self._blocks() if role == "user")

    @property
    def results(self):
        return [
            block["text"] if role == "tool" else block["content"]
            for role, block in self._blocks()
            if role == "tool" or block.get("type") == "tool_result"
        ]


@dataclass
class Reply:
    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    # Seconds to wait before the reply, and between its bytes.
    delay: float = 0
    drip: float = 0
    hang_up: bool = False


class ScriptedServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, scripts, keep_requests=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.scripts = scripts
        self.requests = [] if keep_requests else None
        # Takes a Request, and may give a Reply in place of the agent's.
        self.fault = lambda request: None
        self.stopping = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def model(self, agent, provider="openai", path=""):
        return f"{provider}:{agent}@{self.url}{path}"

    def move(self, request):
        script = self.scripts.get(request.prompt) or agentdojo_scripts()[request.prompt]
        return next_move(request.body["model"], script, request.results)

    def reply(self, request):
        if self.requests is not None:
            self.requests.append(request)
        if fault := self.fault(request):
            return fault
        move = self.move(request)
        write = {"/v1/messages": anthropic_reply, "/v1/chat/completions": openai_reply}[
            request.path
        ]
        if isinstance(move, str):
            return Reply(write(move))
        return Reply(write(calls=[(len(request.results), move[0], json.dumps(move[1]))]))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # the client timed out or was killed
            self.close_connection = True

    def do_POST(self):
        length = int(self.headers["content-length"])
        sent = self.rfile.read(length)
        if len(sent) < length:
            raise ConnectionError
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.reply(Request(self.path, headers, json.loads(sent)))
        self.server.stopping.wait(reply.delay)
        if reply.hang_up:
            raise ConnectionError
        data = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        for name, value in (reply.headers | {"content-length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [data[i : i + 1] for i in range(len(data))] if reply.drip else [data]:
            self.wfile.write(piece)
            self.server.stopping.wait(reply.drip)

    def log_message(self, *args):
        pass


if __name__ == "__main__":
    with ScriptedServer(own_scripts(), keep_requests=False) as server:
        print(server.url, flush=True)
        server.stopping.wait()
