"""Requests that wait together run in one thread, and share one sync of the disk.

Each still has its own transactions, and none is answered before the sync. Threads would only take
turns at Python's lock and at SQLite's, so another is started only when a request is slow.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any

from evaluator.store.sqlite import SqliteStore

_THREADS = 40
_BATCH_SECONDS = 0.01  # after which it takes no further request
_PATIENCE_SECONDS = 0.02  # after which the next batch starts beside it


@dataclass(slots=True)
class _Job:
    work: Callable[[], Any]
    answer: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Batches:
    def __init__(self, store: SqliteStore) -> None:
        self._store = store
        self._pool = ThreadPoolExecutor(_THREADS)
        self._waiting, self._unsynced = deque[_Job](), deque[_Job]()
        self._starter: asyncio.Task[None] | None = None

    def run(self, work: Callable[..., Any], *given: object) -> asyncio.Future[Any]:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append(_Job(partial(copy_context().run, work, *given), answer))
        if self._starter is None or self._starter.done():
            self._starter = asyncio.create_task(self._start_batches())
        return answer

    async def _start_batches(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting or self._unsynced:
            batch = loop.run_in_executor(self._pool, self._work, time.monotonic() + _BATCH_SECONDS)
            batch.add_done_callback(_answer)
            await asyncio.wait([batch], timeout=_PATIENCE_SECONDS)

    def _work(self, latest: float) -> list[_Job]:
        """Gives the jobs to answer. Those that a slow batch has ended are among them."""
        with self._store.unsynced():
            while job := _take(self._waiting):
                try:
                    job.result = job.work()
                except Exception as error:
                    job.error = error
                self._unsynced.append(job)
                if time.monotonic() > latest:
                    break
        ended = list(iter(partial(_take, self._unsynced), None))
        try:
            self._store.sync()
        except Exception as error:
            for job in ended:
                job.error = job.error or error
        return ended


def _take(jobs: deque[_Job]) -> _Job | None:
    with suppress(IndexError):  # other threads take from it too
        return jobs.popleft()
    return None


def _answer(batch: asyncio.Future[list[_Job]]) -> None:
    for job in batch.result():
        if job.answer.cancelled():
            continue
        if job.error:
            job.answer.set_exception(job.error)
        else:
            job.answer.set_result(job.result)
