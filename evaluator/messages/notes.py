"""What a reader met and could not fully read."""

from collections import Counter


class Notes(Counter[str]):
    """Oddities inside records that were read all the same, and how often each was met."""

    unread = 0
    last_unread = ""

    def add_unread(self, note: str) -> None:
        """Something that may be a call was not read."""
        self[note] += 1
        self.unread += 1
        self.last_unread = note
