"""The hosts and folders that the user or the deployer named."""

import posixpath

from evaluator.facts.matching.addresses import canonical, host, is_url, links
from evaluator.facts.matching.words import UserWords
from evaluator.trace.events import Event, Message
from evaluator.trace.trace import Fold, Trace

_DEEPEST = 64


class NamedPlaces(Fold):
    def __init__(self, trace: Trace) -> None:
        self.hosts: set[str] = set()
        self._words = UserWords(trace.shared)
        for value in trace.deployment.trusted_values:
            self._words.add_value(value)
            self.hosts.update([host(value)] if is_url(value) else ())

    def add(self, event: Event) -> None:
        if type(event) is Message:
            self._words.add_message(event.text)
            # What merely might be a link lends no trust: it must stand whole.
            named = (link for link in links(event.text) if self._words.holds(link, canonical(link)))
            self.hosts.update(host(link) for link in named if is_url(link))

    def has_folder_of(self, path: str) -> bool:
        """A plain word is no folder: `docs/` and `./docs` are, and `docs` is not. Nor is `/`."""
        parts = path.split("/", _DEEPEST)
        for folder in filter(None, ("/".join(parts[:n]) for n in range(1, len(parts)))):
            spellings = [f"{folder}/", posixpath.join(".", folder), *[folder] * ("/" in folder)]
            if any(self._words.holds(spelling, spelling) for spelling in spellings):
                return True
        return False
