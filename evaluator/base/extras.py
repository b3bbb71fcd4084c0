"""Optional dependencies."""

from importlib.util import find_spec

from evaluator.base.errors import InputError

_MODULES = {
    "dask": ("distributed",),
    "detectors": ("torch", "transformers"),
    "dojo": ("agentdojo",),
    "judges": ("httpx",),
    "mcp": ("mcp",),
    "postgres": ("psycopg",),
    "serve": ("starlette", "uvicorn", "pydantic", "prometheus_client", "opentelemetry", "httpx"),
    "train": ("sklearn", "faker"),
}


def require(extra: str) -> None:
    """Call before importing a module that needs the extra."""
    for module in _MODULES[extra]:
        if find_spec(module) is None:
            hint = f"in a clone of policyeval, run: pip install '.[{extra}]'"
            raise InputError(
                f"this needs {module}, which comes with agent-policyeval[{extra}]", hint=hint
            )
