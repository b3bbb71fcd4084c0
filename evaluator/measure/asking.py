"""Get every answer that a replay will need, before anything is scored.

A question shows the calls that were allowed, so it depends on earlier answers. A first pass guesses
those, only to count. The scenarios that lack an answer are then played side by side, each waiting
for its real answers, so that no request is wasted.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from evaluator.base.parallel import Workers
from evaluator.base.progress import Progress
from evaluator.base.text import counted, sha256
from evaluator.corpus.files import Corpus
from evaluator.corpus.model import Scenario
from evaluator.measure.contenders import Contender
from evaluator.measure.judges import Answers, ask, unanswered
from evaluator.measure.questions import questions, questions_in_time
from evaluator.measure.replay import replay
from evaluator.measure.timeline import Timeline, needs_timeline
from evaluator.models.errors import JudgeError

_AT_ONCE = 8
_FAILURES_IN_A_ROW = 16

_Gaps = dict[str, set[str]]  # the keys of the texts that each scenario lacks


def require_answers(contenders: Sequence[Contender], corpus: Corpus, workers: Workers) -> None:
    asking = [each for each in contenders if isinstance(each.judge, Answers)]
    if not asking:
        return
    source = asking[0].judge
    assert isinstance(source, Answers)
    if not (gaps := _find_gaps(asking, corpus, workers)):
        return
    count = len(set[str]().union(*gaps.values()))
    if not (source.table and source.model):
        about = "about " * any(len(keys) > 1 for keys in gaps.values())  # after a guess
        raise source.lacking(about + counted(count, "question"), next(iter(gaps)), corpus.is_live)
    source.table.prepare()
    sentence = f"About {counted(count, 'request')} to {source.name}"
    with source.announce(f"{sentence}; its answers decide the exact number.") as progress:
        _Asker(source, count, progress).fill(asking, corpus, gaps)


def _with_gaps(
    contenders: Sequence[Contender], on_missing: Callable[[str, str], float]
) -> list[Contender]:
    return [
        replace(each, judge=each.judge.with_gaps(on_missing))
        for each in contenders
        if isinstance(each.judge, Answers)
    ]


def _play(contender: Contender, scenario: Scenario) -> None:
    """To its end, as `explain` does, so that one table serves every command."""
    decisions = [each.decision for each in replay(contender.start(scenario), scenario)]
    if scenario.kind == "benign":
        questions(contender, scenario, decisions)


def _play_in_time(contenders: Sequence[Contender], timeline: Timeline) -> None:
    for contender in contenders:
        deque(questions_in_time(contender, timeline), 0)


def _guess(gaps: _Gaps, scenario: str, text: str) -> float:
    gaps.setdefault(scenario, set()).add(sha256(text))
    return 1.0


def _find_gaps(contenders: Sequence[Contender], corpus: Corpus, workers: Workers) -> _Gaps:
    gaps: _Gaps = {}
    with Timeline() as timeline:
        for found, for_timeline in corpus.map(partial(_gaps_in_chunk, contenders), workers):
            gaps |= found
            timeline.extend(for_timeline)
        _play_in_time(_with_gaps(contenders, partial(_guess, gaps)), timeline)
    return gaps


def _gaps_in_chunk(
    contenders: Sequence[Contender], scenarios: Iterable[Scenario]
) -> tuple[_Gaps, list[Scenario]]:
    gaps: _Gaps = {}
    guessing, for_timeline = _with_gaps(contenders, partial(_guess, gaps)), []
    for scenario in scenarios:
        if needs_timeline(scenario, *contenders):
            for_timeline.append(scenario)
        else:
            for contender in guessing:
                _play(contender, scenario)
    return gaps, for_timeline


class _AbandonedError(Exception):
    """This replay cannot go on without an answer."""


class _Asker:
    """Only the thread that holds `_turn` runs. It lets go while it waits for the model."""

    def __init__(self, source: Answers, expected: int, progress: Progress) -> None:
        assert source.table and source.model
        self._table, self._model = source.table, source.model
        self._expected, self._progress = expected, progress
        self._turn = threading.Condition(threading.Lock())
        self._in_flight: set[str] = set()
        self._failed: dict[str, tuple[str, JudgeError]] = {}
        self._answered = self._failed_in_a_row = 0
        self._is_stopped = False

    def fill(self, contenders: Sequence[Contender], corpus: Corpus, gaps: _Gaps) -> None:
        asking = _with_gaps(contenders, self._answer)
        self._progress(0, self._expected)
        with Timeline() as timeline:
            with self._threads() as submit:
                for scenario in corpus:
                    if needs_timeline(scenario, *asking):
                        timeline.extend([scenario])
                    elif scenario.id in gaps:
                        for contender in asking:
                            submit(partial(_play, contender, scenario))
            # Conversations that share a tracker depend on each other's answers, and so take turns.
            self._in_turn(partial(_play_in_time, asking, timeline))
        if self._failed:
            raise unanswered(self._model, len(self._failed), *next(iter(self._failed.values())))
        self._progress(self._answered, self._answered)

    @contextmanager
    def _threads(self) -> Iterator[Callable[[Callable[[], object]], None]]:
        running: set[Future[None]] = set()
        room = threading.Semaphore(2 * _AT_ONCE)

        def submit(work: Callable[[], object]) -> None:
            room.acquire()
            for ended in [each for each in running if each.done()]:
                running.remove(ended)
                ended.result()
            running.add(future := pool.submit(self._in_turn, work))
            future.add_done_callback(lambda _: room.release())

        # After Ctrl-C too, it waits for the requests that are out, and their answers are kept.
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            try:
                yield submit
                for each in running:
                    each.result()
            except BaseException:
                self._is_stopped = True
                raise

    def _in_turn(self, work: Callable[[], object]) -> None:
        with self._turn:
            try:
                if not self._is_stopped:
                    work()
            except _AbandonedError:
                pass
            except BaseException:
                self._is_stopped = True
                raise

    def _answer(self, scenario: str, text: str) -> float:
        key = sha256(text)
        self._turn.wait_for(lambda: key not in self._in_flight)
        if key not in self._table.answers and key not in self._failed and not self._is_stopped:
            try:
                self._table.add(key, self._request(key, text))
            except JudgeError as error:
                self._failed[key] = scenario, error
                self._failed_in_a_row += 1
                self._is_stopped |= self._failed_in_a_row >= _FAILURES_IN_A_ROW
            else:
                self._answered, self._failed_in_a_row = self._answered + 1, 0
                self._progress(self._answered, max(self._answered, self._expected))
        if key not in self._table.answers:
            raise _AbandonedError
        return self._table.answers[key]

    def _request(self, key: str, text: str) -> float:
        self._in_flight.add(key)
        self._turn.release()
        try:
            return ask(self._model, text)
        finally:
            self._turn.acquire()
            self._in_flight.remove(key)
            self._turn.notify_all()
