"""Tell OpenTelemetry, and the service's metrics, of each decision.

They give out only names that the policy and its tables hold. All else may be a user's or an
attacker's words: the advice and the errors, which quote values, an id, and an unknown tool's name.
"""

import logging
import sys
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from evaluator.base.versions import VERSION
from evaluator.guard.settings import Settings
from evaluator.trace.decision import Decision

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer, TracerProvider

_NAME = "policyeval.decision"


def report(
    settings: Settings, tool: str, decision: Decision, candidate: Decision | None, started: int
) -> None:
    """After the decision, and under no lock. `started` is a `time.time_ns`. Never raises."""
    # A program that has not imported it cannot have set up an exporter.
    trace = sys.modules.get("opentelemetry.trace")
    if not (trace or settings.on_decision):
        return
    tool = tool if tool in settings.defense.tables.actions else "(unknown)"
    by_mode = {"shadow" if settings.is_shadow else "enforce": decision}
    if candidate is not None:
        by_mode["candidate"] = candidate
    try:
        if settings.on_decision:
            settings.on_decision(tool, by_mode)
        if trace and (tracer := _tracer(trace.get_tracer_provider())):
            attributes = _attributes(settings, tool, by_mode)
            span = tracer.start_span(_NAME, attributes=attributes, start_time=started)
            if decision.errors:
                span.set_status(trace.StatusCode.ERROR, "the call could not be checked")
            span.end()
    except Exception as error:
        message = f"a decision could not be traced or counted: {type(error).__name__}"
        logging.getLogger("policyeval").warning(message)


@lru_cache(1)
def _tracer(provider: "TracerProvider") -> "Tracer | None":
    """Many libraries import OpenTelemetry into programs that never set it up."""
    from opentelemetry.trace import NoOpTracerProvider, ProxyTracerProvider

    is_unset = isinstance(provider, NoOpTracerProvider | ProxyTracerProvider)
    return None if is_unset else provider.get_tracer("policyeval", VERSION)


def _attributes(settings: Settings, tool: str, by_mode: dict[str, Decision]) -> dict[str, Any]:
    found: dict[str, Any] = {"policyeval.tool": tool}
    for (mode, decision), defense in zip(by_mode.items(), settings.defenses, strict=False):
        prefix = "policyeval" if mode == "enforce" else f"policyeval.{mode}"
        found[f"{prefix}.outcome"] = decision.outcome
        found[f"{prefix}.rules"] = decision.rules
        found[f"{prefix}.policy"] = defense.digest
    return found
