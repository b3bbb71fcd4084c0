"""What the command line asks for."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple


class Options(NamedTuple):
    policy: str
    guard: Mapping[str, Any]  # for Guard.from_file
    scope: Mapping[str, Any]  # trusted_values, allowed_tools, agent, attributes
    deadline: float = math.inf  # for judges, as a `time.monotonic`

    @property
    def judge_file(self) -> str | None:
        """That of `file.py:function`."""
        path = (self.guard["judge"] or "").rpartition(":")[0]
        return path if path.endswith(".py") and "://" not in path else None
