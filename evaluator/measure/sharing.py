"""Trackers with `@per` in a replay, where no store keeps them."""

from evaluator.trace.decision import Decision
from evaluator.trace.events import Cancellation, Event, Output, Proposal, Ruling
from evaluator.trace.loop import CallEvent, Loop, Share
from evaluator.trace.tally import Tally

SharedTallies = dict[Share, Tally]


class SharingLoop(Loop):
    """Its trace has a key, and all loops with the same `tallies` share them."""

    tallies: SharedTallies

    def strictest(self, call: Proposal) -> tuple[Proposal, Decision]:
        self._attach(call)
        return super().strictest(call)

    def apply(self, event: Event) -> None:
        if isinstance(event, Ruling | Output | Cancellation) and (held := self._attach(event)):
            for name, _, change in self.shared_moves(event):
                if name in held:
                    held[name].expire(self.trace.now, self.trace.began)
                    held[name].apply(change)
        super().apply(event)

    def _attach(self, event: Proposal | CallEvent) -> dict[str, Tally]:
        held = {}
        for share in self.shares(event):
            if share not in self.tallies:
                self.tallies[share] = Tally(share.milliseconds)
            held[share.tracker] = self.tallies[share]
        self.trace.tallies.update(held)
        return held
