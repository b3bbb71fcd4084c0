"""How long jobs tell their caller how far they are, without printing."""

from collections.abc import Callable

# Called with the work done so far and the total, if that is known.
Progress = Callable[[int, int | None], None]


def no_progress(done: int, total: int | None) -> None:
    """The default for callers that show no bar."""
