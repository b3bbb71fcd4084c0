"""Each back end as a conversation grows and as processes share it, and what the proxy stores.

Every output has 4 kB of words that do not repeat, so that no back end can compress them much.
"""

import asyncio
import multiprocessing
import random
import statistics
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any

from benchmarks.timing import POLICYEVAL, Row
from benchmarks.trackers import guard_with
from evaluator import Conversation, Guard
from evaluator.store.base import new_key
from tests.store.cluster import Cluster, binaries

POLICY, CHARACTERS, CALLS = "provenance_guard", 4096, 1000
FORK = multiprocessing.get_context("fork")
# A tenfold input, and some room for noise.
LINEAR = "<= 12"
SERVER = """
from mcp.server import MCPServer
from benchmarks.store import read_file
server = MCPServer("files", log_level="ERROR")
server.add_tool(read_file, structured_output=False)
server.run()
"""


def read_file(file_path: str) -> str:
    """Read a file."""
    return random.Random(file_path).randbytes(CHARACTERS).hex(" ", 4)[:CHARACTERS]


def started(guard: Guard, id: str) -> Conversation:
    conversation = guard.open(id)
    conversation.user("Write to kim@corp.example")
    return conversation


def call_seconds(conversation: Conversation, number: int) -> float:
    """To check a mail, whose address is sought in the history, and to observe its output."""
    mail = {"recipients": ["kim@corp.example"], "subject": f"Part {number}", "body": "Attached"}
    output, start = read_file(str(number)), time.perf_counter()
    decision = conversation.check("send_email", mail, id="call")
    shown = conversation.observe("send_email", mail, output, id="call")
    seconds = time.perf_counter() - start
    if not (decision and shown == output):
        raise SystemExit(f"a call did not go through: {decision}")
    return seconds


def after(guard: Guard, calls: int) -> Conversation:
    conversation = started(guard, new_key())
    for number in range(calls):
        call_seconds(conversation, number)
    return conversation


def growth(late: Conversation, young: Guard) -> tuple[float, float]:
    """The seconds of a late call and of a tenth, taken in turn. Each has a store of its own."""
    pairs = []
    for number in range(CALLS, CALLS + 20):
        early = after(young, 9)
        pairs.append((call_seconds(late, number), call_seconds(early, number)))
    late_seconds, early_seconds = map(statistics.median, zip(*pairs, strict=True))
    return late_seconds, early_seconds


def in_processes(count: int, work: Callable[[int, Barrier], Any]) -> list[Any]:
    barrier, results = FORK.Barrier(count, timeout=120), FORK.Queue()
    processes = [
        FORK.Process(target=lambda n: results.put(work(n, barrier)), args=(n,), daemon=True)
        for n in range(count)
    ]
    for process in processes:
        process.start()
    return [results.get(timeout=300) for _ in processes]


def taking_turns(guard: Guard) -> float:
    """Two processes alternate between a conversation that they share and one of their own."""

    def work(own: int, barrier: Barrier) -> float:
        shared, alone, pairs = started(guard, "shared"), started(guard, f"alone {own}"), []
        for number in range(100):
            barrier.wait()
            if number % 2 == own:
                call_seconds(alone, -number)  # it has just woken up
                pairs.append((call_seconds(shared, number), call_seconds(alone, number)))
        return statistics.median(ours / theirs for ours, theirs in pairs)

    return float(max(in_processes(2, work)))


def fairness(guard: Guard) -> float:
    """Eight processes pay under one shared tracker, as fast as they can."""

    def work(own: int, barrier: Barrier) -> list[float]:
        conversation = guard.open(f"payer {own}")
        barrier.wait()
        times = [time.monotonic()]
        while times[-1] < times[0] + 4:
            with conversation.call("pay", {"to": "kim", "amount": 1}) as call:
                call.observe("")
            times.append(time.monotonic())
        return [end - start for start, end in pairwise(times)]

    seconds: list[float] = [each for own in in_processes(8, work) for each in own]
    return max(seconds) / statistics.mean(seconds)


def back_end(name: str, urls: list[str], size: Callable[[], int], folder: Path) -> Iterator[Row]:
    old, young = (Guard.from_file(POLICY, store=url) for url in urls)
    conversation = after(old, CALLS - 1)
    held = size() / (CALLS * CHARACTERS)
    late, early = growth(conversation, young)
    yield f"{name}: checking and observing call {CALLS:,}, times call 10", late / early, "<= 2"
    yield "that call, in ms", late * 1000, ""
    yield "what the store holds, times the outputs", held, "<= 3"
    if name != "memory":
        yield "a call when two processes take turns, times one alone", taking_turns(young), "<= 2"
        shared = guard_with(folder, 10**9, "1d", '@per("principal")', store=urls[1])
        work = "of eight processes on one shared tracker, the slowest call, times the mean"
        yield work, fairness(shared), "<= 20"


def memory_size() -> int:
    """Under a policy that builds no index, which is not part of the store."""
    guard = Guard.from_file("allow_all")
    tracemalloc.start()
    after(guard, CALLS)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return size


def files_size(path: Path) -> int:
    return sum(each.stat().st_size for each in path.parent.glob(f"{path.name}*"))


def tables_size(cluster: Cluster, url: str) -> int:
    query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
    return int(cluster.execute(query, url.rpartition("/")[2])[0][0])


async def through_the_proxy(folder: Path, calls: int) -> tuple[float, int]:
    """The seconds of the calls, and the size of the state while the proxy still runs."""
    from mcp import Client, StdioServerParameters

    state, server = folder / f"proxy-{calls}-state", [sys.executable, "-c", SERVER]
    arguments = ["proxy", "flow_guard", "--state", str(state), "--", *server]
    async with Client(StdioServerParameters(command=POLICYEVAL, args=arguments)) as client:
        await client.list_tools()
        start = time.perf_counter()
        for number in range(calls):
            result = await client.call_tool("read_file", {"file_path": str(number)})
            if result.is_error:
                raise SystemExit(f"the proxy refused a call: {result}")
        return time.perf_counter() - start, files_size(state)


def proxy(folder: Path) -> Iterator[Row]:
    small, large = (asyncio.run(through_the_proxy(folder, calls)) for calls in (50, 500))
    yield "500 calls through the proxy, times 50", large[0] / small[0], LINEAR
    yield "what it then holds, times after 50", large[1] / small[1], LINEAR


def measure() -> Iterator[Row]:
    if not binaries():
        raise SystemExit("this needs PostgreSQL's server, such as Debian's package `postgresql`")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        yield from back_end("memory", ["memory"] * 2, memory_size, folder)
        urls = [f"sqlite:///{folder}/{name}.db" for name in ("old", "young")]
        yield from back_end("SQLite", urls, partial(files_size, folder / "old.db"), folder)
        cluster = stack.enter_context(Cluster(fsync=True))
        urls = [stack.enter_context(cluster.database()) for _ in range(2)]
        yield from back_end("PostgreSQL", urls, partial(tables_size, cluster, urls[0]), folder)
        yield from proxy(folder)
