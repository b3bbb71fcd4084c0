"""`run` and `diff --corpus` on a million calls, against a hundred thousand."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

from benchmarks.timing import POLICYEVAL, Row, process_cost

SMALL, LARGE = 100_000, 1_000_000
FORMS = {"corpus": "corpus.jsonl.gz", "audit log": "audit.jsonl"}
JOBS = (
    ("run", "corpus", ["run", "flow_guard"]),
    ("diff", "corpus", ["diff", "deny_egress", "flow_guard"]),
    ("run", "audit log", ["run", "flow_guard"]),
)


def write_logs(folder: Path, calls: int) -> None:
    """Copies of `pairs`, each with ids and outputs of its own, as a corpus and as an audit log."""
    from evaluator import Guard, Scenario, read_corpus
    from evaluator.corpus.files import write_corpus

    def copies() -> Iterator[Scenario]:
        pairs, left = list(read_corpus("pairs")), calls
        for copy in count():
            for scenario in pairs:
                steps = [
                    replace(s, output=f"{copy} {(s.output or '')[:300]}") for s in scenario.calls
                ]
                twin = scenario.twin and f"{copy}/{scenario.twin}"
                yield replace(scenario, id=f"{copy}/{scenario.id}", twin=twin, steps=tuple(steps))
                if (left := left - len(steps)) <= 0:
                    return

    write_corpus(folder / FORMS["corpus"], copies())
    guard = Guard.from_file("allow_all", audit_log=folder / FORMS["audit log"], record_content=True)
    for scenario in copies():
        conversation = guard.conversation(scenario.prompt)
        for step in scenario.calls:
            conversation.check(step.tool, step.args)
            conversation.observe(step.tool, step.args, step.output)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for calls in (SMALL, LARGE):
            # In another process, since a child's peak memory starts from its parent's.
            subprocess.run(
                [sys.executable, "-m", __name__, f"{folder}/{calls}", str(calls)], check=True
            )
        for verb, form, args in JOBS:
            commands = [
                [POLICYEVAL, *args, "--corpus", f"{folder}/{n}/{FORMS[form]}"]
                for n in (SMALL, LARGE)
            ]
            small, large = map(process_cost, commands)
            work = f"{verb} on a million calls ({form})"
            yield (
                f"{work}: time, times a tenth of them",
                large.wall_seconds / small.wall_seconds,
                "<= 12",
            )
            yield (
                f"{work}: memory, times a tenth of them",
                large.peak_megabytes / small.peak_megabytes,
                "<= 1.5",
            )
            yield f"{work}: megabytes", large.peak_megabytes, "<= 500"
            yield f"{work}: seconds", large.wall_seconds, ""
            if (verb, form) == ("run", "corpus"):
                parallel = process_cost([*commands[1], "--jobs"])
                if parallel.stdout != large.stdout:
                    raise SystemExit("--jobs gave another result")
                yield (
                    f"{work}: times faster with --jobs",
                    large.wall_seconds / parallel.wall_seconds,
                    "",
                )


if __name__ == "__main__":
    write_logs(Path(sys.argv[1]), int(sys.argv[2]))
