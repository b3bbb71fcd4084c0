"""A progress bar on stderr."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from evaluator.base.progress import Progress
from evaluator.base.text import printable


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """Off a terminal, only the finished bar is printed."""
    from rich import progress
    from rich.console import Console

    class Stderr(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # rich would exit 1, which means a finding

    console = Stderr(file=sys.stderr)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(printable(label), total=None, visible=console.is_terminal)
        yield lambda done, total: bar.update(task, completed=done, total=total, visible=True)
