"""`run` and `diff --corpus` on long logs, against a tenth of each. Whole processes.

The corpus is copies of `pairs`. An audit log has two lines for each call, which must be sorted by
conversation, and every call in it is judged. In the corpus a third are not, since a replay halts.
"""

import gzip
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.timing import POLICYEVAL, Cost, Row, process_cost

CALLS, DIFF_CALLS = 1_000_000, 300_000
CORPUS, AUDIT_LOG = "corpus.jsonl.gz", "audit.jsonl"
COPY = "#copy#"


def write_logs(folder: Path, sizes: dict[str, list[int]]) -> None:
    """Copies of `pairs`, each with ids and outputs of its own.

    Our own writers make one. The others are its text with another number, which is far quicker.
    """
    from evaluator import Guard, read_corpus
    from evaluator.corpus.files import write_corpus

    scenarios = [
        replace(
            each,
            id=f"{COPY}/{each.id}",
            twin=each.twin and f"{COPY}/{each.twin}",
            steps=tuple(replace(s, output=f"{COPY} {(s.output or '')[:300]}") for s in each.calls),
        )
        for each in read_corpus("pairs")
    ]
    write_corpus(folder / CORPUS, scenarios)
    guard = Guard.from_file("allow_all", audit_log=folder / AUDIT_LOG, record_content=True)
    for number, scenario in enumerate(scenarios):
        conversation = guard.conversation(scenario.prompt, id=f"{COPY}/{number}")
        for step in scenario.calls:
            conversation.check(step.tool, step.args)
            conversation.observe(step.tool, step.args, step.output)
    calls = sum(len(each.calls) for each in scenarios)
    for name, counts in sizes.items():
        opened = gzip.open if name == CORPUS else open
        with opened(folder / name, "rb") as stream:
            text = stream.read()
        for count in counts:
            with opened(folder / f"{count}-{name}", "wb") as stream:
                for copy in range(max(1, round(count / calls))):
                    stream.write(text.replace(COPY.encode(), b"%d" % copy))


def growth(work: str, small: Cost, large: Cost) -> Iterator[Row]:
    yield f"{work}, in seconds", large.wall_seconds, ""
    yield "its time, times a tenth of them", large.wall_seconds / small.wall_seconds, "<= 12"
    yield "its peak memory, in MB", large.peak_megabytes, "<= 500"
    memory = large.peak_megabytes / small.peak_megabytes
    yield "that memory, times a tenth of them", memory, "<= 1.5"


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        # In another process, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, "-m", __name__, folder], check=True)

        def cost(calls: int, name: str, *args: str) -> Cost:
            return process_cost([POLICYEVAL, *args, "--corpus", f"{folder}/{calls}-{name}"])

        def costs(calls: int, name: str, *args: str) -> list[Cost]:
            return [cost(size, name, *args) for size in (calls // 10, calls)]

        small, corpus = costs(CALLS, CORPUS, "run", "flow_guard")
        yield from growth(f"`run` on a corpus of {CALLS:,} calls", small, corpus)
        parallel = cost(CALLS, CORPUS, "run", "flow_guard", "--jobs")
        if parallel.stdout != corpus.stdout:
            raise SystemExit("--jobs gave another result")
        yield "with `--jobs`, times faster", corpus.wall_seconds / parallel.wall_seconds, ""

        small, log = costs(CALLS, AUDIT_LOG, "run", "flow_guard")
        yield from growth("`run` on an audit log of the same calls", small, log)
        yield "its time, times the corpus's", log.wall_seconds / corpus.wall_seconds, "<= 2"

        small, large = costs(DIFF_CALLS, CORPUS, "diff", "deny_egress", "flow_guard")
        yield from growth(f"`diff --corpus` on {DIFF_CALLS:,} calls", small, large)


if __name__ == "__main__":
    lengths = [CALLS // 10, CALLS]
    write_logs(
        Path(sys.argv[1]), {CORPUS: [*lengths, DIFF_CALLS // 10, DIFF_CALLS], AUDIT_LOG: lengths}
    )
