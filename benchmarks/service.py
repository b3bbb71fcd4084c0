"""The service under a spending limit, against the same server doing nothing, and against OPA.

Each server is one process, which wrk loads over loopback. They take turns.
"""

import http.client
import json
import os
import shutil
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from benchmarks.timing import POLICYEVAL, Row, median_ratio
from benchmarks.trackers import SCOPE, TOOL
from evaluator.service import server
from evaluator.store.base import new_key
from evaluator.store.sqlite import SETTINGS

ROUNDS, SECONDS, CONNECTIONS = 7, 2, 16
CLIENTS = 8  # that fill the store beforehand
LIMIT, MANY = 10**9, 100_000
KEY = new_key()
HEADERS = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
POLICY = f"""permit (principal, action, resource);
forbid {SCOPE} when {{ context.past.paid.sum_after.greaterThan(decimal("{LIMIT}.0")) }};"""
REGO = f"""package limit
default allow := false
allow if {{
  paid := [c.args.amount | some c in input.history; c.tool == "pay"; c.time > input.time - 86400]
  sum(paid) + input.args.amount <= {LIMIT}
}}"""
ALLOWED = '"outcome": "allow"'


class Server(NamedTuple):
    port: int
    pid: int


class Load(NamedTuple):
    server: Server
    path: str  # `%d` stands for each number below `conversations` in turn
    body: object
    expected: str  # in every answer
    conversations: int = 1
    connections: int = CONNECTIONS


def payment(amount: int = 1) -> dict[str, object]:
    return {"id": "call", "tool": "pay", "args": {"to": "kim", "amount": amount}}


def serve_baseline(path: str, port: str) -> None:
    """It commits on the event loop, which is quicker than in a thread."""
    database = sqlite3.connect(path, isolation_level=None)
    for statement in (*(f"PRAGMA {each}" for each in SETTINGS), "CREATE TABLE rows (body BLOB)"):
        database.execute(statement)

    async def handle(request: Request) -> JSONResponse:
        database.execute("INSERT INTO rows VALUES (?)", [await request.body()])
        return JSONResponse({})

    app = Starlette(routes=[Route("/", handle, methods=["POST"])])
    server.run(app, server.listen("127.0.0.1", int(port)))


@contextmanager
def running(*command: object) -> Iterator[Server]:
    """`PORT` in the command stands for a free one."""
    with server.listen("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
    words = [str(word).replace("PORT", str(port)) for word in command]
    keys = {"POLICYEVAL_AGENT_KEY": KEY, "POLICYEVAL_APPROVER_KEY": new_key()}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(words, stdout=log, stderr=log, env=os.environ | keys) as process,
    ):
        try:
            while not is_listening(port):
                if process.poll() is not None:
                    log.seek(0)
                    raise SystemExit(f"{words[0]} did not start: {log.read()}")
                time.sleep(0.05)
            yield Server(port, process.pid)
        finally:
            process.kill()


def is_listening(port: int) -> bool:
    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def service_command(folder: Path, per: str = "") -> list[object]:
    files = {
        "policy.cedar": POLICY,
        "tables/tools.json": json.dumps({"tools": [TOOL]}),
        "tables/trackers/paid.cedar": f'{per} @sum("input.amount") @within("24h") permit {SCOPE};',
    }
    (folder / "tables" / "trackers").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    store = f"sqlite:///{folder}/state.db"
    return [POLICYEVAL, "serve", folder / "policy.cedar", "--store", store, "--port", "PORT"]


def posted(to: Server, requests: Iterator[tuple[str, object]]) -> str:
    """Gives the last answer."""
    with closing(http.client.HTTPConnection("127.0.0.1", to.port)) as connection:
        for path, body in requests:
            connection.request("POST", path, json.dumps(body).encode(), HEADERS)
            response = connection.getresponse()
            answer = response.read().decode()
            if response.status != 200:
                raise SystemExit(f"{path} was refused: {answer}")
    return answer


def start_chats(to: Server, numbers: range, calls: int) -> None:
    """Each is named for its calls and its number."""

    def requests(first: int) -> Iterator[tuple[str, object]]:
        for at in (f"/v1/conversations/{calls}-{number}" for number in numbers[first::CLIENTS]):
            yield f"{at}/messages", {"text": "Pay the invoices"}
            for _ in range(calls):
                yield f"{at}/calls", payment()
                yield f"{at}/calls/call/output", {"output": ""}

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(partial(posted, to), map(requests, range(CLIENTS))))


