"""One conversation's lines in the audit log."""

from contextlib import suppress
from typing import Any

from evaluator.facts.scores import highest
from evaluator.guard.audit import AuditLog
from evaluator.guard.projection import Projection
from evaluator.guard.settings import Settings
from evaluator.store.audit import audit_line
from evaluator.store.base import Address
from evaluator.trace.events import Event, Output, Ruling, Start
from evaluator.trace.values import argument_text


class AuditWriter:
    """A line that cannot be written waits, so that the log has no gaps."""

    def __init__(
        self, log: AuditLog, settings: Settings, address: Address, projection: Projection
    ) -> None:
        self.waiting: list[bytes] = []
        self._log = log
        self._settings = settings
        self._address = address
        self._projection = projection

    def write(self, places: range) -> None:
        """The events at these places of the record."""
        for at in places:
            if line := self._line(at):
                self.waiting.append(line)
        with suppress(OSError):
            self.flush()

    def flush(self) -> None:
        """Raises OSError."""
        while self.waiting:
            self._log.append(self.waiting[0])
            del self.waiting[0]

    def _line(self, at: int) -> bytes:
        first, event = self._projection.events[0], self._projection.events[at]
        key = first.key if isinstance(first, Start) else ""
        if isinstance(event, Start) and not event.policy:
            event = event._replace(policy=self._settings.defense.digest)
        content = self._log.record_content
        return audit_line(event, self._address, key, at + 1, content, self._scores(event))

    def _scores(self, event: Event) -> dict[str, Any]:
        """Those that were needed, and so computed."""
        projection = self._projection
        if isinstance(event, Output):
            known = ((name, each.known.get(event.text)) for name, each in projection.scores.items())
            return {name: score for name, score in known if score is not None}
        if not isinstance(event, Ruling) or event.call.fault or projection.lost:
            return {}
        trace, read = projection.loops[0].trace, self._settings.context_detectors
        return {
            name: {
                "context": highest(trace, name).score if name in read else None,
                "args": scores.known.get(argument_text(event.call.args)),
            }
            for name, scores in projection.scores.items()
        }
