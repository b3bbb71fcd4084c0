"""What the benchmarks share."""

import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

# The work, the measured ratio, and its target such as "<= 2".
Row = tuple[str, float, str]

POLICYEVAL = str(Path(sysconfig.get_path("scripts"), "policyeval"))
BARE_IMPORTS = [sys.executable, "-c", "import lark, click, cedarpy"]


class Cost(NamedTuple):
    wall_seconds: float
    peak_megabytes: float
    stdout: str


def median_ratio(measured: Sequence[float], baseline: Sequence[float]) -> float:
    """Of rounds taken in turn. A best time would favour the shorter side on a shared machine."""
    return statistics.median(a / b for a, b in zip(measured, baseline, strict=True))


def process_cost(
    command: Sequence[str | Path], stdin: str = "", environment: Mapping[str, str] | None = None
) -> Cost:
    """Run a command, which must succeed."""
    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as printed:
        given.write(stdin)
        given.seek(0)
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=given, stdout=printed, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        printed.seek(0)
        peak = usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))
        return Cost(wall, peak, printed.read())
