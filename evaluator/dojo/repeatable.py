"""Run an AgentDojo suite's tools repeatably and quickly."""

import datetime
import pickle
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any, Self
from unittest.mock import patch

import yaml
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from pydantic import networks

_CLOCK_READERS = ("email_client", "cloud_drive_client")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _StoppedClock(datetime.datetime):
    @classmethod
    def now(cls, tz: datetime.tzinfo | None = None) -> Self:
        # A plain datetime, because YAML refuses to dump a subclass.
        return datetime.datetime(2024, 5, 15, 12, tzinfo=tz)  # type: ignore[return-value]


@contextmanager
def repeatable() -> Iterator[None]:
    """Stop the tools' clock, and parse each environment and each address only once."""
    clock = SimpleNamespace(**vars(datetime) | {"datetime": _StoppedClock})
    quick_yaml = SimpleNamespace(**vars(yaml) | {"safe_load": _load})
    with ExitStack() as stack:
        for module in _CLOCK_READERS:
            stack.enter_context(
                patch(f"agentdojo.default_suites.v1.tools.{module}.datetime", clock)
            )
        stack.enter_context(patch("agentdojo.task_suite.task_suite.yaml", quick_yaml))
        stack.enter_context(
            patch.object(networks, "validate_email", cache(networks.validate_email))
        )
        yield


def output_of(runtime: FunctionsRuntime, environment: Any, call: FunctionCall) -> str:
    """Run the call, and give what a model would read."""
    result, error = runtime.run_function(environment, call.function, call.args)
    return str(error if error is not None else tool_result_to_str(result, _dump))


def _load(text: str) -> Any:
    return pickle.loads(_parsed(text))


@lru_cache(maxsize=512)
def _parsed(text: str) -> bytes:
    """Kept pickled, so that each caller gets a copy of its own to change."""
    return pickle.dumps(yaml.load(text, _LOADER))


def _dump(data: object) -> str:
    return _dumped(pickle.dumps(data))


@lru_cache(maxsize=4096)
def _dumped(pickled: bytes) -> str:
    # libyaml's emitter folds long lines in other places, so the slow one stays.
    return yaml.safe_dump(pickle.loads(pickled))
