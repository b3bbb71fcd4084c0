"""What Prometheus scrapes. It needs no key, so no label holds a caller's words or a tenant."""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric

from evaluator.guard.inbox import Inbox
from evaluator.store.base import StoreError
from evaluator.trace.decision import Decision

if TYPE_CHECKING:
    from evaluator.service.service import Service

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)
_FRESH_SECONDS = 1.0  # however many scrape, the store is asked once in this time
_PATIENCE_SECONDS = 1.0


class Metrics:
    def __init__(self, service: "Service") -> None:
        self._service = service
        self._counting: asyncio.Task[int | None] | None = None
        self._counted_at = 0.0
        self._registry = registry = CollectorRegistry()
        disable_created_metrics()  # type: ignore[no-untyped-call]

        def counter(name: str, about: str, *labels: str) -> Callable[..., Counter]:
            return cache(Counter(name, about, labels, "policyeval", registry=registry).labels)

        labels = "tool", "mode", "outcome"
        self._decisions = counter("decisions", "Decisions", *labels)
        self._rules = counter("rule_decisions", "Decisions, once for each rule", *labels, "rule")
        self._failures = counter("decision_errors", "Calls that could not be checked", *labels[:2])
        latency = Histogram(
            *("request_seconds", "Time to answer", ["operation", "status"], "policyeval"),
            registry=registry,
            buckets=_BUCKETS,
        )
        self.latency = cache(latency.labels)
        registry.register(self)
        ProcessCollector(registry=registry)

    def count(self, tool: str, by_mode: Mapping[str, Decision]) -> None:
        for mode, decision in by_mode.items():
            self._decisions(tool, mode, decision.outcome).inc()
            for rule in set(decision.rules):
                self._rules(tool, mode, decision.outcome, rule).inc()
            if decision.errors:
                self._failures(tool, mode).inc()

    async def scrape(self) -> bytes:
        """It uses no thread of the requests', since a store that hangs may hold them all."""
        is_old = time.monotonic() > self._counted_at + _FRESH_SECONDS
        if self._counting is None or (self._counting.done() and is_old):
            self._counting = asyncio.create_task(asyncio.to_thread(self._waiting))
        await asyncio.wait([self._counting], timeout=_PATIENCE_SECONDS)
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        service = self._service
        digests = dict(zip(("digest", "candidate"), service.policy.value.digests(), strict=False))
        yield InfoMetricFamily("policyeval_policy", "What is in force", digests)
        about = "1 if a changed file is broken, and the old is in force"
        yield GaugeMetricFamily("policyeval_reload_failed", about, service.is_stale())
        failures = service.settings.store.failures
        yield CounterMetricFamily("policyeval_store_errors", "Transactions that failed", failures)
        yield from self._judge_failures()
        counting = self._counting
        if counting and counting.done() and (waiting := counting.result()) is not None:
            yield GaugeMetricFamily("policyeval_approvals_waiting", "In the whole store", waiting)

    def _judge_failures(self) -> Iterator[Metric]:
        settings, about = self._service.settings, "Calls for which a judge gave no answer"
        family = CounterMetricFamily("policyeval_judge_failures", about, labels=["judge", "mode"])
        modes = "shadow" if settings.is_shadow else "enforce", "candidate"
        for mode, defense, judge in zip(modes, settings.defenses, settings.judges, strict=False):
            for name in defense.judges:
                family.add_metric([name, mode], judge.failures[name])
        if family.samples:
            yield family

    def _waiting(self) -> int | None:
        try:
            return sum(Inbox(self._service.guard(t)).count() for t in self._service.tenants)
        except StoreError:
            return None
        finally:
            self._counted_at = time.monotonic()
