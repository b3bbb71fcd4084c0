"""Export the guard's spans as the standard variables ask, within the trace of each caller."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points

from opentelemetry import context, trace
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from evaluator.base.errors import InputError, Place
from evaluator.base.text import shorten

_BY_PROTOCOL = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


def export_spans() -> None:
    """Nothing is sent anywhere unless an exporter or an endpoint is named. Raises InputError."""
    names = os.environ.get("OTEL_TRACES_EXPORTER") or ("otlp" if _otlp("ENDPOINT") else "none")
    if names.strip().lower() == "none" or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return
    named = Resource.create({SERVICE_NAME: "policyeval"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=named)
    for name in names.lower().split(","):
        provider.add_span_processor(BatchSpanProcessor(_exporter(name.strip())))
    trace.set_tracer_provider(provider)


@contextmanager
def continuing(traceparent: str) -> Iterator[None]:
    """Without `tracestate`, which is free text that would be exported."""
    token = context.attach(TraceContextTextMapPropagator().extract({"traceparent": traceparent}))
    try:
        yield
    finally:
        context.detach(token)


def _exporter(name: str) -> SpanExporter:
    if name == "otlp":
        protocol = _otlp("PROTOCOL").lower() or "http/protobuf"
        name = _BY_PROTOCOL.get(protocol, f"otlp over {protocol}")
    for entry in entry_points(group="opentelemetry_traces_exporter", name=name):
        exporter: SpanExporter = entry.load()()
        return exporter
    hint = "install its package, or use otlp over http/protobuf"
    message = f"the exporter `{shorten(name, 60)}` is not installed"
    raise InputError(message, Place("OTEL_TRACES_EXPORTER"), hint)


def _otlp(setting: str) -> str:
    own, common = (os.environ.get(f"OTEL_EXPORTER_OTLP_{s}{setting}") for s in ("TRACES_", ""))
    return (own or common or "").strip()
