"""The one seam for doing chunks of work elsewhere: here, on other cores, or on a Dask cluster."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from evaluator.base import extras
from evaluator.base.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_SECONDS = 10
_READ_AHEAD = 64


class Workers(NamedTuple):
    jobs: int = 1  # 0 means one for each core
    scheduler: str | None = None

    @property
    def in_process(self) -> bool:
        return self.jobs == 1 and self.scheduler is None

    def map(self, function: Callable[[T], R], chunks: Iterable[T]) -> Iterator[R]:
        """Results in the order of `chunks`, which is read only a little ahead.

        The function and each chunk are pickled, so a chunk should be worth a good part of a second.
        """
        if self.in_process:
            yield from map(function, chunks)
            return
        with _cluster(self.scheduler) if self.scheduler else _pool(self.jobs) as (executor, width):
            running: deque[Future[R]] = deque()
            for chunk in chunks:
                with _ctrl_c_held():
                    running.append(executor.submit(function, chunk))
                if len(running) > width:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()


IN_PROCESS = Workers()


def read_ahead(items: Iterable[T]) -> Iterator[T]:
    """The same items, made in batches: two stages take longer if they take turns at each item."""
    ready: list[T] = []
    try:
        for item in items:
            ready.append(item)
            if len(ready) == _READ_AHEAD:
                yield from ready
                ready = []
    except InputError:
        yield from ready  # an error in one of these comes first
        raise
    yield from ready


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """A worker that starts in this block inherits that, and prints no traceback as it starts."""
    if sys.platform == "win32":
        yield
        return
    import signal

    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _end_quietly_on_ctrl_c() -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


@contextmanager
def _pool(jobs: int) -> Iterator[tuple["Executor", int]]:
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context

    jobs = jobs or cores()
    # Spawned, since forking a process that has loaded torch can hang.
    pool = ProcessPoolExecutor(jobs, get_context("spawn"), _end_quietly_on_ctrl_c)
    try:
        yield pool, jobs
    except BrokenExecutor as error:
        raise InputError("a worker process died", hint="try fewer --jobs") from error
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(address: str) -> Iterator[tuple["Executor", int]]:
    extras.require("dask")
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        hint = "start `dask scheduler`, and a `dask worker` that has policyeval installed"
        raise InputError(
            f"no Dask cluster with a worker at {address}: {error}", hint=hint
        ) from error
    with client:
        try:
            yield client.get_executor(pure=False), 2 * sum(client.nthreads().values())
        except KilledWorker as error:
            raise InputError(f"the cluster gave up on a chunk: {error}") from error