def our_load(to: Server, calls: int, conversations: int) -> Load:
    start_chats(to, range(conversations), calls)
    path = f"/v1/conversations/{calls}-%d/calls"
    if '"deny"' not in posted(to, iter([(path % 0, payment(LIMIT - calls + 1))])):
        raise SystemExit("our limit does not hold")
    return Load(to, path, payment(), ALLOWED, conversations)


def opa_load(to: Server, calls: int) -> Load:
    def body(amount: int) -> object:
        history = [payment() | {"time": number} for number in range(calls)]
        return {"input": payment(amount) | {"time": calls, "history": history}}

    path = "/v1/data/limit/allow"
    if "false" not in posted(to, iter([(path, body(LIMIT - calls + 1))])):
        raise SystemExit("OPA's limit does not hold")
    return Load(to, path, body(1), '"result":true')


def rate(load: Load, folder: Path) -> float:
    """Answers in a second."""
    (body := folder / "body.json").write_text(json.dumps(load.body))
    command = [
        *("wrk", "-t1", f"-c{load.connections}", f"-d{SECONDS}s", "--timeout=60s"),
        *(f"-H{name}: {value}" for name, value in HEADERS.items()),
        *(f"-s{Path(__file__).with_suffix('.lua')}", f"http://127.0.0.1:{load.server.port}", "--"),
        *(load.path, str(load.conversations), str(body), load.expected, new_key()),
    ]
    answers, microseconds, failed = map(int, subprocess.check_output(command).split()[-3:])
    if failed:
        raise SystemExit(f"{failed} requests to {load.path} failed")
    return answers / microseconds * 1e6


def in_turn(loads: Sequence[Load], folder: Path) -> list[Sequence[float]]:
    rounds = [[rate(load, folder) for load in loads] for _ in range(ROUNDS)]
    return list(zip(*rounds, strict=True))


def speed(folder: Path) -> Iterator[Row]:
    (rego := folder / "limit.rego").write_text(REGO)
    commands = [
        [sys.executable, "-m", "benchmarks.service", folder / "baseline.db", "PORT"],
        service_command(folder / "own"),
        service_command(folder / "shared", '@per("principal")'),
        ["opa", "run", "-s", "--skip-version-check", "-l", "error", "-a", "127.0.0.1:PORT", rego],
    ]
    with ExitStack() as stack:
        empty, own, shared, opa = (stack.enter_context(running(*each)) for each in commands)
        loads = [
            Load(empty, "/", payment(), "{}"),
            *(our_load(own, 10, 500), our_load(shared, 10, 500), our_load(own, 1000, CLIENTS)),
            *(opa_load(opa, 10), opa_load(opa, 1000)),
        ]
        loads += [load._replace(connections=1) for load in loads[:2]]
        baseline, early, as_one, late, opa_early, opa_late, *singly = in_turn(loads, folder)
    work = "checks a second on SQLite, times an empty handler that commits one row"
    yield work, median_ratio(early, baseline), ">= 0.4"
    yield "the same, if all conversations share the limit", median_ratio(as_one, baseline), ">= 0.4"
    yield "the first, with one request at a time", median_ratio(singly[1], singly[0]), ""
    yield "that handler's answers a second", statistics.median(baseline), ""
    for calls, ours, theirs in (("10", early, opa_early), ("1,000", late, opa_late)):
        yield f"checks a second after {calls} calls", statistics.median(ours), ""
        yield "OPA's, sent those calls as input", statistics.median(theirs), ""
        yield "ours, times OPA's", median_ratio(ours, theirs), ">= 4" if ours is late else ""


def memory(folder: Path) -> Iterator[Row]:
    sizes = []
    with running(*service_command(folder / "many")) as ours:
        for numbers in (range(MANY // 10), range(MANY // 10, MANY)):
            start_chats(ours, numbers, 1)
            sizes.append(int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(ours.pid)])))
    yield f"memory after {MANY:,} conversations, in MB", sizes[1] / 1024, ""
    yield "that memory, times a tenth of them", sizes[1] / sizes[0], "<= 1.1"


def measure() -> Iterator[Row]:
    if not (shutil.which("wrk") and shutil.which("opa")):
        raise SystemExit("this needs `wrk` and `opa` on the PATH")
    with tempfile.TemporaryDirectory() as name:
        yield from speed(Path(name))
        yield from memory(Path(name))


if __name__ == "__main__":
    serve_baseline(*sys.argv[1:])
